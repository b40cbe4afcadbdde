"""Folders and zips: splits, a folder or a file for each label, and the projects of bot builders."""

import logging
import re
import zipfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from .exports import from_dialogflow, from_rasa
from .files import RASA_NLU, format_of, guess_format, read_file
from .json_files import load_json, load_yaml
from .labels import listing
from .options import MAX_NESTING, MAX_TEXT_CHARACTERS, MAX_YAML_BYTES, MAX_ZIP_MEMBERS, DataOptions, flag
from .splits import Split, standard_split
from .table import Table, labelled_table, numbered
from .text_files import COMPRESSIONS, File, TextFile

logger = logging.getLogger(__name__)

_NOT_DATA = re.compile(r"\.|~\$|__MACOSX$|__pycache__$|(?i:readme\b|thumbs\.db$|desktop\.ini$)|(?:LICEN[CS]E|NOTICE)\b")
_SHARD = re.compile(r"-\d+-of-\d+.*")
_DIALOGFLOW_PHRASES = re.compile(r"(.+)_usersays_[\w-]+\.json")


def _entries(folder: File) -> list[File]:
    """What a folder holds, in the order of names and their numbers, without hidden files and read-me files."""

    def order(entry: File) -> list[str]:
        return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", entry.name)]

    entries: list[File] = [entry for entry in folder.iterdir() if not _NOT_DATA.match(entry.name)]
    return sorted(entries, key=order)


def files_under(entry: File, depth: int = 0) -> Iterator[File]:
    if depth > MAX_NESTING:
        raise ValueError(f"{entry} lies past the limit of {MAX_NESTING} nested folders.")
    if entry.is_dir():
        for inner in _entries(entry):
            yield from files_under(inner, depth + 1)
    elif entry.is_file():
        yield entry


def parts_of(folder: File) -> dict[str, list[File]]:
    """The folders and data files in a folder, by the name that `#SPLIT` would give. Shards share one name."""
    parts: dict[str, list[File]] = {}
    for entry in _entries(folder):
        if entry.is_dir():
            parts.setdefault(entry.name, []).append(entry)
        elif format_of(entry) or entry.suffix.lower() == ".zip":
            stem = Path(entry.stem).stem if entry.suffix.lower() in (*COMPRESSIONS, ".zip") else entry.stem
            first = stem.split(".")[0]
            parts.setdefault(first if standard_split(first) else _SHARD.sub("", stem), []).append(entry)
    return parts


def has_splits(parts: dict[str, list[File]]) -> bool:
    """Whether the parts are splits. One `train.txt` among `bus.txt` and `taxi.txt` is a label."""
    splits = [entry for name, entries in parts.items() if standard_split(name) for entry in entries]
    if len(splits) != 1 or not (splits[0].is_dir() or format_of(splits[0]) == "txt"):
        return bool(splits)
    return sum(entries[0].is_dir() == splits[0].is_dir() for entries in parts.values()) < 3


def read_path(path: File, name: str, options: DataOptions, split: Split) -> Table:
    """The table in a file, a folder or a zip."""
    if path.is_dir():
        return _read_folder(path, name, options, split)
    if path.suffix.lower() != ".zip":
        return read_file(path, name, options, split)
    if not isinstance(path, Path):
        raise ValueError(f"{name} is a zip inside a zip. Unpack the outer one.")
    archive = zipfile.ZipFile(path)
    if len(archive.infolist()) > MAX_ZIP_MEMBERS:
        raise ValueError(f"{name} is past the limit of {MAX_ZIP_MEMBERS:,} members for a zip. Unpack it.")
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise ValueError(f"{name} needs a password. Unpack it.")
    if any(member.filename.count("/") > MAX_NESTING for member in archive.infolist()):
        raise ValueError(f"{name} is past the limit of {MAX_NESTING} nested folders.")
    root = zipfile.Path(archive)
    if len(members := list(files_under(root))) == 1 and members[0].suffix.lower() != ".zip":
        return read_file(members[0], f"{name}/{members[0].name}", options, split, format_of(path))
    return _read_folder(root, name, options, split)


