"""Scores, rules, searches and EM."""
