"""Passing rows through a model once, for everything that is fitted on them."""

import copy
from collections.abc import Iterable, Iterator, Sequence

import torch
from torch import Tensor
from tqdm.auto import tqdm
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..modeling.encoder import Encoder
from ..modeling.features import Features
from ..modeling.head import Head
from ..modeling.precision import resolve_precision
from ..scorers import Scorer
from ..text.tokens import OOD, Rows

Chunks = Iterable[tuple[Features, Tensor]]


def make_encoder(
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    max_length: int,
    precision: str,
    score_head: Head | None = None,
    untuned: PreTrainedModel | None = None,
) -> Encoder:
    """An encoder that owns `model`, set up to be saved as a plain classifier that cuts text alike."""
    tokenizer = copy.deepcopy(tokenizer)
    tokenizer.model_max_length = max_length
    return Encoder(model, tokenizer, max_length, resolve_precision(precision, model, model.device), score_head, untuned)


def feature_chunks(encoder: Encoder, rows: Rows, task: str, sharded: bool = True) -> Iterator[tuple[Features, Tensor]]:
    """Features and labels. Long work shows progress, and unless told otherwise the ranks share it."""
    with tqdm(total=len(rows), desc=task, unit="text", delay=3, leave=False) as bar:
        for chunk in rows.chunks():
            yield encoder.features(chunk, sharded), torch.from_numpy(chunk.labels).to(encoder.host)
            bar.update(len(chunk))


@torch.no_grad()
def teach_scorers(scorers: Sequence[Scorer], chunks: Chunks) -> None:
    """Start the scorers, and show them the rows. Only those that ask for OOD rows see any."""
    for scorer in scorers:
        scorer.start()
    for features, labels in chunks:
        known = labels != OOD
        for scorer in scorers:
            if scorer.needs_ood_examples or known.all():
                scorer.update(features, labels)
            elif known.any():
                scorer.update(features[known], labels[known])


@torch.no_grad()
def finish_scorers(scorers: Sequence[Scorer], head: Head) -> None:
    for scorer in scorers:
        scorer.finish(head)
        # Laid out as they will be after loading, or sums would round differently.
        scorer.state = {name: tensor.contiguous() for name, tensor in scorer.state.items()}
