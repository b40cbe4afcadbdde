"""Noise that people add when they type, and that leaves a text's meaning as it was.

The wordings are model-written and mostly English. Names, numbers and addresses are made up.
"""

import random
import re
import string
import unicodedata
from collections.abc import Callable
from datetime import date, timedelta

KEYBOARDS = (("qwertyuiop", "asdfghjkl", "zxcvbnm"), ("йцукенгшщзхъ", "фывапролджэ", "ячсмитьбю"))
FIRST_NAMES = ("Anna", "Ben", "Chloe", "Dmitri", "Elif", "Farid", "Grace", "Hiro", "Imani", "José", "Priya", "Wei")
LAST_NAMES = ("Adeyemi", "Brown", "Costa", "Dubois", "Haddad", "Kowalski", "Meyer", "Nguyen", "O'Neill", "Sharma")
STREETS = ("Mill Lane", "Harbour Road", "Elm St", "Park Avenue", "Station Rd.", "Victoria Street", "Lakeview Drive")
TOWNS = ("Leeds", "Springfield", "Cork", "Austin", "Perth", "Halifax")
DOMAINS = ("example.com", "example.org", "mail.example.net", "files.example.com")
MONTHS = "January February March April May June July August September October November December"
GREETINGS = (
    *("Hi", "Hello", "Hey", "Hi there", "Hello team", "Good morning", "Good afternoon", "Dear Sir or Madam"),
    *("Dear support team", "Dear customer service", "To whom it may concern", "Hi {first}", "Dear Ms {last}"),
)
OPENINGS = ("I hope you are well.", "Hope you're having a good week.", "Sorry to bother you.", "Quick one for you.")
THANKS = ("Thanks in advance.", "Thank you for your help.", "I look forward to your reply.", "Any help is appreciated!")
CLOSINGS = ("Best regards", "Kind regards", "Regards", "Thanks", "Many thanks", "Cheers", "Sincerely", "All the best")
SIGNATURES = ("{first}", "{first} {last}", "{first} {last}", "{first[0]}. {last}")
FOOTERS = ("Sent from my phone", "Office manager", "{last} & Partners Ltd")


def _is_letter(character: str) -> bool:
    return unicodedata.category(character)[0] in "LM"  # the vowels of Indic scripts and Thai are marks


def _slip(letter: str, word: str, rng: random.Random) -> str:
    """A key beside the letter's. Where its keyboard is not known, another letter of the word."""
    for rows in KEYBOARDS:
        for line, keys in enumerate(rows):
            if (column := keys.find(letter.lower())) >= 0:
                near = [row[max(column - 1, 0) : column + 2] for row in rows[max(line - 1, 0) : line + 2]]
                return rng.choice("".join(near).replace(letter.lower(), ""))
    return rng.choice(word.replace(letter, "") or word)


def with_typo(text: str, rng: random.Random) -> str:
    """One letter dropped, doubled, swapped, added or mistyped, in a word of four letters or more if there is one."""
    words = list(re.finditer("x+", "".join("x" if _is_letter(character) else " " for character in text)))
    if not words:
        return text
    start, end = rng.choice([word for word in words if len(word[0]) >= 4] or words).span()
    word = text[start:end]
    at = rng.randrange(len(word))
    before, letter, after = word[:at], word[at], word[at + 1 :]
    slip = _slip(letter, word, rng)
    edits = [after, letter * 2 + after, after[:1] + letter + after[1:], letter + slip + after, slip + after]
    return text[:start] + rng.choice([before + edit for edit in edits if before + edit not in ("", word)]) + text[end:]


def _filled(pattern: str, rng: random.Random) -> str:
    """The pattern with a digit for each #, a capital for each ^, and a hexadecimal digit for each *."""
    symbols = {"#": string.digits, "^": string.ascii_uppercase, "*": "0123456789abcdef"}
    return "".join(rng.choice(symbols.get(character, character)) for character in pattern)


