"""One node's distribution given its parents."""
