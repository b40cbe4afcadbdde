"""Scores in, verdicts out, in NumPy alone."""
