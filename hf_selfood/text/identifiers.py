"""Finding ids, dates, phone numbers, addresses and links, by their form alone."""

import re
from collections.abc import Callable

# A link, an e-mail address, or a run of characters with a digit. Scripts without spaces end a run.
_PART = r"[^\s\u0e00-\u0eff\u3000-\u9fff\uff00-\uff0f]"
IDENTIFIER = re.compile(rf"(?<!{_PART})(?={_PART}*?(?:\d|://|@\w|www\.|\w\.[a-z]{{2,4}}/)){_PART}+")
_CLAUSE_END = re.compile(r"[.!?,;…]\s|\s[-–—|]\s|\s[(\[]|[\n。！？，；]")
_WORD = re.compile(r"\S+")
CUE_WORDS = 3  # such as "my order number" before the number


def _is_plain(token: str) -> bool:
    """Whether it could be a quantity in a sentence, such as 5, 20% or 3pm."""
    return sum(map(str.isdigit, token)) in (1, 2) and len(token) <= 5


def readings_without_identifiers(text: str, is_known: Callable[[str], bool]) -> list[str]:
    """Ways to read a text that has identifiers: without them, and without the clause that brings them in.

    Args:
        text: any.
        is_known: whether training relied on a token, as on an error code. Such a token stays.
    """
    found = [match for match in IDENTIFIER.finditer(text) if not is_known(match[0])]
    # A small number counts where a name follows or precedes it, as in "12 Mill Road" or "March 3".
    named = re.compile(r"(?<=\s)[^\W\d_a-z]\w")
    starts = [
        match.start()
        for match in found
        if not _is_plain(match[0]) or named.search(text, max(match.start() - 12, 0), match.end() + 4)
    ]
    if not starts:
        return []
    first = starts[0]
    readings = [IDENTIFIER.sub(lambda match: match[0] if is_known(match[0]) else "", text)]
    ends = [match.end() for match in _CLAUSE_END.finditer(text)]
    clauses = [(start, end) for start, end in zip([0, *ends], [*ends, len(text)], strict=True)]
    readings.append("".join(text[start:end] for start, end in clauses if not any(start <= at < end for at in starts)))
    clause = max(start for start, _ in clauses if start <= first)
    if re.search(r"\w", text[:clause]):
        readings.append(text[:clause])
    else:  # no punctuation sets the addition apart, so try where it may begin
        for at in dict.fromkeys([first, starts[-1]]):
            cuts = [*(word.start() for word in _WORD.finditer(text, 0, at)), at][2:]
            readings += [text[:cut] for cut in cuts[-CUE_WORDS - 1 :]]
    return [
        " ".join(reading.split()).strip(" .,;:-–—|([。，") for reading in readings if re.search(r"[^\W\d_]", reading)
    ]
