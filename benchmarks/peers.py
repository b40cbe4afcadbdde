"""What a careful user builds without hf_selfood."""

import sys
import tempfile
from collections.abc import Mapping
from importlib import import_module
from typing import Any
from unittest import mock

import numpy as np
import torch
from datasets import Dataset
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    EarlyStoppingCallback,
    PreTrainedTokenizerBase,
    Trainer,
    TrainingArguments,
    set_seed,
)

from benchmarks.common import strings
from hf_selfood.data.examples import Examples
from hf_selfood.modeling.precision import default_device, has_fast_bf16

BF16 = has_fast_bf16(default_device())
TUNED: dict[str, Any] = {
    "num_train_epochs": 5,
    "per_device_train_batch_size": 32,
    "learning_rate": 1e-4,
    "train_sampling_strategy": "group_by_length",
}
"""The settings of the tuned Trainer."""
SETFIT_PAIRS = 6000


def pytorch_ood() -> Any:
    """pytorch-ood's detectors, after `pip install --no-deps pytorch-ood==0.4.0`.

    Its image code imports torchvision, which does not load beside every build of torch. The two detectors used here
    never call it, so placeholders stand in while the package is imported.
    """
    names = ("", ".datasets", ".datasets.utils", ".models", ".models.resnet", ".transforms", ".transforms.functional")
    placeholders = {f"torchvision{name}": mock.MagicMock() for name in names}
    sys.modules.update(placeholders)
    try:
        return import_module("pytorch_ood.detector")
    finally:
        for name in placeholders:
            del sys.modules[name]


def tokenised(tokenizer: PreTrainedTokenizerBase, examples: Examples, names: list[str], max_length: int) -> Dataset:
    encoded = tokenizer(strings(examples), truncation=True, max_length=max_length)
    return Dataset.from_dict({**encoded, "label": [names.index(str(label)) for label in examples.labels]})


def trained(
    name: str,
    train: Examples,
    seed: int,
    max_length: int,
    settings: Mapping[str, Any],
    validation: Examples | None = None,
    kind: type[Trainer] = Trainer,
    **more: Any,
) -> Trainer:
    """An ordinary script: tokenise, make `TrainingArguments` of the settings, and train with a Trainer of this kind."""
    set_seed(seed)
    tokenizer, names = AutoTokenizer.from_pretrained(name), train.label_names
    model = AutoModelForSequenceClassification.from_pretrained(name, id2label=dict(enumerate(names)))
    rows, held = (part and tokenised(tokenizer, part, names, max_length) for part in (train, validation))
    with tempfile.TemporaryDirectory() as folder:
        usual = {"use_cpu": not torch.cuda.is_available(), "save_strategy": "no", "seed": seed, "disable_tqdm": True}
        args = TrainingArguments(folder, **{**usual, **settings})
        trainer = kind(model, args, None, rows, held, tokenizer, **more)
        trainer.train()
    model.eval()
    return trainer


def converged(name: str, train: Examples, validation: Examples, seed: int, max_length: int) -> Trainer:
    """For few rows a label: at a higher, constant rate, and kept at the epoch with the lowest validation loss."""
    settings = TUNED | {"num_train_epochs": 40, "learning_rate": 3e-4, "lr_scheduler_type": "constant"}
    settings |= {"eval_strategy": "epoch", "save_strategy": "best", "save_only_model": True, "save_total_limit": 1}
    settings |= {"load_best_model_at_end": True, "metric_for_best_model": "loss"}
    return trained(name, train, seed, max_length, settings, validation, callbacks=[EarlyStoppingCallback(2)])


def setfit(name: str, train: Examples, seed: int) -> Any:
    """SetFit's model after one pass over about `SETFIT_PAIRS` pairs. It needs `pip install setfit==1.2.0`."""
    library = import_module("setfit")
    model = library.SetFitModel.from_pretrained(name)
    rows = Dataset.from_dict({"text": train.texts, "label": train.labels})
    with tempfile.TemporaryDirectory() as folder:
        iterations = max(round(SETFIT_PAIRS / (2 * len(train))), 1)
        args = library.TrainingArguments(
            folder, num_iterations=iterations, seed=seed, save_strategy="no", report_to="none", show_progress_bar=False
        )
        library.Trainer(model, args, rows).train()
    return model


@torch.inference_mode()
def tuned_loop(
    model: Any, tokenizer: PreTrainedTokenizerBase, texts: list[str], max_length: int, batch_size: int = 16
) -> np.ndarray:
    """Logits alone: sorted by length, in the model's own precision."""
    encoded = tokenizer(texts, truncation=True, max_length=max_length)["input_ids"]
    order, logits = np.argsort([len(ids) for ids in encoded]), np.empty((len(texts), model.config.num_labels))
    for start in range(0, len(texts), batch_size):
        rows = order[start : start + batch_size]
        batch = tokenizer.pad({"input_ids": [encoded[row] for row in rows]}, return_tensors="pt").to(model.device)
        logits[rows] = model(**batch).logits.float().cpu().numpy()
    return logits
