"""Whether a classifier can become a detector."""

from torch import nn
from transformers import PreTrainedTokenizerBase

from .encoder import Encoder
from .head import output_layer
from .loading import length_limit, require_single_label
from .plain import RELOADING, float32_copy, rebuilt
from .self_check import Probe, refusing, same_logits
from .weights import classifier_class, quiet


def check_classifier(model: nn.Module, tokenizer: PreTrainedTokenizerBase) -> None:
    """Refuse a model that would not load again as it is, or whose features cannot be read. Neither argument changes.

    Args:
        model: a sequence classifier, in any wrappers.
        tokenizer: its tokenizer, with a padding token.
    """
    own = float32_copy(model)
    require_single_label(own.config)
    if not isinstance(own, classifier_class(own.config)):
        raise ValueError(
            f"{type(own).__name__} is no sequence classifier. Load the model with AutoModelForSequenceClassification."
        )
    output_layer(own)
    length = length_limit(own.config, tokenizer, None)
    with quiet():
        own.set_attn_implementation("eager")  # flash attention has no float32
    if own.config.get_text_config().pad_token_id is None:
        own.config.get_text_config().pad_token_id = tokenizer.pad_token_id
    probe = Probe(tokenizer, length)
    with refusing(own):
        expected = probe.own_logits(own)
    plain = Encoder(rebuilt(own), tokenizer, length).model
    if not same_logits(probe.own_logits(plain), expected):
        raise ValueError(
            f"{RELOADING}: rebuilt from its config and weights, it gives other logits. Remove the hooks, patches or "
            "replaced layers that change its output."
        )
