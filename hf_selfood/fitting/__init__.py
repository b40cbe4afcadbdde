"""A model and data in, a detector's parts out, with no gradient step on the encoder."""
