"""Choosing among the splits of a source."""

from collections.abc import Iterable
from dataclasses import dataclass

SPLITS = {
    "train": ("train", "training", "train_data", "training_data"),
    "validation": ("validation", "valid", "val", "dev"),
    "test": ("test", "test_data"),
}


class MissingSplit(ValueError):
    """The source has no split of the name asked for."""


def standard_split(name: str) -> str | None:
    """Which of `SPLITS` a name stands for."""
    return next((split for split, names in SPLITS.items() if name.casefold() in names), None)


@dataclass(frozen=True)
class Split:
    """The part of a source to read. Unless it is `required`, a source that has no parts is read whole."""

    name: str = "train"
    required: bool = False

    def find(self, present: Iterable[str]) -> str | None:
        names = {name.casefold(): name for name in present}
        return next((names[key] for key in SPLITS.get(self.name, (self.name.casefold(),)) if key in names), None)

    def choose(self, present: Iterable[str], source: str) -> str:
        names = list(present)
        if (found := self.find(names)) is None:
            listed = ", ".join(names[:30]) or "none"
            raise MissingSplit(f"{source} has no {self.name} split, only: {listed}. Choose one as {source}#SPLIT.")
        return found

    def allow_whole(self, source: str) -> None:
        """Raise `MissingSplit` if a source that has no parts will not do."""
        if self.required:
            raise MissingSplit(f"{source} has no splits, so none named {self.name!r}.")
