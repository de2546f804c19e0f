"""With a target: the arcs around it that best predict it in held-out cases."""
