"""Settings for reading data, and its limits."""

from dataclasses import dataclass, field, fields
from typing import Any

OUTPUT_FORMATS = ("csv", "tsv", "json", "jsonl", "parquet", "xlsx")
FORMATS = (*OUTPUT_FORMATS, "txt")
MAX_TEXT_CHARACTERS = 10_000_000
MAX_LABELS = 10_000


def _option(description: str, default: str | None = None, choices: tuple[str, ...] | None = None) -> Any:
    return field(default=default, metadata={"help": description} | ({"choices": choices} if choices else {}))


@dataclass
class DataOptions:
    """What settles an ambiguous file. Each is a flag of `selfood`, and a keyword of `IDILConfig` and of `fit`."""

    text_column: str | None = _option("the column with the text")
    text_pair_column: str | None = _option("the column with the second text of a pair")
    label_column: str | None = _option("the column with the label")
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


def flag(option: str, value: str = "NAME") -> str:
    """How to set an option, for error messages."""
    return f"--{option.replace('_', '-')} {value} ({option}= in Python)"
