import json
import os
import re
from html import escape

import pytest
from huggingface_hub import ModelCard
from huggingface_hub.errors import HfHubHTTPError
from markdown_it import MarkdownIt
from transformers import AutoModelForSequenceClassification, pipeline

from hf_selfood import IDILConfig, IDILTrainer, OODDetector
from tests import tiny

TEXTS = [*tiny.texts(tiny.rows(12, seed=2)), *tiny.strange(12)]
FILES = {
    *("README.md", "scores.svg", "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"),
    *("ood_detector.json", "ood_detector.safetensors"),
}


def trainer(folder, **overrides):
    args = tiny.arguments(folder, **{"push_to_hub": True, "hub_model_id": "intents"} | overrides)
    return IDILTrainer(tiny.model(), args, None, tiny.rows(96), tiny.with_ood(tiny.rows(30, 1)), tiny.tokenizer())


def test_one_private_commit_holds_a_fixed_list_of_files(hub, detector, tmp_path):
    detector.push_to_hub("intents")
    repo = hub["alice/intents"]
    assert repo.private and len(repo.commits) == 2 and set(repo.files()) == FILES
    assert OODDetector.from_pretrained("alice/intents", cache_dir=tmp_path).predict(TEXTS) == detector.predict(TEXTS)
    assert AutoModelForSequenceClassification.from_pretrained("alice/intents").config.id2label[1] == "food"


def test_a_bank_goes_to_a_public_repo_only_when_the_user_says_so(hub, detector, encoder_folder, tmp_path):
    hub.add("alice/intents", {"notes.txt": b"mine", "vocab.txt": b"of an older model"})
    for attempt in (lambda: detector.push_to_hub("alice/intents"), lambda: trainer(tmp_path)):
        with pytest.raises(ValueError, match="public repo.*embeddings"):
            attempt()
    assert not hub.blobs
    no_bank = OODDetector.fit(encoder_folder, tiny.rows(90), scorer="mahalanobis")
    with pytest.raises(ValueError, match="asked for a private"):
        no_bank.push_to_hub("alice/intents", private=True)
    no_bank.push_to_hub("alice/intents")
    detector.push_to_hub("alice/intents", private=False)
    assert set(hub["alice/intents"].files()) == FILES | {"notes.txt"}


@pytest.mark.parametrize("strategy", ["every_save", "checkpoint", "all_checkpoints", "end"])
def test_pushes_in_training_leave_the_published_detector_whole(hub, detector, tmp_path, strategy):
    detector.push_to_hub("intents")
    before = hub["alice/intents"].files()
    (tmp_path / "secret.csv").write_text("private text")
    ours = trainer(tmp_path, save_strategy="steps", save_steps=3, hub_strategy=strategy)
    ours.train()
    ours.save_model()
    *during, last = list(hub["alice/intents"].commits.values())[1:]
    assert len(during) == (1 if strategy == "end" else 3)
    assert all(files[name] == before[name] for files in during for name in FILES)
    assert not [name for name in last if "secret" in name or name.endswith(".bin")]
    assert any("optimizer" in name for name in last) == ("checkpoint" in strategy)
    assert OODDetector.from_pretrained("alice/intents").predict(TEXTS) == ours.detector.predict(TEXTS)


@pytest.mark.parametrize("failing", ["PUT /lfs", "POST .*/commit/"])
def test_a_failed_upload_loses_nothing_and_can_be_repeated(hub, tmp_path, failing):
    ours = trainer(tmp_path, save_strategy="epoch")
    assert hub["alice/intents"].private
    hub.fail = failing
    ours.train()
    with pytest.raises((HfHubHTTPError, RuntimeError)):
        ours.push_to_hub()
    assert not hub["alice/intents"].files()
    assert OODDetector.from_pretrained(tmp_path).predict(TEXTS) == ours.detector.predict(TEXTS)
    hub.fail = None
    ours.push_to_hub(finetuned_from="org/base", tasks="text-classification", dataset_tags="org/data", dataset="Data")
    card = ModelCard(hub["alice/intents"].files()["README.md"].decode())
    assert (card.data.base_model, card.data.datasets) == ("org/base", ["org/data"])
    assert card.data.eval_results[0].dataset_name == "Data"


def test_no_other_weights_stay_to_be_loaded_in_place_of_ours(hub, detector):
    stale = ["adapter_config.json", "adapter_model.safetensors", "pytorch_model.bin", "ood_untuned.safetensors"]
    stale += ["model.safetensors.index.json", "model-00001-of-00002.safetensors", "tf_model.h5"]
    kept = {"notes.bin", "v1/model.safetensors", "v1/adapter_config.json"}
    hub.add("alice/intents", dict.fromkeys([*stale, *kept], b"{}"), private=True)
    detector.push_to_hub("intents")
    assert set(hub["alice/intents"].files()) == FILES | kept


def test_a_private_repo_is_not_passed_off_as_public(hub, detector_folder, selfood):
    hub.add("alice/intents", {}, private=True)
    assert "is a private repo" in selfood("push", detector_folder, "intents", "--public", code=1).err
    assert hub["alice/intents"].private and not hub.blobs
    selfood("push", detector_folder, "open", "--public")
    assert not hub["alice/open"].private


def test_a_pull_request_leaves_the_main_branch_alone(hub, detector_folder, selfood, tmp_path):
    ours = trainer(tmp_path)
    ours.train()
    assert ours.push_to_hub(create_pr=True).pr_revision == "refs/pr/1"
    assert selfood("push", detector_folder, "intents", "--create-pr").out.endswith("/discussions/2\n")
    repo = hub["alice/intents"]
    assert not repo.files() and set(repo.files("refs/pr/1")) == set(repo.files("refs/pr/2")) == FILES


