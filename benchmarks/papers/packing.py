"""Training BERT on short texts without computing their padding."""

from typing import Any

import torch

MAX_TOKENS = 512  # past this, attention over the joined row costs more than the padding did


def skip_padding(model: Any) -> list[Any]:
    """Run each training batch through the layers as one row, under a block-diagonal mask. Returns the hooks.

    The paper's random batches are about half padding. Positions are added before the layers, so the result is the
    same. Only the last layer is put back in shape, so hidden states must not be asked for.
    """
    real: list[torch.Tensor] = []

    def note(_: Any, __: Any, kwargs: dict[str, Any]) -> None:
        mask = kwargs.get("attention_mask")
        real.clear()
        if model.training and mask is not None and not kwargs.get("output_hidden_states") and mask.sum() <= MAX_TOKENS:
            real.append(mask.bool())

    def pack(_: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if not real:
            return None
        row = real[0].nonzero()[:, 0]
        return (args[0][real[0]][None],), kwargs | {"attention_mask": (row[:, None] == row)[None, None]}

    def unpack(_: Any, __: Any, output: Any) -> None:
        if real:
            packed = output.last_hidden_state[0]
            output.last_hidden_state = packed.new_zeros(*real[0].shape, packed.shape[1]).index_put((real[0],), packed)

    return [
        model.register_forward_pre_hook(note, with_kwargs=True),
        model.base_model.encoder.register_forward_pre_hook(pack, with_kwargs=True),
        model.base_model.encoder.register_forward_hook(unpack),
    ]
