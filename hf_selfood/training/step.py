"""What a training step needs from the model beside its logits."""

from collections.abc import Callable, Mapping
from typing import cast

import torch
import torch.nn.functional as F
from accelerate import Accelerator
from torch import Tensor, nn

from ..modeling.features import hidden_states, mean_pool
from ..modeling.plain import unwrapped


def across_ranks(accelerator: Accelerator, local: Tensor) -> Tensor:
    """The rows of all ranks, in rank order, with a gradient through this rank's.

    Each rank then holds its own share of the joined batch's gradient. DDP averages where these must add up, so the
    gradient is scaled by the number of ranks.
    """
    ranks = accelerator.num_processes
    if ranks == 1:
        return local
    parts = list(accelerator.gather(local.detach().contiguous()).chunk(ranks))
    if local.requires_grad:
        parts[accelerator.process_index] = local.detach() + ranks * (local - local.detach())
    return torch.cat(parts)


def pooled_vectors(outputs: Mapping[str, tuple[Tensor, ...]], inputs: dict[str, Tensor]) -> Tensor:
    """(B, H): the last layer's token mean."""
    return mean_pool(hidden_states(outputs)[-1:], inputs.get("attention_mask"))[:, 0]


def adversarial_vectors(
    model: nn.Module,
    inputs: dict[str, Tensor],
    join: Callable[[Tensor], Tensor],
    objective: Callable[[Tensor], Tensor],
    radius: float,
) -> Tensor:
    """The batch's pooled vectors after a step of length `radius` on each row's token embeddings, up `objective`."""
    embeddings = cast(nn.Embedding, unwrapped(model).get_input_embeddings())

    def vectors(shift: Tensor) -> Tensor:
        with embeddings.register_forward_hook(lambda _, __, output: output + shift):
            return join(pooled_vectors(model(**inputs, output_hidden_states=True), inputs))

    shift = embeddings.weight.new_zeros(*inputs["input_ids"].shape, embeddings.weight.shape[1]).requires_grad_()
    (gradient,) = torch.autograd.grad(objective(vectors(shift)), shift)
    return vectors(radius * F.normalize(gradient.flatten(1), dim=1).view_as(gradient))
