"""The ENSAE essay's experiment: SST-2 against IMDB and RTE, and whether length explains it."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.common import FLOAT32, load, sample
from hf_selfood import IDILConfig, IDILTrainer
from hf_selfood.evaluation.summary import length_scores
from hf_selfood.modeling import loading
from hf_selfood.modeling.encoder import Encoder
from hf_selfood.modeling.features import Features
from hf_selfood.scorers import SCORERS
from hf_selfood.stats.metrics import separation
from hf_selfood.text.tokens import OOD, Rows

MODELS = {
    "bert": "google-bert/bert-base-uncased",
    "distilbert": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
}
TUNING_ROWS, FITTING_ROWS, TEST_ROWS, OOD_ROWS, OOD_EXAMPLES, MAX_LENGTH = 1000, 2000, 400, 150, 50, 128
RAW = {"pooling": "first", "normalize": False}
SCORER_SETTINGS: dict[str, tuple[str, dict[str, Any]]] = {
    **{
        f"{name}, {layers}": (name, RAW | {"layers": layers, "per_class": False})
        for name in ("mahalanobis", "cosine")
        for layers in ("last", "average")
    },
    "mahalanobis, average, per class": ("mahalanobis", RAW),
    "mahalanobis, average, mean pooling": ("mahalanobis", {"per_class": False, "normalize": False}),
    "cosine, average, mean pooling": ("cosine", {}),
    "mahalanobis, each layer, mean pooling": ("mahalanobis", {"layers": "each"}),
    "trusted": ("trusted", {}),
}


def classifier(data: Path, key: str) -> tuple[Any, Any]:
    """DistilBERT comes fine-tuned. BERT gets one epoch on a sample of SST-2."""
    if key == "distilbert":
        return loading.load_classifier(MODELS[key], None), loading.load_tokenizer(MODELS[key])
    with tempfile.TemporaryDirectory() as folder:
        stock = {"loss": "cross_entropy", "scorer": "msp", "freeze_layers": 0, "dropout": None, **FLOAT32}
        brief = {"num_train_epochs": 1, "warmup_steps": 0.1, "freeze_embeddings": True}
        brief |= {"learning_rate": 5e-5, "per_device_train_batch_size": 16}
        args = IDILConfig(folder, save_strategy="no", **stock, **brief)  # type: ignore[call-arg,arg-type]
        train, validation = (
            sample(load(data, "sst2", "train"), TUNING_ROWS, 1),
            sample(load(data, "sst2", "validation"), 20),
        )
        trainer = IDILTrainer(MODELS[key], args, train_dataset=train, eval_dataset=validation)
        trainer.train()
    return trainer.model, trainer.processing_class


def length_matched(texts: list[Any], like: list[Any]) -> list[str]:
    """The first words of each text, as many as a text of `like` has, in SST-2's lower case."""
    return [" ".join(text.lower().split()[: len(model.split())]) for text, model in zip(texts, like, strict=False)]


def run_cell(data: Path, key: str) -> dict[str, Any]:
    model, tokenizer = classifier(data, key)
    encoder = Encoder(model, tokenizer, MAX_LENGTH)
    train, test = sample(load(data, "sst2", "train"), FITTING_ROWS), sample(load(data, "sst2", "test"), TEST_ROWS)
    texts: dict[str, list[Any]] = {"train": train.texts, "test": test.texts}
    # The essay's in-distribution side is the training split, which is mostly phrases. These are not fitted on.
    texts["phrases"] = sample(load(data, "sst2", "train"), FITTING_ROWS + TEST_ROWS).texts[FITTING_ROWS:]
    for name in ("imdb", "rte"):
        texts[name] = sample(load(data, name, "train"), OOD_ROWS + OOD_EXAMPLES).texts
        texts[f"{name}, length-matched"] = length_matched(
            [t if isinstance(t, str) else " ".join(t) for t in texts[name]], test.texts
        )
    rows = {name: Rows.from_texts(part, tokenizer, MAX_LENGTH) for name, part in texts.items()}
    features = {name: encoder.features(part) for name, part in rows.items()}
    labels = torch.tensor([train.label_names.index(str(label)) for label in train.labels], device=encoder.device)
    ood = list(texts)[3:]

    scores = {}
    for title, (name, settings) in SCORER_SETTINGS.items():
        scorer = SCORERS[name](**settings).fit(features["train"], labels)
        scores[title] = {
            part: scorer.score(features[part][: OOD_ROWS if part in ood else None]).cpu().numpy()
            for part in ["test", "phrases", *ood]
        }
    auroc = {
        title: {name: separation(found["test"], found[name])["auroc"] for name in ood}
        for title, found in scores.items()
    }
    for title, found in scores.items():
        both = np.concatenate([found["imdb"], found["rte"]])
        auroc[title] |= {
            "both": separation(found["test"], both)["auroc"],
            "both, from phrases": separation(found["phrases"], both)["auroc"],
        }
    auroc["xgboost"], auroc["length alone"] = {}, {}
    for name in ood:
        # The in-distribution side comes from the test split too: training rows are phrases, and far shorter.
        examples = Features.concatenate([features["test"][: TEST_ROWS // 2], features[name][OOD_ROWS:]])
        booster = SCORERS["xgboost"]().fit(examples, torch.tensor([0] * (TEST_ROWS // 2) + [OOD] * OOD_EXAMPLES))
        sides = features["test"][TEST_ROWS // 2 :], features[name][:OOD_ROWS]
        auroc["xgboost"][name] = separation(*(booster.score(side).numpy() for side in sides))["auroc"]
        auroc["length alone"][name] = separation(*length_scores(test.texts, texts[name][:OOD_ROWS]))["auroc"]

    # The essay's puzzle: one coordinate of the layer average that tells SST-2 from IMDB.
    vectors = {
        name: part.view("average", "first", normalize=False)[:, 0].cpu().numpy() for name, part in features.items()
    }
    single = np.array([separation(a, b)["auroc"] for a, b in zip(vectors["test"].T, vectors["imdb"].T, strict=True)])
    best = int(np.abs(single - 0.5).argmax())
    sign = 1 if single[best] > 0.5 else -1
    feature = {
        "index": best,
        "auroc": {
            name: separation(sign * vectors["test"][:, best], sign * vectors[name][:, best])["auroc"] for name in ood
        },
        "length_correlation": float(np.corrcoef(sign * vectors["test"][:, best], np.log(rows["test"].lengths))[0, 1]),
    }
    shown = {
        title: {name: scores[title][name][:OOD_ROWS].round(5).tolist() for name in ("test", "imdb", "rte")}
        for title in list(scores)[:4]
    }
    accuracy = float(
        np.mean(features["test"].closest.cpu().numpy() == [train.label_names.index(str(x)) for x in test.labels])
    )
    return {"auroc": auroc, "feature": feature, "scores": shown, "accuracy": accuracy}


def cells(data: Path) -> dict[str, Callable[[], dict[str, Any]]]:
    return {f"papers/essay/{key}": partial(run_cell, data, key) for key in MODELS}
