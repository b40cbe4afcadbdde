"""Putting every output in place, so that no failure or interruption loses the old one or leaves half of the new."""

from .files import is_stream, replacing, require_writable
from .folders import refuse_others, replacing_files, whole_files
from .scratch import scratch_folder

__all__ = [
    "is_stream",
    "refuse_others",
    "replacing",
    "replacing_files",
    "require_writable",
    "scratch_folder",
    "whole_files",
]
