"""Scores of families: a child with a set of parents."""
