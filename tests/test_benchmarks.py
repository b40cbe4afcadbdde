import runpy
import shutil

import numpy as np
import pandas
import pytest
import torch

from benchmarks import common
from benchmarks.papers import figures, protocol, tables
from benchmarks.papers.packing import skip_padding
from benchmarks.quality import ours, tasks, traffic, validation
from benchmarks.speed import timing
from hf_selfood import DataOptions, evaluate_detector
from hf_selfood.data.examples import Examples, read_examples
from tests import tiny


@pytest.fixture
def docs(tmp_path, monkeypatch):
    shutil.copytree(common.DOCS, tmp_path / "docs")
    for module in (common, figures):
        monkeypatch.setattr(module, "DOCS", tmp_path / "docs")
    return tmp_path / "docs"


def test_skipping_padding_changes_neither_logits_nor_gradients():
    batch = tiny.tokenizer()(tiny.texts(tiny.rows(8, words=(1, 12))), padding=True, return_tensors="pt")
    plain, packed, shapes = tiny.still(), tiny.still(), []
    skip_padding(packed)
    packed.bert.encoder.layer[0].register_forward_pre_hook(lambda _, args: shapes.append(args[0].shape[:2]))
    results = [
        [logits := model(**batch).logits, torch.autograd.grad(logits.square().sum(), model.parameters())]
        for model in (plain, packed)
    ]
    torch.testing.assert_close(*results)
    assert shapes == [(1, batch["attention_mask"].sum())]


def test_validation_tasks_hold_no_row_that_a_figure_is_measured_on(tmp_path):
    for name in ("nyt", "yelp"):
        (tmp_path / name).mkdir()
        rows = [{"text": f"{name} {row}", "label": f"topic {row % 4}"} for row in range(1500)]
        pandas.DataFrame(rows).to_json(tmp_path / name / "train.jsonl.gz", orient="records", lines=True)
    preset = protocol.PRESETS["medium"]
    measured = [protocol.split(tmp_path, name, preset, 0)[2] for name in ("nyt", "yelp")]
    measured += [common.sample(common.load(tmp_path, name), preset.ood_rows) for name in ("nyt", "yelp")]
    near, far = validation.held_out_labels(tmp_path, "nyt", 3, 400), validation.distant(tmp_path, "nyt", ("yelp",), 400)
    for task in (near, far):
        used = [text for part in (task.train, task.test, *task.ood.values()) for text in part.texts]
        assert len(set(used)) == len(used) > 700
        assert set(used).isdisjoint(text for part in measured for text in part.texts)
    assert len(near.train.label_names) == 3 and set(near.train.labels).isdisjoint(near.ood["unseen"].labels)


def test_the_papers_grid_fills_every_table_and_resumes(tmp_path, docs, encoder_folder, monkeypatch):
    for seed, name in enumerate([*protocol.SETS, "agnews", "20news"]):
        (tmp_path / name).mkdir()
        pandas.DataFrame(tiny.rows(240, seed)).to_json(tmp_path / name / "train.jsonl.gz", orient="records", lines=True)
    monkeypatch.setattr(common, "RESULTS", tmp_path / "results")
    monkeypatch.setattr(protocol, "RUNS", tmp_path / "runs")
    monkeypatch.setitem(protocol.PRESETS, "small", protocol.Preset(encoder_folder, (0,), 32, 16, 24))
    common.run_cells(protocol.cells(tmp_path, "small"))
    common.run_cells(protocol.cells(tmp_path / "missing", "small"))  # has nothing left to read
    tables.write_tables(figures.draw_figures())
    page = (docs / "paper-tables.md").read_text().split("## The essay")[0]
    assert page.count(common.NOT_RUN) == 1  # the toy, which is no part of the grid
    measured = [line.split("|")[5] for line in page.split("## Table 6")[0].splitlines() if " | idil_" in line]
    assert len(measured) > 20 and all(cell.count("/") == 3 for cell in measured)
    assert "| yelp vs nyt | logit_norm | 82.0 / 33.2 / 69.4 / 57.9 |" in page


def test_answered_counts_right_labels_below_the_threshold_that_accepts_a_fifth_of_ood_text():
    inside, correct = np.array([0.0, 1.0, 1.9, 2.1]), np.array([True, False, True, True])
    assert tasks.figures(correct, inside, np.arange(11.0))["answered"] == 0.5


def test_texts_of_matched_length_are_cut_or_joined():
    others, like = Examples("", ["a b c", "d"], [None] * 2), Examples("", ["x x", "x x x"], ["y"] * 2)
    assert tasks.matched(others, like).texts == ["a b", "d a b"]


def test_our_figures_are_those_that_evaluation_gives_users(detector):
    test, strange = (read_examples(tiny.rows(40, seed=5), DataOptions(), "test"), [*tiny.STRANGE, "soup train cash"])
    found = ours.measure(detector, tasks.Task("", test, None, test, {"odd": Examples("", strange, [None] * 9)}))
    expected = evaluate_detector(detector, test, {"odd": strange})
    for key in ("accuracy", "false_reject_rate"):
        assert found[key] == expected[key]
    for key in ("auroc", "fpr95", "ood_rejected", "macro_f1"):
        assert found["ood"]["odd"][key] == pytest.approx(expected["ood"]["odd"][key])


def test_traffic_holds_no_test_or_training_row_and_a_fifth_of_it_is_unknown(tmp_path):
    (tmp_path / "trec").mkdir()
    rows = [{"text": f"question {row % 5500}", "label": f"kind {row % 5500 % 6}"} for row in range(6000)]
    pandas.DataFrame(rows).to_json(tmp_path / "trec/train.jsonl.gz", orient="records", lines=True)
    week = traffic.make_week(tmp_path, "trec", 0)
    used = [
        text
        for part in (week.task.train, week.task.test, week.task.ood["unseen"], week.traffic())
        for text in part.texts
    ]
    assert len(set(used)) == len(used) == 1200 + 1200 + 1250
    assert week.as_checked(week.traffic()).labels.count(None) == 250


def test_a_peer_races_at_its_fastest_setting(monkeypatch):
    monkeypatch.setattr(timing, "timed", lambda work: work())
    assert list(timing.fastest({"8": lambda: 3.0, "32": lambda: 1.0, "128": lambda: 2.0})) == ["32"]


@pytest.mark.parametrize("name", ["papers", "quality", "speed"])
def test_the_docs_tables_are_those_of_the_stored_results(docs, monkeypatch, name):
    before = {path.name: path.read_text() for path in docs.glob("*.md")}
    monkeypatch.setattr("sys.argv", [name])
    runpy.run_module(f"benchmarks.{name}", run_name="__main__")
    assert {path.name: path.read_text() for path in docs.glob("*.md")} == before
