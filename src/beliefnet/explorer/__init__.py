"""A local page on which to try cases."""
