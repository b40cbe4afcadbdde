"""Carrying the owner's edits over from one card to the next.

A card ends in a comment with a checksum of each line as it was written. That is enough to tell the owner's lines from
ours, and to merge them with the next card's as a version control system would.
"""

import re
import zlib
from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Literal

_RECORD = re.compile(r"\n*<!-- hf_selfood keeps your edits by these checksums: ([0-9a-f ]*) -->")
SIGNATURE = "made with hf_selfood"
DATA_SECTIONS = ("## How it was made", "## Measured", "## Labels")

Change = tuple[Literal["replace", "delete", "insert", "equal"], int, int, int, int]


def _checksums(lines: Sequence[str]) -> list[str]:
    return [f"{zlib.crc32(line.rstrip().encode()):08x}" for line in lines]


def _changes(written: list[str], lines: list[str]) -> list[Change]:
    return SequenceMatcher(None, written, _checksums(lines), autojunk=False).get_opcodes()


def _merge(written: list[str], edited: list[str], new: list[str]) -> list[str]:
    """`new`, with the changes that turned the lines whose checksums are `written` into `edited`."""
    added: dict[int, list[str]] = defaultdict(list)
    removed: set[int] = set()
    for kind, start, end, first, last in _changes(written, edited):
        if kind != "equal":
            added[start] += edited[first:last]
            removed.update(range(start, end))
    merged: list[str] = []
    for kind, start, end, first, last in _changes(written, new):
        for place in range(start, end):
            merged += added[place]
            if kind == "equal" and place not in removed:
                merged.append(new[first + place - start])
        unwanted = start < end and all(place in removed and not added[place] for place in range(start, end))
        if kind != "equal" and not unwanted:
            merged += new[first:last]
    return merged + added[len(written)]


def _probably_ours(edited: list[str], new: list[str]) -> list[str]:
    """For a card of ours with no record: the lines that we would write again, and the figures and labels."""
    blocks = SequenceMatcher(None, edited, new, autojunk=False).get_matching_blocks()
    shared = {place for start, _, size in blocks for place in range(start, start + size)}
    ours, section = [], ""
    for place, line in enumerate(edited):
        section = line if line.startswith("#") else section
        if place in shared or SIGNATURE in line or (section in DATA_SECTIONS and line.startswith(("|", "- "))):
            ours.append(line)
    return ours


def with_edits(earlier: str, text: str) -> str:
    """`text` with the owner's changes to the `earlier` card. A card that was never ours is kept whole, below it."""
    edited, new = _RECORD.sub("", earlier).strip().splitlines(), text.strip().splitlines()
    if record := _RECORD.search(earlier):
        lines = _merge(record[1].split(), edited, new)
    elif SIGNATURE in earlier and DATA_SECTIONS[0] in edited:
        lines = _merge(_checksums(_probably_ours(edited, new)), edited, new)
    else:
        lines = [*new, "", *edited] if edited else new
    record_line = f"<!-- hf_selfood keeps your edits by these checksums: {' '.join(_checksums(new))} -->"
    return "\n".join(["", *lines, "", record_line, ""])
