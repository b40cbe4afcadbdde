"""Tiny random classifiers of families that are awkward to run."""

import torch
from tokenizers import processors
from transformers import AutoConfig, AutoModelForSequenceClassification

from tests import tiny

USUAL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
SIZES = {
    "deberta": USUAL | {"pooler_hidden_size": 32, "relative_attention": True, "pos_att_type": ["c2p", "p2c"]},
    "t5": {"d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 2, "num_heads": 2, "decoder_start_token_id": 1},
    "bart": {"d_model": 32}
    | {f"{side}_{key}": 2 for side in ("encoder", "decoder") for key in ("layers", "attention_heads", "ffn_dim")},
    "qwen3": USUAL | {"num_key_value_heads": 2, "head_dim": 16},
    "eurobert": USUAL | {"num_key_value_heads": 2, "mask_token_id": 3},
    "xlnet": {"d_model": 32, "n_layer": 2, "n_head": 2, "d_inner": 64},
    "fnet": {"hidden_size": 32, "num_hidden_layers": 2, "intermediate_size": 64},
    "convbert": USUAL | {"embedding_size": 32},
    "funnel": {"d_model": 32, "n_head": 2, "d_head": 16, "d_inner": 64, "block_sizes": [1, 1, 1]},
    "opt": {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "word_embed_proj_dim": 16},
}
FAMILIES = (*tiny.ARCHITECTURES, *SIZES)


def pair(family):
    """A classifier and its tokenizer."""
    if family in tiny.ARCHITECTURES:
        model, tokenizer = tiny.model(family), tiny.tokenizer(family)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        return model.eval(), tokenizer
    tokens = {"vocab_size": 40, "bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    config = AutoConfig.for_model(family, num_labels=3, initializer_range=0.1, **tokens, **SIZES[family])
    tokenizer = tiny.tokenizer("roberta")
    if family == "qwen3":  # as Qwen3-Embedding's does, it ends each text with its padding token
        tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
            "$A [PAD]", special_tokens=[("[PAD]", 1)]
        )
    torch.manual_seed(0)
    return AutoModelForSequenceClassification.from_config(config).eval(), tokenizer
