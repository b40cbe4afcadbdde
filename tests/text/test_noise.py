import random

import numpy as np
import pytest

from hf_selfood.text import letters
from hf_selfood.text.copies import copy_keys, near_copy_groups
from hf_selfood.text.identifiers import readings_without_identifiers
from hf_selfood.text.spelling import Vocabulary

VOCABULARY = Vocabulary.of(
    ["where is my card", "my card shows error 404", "error 404!", "404 again", "call 5550123", "моя карта"]
)


@pytest.mark.parametrize(
    ("text", "request_"),
    [
        ("I was charged twice Ref 48213907", "I was charged twice"),
        ("I was charged twice. My order number is AB-1234.", "I was charged twice"),
        ("[#99123] I was charged twice", "I was charged twice"),
        ("I was charged twice, see https://example.com/a?b=1", "I was charged twice"),
        ("I was charged twice 3 March 2026", "I was charged twice"),
        ("send 50 to mum - 12 Mill Road, Leeds", "send 50 to mum"),
        ("где моя карта тел. +7 912 345-67-89", "где моя карта тел"),
        ("我的卡在哪里，订单号48213907", "我的卡在哪里"),
        ("error 404 on ticket 777123", "error 404 on ticket"),
    ],
)
def test_one_reading_of_a_text_is_the_request_without_its_identifiers(text, request_):
    assert request_ in readings_without_identifiers(text, VOCABULARY.knows)


@pytest.mark.parametrize("text", ["I get error 404", "set a timer for 5 minutes", "5550123", "no number here"])
def test_codes_quantities_and_a_bare_number_are_left_alone(text):
    assert readings_without_identifiers(text, VOCABULARY.knows) == []


def test_a_number_that_few_texts_hold_is_not_kept():
    assert VOCABULARY.knows("404,") and not VOCABULARY.knows("5550123")


def test_any_one_edit_of_a_training_word_is_mended():
    rng = random.Random(0)
    for word in ["where", "shows", "again", "карта"] * 25:
        at, letter = rng.randrange(len(word) - 1), rng.choice(word)
        head, tail = word[:at], word[at:]
        typo = rng.choice(
            [head + tail[1:], head + letter + tail, head + letter + tail[1:], head + tail[1::-1] + tail[2:]]
        )
        assert VOCABULARY.mended(typo) == word
    assert [VOCABULARY.mended(word) for word in ("Whree", "mycard", "zebra")] == ["Where", "my card", "zebra"]
    assert VOCABULARY.joined("whe re is it") == "where is it"


def test_the_body_of_a_letter_is_neither_its_formulas_nor_its_signature():
    text = "Lieber Kundendienst,\n\nwo ist meine Karte, bitte?\n\nViele Grüße,\nKim Berg\nLeitung Einkauf und Logistik"
    places = letters.pieces(text)
    assert letters.bodies(text, places, [letters.is_formula(text, place) for place in places]) == [
        "wo ist meine Karte, bitte?"
    ]
    assert letters.bodies(text, places, [False] * len(places)) == []


def test_copies_share_a_key_and_other_codes_do_not():
    assert len(set(copy_keys(["Where is my card", "where is my card?", "RE: Fwd: where is  my card #123456"]))) == 1
    assert len(set(copy_keys(["error 404", "error 500", "4821", "4822", "?", "ยอดเงิน", "ยอดเงน"]))) == 7


def test_templates_around_one_text_form_a_group_within_its_label():
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefgh", k=6)) for _ in range(300)]
    cores = [" ".join(rng.sample(words, 6)) for _ in range(100)]
    texts = [form.format(core) for core in cores for form in ("{}", "can you tell me {}", "{} please, thanks")]
    groups = near_copy_groups(texts, np.arange(300) // 150).reshape(100, 3)
    assert (groups == groups[:, :1]).all() and len(np.unique(groups)) == 100


@pytest.mark.parametrize(
    ("text", "signs"),
    [
        ("my new card has not come yet, thanks a bunch", ["thanks a bunch"]),
        ("मेरा कार्ड अभी तक नहीं आया है, बहुत धन्यवाद", ["बहुत धन्यवाद"]),
        ("my new card never came. 48213907. What should happen next?", []),
    ],
)
def test_a_short_piece_at_an_end_is_a_sign_of_a_letter_in_any_script(text, signs):
    assert [text[place] for place in letters.telltales(text, letters.pieces(text))] == signs
