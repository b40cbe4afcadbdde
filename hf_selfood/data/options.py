"""Settings for reading data, and its limits."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

OUTPUT_FORMATS = ("csv", "tsv", "json", "jsonl", "parquet", "xlsx")
FORMATS = (*OUTPUT_FORMATS, "txt", "yaml", "fasttext")
MAX_TEXT_CHARACTERS = 10_000_000
MAX_LINE_CHARACTERS = 32_000_000
MAX_WHOLE_FILE_BYTES = 400_000_000  # JSON and xlsx, once decompressed
MAX_YAML_BYTES = 20_000_000
MAX_NESTING = 32  # of YAML, and of folders
MAX_ZIP_MEMBERS = 200_000
MAX_COLUMNS = 16_384
MAX_LABELS = 10_000


def _option(description: str, default: str | None = None, choices: tuple[str, ...] | None = None) -> Any:
    return field(default=default, metadata={"help": description} | ({"choices": choices} if choices else {}))


@dataclass
class DataOptions:
    """What settles an ambiguous file. Each is a flag of `selfood`, and a keyword of `IDILConfig` and of `fit`."""

    text_column: str | None = _option("the column with the text: its name, or its number if there is no header")
    text_pair_column: str | None = _option("the column with the second text of a pair")
    label_column: str | None = _option("the column with the label")
    ood_label: str | None = _option('a label that means "none of these"; empty, to count none as such')
    similar_labels: str = _option("labels that differ only by case or spaces", "error", ("error", "merge", "keep"))
    unseen_labels: str = _option("evaluation labels that training never saw", "error", ("error", "ood"))
    format: str | None = _option("the file format, where the name does not tell it", None, FORMATS)
    encoding: str | None = _option("the file's encoding, if it is not UTF-8, UTF-16 or Windows-1252")
    sheet: str | None = _option("the sheet of a workbook")

    def __post_init__(self) -> None:
        for option in fields(DataOptions):
            value, choices = getattr(self, option.name), option.metadata.get("choices")
            if choices and value not in (*choices, option.default):
                raise ValueError(f"{option.name} must be one of {', '.join(choices)}, not {value!r}.")

    @classmethod
    def of(cls, holder: Any) -> "DataOptions":
        """The options among any object's attributes."""
        return cls(**{option.name: getattr(holder, option.name) for option in fields(cls)})

    def remembering(self, columns: Mapping[str, str]) -> "DataOptions":
        """These options, with the columns that a detector was fitted on. They count where no flag is given.

        Args:
            columns: the `columns` of the `Examples` that it was fitted on.
        """
        flags = {option.name: getattr(self, option.name) for option in fields(DataOptions)}
        return _RememberingOptions(**flags, columns=dict(columns))

    def given(self, role: str) -> str | None:
        """The name or number that the user gave for a role such as `text_column`."""
        column = getattr(self, role)
        return None if column is None else str(column)

    def remembered(self, role: str) -> str | None:
        """The name or number of the column that had this role in training."""
        return None


@dataclass
class _RememberingOptions(DataOptions):
    columns: dict[str, str] = field(default_factory=dict)

    def remembered(self, role: str) -> str | None:
        return self.columns.get(role)


def flag(option: str, value: str = "NAME") -> str:
    """How to set an option, for error messages."""
    return f"--{option.replace('_', '-')} {value} ({option}= in Python)"
