import json
import os
import shutil
import signal

import pyarrow.parquet
import pytest

from hf_selfood import IDILTrainer, OODDetector
from tests import tiny


@pytest.fixture
def here(tmp_path, monkeypatch, detector_folder):
    """A home and working folder that holds data and a detector."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copytree(detector_folder, "detector")
    (tmp_path / "data").mkdir()
    tiny.write_csv(tmp_path / "data/test.csv", tiny.rows(120))
    return tmp_path


@pytest.mark.parametrize(
    "arguments",
    [
        "predict detector data/test.csv --output=~/data/test.csv",
        "evaluate detector data --output data/test.csv",
        "evaluate detector missing.csv --ood far=data#test --report data/test.csv",
        "predict detector data/test.csv --output hard.csv",
        "predict detector data/test.csv --output soft.csv",
        "predict detector data/test.csv --output out.csv --report OUT.csv",
        "predict detector data/test.csv --output detector/config.json",
        "predict detector data/test.csv --output detector/added_tokens.json",
        "evaluate detector data/test.csv --report weights",
    ],
)
def test_no_output_lands_on_an_input_another_output_or_a_detector(here, selfood, arguments):
    (here / "hard.csv").hardlink_to("data/test.csv")
    (here / "soft.csv").symlink_to("data/test.csv")
    (here / "weights").hardlink_to("detector/model.safetensors")
    assert "Give the name of another file" in selfood(*arguments.split(), code=1).err


def test_an_output_may_lie_beside_a_detector_or_be_a_descriptor(here, selfood):
    selfood("predict", "detector", "data/test.csv", "--output=~/detector/verdicts.jsonl")
    with (here / "log").open("w") as log:
        selfood("predict", "detector", "data/test.csv", "--output", f"/dev/fd/{log.fileno()}", "--report", os.devnull)
    assert (here / "log").read_text() == (here / "detector/verdicts.jsonl").read_text()
    assert len([json.loads(line) for line in (here / "log").read_text().splitlines()]) == 120


def test_long_documents_are_held_a_few_at_a_time(here, selfood, monkeypatch):
    tiny.write_csv(here / "long.csv", [{"id": row, "text": "soup " * 20_000} for row in range(40)])
    held, read = [], OODDetector.read

    def counting(self, texts, *arguments, **options):
        held.append(len(texts))
        return read(self, texts, *arguments, **options)

    monkeypatch.setattr(OODDetector, "read", counting)
    selfood("predict", "detector", "long.csv", "--output", "out.parquet")
    assert sum(held) == 40 and max(held) <= 10
    assert pyarrow.parquet.read_metadata("out.parquet").num_row_groups == 4


def test_sigterm_is_an_interruption_that_leaves_nothing_behind(here, selfood, monkeypatch):
    monkeypatch.setattr(OODDetector, "read", lambda *arguments, **options: signal.raise_signal(signal.SIGTERM))
    assert "Interrupted" in selfood("predict", "detector", "data/test.csv", "--output", "out.csv", code=143).err
    assert {path.name for path in here.iterdir()} == {"data", "detector"}
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize("command", ["train missing.csv", "fit nobody/nothing missing.csv"])
def test_overwrite_does_not_reach_the_users_config_and_the_refusal_comes_first(here, selfood, command):
    (here / "config.json").write_text("{}")
    assert "holds config.json" in selfood(*command.split(), "--output", ".", "--overwrite", code=1).err


def test_of_two_runs_on_one_folder_neither_loses_anything(here, selfood, encoder_folder, monkeypatch):
    command = ["train", "data/test.csv", "--model", encoder_folder, "--output", "out", "--epochs", 1]
    train = IDILTrainer.train

    def train_while_others_run(self, *arguments):
        monkeypatch.setattr(IDILTrainer, "train", train)
        train(self, *arguments)
        checkpoints = set(here.glob("out/*/*/checkpoint-*"))
        assert "running already" in selfood(*command, "--scorer", "msp", code=1).err
        selfood(*command, "--scorer", "energy")
        assert checkpoints and set(here.glob("out/*/*/checkpoint-*")) == checkpoints

    monkeypatch.setattr(IDILTrainer, "train", train_while_others_run)
    assert "saved to out/run-2 instead" in selfood(*command, "--scorer", "msp", code=1).err
    assert [OODDetector.from_pretrained(name).manifest.scorer for name in ("out", "out/run-2")] == ["energy", "msp"]
    assert [path.name for path in (here / "out").iterdir() if path.is_dir()] == ["run-2"]
