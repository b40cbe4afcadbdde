"""The `evaluate` module for OOD metrics."""