def _id(rng: random.Random) -> str:
    patterns = "########", "^^-######", "^^^#####^", "###-#######-#######", "********-****-****-****-************"
    lead = rng.choice(
        ("", "#", "Ref ", "ref: ", "ID ", "Ticket #", "Case no. ", "Customer number ", "My reference is ")
    )
    return lead + _filled(rng.choice(patterns), rng)


def _date(rng: random.Random) -> str:
    day = date(2022, 1, 1) + timedelta(rng.randrange(1500))
    month = MONTHS.split()[day.month - 1]
    written = (day.isoformat(), f"{day:%d/%m/%Y}", f"{day.month}/{day.day}/{day:%y}", f"{day:%d.%m.%Y}")
    spelt = (f"{day.day} {month} {day.year}", f"{month[:3]} {day.day}, {day.year}")
    time = rng.choice(("", "", _filled(" 1#:3#", rng), f" at {rng.randint(1, 12)}pm"))
    return rng.choice(("", "", "on ", "Date: ", "sent ")) + rng.choice(written + spelt) + time


def _phone(rng: random.Random) -> str:
    patterns = "+44 7700 900###", "(###) 555-01##", "###-555-01##", "07700900###", "+1 ### 555 01##", "06 39 98 ## ##"
    return rng.choice(("", "", "Tel: ", "mob ", "Phone ", "My number is ")) + _filled(rng.choice(patterns), rng)


def _address(rng: random.Random) -> str:
    if rng.random() < 0.5:
        user = rng.choice(FIRST_NAMES) + rng.choice((".", "_", "")) + rng.choice((*LAST_NAMES, _filled("##", rng)))
        return rng.choice(("", "", "Email: ", "reply to ")) + f"{user.lower()}@{rng.choice(DOMAINS)}"
    street = f"{rng.randint(1, 250)} {rng.choice(STREETS)}"
    town = f", {rng.choice(TOWNS)} {_filled(rng.choice(('#####', '^^# #^^')), rng)}"
    return rng.choice(("", "", "Address: ")) + street + rng.choice(("", town, town))


def _link(rng: random.Random) -> str:
    path = _filled(rng.choice(("/s/^*^**^#", "/view?id=######&src=app", "/img/********.png", "/t/#####")), rng)
    return (
        rng.choice(("", "", "see ", "Link: "))
        + rng.choice(("https://", "http://", "www."))
        + rng.choice(DOMAINS)
        + path
    )


def with_detail(text: str, rng: random.Random) -> str:
    """Followed by an id, a date, a phone number, an email or street address, or a link."""
    detail = rng.choice((_id, _date, _phone, _address, _link))(rng)
    return text + rng.choice((" {}", " {}", "\n{}", " - {}", " ({})", ", {}")).format(detail)


def in_letter(text: str, rng: random.Random) -> str:
    """Between a greeting and a signature, on one line or several, at times with a courtesy or a footer."""

    def named(wordings: tuple[str, ...]) -> str:
        return rng.choice(wordings).format(first=rng.choice(FIRST_NAMES), last=rng.choice(LAST_NAMES))

    def at_times(wordings: tuple[str, ...]) -> str:
        return named(wordings) if rng.random() < 0.3 else ""

    paragraph, line = rng.choice((("\n\n", "\n"), ("\n", "\n"), (" ", " ")))
    greeting = named(GREETINGS) + rng.choice(",,,!.")
    signature = named(CLOSINGS) + rng.choice((",", ",", "")) + line + named(SIGNATURES)
    body = " ".join(filter(None, [at_times(OPENINGS), text]))
    return paragraph.join(filter(None, [greeting, body, at_times(THANKS), signature, at_times(FOOTERS)]))


KINDS: dict[str, Callable[[str, random.Random], str]] = {"typo": with_typo, "detail": with_detail, "letter": in_letter}
