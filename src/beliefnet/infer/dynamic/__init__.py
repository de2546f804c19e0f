"""Inference through time: one slice is planned once, and its plan runs at every step."""
