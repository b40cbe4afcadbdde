"""Parsing JSON, JSON Lines and YAML."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from .layouts import as_record, from_document, from_lists
from .options import MAX_NESTING, MAX_TEXT_CHARACTERS, MAX_WHOLE_FILE_BYTES, MAX_YAML_BYTES, DataOptions
from .splits import Split
from .table import Record, Table, all_keys, numbered
from .text_files import TextFile

_TWO_LINES_OF_VALUES = re.compile(r'\s*+(?:\{.*\}[ \t\r]*+\n\s*+\{|\[.*\][ \t\r]*+\n\s*+\[|".*"[ \t\r]*+\n\s*+")')


def _without_lost_lists(where: str) -> Callable[[list[tuple[Any, Any]]], Record]:
    """Parsers keep only the last value of a repeated key, which would lose the examples under the first."""

    def mapping(pairs: list[tuple[Any, Any]]) -> Record:
        kept = dict(pairs)
        if len(kept) < len(pairs) and (lost := [key for key, value in pairs if kept[key] != value]):
            raise ValueError(f"{where} has the key {lost[0]!r} twice in one object. Join or rename the two.")
        return kept

    return mapping


def _parse_json(text: str, where: str, whole_file: bool) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_lost_lists(where) if whole_file else None)
    except json.JSONDecodeError as error:
        line = f" at line {error.lineno}" if whole_file else ""
        raise ValueError(f"{where} is not valid JSON{line}: {error.msg}.") from None
    except RecursionError:
        raise ValueError(f"{where} is nested too deeply to read.") from None


def load_json(file: TextFile) -> Any:
    if not (text := file.whole(MAX_WHOLE_FILE_BYTES)) or text.isspace():
        raise ValueError(f"{file.name} is empty.")
    return _parse_json(text, file.name, whole_file=True)


def read_json(file: TextFile, options: DataOptions, split: Split, named_lines: bool) -> Table:
    """One JSON value or one on each line, whichever the file holds. Either is often saved under the other's name."""
    start = file.start()
    if start.count("\n") < 2:  # the first value may be a long document
        start = file.start(2 * MAX_TEXT_CHARACTERS)
    first = start.lstrip()[:1000].partition("\n")[0].strip()
    if not _TWO_LINES_OF_VALUES.match(start) and (not named_lines or first == "{" or first.startswith("[")):
        return from_document(load_json(file), file.name, options, split)
    split.allow_whole(file.name)

    def values() -> Iterator[tuple[str, Any]]:
        for place, line in numbered(file, "line", 1):
            if line.strip():
                yield place, _parse_json(line, f"{file.name}, {place}", whole_file=False)

    def records() -> Iterator[tuple[str, Record]]:
        return ((place, as_record(value, f"{file.name}, {place}")) for place, value in values())

    if first.startswith("["):
        return from_lists(file.name, values(), options)
    return Table(file.name, all_keys(record for _, record in records()), records())


def load_yaml(file: TextFile) -> Any:
    """A YAML file's value. Scalars stay strings, so that an intent called `no` or `007` keeps its name."""
    import yaml

    base: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

    class Loader(base):
        yaml_implicit_resolvers: dict[str, Any] = {}

        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Record:
            return _without_lost_lists(file.name)(
                [(str(key), value) for key, value in self.construct_pairs(node, True)]
            )

    Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"(?:~|null|)$"), ["~", "n", ""])
    text, depth = file.whole(MAX_YAML_BYTES), 0
    try:
        for event in yaml.parse(text, Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_NESTING:
                raise ValueError(f"{file.name} is nested past the limit of {MAX_NESTING} levels.")
            if isinstance(event, yaml.AliasEvent):  # a few of them can stand for billions of rows
                raise ValueError(f"{file.name} uses the alias *{event.anchor}. Aliases are not read: write it out.")
        return yaml.load(text, Loader)
    except yaml.YAMLError as error:
        cause = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise ValueError(f"{file.name} is not valid YAML: {cause}") from None
