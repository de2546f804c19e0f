"""Learning from incomplete cases: blanks and hidden variables."""
