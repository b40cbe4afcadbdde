"""Tiny random models, and made-up text on three topics."""

import csv
import random
import subprocess
import sys
from pathlib import Path

import torch
from datasets import Dataset
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import AutoConfig, AutoModelForSequenceClassification, PreTrainedTokenizerFast, TrainingArguments

ROOT = Path(__file__).parent.parent
WORDS = {
    "bank": "money card loan cash account pay fee coin",
    "food": "soup rice bread cook salt cake meal fruit",
    "trip": "train hotel flight map beach road visa tour",
}
LABELS = list(WORDS)
STRANGE = ["whale", "planet", "violin", "laser", "moss", "comet", "glacier", "opera"]
ARCHITECTURES = ("bert", "roberta", "distilbert", "mpnet", "modernbert", "gpt2")


def tokenizer(architecture="bert"):
    words = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", *" ".join(WORDS.values()).split(), *STRANGE]
    core = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, "[UNK]"))
    core.normalizer, core.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    names = ["input_ids", *["token_type_ids"] * (architecture == "bert"), "attention_mask"]
    if architecture == "gpt2":  # no special tokens around a text, and no padding token
        return PreTrainedTokenizerFast(
            tokenizer_object=core, eos_token="[SEP]", unk_token="[UNK]", model_input_names=names
        )
    core.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 0))
    special = {f"{name}_token": f"[{name.upper()}]" for name in ("cls", "pad", "sep", "unk")}
    return PreTrainedTokenizerFast(tokenizer_object=core, model_input_names=names, **special)


def model(architecture="bert", labels=3, seed=0, **overrides):
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "max_position_embeddings": 130}
    inner = {"distilbert": {"hidden_dim": 64}, "gpt2": {}}.get(architecture, {"intermediate_size": 64})
    tokens = {"bos_token_id": 0, "eos_token_id": 2, "pad_token_id": None if architecture == "gpt2" else 1}
    settings = {
        "vocab_size": 40,
        "num_labels": labels,
        "initializer_range": 0.1,
        **sizes,
        **inner,
        **tokens,
        **overrides,
    }
    if architecture == "modernbert":
        settings |= {"cls_token_id": 0, "sep_token_id": 2}
    torch.manual_seed(seed)
    return AutoModelForSequenceClassification.from_config(AutoConfig.for_model(architecture, **settings))


def still(**overrides):
    """A BERT with no dropout."""
    return model(hidden_dropout_prob=0, attention_probs_dropout_prob=0, **overrides)


def rows(count, seed=0, words=(5, 10)):
    rng = random.Random(seed)
    labels = [LABELS[row % 3] for row in range(count)]
    return [
        {"text": " ".join(rng.choices(WORDS[label].split(), k=rng.randint(*words))), "label": label} for label in labels
    ]


def shuffled(records):
    """The same texts under random labels."""
    labels = random.Random(0).sample([row["label"] for row in records], len(records))
    return [row | {"label": label} for row, label in zip(records, labels, strict=True)]


def strange(count, seed=0):
    rng = random.Random(seed)
    return [" ".join(rng.choices(STRANGE, k=rng.randint(5, 10))) for _ in range(count)]


def with_ood(records, count=30):
    return [*records, *({"text": text, "label": None} for text in strange(count))]


def texts(records):
    return [record["text"] for record in records]


def rejected(detector, texts):
    verdicts = detector.predict(texts)
    return sum(verdict["is_ood"] for verdict in verdicts) / len(verdicts)


def tokenised(records, architecture="bert", **how):
    encoded = tokenizer(architecture)(texts(records), **how)
    labels = [None if record["label"] is None else LABELS.index(record["label"]) for record in records]
    return Dataset.from_dict({**encoded, "text": texts(records), "label": labels})


def arguments(folder, kind=TrainingArguments, **overrides):
    defaults = {"num_train_epochs": 1, "learning_rate": 2e-3, "per_device_train_batch_size": 16, "bf16": False}
    return kind(str(folder), **{"use_cpu": True, "save_strategy": "no", "disable_tqdm": True} | defaults | overrides)


def write_csv(path, records, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, newline="") as stream:
        writer = csv.DictWriter(stream, list(records[0]), **dialect)
        writer.writeheader()
        writer.writerows(records)
    return str(path)


def python(*arguments, cwd=ROOT, **options):
    done = subprocess.run([sys.executable, *map(str, arguments)], cwd=cwd, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout
