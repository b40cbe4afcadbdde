"""Choosing the rows of traffic that an owner should label."""

from .sheet import RANDOM_SAMPLE, ReviewRow, choose_rows

__all__ = ["RANDOM_SAMPLE", "ReviewRow", "choose_rows"]
