import random
import unicodedata

import pytest

from hf_selfood.evaluation.stress import KINDS

TEXTS = ["I was charged twice", "Где моя карта?", "我的卡在哪里", "บัตรของฉันอยู่ที่ไหน", "मेरा कार्ड कहाँ है", "أين بطاقتي", "a"]


def one_edit_apart(text, other):
    shorter, longer = sorted([text, other], key=len)
    if len(shorter) < len(longer):
        return any(longer[:at] + longer[at + 1 :] == shorter for at in range(len(longer)))
    places = [at for at in range(len(text)) if text[at] != other[at]]
    return len(places) == 1 or len(places) == 2 and text[places[0] : places[1] + 1] == other[places[0] :][1::-1]


@pytest.mark.parametrize("text", TEXTS)
def test_a_typo_is_one_edit_in_the_script_of_the_text(text):
    def scripts(written):
        return {unicodedata.name(character).split()[0] for character in written}

    rng = random.Random(0)
    for typed in (KINDS["typo"](text, rng) for _ in range(200)):
        assert one_edit_apart(text, typed) and scripts(typed) <= scripts(text)


def test_a_text_with_no_letters_gets_no_typo():
    assert [KINDS["typo"](text, random.Random(0)) for text in ("", "404 ?")] == ["", "404 ?"]


def test_details_and_letters_vary_and_keep_the_text_whole():
    text, rng = "is {this} 100% #safe", random.Random(0)
    details, letters = ({KINDS[kind](text, rng) for _ in range(100)} for kind in ("detail", "letter"))
    assert len(details) > 95 and all(noisy.startswith(text) and noisy != text for noisy in details)
    assert len(letters) > 95 and all(text in noisy[1:-1] for noisy in letters)


@pytest.mark.parametrize("kind", KINDS)
def test_the_seed_fixes_the_noise(kind):
    assert KINDS[kind](TEXTS[0], random.Random(3)) == KINDS[kind](TEXTS[0], random.Random(3))
