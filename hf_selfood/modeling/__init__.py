"""The torch side of a transformers classifier."""
