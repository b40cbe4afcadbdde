import numpy as np
import pytest

from hf_selfood.decision.calibration import Calibration
from hf_selfood.decision.verdicts import Scored
from hf_selfood.review import RANDOM_SAMPLE, choose_rows

LABELS = ["bank", "food"]
CALIBRATION = Calibration(np.linspace(0, 1, 199), np.zeros(199, int), 2, 0.05, False)
# For each kind of text: how many there are, its OOD score, and the first label's probability.
KINDS = {
    "plain": (1500, 0.3, 0.99),
    "borderline": (100, 0.9, 0.99),
    "torn": (50, 0.3, 0.55),
    "whale song": (150, 2, 0.9),
    "violin bow": (120, 2, 0.9),
    "comet tail": (80, 2, 0.1),
}
TRAFFIC = [f"{kind} {number}" for kind, (count, _, _) in KINDS.items() for number in range(count)]
REJECTED = TRAFFIC[1650:]


def kind_of(text):
    return " ".join(text.lower().split()[:-1]) or "whale song"  # blank text is rejected


def scored(texts):
    kinds = [kind_of(text) for text in texts]
    noise = [np.random.default_rng(list(text.encode())).normal(size=32) for text in texts]
    vectors = np.eye(32)[[list(KINDS).index(kind) for kind in kinds]] + 0.05 * np.array(noise)
    _, scores, first = np.array([KINDS[kind] for kind in kinds]).T
    return Scored(scores, scores, np.stack([first, 1 - first], 1), np.stack([vectors, vectors], 1), vectors)


def sheet(texts=TRAFFIC, rows=None, chunk=512, labels=LABELS):
    chunks = (scored(texts[start : start + chunk]) for start in range(0, len(texts), chunk))
    return choose_rows(iter(texts), chunks, CALIBRATION, labels, rows)


@pytest.fixture(scope="module")
def whole():
    return sheet()


def test_the_default_sheet_is_200_rows_and_then_the_rest_of_every_group(whole):
    assert whole[:200] == sheet(rows=200) and all(row["group"] for row in whole[200:])
    assert len({row["text"] for row in whole}) == len(whole)
    grouped = [row for row in whole if row["group"]]
    assert sorted(row["text"] for row in grouped) == sorted(REJECTED)
    assert {(kind_of(row["text"]), row["group"], row["suggested_label"]) for row in grouped} == {
        ("whale song", 1, "song_whale"),
        ("violin bow", 2, "bow_violin"),
        ("comet tail", 3, "comet_tail"),
    }
    assert {row["suggested_label"] for row in whole if not row["group"]} == {"bank"}


def test_a_group_never_takes_the_name_of_a_label():
    rows = sheet(labels=["Song_Whale", "food"])
    assert {row["suggested_label"] for row in rows if row["group"] == 1} == {"song_whale_1"}


def test_the_random_sample_owes_nothing_to_the_scores(whole):
    sample = [row["text"] for row in whole if row["why"].startswith(RANDOM_SAMPLE)]
    all_accepted = scored(TRAFFIC)
    all_accepted.scores[:] = 0
    blind = choose_rows(TRAFFIC, [all_accepted], CALIBRATION, LABELS)
    assert len(sample) == 66 and sample == [row["text"] for row in blind if row["why"] == RANDOM_SAMPLE]
    assert np.mean([kind_of(text) == "plain" for text in sample]) == pytest.approx(0.75, abs=0.12)


def test_a_short_sheet_has_no_sample_and_shows_every_kind_of_doubt():
    rows = sheet(rows=10)
    assert len(rows) == 10 and {kind_of(row["text"]) for row in rows} == KINDS.keys() - {"plain"}
    assert {kind_of(row["text"]) for row in rows[:4]} == {"whale song", "violin bow", "comet tail", "borderline"}
    assert rows[-1]["why"] == "torn between bank and food"


def test_repeats_blanks_and_chunk_sizes_change_nothing(whole):
    assert sheet([*TRAFFIC, "", " ", *["WHALE  song 3"] * 1000, *TRAFFIC[::3]], chunk=300) == whole


def test_little_or_no_traffic_gives_what_there_is():
    assert sheet([]) == sheet([" "]) == []
    assert sheet(["comet tail 1"], rows=1) == [
        {"text": "comet tail 1", "group": None, "suggested_label": "food", "why": "rejected; the closest label is food"}
    ]


@pytest.mark.parametrize("rows", [0, -1, 2.5, True])
def test_a_bad_number_of_rows_is_refused(rows):
    with pytest.raises(ValueError, match="whole number above 0"):
        sheet(rows=rows)