def test_revisions_tokens_and_the_cache(hub, detector, tmp_path, monkeypatch):
    first = detector.push_to_hub("intents").oid
    detector.false_reject_rate = 0.2
    detector.push_to_hub("intents", revision="strict")
    detector.false_reject_rate = 0.1
    detector.push_to_hub("intents")
    monkeypatch.delenv("HF_TOKEN")
    how = {"token": "alice-token", "cache_dir": tmp_path}
    for revision, rate in [(first, 0.05), ("strict", 0.2), (None, 0.1)]:
        assert OODDetector.from_pretrained("alice/intents", revision=revision, **how).false_reject_rate == rate
        pipe = pipeline("ood-detection", model="alice/intents", revision=revision, token="alice-token")
        assert pipe.detector.false_reject_rate == rate
    assert not [request for request in hub.requests if request.startswith("GET") and "scores.svg" in request]
    with pytest.raises(FileNotFoundError, match="no revision 'v9'"):
        OODDetector.from_pretrained("alice/intents", revision="v9", **how)
    hub.reset()
    assert OODDetector.from_pretrained("alice/intents", local_files_only=True, **how).false_reject_rate == 0.1
    assert not hub.requests


def test_each_failure_to_download_says_what_to_do(hub, detector, tmp_path):
    detector.push_to_hub("intents")
    files = hub["alice/intents"].files()
    hub.add("bob/plain", {name: data for name, data in files.items() if "ood" not in name})
    hub.add("bob/cut", files | {"model.safetensors": files["model.safetensors"][:999]})
    for name, how, message in [
        ("alice/nothing", {}, "Check the name"),
        ("alice/intents", {"token": False}, "pass `token`"),
        ("alice/intents", {"local_files_only": True}, "while online"),
        ("bob/plain", {}, "plain classifier, add one with OODDetector.fit"),
        ("bob/cut", {}, "truncated.*download it again"),
        ("./no/such/folder", {}, "no such folder"),
    ]:
        with pytest.raises((OSError, ValueError), match=message):
            OODDetector.from_pretrained(name, cache_dir=tmp_path, **how)
    assert not [request for request in hub.requests if re.search("bob/plain.*model.safetensors", request)]


def test_the_card_has_measured_figures_a_working_snippet_and_inert_labels(hub, tmp_path, capsys):
    names = dict(
        zip(
            tiny.LABELS,
            ["<script>alert(1)</script>", "[x](http://a.b) | **b**\n# h", "{{ 7*7 }} card_fee"],
            strict=True,
        )
    )
    train, validation = ([row | {"label": names[row["label"]]} for row in tiny.rows(60, seed)] for seed in (0, 1))
    args = tiny.arguments(tmp_path, IDILConfig, hub_model_id="intents")
    ours = IDILTrainer(tiny.model(), args, None, train, tiny.with_ood(validation), tiny.tokenizer())
    ours.train()
    auroc = ours.evaluate()["eval_auroc"]
    ours.push_to_hub(license="apache-2.0")
    card = ModelCard(hub["alice/intents"].files()["README.md"].decode())
    assert card.data.license == "apache-2.0" and "ood-detection" in card.data.tags
    assert {result.metric_type: result.metric_value for result in card.data.eval_results}["auroc"] == auroc
    page = MarkdownIt("commonmark").render(card.text)
    assert all(f"<li>{escape(' '.join(name.split()))}</li>" in page for name in names.values())
    assert "embeddings of single" in card.text and "not measured" not in card.text
    capsys.readouterr()
    exec(re.search(r"```python\n(.*?)```", card.text, re.S)[1], {})
    assert len(capsys.readouterr().out.splitlines()) == 2


def test_no_local_path_or_unmeasured_figure_is_published(hub, detector):
    detector.push_to_hub("intents")
    files = hub["alice/intents"].files()
    assert b"auroc" not in files["README.md"] and b"not measured" in files["README.md"]
    assert not [name for name, data in files.items() if b"pytest-" in data]


NEW_USER = """
import json, sys, evaluate, transformers
metric = evaluate.load("alice/ood_metrics")
assert "hf_selfood" not in sys.modules
from hf_selfood import OODDetector
texts = json.load(sys.stdin)
found = OODDetector.from_pretrained("alice/selfood-trec").predict(texts)
assert transformers.pipeline("ood-detection", model="alice/selfood-trec")(texts) == found
scores = [row["ood_score"] for row in found]
print(json.dumps([found, metric.compute(predictions=scores, references=[0] * 12 + [1] * 12)["auroc"]]))
"""


def test_a_new_user_gets_what_the_publishing_scripts_pushed(hub, tmp_path, encoder_folder, run_example):
    (tmp_path / "trec").mkdir()
    tiny.write_csv(tmp_path / "trec/train.csv", tiny.rows(300))
    where = ["--data", tmp_path, "--output", tmp_path / "ready", "--model", encoder_folder]
    run_example("publish_detectors", "--only", "trec", "--public", *where)
    run_example("publish_metric")
    card = ModelCard(hub.repos["space", "alice/ood_metrics"].files()["README.md"].decode())
    assert card.data.sdk == "static" and 'load("alice/ood_metrics")' in card.text and "hf_selfood" not in card.text
    output = tiny.python("-c", NEW_USER, input=json.dumps(TEXTS), env=os.environ | hub.environment(tmp_path / "new"))
    found, auroc = json.loads(output)
    assert found == OODDetector.from_pretrained(tmp_path / "ready/trec").predict(TEXTS)
    assert auroc > 0.9
