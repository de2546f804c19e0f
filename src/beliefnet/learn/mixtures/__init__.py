"""The parts of `learn_mixture`."""
