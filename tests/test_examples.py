import json
import runpy
import shutil

import pandas
from gradio_client import Client

from hf_selfood import OODDetector
from tests import tiny

SOUP = "soup rice bread cook salt cake"


def test_the_swapped_trainer_script(tmp_path, encoder_folder, run_example):
    for seed, split in enumerate(["train", "validation"]):
        pandas.DataFrame(tiny.rows(300, seed)).to_json(tmp_path / f"{split}.jsonl.gz", orient="records", lines=True)
    run_example("swap_trainer", tmp_path, tmp_path / "out", encoder_folder)
    assert OODDetector.from_pretrained(tmp_path / "out").predict(SOUP)[0]["closest_label"] == "food"


def test_the_training_script_pushes_and_the_scoring_script_downloads(hub, tmp_path, encoder_folder, run_example):
    train = tiny.write_csv(tmp_path / "train.csv", tiny.rows(150))
    validation = tiny.write_csv(tmp_path / "dev.csv", tiny.with_ood(tiny.rows(60, 1)))
    files = ["--train_file", train, "--validation_file", validation, "--output_dir", tmp_path / "intents"]
    scorer = ["--scorer", "knn", "--scorer_settings", '{"k": 2}', "--num_train_epochs", 1]
    printed = run_example(
        "run_ood_classification", "--model_name_or_path", encoder_folder, *files, *scorer, "--push_to_hub"
    )
    assert "eval_auroc" in printed
    assert json.loads(hub["alice/intents"].files()["ood_detector.json"])["scorer"]["settings"]["k"] == 2
    lines = run_example("score_text", "alice/intents", SOUP, *tiny.strange(1)).splitlines()
    assert [line.split("\t")[0] for line in lines] == ["food", "none of these"]


def test_the_demo(tmp_path, run_example):
    words = " ".join(path.read_text() for path in (tiny.ROOT / "examples/support_desk").glob("*.csv"))
    tokenizer = tiny.tokenizer().train_new_from_iterator([words], vocab_size=300)
    tokenizer.save_pretrained(tmp_path)
    tiny.model(vocab_size=310).base_model.save_pretrained(tmp_path)
    printed = run_example("demo", tmp_path, tmp_path / "out")
    assert "how deep do whales dive" in printed and "auroc" in printed
    assert OODDetector.from_pretrained(tmp_path / "out").labels == ["delivery", "login", "payment", "refund"]


def test_the_endpoint_handler(detector, detector_folder):
    handler = runpy.run_path(str(tiny.ROOT / "examples/handler.py"))["EndpointHandler"](str(detector_folder))
    assert handler({"inputs": SOUP}) == handler({"inputs": [SOUP]}) == detector.predict([SOUP])


def test_the_gradio_demo(detector_folder):
    demo = runpy.run_path(str(tiny.ROOT / "examples/gradio_demo.py"))["build"](str(detector_folder))
    _, url, _ = demo.launch(server_name="127.0.0.1", prevent_thread_lock=True, quiet=True)
    try:
        client = Client(url, verbose=False, analytics_enabled=False)
        assert [client.predict(text, api_name="/classify")[0] for text in (SOUP, "")] == ["food", "None of these"]
    finally:
        demo.close()


INSTALLED = """
import sys, evaluate, hf_selfood
from hf_selfood.cli.main import main
assert hf_selfood.METRIC_PATH.startswith(sys.argv[1]) and hf_selfood.__file__.startswith(sys.argv[1])
assert main(["train", "train.csv", "--model", sys.argv[2], "--output", "out", "--epochs", "1"]) == 0
assert main(["evaluate", "out", "train.csv", "--report", "report.html"]) == 0
hf_selfood.OODDetector.from_pretrained("out").push_to_hub("wheel")
print(evaluate.load(hf_selfood.METRIC_PATH).compute(predictions=[0, 1], references=[0, 1])["auroc"])
"""


def test_a_built_wheel_runs_the_main_job_outside_the_checkout(hub, tmp_path, encoder_folder, monkeypatch):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(tiny.ROOT, source, ignore=shutil.ignore_patterns(".*", "runs", "build", "*.egg-info"))
    tiny.python("-m", "build", "--no-isolation", "--outdir", tmp_path, source)
    tiny.python("-m", "pip", "install", "--no-deps", "--no-index", "--target", site, *tmp_path.glob("*.whl"))
    tiny.write_csv(tmp_path / "train.csv", tiny.rows(90))
    monkeypatch.setenv("PYTHONPATH", str(site))
    assert tiny.python("-c", INSTALLED, site, encoder_folder, cwd=tmp_path).endswith("1.0\n")
