"""What bot builders and labelling tools export, once it is parsed."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from .columns import name_key, named_roles
from .options import DataOptions
from .table import Record, Table, all_keys, labelled_table, numbered

_LABEL_KEYS = ("intent", "intent_name", "intentname", "tag", "label", "category", "class", "name", "displayname")
EXAMPLE_KEYS = (
    *("examples", "patterns", "utterances", "samples", "phrases", "training_phrases", "trainingphrases"),
    *("sampleutterances", "questions", "queries", "texts"),
)
# [two](count), [two]{"entity": "count"} and [two][{"entity": "count"}, ...]
_RASA_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()]+\)|\{[^{}]+\}|\[\s*\{[^\[\]]*\])")


def texts_of(examples: Any, where: str) -> list[str]:
    """The texts of a list of strings, of objects with `text` or `utterance`, or of lists that start with a text."""

    def text(example: Any) -> str:
        if isinstance(example, dict):
            example = example.get("text", example.get("utterance", example))
        elif isinstance(example, list) and example:
            example = example[0]
        if isinstance(example, dict | list):
            raise ValueError(f"{where}: expected a text, or an object with `text`, got {example!r:.60}.")
        return "" if example is None else str(example)

    if not isinstance(examples, list | None):
        raise ValueError(f"{where}: expected a list of examples, got {examples!r:.60}.")
    return [text(example) for example in examples or []]


def from_intents(items: Any, name: str, options: DataOptions, listed_as_intents: bool = False) -> Table | None:
    """The rows of a list in which each object has a label and its examples. None if the list is not of that kind."""
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        return None
    keys = {name_key(key): key for key in all_keys(items)}
    # Elsewhere a list under `text` is a text split into words.
    names = (*EXAMPLE_KEYS, "text") if listed_as_intents else EXAMPLE_KEYS
    lists = [keys[key] for key in names if key in keys and any(isinstance(item.get(keys[key]), list) for item in items)]
    label = next((keys[key] for key in _LABEL_KEYS if key in keys), None)
    has_own_text = "text_column" in named_roles(set(keys.values()) - {*lists, "description"}, options)
    if label is None or not lists or (has_own_text and not listed_as_intents):
        return None
    if len(lists) > 1:
        raise ValueError(f"{name}: {' and '.join(map(repr, lists))} could each hold the examples. Keep one of them.")
    rows = (
        (f"{place}, example {number}", text, item.get(label))
        for place, item in numbered(items, "item", 1)
        for number, text in enumerate(texts_of(item.get(lists[0]), f"{name}, {place}"), 1)
    )
    return labelled_table(name, rows, "examples listed under each label")


def _rasa_texts(examples: Any, where: str) -> list[str]:
    if not isinstance(examples, str):
        return texts_of(examples, where)
    lines = [line for line in map(str.strip, examples.split("\n")) if line and not line.startswith("#")]
    if stray := [line for line in lines if not line.startswith("-")]:
        raise ValueError(f"{where}: the example {stray[0]!r:.60} does not start with '- '.")
    if "\n" not in examples.strip() and examples.count(" - ") > 1:
        raise ValueError(f"{where}: its examples run together in one line. List them under `examples: |`.")
    return [line[1:] for line in lines]


def from_rasa(documents: Iterable[tuple[str, Any]], name: str) -> Table:
    """The intents' examples in Rasa's YAML files, without entity markup. Synonyms, regexes and lookups are no rows."""

    def rows() -> Iterator[tuple[str, str, str]]:
        for file, document in documents:
            blocks = document["nlu"] or []
            if not isinstance(blocks, list) or not all(isinstance(block, dict) for block in blocks):
                raise ValueError(f"{file}: `nlu` must list blocks such as `- intent: greet`.")
            for block in blocks:
                if "intent" in block:
                    place = f"intent {block['intent']}"
                    for text in _rasa_texts(block.get("examples"), f"{file}, {place}"):
                        yield place, _RASA_ENTITY.sub(r"\1", text), block["intent"]

    return labelled_table(name, rows(), "Rasa intents")


def from_dialogflow(intents: Iterable[tuple[Any, Any]], name: str) -> Table:
    """The rows of a Dialogflow ES agent, from each intent's definition and its list of phrases."""
    rows: list[tuple[str, str, str]] = []
    counterexamples: list[str] = []
    try:
        for intent, phrases in intents:
            texts = ["".join(part.get("text", "") for part in phrase["data"]) for phrase in phrases]
            if intent.get("fallbackIntent"):
                counterexamples += texts
            else:
                rows += [(f"intent {intent['name']}", text, intent["name"]) for text in texts]
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"{name} is not laid out as Dialogflow ES exports an agent: {error!r}.") from None
    table = labelled_table(name, rows, "Dialogflow intents")
    table.counterexamples = counterexamples
    return table


def is_label_studio(items: list[Any]) -> bool:
    tasks = all(isinstance(item, dict) and isinstance(item.get("data"), dict) for item in items)
    return tasks and bool(items) and not any("text" in item for item in items)


def _choice(task: Record) -> str | list[str] | None:
    """A task's label: a list if it has several, or if its annotations differ."""
    chosen: dict[str, None] = {}
    for annotation in task.get("annotations") or task.get("completions") or []:
        if not annotation.get("was_cancelled"):
            for value in (result.get("value", {}) for result in annotation.get("result", [])):
                chosen |= dict.fromkeys([*value.get("choices", []), *map("/".join, value.get("taxonomy", []))])
    return next(iter(chosen)) if len(chosen) == 1 else list(chosen) or None


def from_label_studio(tasks: list[Record], name: str) -> Table:
    """Each task's id and data, with the annotators' choice as `label`. A label that was imported gives way to it."""
    try:
        labels = [_choice(task) for task in tasks]
    except (AttributeError, TypeError) as error:
        raise ValueError(f"{name} is not laid out as Label Studio exports tasks: {error!r}.") from None
    records = [({"id": task["id"]} if "id" in task else {}) | task["data"] for task in tasks]
    if len(fields := all_keys(task["data"] for task in tasks)) == 1:
        records = [{"text" if key == fields[0] else key: cell for key, cell in row.items()} for row in records]
    if any(labels):
        records = [
            {f"imported_{key}" if name_key(key) == "label" else key: cell for key, cell in record.items()}
            | {"label": label}
            for record, label in zip(records, labels, strict=True)
        ]
    notes = ["Label Studio tasks"]
    return Table(name, all_keys(records), numbered(records, "task", 1), partly_labelled=True, notes=notes)
