"""Saving small files, and reading them back."""

import csv

from hf_selfood.data.examples import read_examples
from hf_selfood.data.options import DataOptions

# Model-written.
INTENTS = {
    "hours": ["when do you open", "are you open on sunday", "how late can i come", "is the shop open now"],
    "order": ["can i order two loaves", "i want a birthday cake", "a dozen muffins please", "put a rye aside"],
}
PAIRS = [(text, label) for label, examples in INTENTS.items() for text in examples]
BAKERY = [text for text, _ in PAIRS], [label for _, label in PAIRS]


def read(source, split="train", **options):
    examples = read_examples(source, DataOptions(**options), split)
    return examples.texts, examples.labels


def texts(source, remembered=None, **options):
    return read_examples(source, DataOptions(**options).remembering(remembered or {}), "test", labelled=False).texts


def save(folder, name, content):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def lines(template):
    return "".join(template.format(text=text, label=label, row=row) + "\n" for row, (text, label) in enumerate(PAIRS))


def write_csv(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path
