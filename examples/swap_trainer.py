"""A plain Trainer script, apart from the name of the class.

    python examples/swap_trainer.py FOLDER_OF_SPLITS OUTPUT [MODEL]

The folder has train.jsonl.gz and validation.jsonl.gz, with `text` and `label`.
"""

import sys

from datasets import load_dataset
from transformers import AutoModelForSequenceClassification, AutoTokenizer, TrainingArguments

from hf_selfood import IDILTrainer

folder, output = sys.argv[1:3]
name = sys.argv[3] if len(sys.argv) > 3 else "sentence-transformers/all-MiniLM-L6-v2"

data = load_dataset("json", data_files={split: f"{folder}/{split}.jsonl.gz" for split in ("train", "validation")})
labels = sorted(set(data["train"]["label"]))
tokenizer = AutoTokenizer.from_pretrained(name)
data = data.map(lambda row: {**tokenizer(row["text"], truncation=True), "labels": labels.index(row["label"])})
data = data.remove_columns("label")
model = AutoModelForSequenceClassification.from_pretrained(name, id2label=dict(enumerate(labels)))

args = TrainingArguments(
    output,
    num_train_epochs=2,
    learning_rate=2e-4,
    per_device_train_batch_size=32,
    train_sampling_strategy="group_by_length",
    save_strategy="no",
)
trainer = IDILTrainer(
    model=model, args=args, train_dataset=data["train"], eval_dataset=data["validation"], processing_class=tokenizer
)
trainer.train()
trainer.save_model(output)
