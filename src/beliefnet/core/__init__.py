"""Variables, coded rows, graphs, errors, limits and the protocol of inference engines."""
