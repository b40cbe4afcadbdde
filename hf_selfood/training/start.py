"""Getting a model and a loss ready to train."""

import copy
import inspect
from typing import Any

import torch
from torch import nn

from .. import defaults
from ..data.examples import Examples
from ..data.labels import listing
from ..fitting.fit import feature_chunks
from ..losses import LOSSES, Loss
from ..losses.anchors import text_keys
from ..losses.base import FunctionLoss
from ..modeling import loading
from ..modeling.encoder import Encoder
from ..modeling.head import output_layer, start_at_class_means
from ..registry import build
from ..stats.bank import BANK_SIZE, balanced_sample
from ..text.tokens import Rows
from .config import DetectorSettings, IDILConfig

START_ROWS_PER_LABEL, MIN_START_ROWS, MAX_START_ROWS = 10, 256, 10_000


def make_loss(settings: DetectorSettings, label_smoothing: float) -> Loss:
    loss = build(settings.loss, LOSSES, "loss", settings.loss_settings)
    if not callable(loss):
        raise TypeError(f"A loss is a name, a Loss or a function of (logits, labels), not {type(loss).__name__}.")
    loss = loss if isinstance(loss, Loss) else FunctionLoss(loss)
    if any(weight.requires_grad for weight in loss.parameters()):
        raise ValueError("The loss has trainable parameters, which the optimiser would not see. Put them in the model.")
    if label_smoothing:
        if not loss.has_cross_entropy:
            raise ValueError("label_smoothing_factor needs a loss with a cross-entropy term, and this one has none.")
        loss.label_smoothing = label_smoothing
    return loss


def with_defaults(args: IDILConfig, model: Any, rows: int) -> IDILConfig:
    """A copy with the defaults that depend on the model and the data filled in."""
    args = copy.copy(args)
    if args.num_train_epochs is None:
        args.num_train_epochs = defaults.epochs(rows)
    if args.learning_rate is None:
        args.learning_rate = defaults.learning_rate(model.config.hidden_size)
    return args


def picklable(args: Any) -> Any:
    """Arguments for a checkpoint, which pickles them: a user's loss may be a lambda."""
    if not isinstance(args, IDILConfig):
        return args
    args, names = copy.copy(args), args.to_dict()
    args.loss, args.scorer = names["loss"], names["scorer"]
    return args


def call(model_init: Any) -> Any:
    return model_init(None) if inspect.signature(model_init).parameters else model_init()


def names_for_head(config: Any, examples: Examples) -> list[str]:
    """What raw training data calls each output of a given model. A head with no names takes the data's."""
    names = loading.data_names_for_head(config, examples.label_names, examples.class_names) or examples.label_names
    if len(names) != config.num_labels:
        raise ValueError(
            f"The model has {config.num_labels} outputs, but the data has {len(names)} labels: {listing(names)}."
        )
    return names


def check_model(model: Any) -> None:
    if not hasattr(model, "config"):
        raise TypeError(
            f"IDILTrainer needs a transformers sequence classifier or its name, not {type(model).__name__}."
        )
    loading.require_single_label(model.config)
    output_layer(model)
    if getattr(getattr(model, "active_peft_config", None), "is_prompt_learning", False):
        raise ValueError(
            "Prompt-learning adapters cannot be merged into a plain classifier. Use one that can, such as LoRA."
        )


def apply_settings(model: Any, settings: DetectorSettings, labels_are_faint: bool) -> None:
    depth = model.config.num_hidden_layers
    share = defaults.frozen_share(labels_are_faint) if settings.freeze_layers is None else settings.freeze_layers
    for name, module in model.named_modules():
        if settings.freeze_embeddings and (isinstance(module, nn.Embedding) or name.endswith(".embeddings")):
            module.requires_grad_(False)
        elif isinstance(module, nn.ModuleList) and len(module) == depth:
            module[: int(share * depth)].requires_grad_(False)
    if settings.dropout is not None:
        for module in model.modules():
            if isinstance(module, nn.Dropout):
                module.p = settings.dropout


@torch.no_grad()
def warm_start(model: Any, encoder: Encoder, train: Rows, loss: Loss) -> None:
    """Show the loss a sample's features, and start the head at its class means unless it classifies already.

    Args:
        encoder: around a copy of `model`.
    """
    layer = output_layer(model)
    size = min(max(START_ROWS_PER_LABEL * layer.out_features, MIN_START_ROWS), MAX_START_ROWS)
    sample = train.select(balanced_sample(train.labels, size))
    parts = [(f.mean[:, -1].clone(), f.sentence, f.closest, y) for f, y in feature_chunks(encoder, sample, "Starting")]
    vectors, sentences, closest, labels = map(torch.cat, zip(*parts, strict=True))
    loss.start_from(vectors, labels)
    if loss.labels_are_faint:
        if len(sample) < len(train):
            sample = train.select(balanced_sample(train.labels, BANK_SIZE))
            vectors = torch.cat([f.mean[:, -1].clone() for f, _ in feature_chunks(encoder, sample, "Anchoring")])
        loss.anchor_at(text_keys(row[0] for row in sample.tokens), vectors)
    chance = labels.bincount().max() / len(labels)
    if layer.weight.requires_grad and (closest == labels).float().mean() < chance + (1 - chance) / 4:
        start_at_class_means(layer, sentences, labels)
