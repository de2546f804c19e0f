"""Decisions, recommendations and reports, built on models."""
