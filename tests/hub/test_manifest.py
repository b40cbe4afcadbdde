import json
import shutil
from pathlib import Path

import pytest
from transformers import BertTokenizer

from hf_selfood import OODDetector
from hf_selfood.hub import manifest
from tests import tiny

TEXTS = [*tiny.texts(tiny.rows(6, seed=2)), *tiny.strange(6)]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_whenever_a_save_is_killed_the_old_or_the_new_detector_opens(tmp_path, detector, monkeypatch):
    other = OODDetector.fit(tiny.model("roberta").base_model, tiny.rows(90), tokenizer=tiny.tokenizer("roberta"))
    detector.save_pretrained(tmp_path / "out")
    moments = []

    def copying_first(move):
        def call(*arguments):  # the copy is what a kill at this moment would leave
            moments.append(shutil.copytree(tmp_path / "out", tmp_path / str(len(moments))))
            return move(*arguments)

        return call

    with monkeypatch.context() as patch:
        for name in ("replace", "rename"):
            patch.setattr(Path, name, copying_first(getattr(Path, name)))
        other.save_pretrained(tmp_path / "out")
    verdicts, before = [detector.predict(TEXTS), other.predict(TEXTS)], contents(tmp_path)
    found = [verdicts.index(OODDetector.from_pretrained(folder).predict(TEXTS)) for folder in moments]
    assert found == sorted(found) and found[0] == 0 and found.count(1) > 5
    assert contents(tmp_path) == before


def test_the_users_files_stay_and_do_not_change_the_verdicts(tmp_path):
    vocabulary = tiny.tokenizer().get_vocab()
    detector = OODDetector.fit(tiny.model().base_model, tiny.rows(90), tokenizer=BertTokenizer(vocab=vocabulary))
    (tmp_path / "checkpoint-5").mkdir()
    for name in ("vocab.txt", "merges.txt", "vocab.json", "README.md", "checkpoint-5/config.json"):
        (tmp_path / name).write_text("mine")
    mine = contents(tmp_path)
    for _ in range(2):
        detector.save_pretrained(tmp_path)
    assert mine.items() <= contents(tmp_path).items()
    assert OODDetector.from_pretrained(tmp_path).predict(TEXTS) == detector.predict(TEXTS)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json", "added_tokens.json"])
def test_a_file_that_only_has_the_name_of_a_models_is_refused_and_kept(tmp_path, detector, name):
    (tmp_path / name).write_text('{"model_type": "bert", "epochs": 3}')
    before = contents(tmp_path)
    for attempt in (manifest.check_target, detector.save_pretrained):
        with pytest.raises(FileExistsError, match=f"holds {name}"):
            attempt(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("part", ["model", "tokenizer"])
def test_a_script_may_save_the_model_or_tokenizer_itself_before_and_after_and_run_twice(tmp_path, detector, part):
    for _ in range(2):
        getattr(detector, part).save_pretrained(tmp_path)
        manifest.check_target(tmp_path)
        detector.save_pretrained(tmp_path)
        getattr(detector, part).save_pretrained(tmp_path)
        assert OODDetector.from_pretrained(tmp_path).predict(TEXTS) == detector.predict(TEXTS)


@pytest.mark.parametrize("name", [manifest.UNTUNED, manifest.FAST_GRAPH, "adapter_config.json"])
def test_another_models_extra_file_is_never_loaded_and_goes_with_the_next_save(tmp_path, detector, name):
    detector.save_pretrained(tmp_path)
    (tmp_path / name).write_text(json.dumps({"peft_type": "LORA"}))
    with pytest.raises(ValueError, match="fingerprint|PEFT adapter"):
        OODDetector.from_pretrained(tmp_path)
    detector.save_pretrained(tmp_path)
    assert OODDetector.from_pretrained(tmp_path).predict(TEXTS) == detector.predict(TEXTS)
