"""Finding the request inside a letter."""

import re
from collections.abc import Sequence
from itertools import groupby

from .spelling import WORD

# Model-written. They are compared by meaning, so a multilingual encoder carries them to other languages.
COURTESIES = (  # noqa: SIM905 (a list of them would fill pages)
    "hi|hello|hey|hi there|hello there|hi team|hello team|hi all|hello support|hi Anna|hello John|good morning|"
    "good afternoon|good evening|good day|greetings|dear Sir or Madam|dear support team|dear customer service|"
    "dear Mr Smith|to whom it may concern|I hope you are well|hope you're having a good day|how are you|"
    "I hope this message finds you well|sorry to bother you|I have a question|quick question|"
    "I am writing to ask for your help|I was wondering if you could help me|can you help me with this|please help|"
    "please advise|please let me know|please get back to me as soon as possible|could you look into this|"
    "I look forward to hearing from you|I await your reply|any help would be appreciated|I appreciate your help|"
    "thanks|thank you|many thanks|thanks a lot|thanks in advance|thank you very much for your help|"
    "thank you for your time|have a nice day|take care|cheers|bye|best|all the best|best wishes|regards|best regards|"
    "kind regards|warm regards|sincerely|yours sincerely|yours faithfully|sent from my phone|"
    "hola|buenos días|estimados señores|muchas gracias|saludos|atentamente|"
    "bonjour|Madame, Monsieur|merci d'avance|cordialement|hallo|guten Tag|sehr geehrte Damen und Herren|vielen Dank|"
    "mit freundlichen Grüßen|olá|bom dia|obrigado|atenciosamente|buongiorno|grazie|cordiali saluti"
).split("|")
_SENTENCE_END = r"(?<=[.!?…])\s+|(?<=[。！？])|\s*\n\s*"
_PIECE_END = re.compile(rf"{_SENTENCE_END}|(?<=[,;:])\s+|(?<=[，、；：])|\s[-–—]+\s")
FORMULA_WORDS = 5  # in a salutation or a sign-off
GREETING_WORDS = 3
_WORD_OR_NUMBER = re.compile(rf"(?:{WORD.pattern}|\w)+")
_COURTEOUS_WORDS = frozenset(_WORD_OR_NUMBER.findall(" ".join(COURTESIES).lower()))


def pieces(text: str) -> list[slice]:
    """The places of a text's clauses, sentences and lines."""
    bounds = [0, *(at for match in _PIECE_END.finditer(text) for at in match.span()), len(text)]
    found = map(slice, bounds[::2], bounds[1::2])
    return [piece for piece in found if re.search(r"\w", text[piece])]


def split_at_capital(text: str, piece: slice) -> list[slice]:
    """The two halves of a piece in which a full stop may be missing, as in "where is it Thanks a lot". Or nothing."""
    gaps = [gap for gap in re.finditer(r"(?<=\S)\s+(?=[^\W\d_]{2})", text[piece]) if text[piece][gap.end()].isupper()]
    gap = next((gap for gap in gaps if text[piece][: gap.start()].split()[-1].islower()), None)
    return [slice(piece.start, piece.start + gap.start()), slice(piece.start + gap.end(), piece.stop)] if gap else []


def is_formula(text: str, piece: slice) -> bool:
    """Whether a piece has the form of a salutation or a sign-off: a short line of its own that ends in a comma."""
    line = re.match(r"[^\S\n]*\n", text[piece.stop :]) and re.search(r"(^|\n)[^\S\n]*\Z", text[: piece.start])
    return bool(line) and text[piece].endswith((",", "，", "：")) and len(text[piece].split()) <= FORMULA_WORDS


def telltales(text: str, places: Sequence[slice]) -> list[slice]:
    """The pieces that would show a text to be a letter: short ones at its ends, and any in the words of courtesies."""
    start, stop = min(place.start for place in places), max(place.stop for place in places)

    def tells(place: slice) -> bool:
        words = _WORD_OR_NUMBER.findall(text[place].lower())
        courteous = sum(word in _COURTEOUS_WORDS for word in words) / len(words)
        if place.start == start or place.stop == stop:
            return len(words) <= GREETING_WORDS or courteous > 1 / 2
        return courteous > 3 / 4

    return list(filter(tells, places))


def bodies(text: str, places: Sequence[slice], courteous: Sequence[bool]) -> list[str]:
    """What may be the request, given which `pieces` of a text are courtesies. Nothing, if none is."""
    runs = [
        (kind, [place for place, _ in run])
        for kind, run in groupby(zip(places, courteous, strict=True), lambda x: x[1])
    ]
    said = [text[run[0].start : run[-1].stop] for kind, run in runs if not kind]
    if not any(courteous):
        return []
    if len(said) > 1 and not courteous[-1]:
        said.pop()  # what follows the last courtesy is the signature
    if courteous[0] and (len(runs) > 2 or "\n" in text):  # in a whole letter, one sentence may be the request
        sentences = [sentence for body in said for sentence in re.split(_SENTENCE_END, body)]
        said += sentences
    # A name or a stray phrase must not speak for the text.
    longest = max((len(sentence) for body in said for sentence in re.split(_SENTENCE_END, body)), default=0)
    return [body.strip(" ,;:") for body in dict.fromkeys(said) if 3 * len(body) >= longest]
