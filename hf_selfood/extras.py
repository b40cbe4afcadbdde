"""Importing optional dependencies."""

from importlib import import_module
from typing import Any


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f'This needs {module}. In the source folder of hf_selfood, run: pip install ".[{extra}]"'
        ) from error
