"""Samples, moments and metrics that scorers, losses and fitting share."""
