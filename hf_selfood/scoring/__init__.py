"""Texts in, final scores out: the steps around a back end. NumPy alone."""
