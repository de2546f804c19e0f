"""Priors, scores and estimates for continuous variables."""