def _read_folder(folder: File, name: str, options: DataOptions, split: Split) -> Table:
    parts = parts_of(folder)
    # A folder with one part may have the split inside that.
    if has_splits(parts) or (split.required and (len(parts) != 1 or split.find(parts))):
        return _read_part(parts[split.choose(parts, name)], name, options, Split())
    entries = list(chain.from_iterable(parts.values()))
    if len(parts) == 1:
        return _read_part(entries, name, options, split)
    if "agent" in parts and "intents" in parts:
        return _read_dialogflow(folder / "intents", name, options)
    if table := _read_rasa(folder, name, options):
        return table
    folders, files = [entry for entry in entries if entry.is_dir()], [entry for entry in entries if entry.is_file()]
    if all(format_of(file) == "txt" for file in files):
        if len(folders) > 1:
            if files:
                logger.warning("%s: left out %s, in no label's folder.", name, listing(file.name for file in files))
            return _read_folder_per_label(folders, name, options)
        if len(files) == len(parts) > 1:
            return _read_file_per_label(parts, name, options)
    holds = f"It holds {listing(parts)}: choose one as {name}#{next(iter(parts))}. " if parts else ""
    raise ValueError(
        f"{name} has no {split.name} split. {holds}A folder or zip is read if it holds splits, one data file, "
        "a folder or a .txt file for each label, Rasa's YAML files, or a Dialogflow ES agent."
    )


def _read_part(entries: list[File], name: str, options: DataOptions, split: Split) -> Table:
    if len(entries) > 1 and not all(_SHARD.search(entry.name) for entry in entries):
        raise ValueError(
            f"{name} has several files of one name ({listing(entry.name for entry in entries)}). Name one."
        )
    names = [f"{name.rstrip('/')}/{entry.name}" for entry in entries]
    table = read_path(entries[0], names[0], options, split)

    def shard(entry: File, shard_name: str) -> Table:
        found = read_path(entry, shard_name, options, split)
        if set(found.columns) != set(table.columns):
            raise ValueError(f"{shard_name} has other columns than {names[0]}: {listing(found.columns)}.")
        return found

    table.records = chain(table.records, chain.from_iterable(s.records for s in map(shard, entries[1:], names[1:])))
    if len(entries) > 1:
        table.notes.append(f"with the {len(entries) - 1} shards after it")
    return table


def _read_rasa(folder: File, name: str, options: DataOptions) -> Table | None:
    files = (TextFile(file, str(file), options) for file in files_under(folder) if format_of(file) == "yaml")
    documents = [(file.name, load_yaml(file)) for file in files if RASA_NLU.search(file.start(MAX_YAML_BYTES))]
    return from_rasa(documents, name) if documents else None


def _read_dialogflow(intents: File, name: str, options: DataOptions) -> Table:
    def load(file: File) -> object:
        return load_json(TextFile(file, str(file), options))

    found = [(file, match[1]) for file in _entries(intents) if (match := _DIALOGFLOW_PHRASES.fullmatch(file.name))]
    return from_dialogflow([(load(intents / f"{intent}.json"), load(file)) for file, intent in found], name)


def _read_folder_per_label(folders: list[File], name: str, options: DataOptions) -> Table:
    """Each file is one text, as scikit-learn and Keras lay them out."""
    labels = {folder.name: list(files_under(folder)) for folder in folders}
    for file in chain.from_iterable(labels.values()):
        if format_of(file) != "txt" and not re.fullmatch(r"(\.(md|eml|text|\d+))?", file.suffix.lower()):
            raise ValueError(
                f"{name} has no splits, and is no folder of texts for each label, since it holds {file}. "
                "Name the file or the folder to read."
            )
    if all(len(files) <= 1 for files in labels.values()):
        raise ValueError(
            f"{name} has at most one file in each folder, and a file there counts as one text. "
            "If each line is a text, put the files side by side, each named after its label."
        )
    rows = (
        (f"{label}/{file.name}", TextFile(file, str(file), options).whole(4 * MAX_TEXT_CHARACTERS), label)
        for label, files in labels.items()
        for file in files
    )
    return labelled_table(name, rows, "a folder for each label, a text in each file")


def _read_file_per_label(parts: dict[str, list[File]], name: str, options: DataOptions) -> Table:
    files = {label: TextFile(entry, str(entry), options) for label, (entry,) in parts.items()}
    if options.format != "txt":
        settle = f"If each is a label with a text on each line, use {flag('format', 'txt')}."
        if len({re.sub(r"\d+", "", label) for label in files}) == 1:
            raise ValueError(f"{name} holds numbered files, which may be documents and not labels. {settle}")
        for label, file in files.items():
            if guess_format(file, options) != "txt":
                raise ValueError(f"{file.name} seems to have labels or columns: read it as {name}#{label}. {settle}")
    rows = (
        (f"{file.path.name}, {place}", line, label)
        for label, file in files.items()
        for place, line in numbered(file, "line", 1)
        if line.strip()
    )
    return labelled_table(name, rows, "a file for each label, a text on each line")
