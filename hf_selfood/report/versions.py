"""What `selfood compare` prints."""

import json
from collections.abc import Mapping, Sequence
from itertools import chain, islice, zip_longest

from ..data.examples import as_string
from ..evaluation.versions import Change, Part
from .tables import aligned

EXAMPLES, EXAMPLE_CHARACTERS = 10, 100


def _counts(part: Part) -> list[str]:
    shares = ((part.both_right + len(changed)) / part.rows for changed in (part.broken, part.fixed))
    return [str(part.rows), *(f"{share:.1%}" for share in shares), str(len(part.fixed)), str(len(part.broken))]


def _line(change: Change) -> str:
    text = as_string(change.text)
    # Quoted, so that a line break or a terminal's escape code stays text.
    quoted = json.dumps(text[:EXAMPLE_CHARACTERS] + "..." * (len(text) > EXAMPLE_CHARACTERS), ensure_ascii=False)
    truth, old, new = (name or "(none of these)" for name in (change.truth, change.old, change.new))
    return f"  {quoted}\n      was {old}, now {new}" + f", should be {truth}" * (truth not in (old, new))


def _examples(title: str, changes: Sequence[list[Change]]) -> list[str]:
    """Some from each part in turn, so that a large part does not fill the list."""
    shown = list(islice(filter(None, chain.from_iterable(zip_longest(*changes))), EXAMPLES))
    heading = f"{title}, {len(shown)} of {sum(map(len, changes))}:"
    return ["\n".join([heading, *map(_line, shown)])] if shown else []


def comparison_text(parts: Mapping[str, Part], worse: Sequence[str]) -> str:
    """Counts for each part, examples each way, and the verdict."""
    header = ["", "Rows", "Old right", "New right", "Fixed", "Broken"]
    verdict = f"worse beyond noise on {' and on '.join(worse)}" if worse else "not worse beyond noise"
    return "\n\n".join(
        [
            aligned([header, *([name[0].upper() + name[1:], *_counts(part)] for name, part in parts.items())]),
            *_examples("Fixed", [part.fixed for part in parts.values()]),
            *_examples("Broken", [part.broken for part in parts.values()]),
            f"The new version is {verdict}.",
        ]
    )
