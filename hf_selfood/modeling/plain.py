"""From a model as it is trained to the plain one that saving and loading would give."""

import copy
import inspect
from typing import cast

from accelerate.utils import extract_model_from_parallel
from torch import nn
from transformers import PreTrainedModel

from .weights import fill, require_unquantised

RELOADING = "A detector is saved as a plain transformers classifier, and this model would not load again as it is"


def unwrapped(model: nn.Module) -> PreTrainedModel:
    """The transformers model inside DDP, torch.compile and PEFT. Adapter layers are still in it."""
    inner = extract_model_from_parallel(model, keep_torch_compile=False)
    inner = inner.get_base_model() if hasattr(inner, "get_base_model") else inner
    if not isinstance(inner, PreTrainedModel):
        raise TypeError(f"A detector needs a transformers model or its name, not {type(inner).__name__}.")
    return inner


def stock_class(model: PreTrainedModel) -> type[PreTrainedModel]:
    """The class in transformers that computes what the model's own class does."""
    own = type(model)
    stock = next((kind for kind in own.__mro__ if kind.__module__.startswith("transformers.models.")), None)
    if stock is None or not issubclass(stock, PreTrainedModel) or stock.forward is nn.Module.forward:
        raise ValueError(
            f"{RELOADING}: {own.__name__} is custom or remote code. Use an architecture that is part of transformers, "
            "loaded without trust_remote_code."
        )
    if own.forward is not stock.forward:
        raise ValueError(
            f"{RELOADING}: {own.__name__} has a forward of its own. Use {stock.__name__}, and pass a loss of your own "
            "as IDILConfig(loss=...)."
        )
    return stock


def _require_one_device(model: PreTrainedModel) -> None:
    places = {str(place) for place in (getattr(model, "hf_device_map", None) or {}).values()}
    devices = {str(weight.device) for weight in model.parameters()}
    if len(places) > 1 or "disk" in places or len(devices) > 1 or "meta" in devices or (model.tp_size or 1) > 1:
        raise ValueError(
            "The model is spread over several devices or offloaded, and a detector runs on one. Load it with no "
            "device_map or tp_plan. To train on several GPUs, start the script with torchrun."
        )


def float32_copy(model: nn.Module) -> PreTrainedModel:
    """A copy that computes what the model does, adapters and hooks included, but in float32 and without dropout."""
    if getattr(getattr(model, "active_peft_config", None), "is_prompt_learning", False):
        raise ValueError(
            "Prompt-learning adapters cannot be merged into a plain classifier. Use one that can, such as LoRA."
        )
    inner = unwrapped(model)
    stock_class(inner)
    require_unquantised(inner.config)
    _require_one_device(inner)
    copied = copy.deepcopy(inner)
    # Mixed precision wraps `forward`. accelerate's own way to undo that also strips transformers' decorators.
    if inspect.unwrap(copied.forward) is inspect.unwrap(type(copied).forward):
        vars(copied).pop("forward", None)
    return copied.float().eval()


def merge_adapters(module: nn.Module) -> None:
    """Fold PEFT's layers into those that they wrap. `merge_and_unload` does not exist after `add_adapter`."""
    for name, child in module.named_children():
        if callable(unload := getattr(child, "unload_and_optionally_merge_module", None)):
            child = unload(merge=True, safe_merge=False, adapter_names=None)
        elif hasattr(child, "base_layer") and callable(merge := getattr(child, "merge", None)):
            merge()
            child = cast(nn.Module, child.base_layer)
        setattr(module, name, child)
        merge_adapters(child)


def rebuilt(model: PreTrainedModel) -> PreTrainedModel:
    """A new model from the config and the weights alone, as after saving and loading. It uses `model` up."""
    merge_adapters(model)
    config = type(model.config).from_dict(model.config.to_dict())
    filled = fill(stock_class(model), config, model.state_dict())
    if filled.random or filled.unused:
        raise ValueError(
            f"{RELOADING}: it {filled.mismatch()}. Keep the layers that from_pretrained made, and choose the head's "
            "size with num_labels."
        )
    cast(nn.Module, filled.model).to(model.device)
    return filled.model.requires_grad_(False)


def plain_copy(model: nn.Module) -> PreTrainedModel:
    """A frozen float32 copy on the same device, with any adapter merged in, and no wrapper, hook or checkpointing."""
    return rebuilt(float32_copy(model))
