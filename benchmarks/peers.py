"""What a careful user builds without hf_selfood."""

import sys
import tempfile
from importlib import import_module
from typing import Any
from unittest import mock

import numpy as np
import torch
from datasets import Dataset
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments

from hf_selfood.data.examples import Examples
from hf_selfood.modeling.precision import default_device, has_fast_bf16

BF16 = has_fast_bf16(default_device())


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


def tokenised(tokenizer: Any, examples: Examples, names: list[str], max_length: int) -> Dataset:
    encoded = tokenizer(examples.texts, truncation=True, max_length=max_length)
    return Dataset.from_dict({**encoded, "label": [names.index(str(label)) for label in examples.labels]})


def tuned_trainer(name: str, train: Examples, seed: int, max_length: int, bf16: bool = BF16) -> tuple[Any, Any]:
    """The stock Trainer with cross-entropy: batch 32, rate 1e-4, grouped by length, bf16 where the hardware has it."""
    torch.manual_seed(seed)
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForSequenceClassification.from_pretrained(name, id2label=dict(enumerate(train.label_names)))
    with tempfile.TemporaryDirectory() as folder:
        args = TrainingArguments(
            folder,
            num_train_epochs=5,
            per_device_train_batch_size=32,
            learning_rate=1e-4,
            bf16=bf16,
            use_cpu=not torch.cuda.is_available(),
            train_sampling_strategy="group_by_length",
            save_strategy="no",
            seed=seed,
        )
        data = tokenised(tokenizer, train, train.label_names, max_length)
        Trainer(model, args, train_dataset=data, processing_class=tokenizer).train()
    return model.eval(), tokenizer


@torch.inference_mode()
def tuned_loop(model: Any, tokenizer: Any, texts: list[Any], max_length: int) -> np.ndarray:
    """Label indices alone: sorted by length, batches of 64, in the model's own precision."""
    encoded = tokenizer(texts, truncation=True, max_length=max_length)["input_ids"]
    order, labels = np.argsort([len(ids) for ids in encoded]), np.empty(len(texts), dtype=np.int64)
    for start in range(0, len(texts), 64):
        rows = order[start : start + 64]
        batch = tokenizer.pad({"input_ids": [encoded[row] for row in rows]}, return_tensors="pt").to(model.device)
        labels[rows] = model(**batch).logits.argmax(1).cpu()
    return labels
