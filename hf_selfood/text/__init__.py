"""Texts as people type them in, token rows out. No torch."""
