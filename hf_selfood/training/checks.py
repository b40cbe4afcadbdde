"""What is refused before the first training step, with the reason and the way out."""

import copy
import logging

import torch
from accelerate import ParallelismConfig
from accelerate.utils import parse_flag_from_env
from torch import nn
from transformers import PreTrainedTokenizerBase, TrainingArguments

from ..modeling.encoder import Encoder
from ..modeling.loading import length_limit
from ..modeling.plain import plain_copy


def survives_bf16(model: nn.Module, tokenizer: PreTrainedTokenizerBase, device: torch.device | None = None) -> bool:
    """False if the model fails, or gives other results, in bfloat16.

    Args:
        model: one that `check_classifier` accepts. It is not changed.
        tokenizer: its tokenizer.
        device: where it will train, if it is not there yet.
    """
    plain = plain_copy(model)
    encoder = Encoder(plain, tokenizer, length_limit(plain.config, tokenizer, None), "bfloat16")
    return encoder.to(device or encoder.device).precision == "bfloat16"


def with_working_precision(
    args: TrainingArguments, model: nn.Module, tokenizer: PreTrainedTokenizerBase
) -> TrainingArguments:
    """`args`, or a copy in float32 if the model cannot run in bfloat16."""
    if not args.bf16 or survives_bf16(model, tokenizer, args.device):
        return args
    logging.getLogger(__name__).warning("%s does not run in bfloat16, so it trains in float32.", type(model).__name__)
    args = copy.copy(args)
    args.bf16, args.mixed_precision = False, "no"
    return args


def check_arguments(args: TrainingArguments) -> None:
    """Refuse ways of training in which a process lacks the whole model, or ranks get batches of unequal size.

    Args:
        args: the trainer's. What `accelerate launch` has put in the environment counts too.
    """
    layout = args.parallelism_config
    if layout is None and parse_flag_from_env("ACCELERATE_USE_PARALLELISM_CONFIG"):
        layout = ParallelismConfig()  # it reads its sizes from the environment
    splits = {
        "FSDP": args.fsdp or parse_flag_from_env("ACCELERATE_USE_FSDP"),
        "DeepSpeed": args.deepspeed or parse_flag_from_env("ACCELERATE_USE_DEEPSPEED"),
        "Megatron-LM": parse_flag_from_env("ACCELERATE_USE_MEGATRON_LM"),
        "Tensor, context or sharded parallelism": layout is not None and layout.total_size > layout.dp_replicate_size,
    }
    for name, used in splits.items():
        if used:
            raise ValueError(
                f"{name} is not supported: the detector is fitted on the whole model in each process. Turn it off, in "
                "the training arguments and in accelerate's config, and use plain data parallelism (torchrun). "
                "LoRA and gradient checkpointing save memory."
            )
    if args.train_sampling_strategy == "batch_rebalance" and args.world_size > 1:
        raise ValueError(
            'train_sampling_strategy="batch_rebalance" gives ranks batches of unequal size, and the loss joins '
            'equal ones. Use "random" or "group_by_length".'
        )
