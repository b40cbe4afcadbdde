"""Looking up a loss or a scorer by name."""

from collections.abc import Mapping
from typing import Any


def build(choice: Any, known: Mapping[str, type], kind: str, settings: Any = None) -> Any:
    """The named class with `settings`, or the user's own object as it is."""
    if not isinstance(choice, str):
        return choice(**settings or {}) if isinstance(choice, type) else choice
    if choice not in known:
        raise ValueError(f"Unknown {kind} {choice!r}. Choose from: {', '.join(known)}.")
    try:
        return known[choice](**settings or {})
    except TypeError as error:
        raise ValueError(f"Bad settings for the {kind} {choice!r}: {error}") from None


def name_of(item: Any, known: Mapping[str, type]) -> str:
    """The name under which an object's class is listed, or else the class's own."""
    return next((name for name, listed in known.items() if type(item) is listed), type(item).__name__)
