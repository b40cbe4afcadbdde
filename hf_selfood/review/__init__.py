"""Choosing the rows of traffic that an owner should label."""

from ..data.checked import RANDOM_SAMPLE
from .sheet import ReviewRow, choose_rows

__all__ = ["RANDOM_SAMPLE", "ReviewRow", "choose_rows"]
