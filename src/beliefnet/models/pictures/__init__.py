"""Models as scenes for `draw`."""
