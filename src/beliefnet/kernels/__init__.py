"""Compiled loops over plain arrays; the only importer of Numba."""
