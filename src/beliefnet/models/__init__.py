"""Networks, mixtures and dynamic networks, and the answers that they give."""
