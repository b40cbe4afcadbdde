"""The two ways to train, and the one measurement that chooses between them. docs/methods.md gives the reasons."""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..defaults import BATCH_SIZE
from ..fitting.features import feature_chunks
from ..modeling.encoder import Encoder
from ..modeling.plain import unwrapped
from ..scorers.auto import meaning
from ..stats.bank import balanced_sample
from ..stats.moments import labels_are_broad
from ..text.tokens import Rows
from .config import DetectorSettings, IDILConfig

LEAST_STEPS = 100  # small data gets more epochs, up to two and a half times the usual, to make this many
RATE_TIMES_WIDTH = 2e-4 * 384  # wider models take a lower rate: 2e-4 for MiniLM, 1e-4 for base-sized ones
SAMPLED_PER_LABEL, LEAST_SAMPLED = 10, 256  # enough rows to measure the labels, and to place their means
START_SCALE = 16.0  # the logit of a text that lies on its class mean, as in the loss


@dataclass(frozen=True)
class Recipe:
    """The values of the `IDILConfig` settings that were left open."""

    epochs: int
    top_rate: float
    warmup_steps: float
    freeze_embeddings: bool
    freeze_layers: float
    dropout: float | None
    refit_head: bool


LIGHT = Recipe(2, 1e-3, 0.1, freeze_embeddings=True, freeze_layers=0.5, dropout=0.0, refit_head=True)
"""For intents: the encoder has little to learn, and detection reads it, so it should forget little."""
FREE = Recipe(5, 1e-4, 0, freeze_embeddings=False, freeze_layers=0, dropout=None, refit_head=False)
"""For broad labels: what a tuned `Trainer` does. Detection reads the untuned encoder."""


@dataclass
class Survey:
    """What a model makes of a sample of the training rows, before training."""

    last_layer: Tensor
    vectors: Tensor
    sentences: Tensor
    closest: Tensor
    labels: Tensor

    @classmethod
    def of(cls, encoder: Encoder, train: Rows) -> "Survey":
        size = max(SAMPLED_PER_LABEL * encoder.model.config.num_labels, LEAST_SAMPLED)
        chunks = feature_chunks(encoder, train.select(balanced_sample(train.labels, size)), "Starting")
        parts = [(f.mean[:, -1].clone(), meaning(f.views), f.sentence, f.closest, labels) for f, labels in chunks]
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    @property
    def broad(self) -> bool:
        return labels_are_broad(self.vectors, self.labels)

    @property
    def head_is_trained(self) -> bool:
        chance = self.labels.bincount().max() / len(self.labels)
        return bool((self.closest == self.labels).float().mean() >= chance + (1 - chance) / 4)

    @torch.no_grad()
    def start_at_class_means(self, layer: nn.Linear) -> None:
        """Point each output at its class mean. Unlike a fitted layer, this one is gentle enough to be trained on."""
        sentences, mean = self.sentences, self.sentences.mean(0)
        sums = sentences.new_zeros(layer.weight.shape).index_add(0, self.labels, sentences - mean)
        weight = F.normalize(sums, dim=1) * START_SCALE / sentences.norm(dim=1).mean().clamp_min(1e-6)
        if layer.bias is None:
            weight -= (weight @ mean).outer(mean) / mean.square().sum().clamp_min(1e-12)
        else:
            layer.bias.copy_(-weight @ mean)
        layer.weight.copy_(weight)


def with_defaults(args: IDILConfig, broad: bool, width: int, rows: int) -> IDILConfig:
    """A copy in which nothing is left open."""
    recipe, args = FREE if broad else LIGHT, copy.copy(args)
    epochs = min(max(math.ceil(LEAST_STEPS * BATCH_SIZE / max(rows, 1)), recipe.epochs), int(2.5 * recipe.epochs))
    values = {
        **{name: getattr(recipe, name) for name in ("freeze_embeddings", "freeze_layers", "refit_head")},
        "num_train_epochs": float(epochs),
        "learning_rate": min(RATE_TIMES_WIDTH / width, recipe.top_rate),
        "warmup_steps": float(recipe.warmup_steps),
    }
    for name, value in values.items():
        if getattr(args, name) is None:
            setattr(args, name, value)
    args.dropout = recipe.dropout if args.dropout == "auto" else args.dropout
    return args


@contextmanager
def frozen_and_steady(model: nn.Module, settings: DetectorSettings) -> Iterator[None]:
    """The model with the settings' layers frozen and their dropout rate, and afterwards as it was."""
    trains = {weight: weight.requires_grad for weight in model.parameters()}
    rates = {module: module.p for module in model.modules() if isinstance(module, nn.Dropout)}
    depth = getattr(unwrapped(model).config, "num_hidden_layers", 0)
    for name, module in model.named_modules():
        if settings.freeze_embeddings and (isinstance(module, nn.Embedding) or name.endswith(".embeddings")):
            module.requires_grad_(False)
        elif isinstance(module, nn.ModuleList) and len(module) == depth:
            module[: int((settings.freeze_layers or 0) * depth)].requires_grad_(False)
    for module, rate in rates.items():
        module.p = rate if settings.dropout is None else float(settings.dropout)
    try:
        yield
    finally:
        for weight, trained in trains.items():
            weight.requires_grad_(trained)
        for module, rate in rates.items():
            module.p = rate
