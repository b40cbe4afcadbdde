"""Token rows in, scores out."""
