"""The ways in which a JSON or YAML document holds texts."""

from collections.abc import Iterable, Iterator
from typing import Any

from .columns import NAMES, name_key, named_roles, surely_names_text
from .exports import EXAMPLE_KEYS, from_intents, from_label_studio, from_rasa, is_label_studio, texts_of
from .grids import from_grid
from .options import DataOptions, flag
from .splits import Split, standard_split
from .table import Record, Table, all_keys, numbered

_WRAPPERS = {"data", "dataset", "rasa_nlu_data", "workspace", "labels", "categories", "classes"}
_ROW_LISTS = {"data", "rows", "records", "items", "results", "examples", "utterances", "common_examples"}


def as_record(item: Any, where: str) -> Record:
    if isinstance(item, str):
        return {"text": item}
    if not isinstance(item, dict):
        raise ValueError(f"{where}: expected an object or a string, got {type(item).__name__}.")
    return item


def from_lists(name: str, items: Iterable[tuple[str, Any]], options: DataOptions) -> Table:
    """Rows that are lists of cells, as in `[["where is my card", "delivery"], ...]`."""

    def rows() -> Iterator[tuple[str, list[Any]]]:
        for place, item in items:
            if not isinstance(item, list):
                raise ValueError(f"{name}, {place}: expected a list as in the first row, got {type(item).__name__}.")
            yield place, item

    return from_grid(name, rows(), options, names_optional=True)


def from_document(document: Any, name: str, options: DataOptions, split: Split) -> Table:
    """The table in a parsed file."""
    if isinstance(document, dict) and _has_parts(document, split):
        parts = [key for key, value in document.items() if isinstance(value, list | dict)]
        key = split.choose(parts, name)
        table = from_document(document[key], f"{name}#{key}", options, Split())
        table.counterexamples += texts_of(document.get(f"oos_{key}"), name)  # as CLINC150 has them
        return table
    if isinstance(document, dict):
        return _from_object(document, name, options, split)
    split.allow_whole(name)
    return _from_list(document if isinstance(document, list) else [document], name, options)


def _has_parts(document: Record, split: Split) -> bool:
    parts = {key: value for key, value in document.items() if isinstance(value, list | dict)}
    if split.required and split.find(parts):
        return True
    splits = [value for key, value in parts.items() if standard_split(key)]
    # Plain texts under `train`, beside keys that name no split, are the examples of a label called so.
    return bool(splits) and (len(splits) == len(parts) or not all(map(_is_examples, splits)))


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _is_examples(value: Any) -> bool:
    return any(_is_texts(value.get(key)) for key in EXAMPLE_KEYS) if isinstance(value, dict) else _is_texts(value)


def _from_list(items: list[Any], name: str, options: DataOptions) -> Table:
    if items and isinstance(items[0], list):
        return from_lists(name, numbered(items, "item", 1), options)
    if is_label_studio(items):
        return from_label_studio(items, name)
    if table := from_intents(items, name, options):
        return table
    records = [as_record(item, f"{name}, item {number}") for number, item in enumerate(items, 1)]
    table = Table(name, all_keys(records), numbered(records, "item", 1))
    if items and _is_texts(items):
        table.fixed, table.notes = True, ["a list of texts"]
    return table


def _from_object(document: Record, name: str, options: DataOptions, split: Split) -> Table:
    own = [key for key, value in document.items() if isinstance(value, str)]
    if isinstance(intents := document.get("intents"), dict) and (table := _from_labels(intents, name, options)):
        split.allow_whole(name)
        return table
    wrappers = [key for key, value in document.items() if key in _WRAPPERS and isinstance(value, dict)]
    if len(wrappers) == 1 and not named_roles(set(own) - {"description"}, options) and "annotations" not in document:
        return from_document(document[wrappers[0]], name, options, split)
    split.allow_whole(name)
    if "nlu" in document:
        return from_rasa([(name, document)], name)
    if table := from_intents(document.get("intents"), name, options, listed_as_intents=True):
        table.counterexamples = texts_of(document.get("counterexamples"), name)
        return table
    if surely_names_text(own, options) or is_label_studio([document]):
        return _from_list([document], name, options)
    if _is_texts(document.get("columns")) and isinstance(document.get("data"), list):  # pandas' "split"
        rows = [dict(zip(document["columns"], row, strict=True)) for row in document["data"]]
        return _from_list(rows, name, options)
    if (records := _from_columns(document, name, options)) is not None:
        return _from_list(records, name, options)
    if table := _from_labels(document, name, options):
        return table
    key = _list_of_rows(document, own, name, options)
    return _from_list([document], name, options) if key is None else _from_list(document[key], f"{name}#{key}", options)


def _from_columns(document: Record, name: str, options: DataOptions) -> list[Record] | None:
    """The rows of an object of columns, each a list or, as pandas writes them, an object keyed by row."""
    values = list(document.values())
    if values and all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
        if "text_column" in named_roles(document, options) or all(map(str.isdecimal, values[0])):
            return [{key: value[row] for key, value in document.items()} for row in values[0]]
        return None
    if not all(isinstance(value, list) for value in values) or len(set(map(len, values))) != 1:
        return None
    roles = named_roles(document, options)
    if not roles and any(isinstance(cell, dict | list) for value in values for cell in value[:1]):
        return None
    # Labels may happen to have equally many examples, but those seldom repeat.
    distinct = len(values) > 1 and all(_is_texts(value) and len(set(value)) > 0.75 * len(value) for value in values)
    if distinct and len(roles) < 2 and not surely_names_text(document, options):
        if not roles:
            return None
        raise ValueError(
            f"{name}: the keys {', '.join(list(document)[:30])} could be columns or labels. For columns, give "
            f'{flag("text_column")}. For labels, put the object under a key "intents".'
        )
    return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]


def _from_labels(document: Record, name: str, options: DataOptions) -> Table | None:
    """An object whose keys are labels, each with its examples or with an object that lists them."""
    if all(isinstance(value, dict) for value in document.values()):
        return from_intents([value | {"intent": key} for key, value in document.items()], name, options)
    if len(document) > 1 and all(map(_is_texts, document.values())):
        if surely_names_text(document, options):
            lengths = ", ".join(f"{key} has {len(value)}" for key, value in list(document.items())[:30])
            raise ValueError(f"{name}: its columns differ in length ({lengths}).")
        return from_intents([{"intent": key, "examples": value} for key, value in document.items()], name, options)
    return None


def _list_of_rows(document: Record, own: list[str], name: str, options: DataOptions) -> str | None:
    """The key of the list that holds the rows, or None if the object is itself one row."""
    lists = [key for key, value in document.items() if isinstance(value, list) and value]
    own = [key for key in own if name_key(key) in NAMES["text_column"]]
    nested = [key for key in lists if isinstance(document[key][0], dict | list)]
    nested = nested or [key for key in lists if not own and (key in _ROW_LISTS or named_roles([key], options))]
    labelled = [key for key in nested if len(named_roles(document[key][0], options)) > 1]
    found = labelled if len(labelled) == 1 and labelled[0] in _ROW_LISTS else nested
    if len(found) > 1:
        raise ValueError(f"{name} holds several lists ({', '.join(found[:30])}). Choose one as {name}#{found[0]}.")
    if found and found[0] not in _ROW_LISTS and own not in ([], ["description"]):
        raise ValueError(
            f"{name} could be one row, or hold its rows under {found[0]!r}. For the first, give "
            f"{flag('text_column', own[0])}. For the second, read {name}#{found[0]}."
        )
    return found[0] if found else None
