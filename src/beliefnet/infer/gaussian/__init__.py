"""The continuous part of a mixed network, given the states of the discrete part."""
