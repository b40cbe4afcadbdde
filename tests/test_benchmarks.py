import runpy
import shutil

import pandas
import pytest
import torch

from benchmarks import common
from benchmarks.papers import figures, protocol, tables
from benchmarks.papers.packing import skip_padding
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


def test_the_papers_grid_fills_every_table_and_resumes(tmp_path, docs, encoder_folder, monkeypatch):
    for seed, name in enumerate([*protocol.SETS, "agnews", "20news"]):
        (tmp_path / name).mkdir()
        pandas.DataFrame(tiny.rows(240, seed)).to_json(tmp_path / name / "train.jsonl.gz", orient="records", lines=True)
    monkeypatch.setattr(common, "RESULTS", tmp_path / "results")
    monkeypatch.setattr(protocol, "RUNS", tmp_path / "runs")
    monkeypatch.setitem(protocol.PRESETS, "small", protocol.Preset(encoder_folder, (0,), 32, 16, 24))
    common.run_cells(protocol.cells(tmp_path, "small"), "")
    common.run_cells(protocol.cells(tmp_path / "missing", "small"), "")  # has nothing left to read
    tables.write_tables(figures.draw_figures())
    page = (docs / "paper-tables.md").read_text().split("## The essay")[0]
    assert page.count(common.NOT_RUN) == 1  # the toy, which is no part of the grid
    assert "| yelp vs nyt | logit_norm | 82.0 / 33.2 / 69.4 / 57.9 |" in page


@pytest.mark.parametrize("name", ["papers", "quality", "speed"])
def test_the_docs_tables_are_those_of_the_stored_results(docs, monkeypatch, name):
    before = {path.name: path.read_text() for path in docs.glob("*.md")}
    monkeypatch.setattr("sys.argv", [name])
    runpy.run_module(f"benchmarks.{name}", run_name="__main__")
    assert {path.name: path.read_text() for path in docs.glob("*.md")} == before
