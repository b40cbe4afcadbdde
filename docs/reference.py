"""Write docs/api.md from the docstrings of the public names: python docs/reference.py"""

import dataclasses
import inspect
import re
from pathlib import Path
from typing import Any

import hf_selfood
from hf_selfood.training.config import DetectorSettings

PAGE = Path(__file__).with_name("api.md")
NAMES = """
    IDILTrainer IDILTrainer.train IDILTrainer.evaluate IDILTrainer.predict IDILTrainer.hyperparameter_search
    IDILTrainer.push_to_hub IDILConfig DataOptions
    OODDetector OODDetector.from_pretrained OODDetector.fit OODDetector.predict OODDetector.score OODDetector.explain
    OODDetector.review OODDetector.update OODDetector.to OODDetector.save_pretrained OODDetector.push_to_hub Prediction
    evaluate_detector compare_scorers compute_ood_metrics export_onnx idil_loss
    losses.Loss losses.Step scorers.Scorer scorers.Features
"""
_ENTRY = re.compile(r"^    (\w+(?:, \w+)*): (.*(?:\n        .*)*)", re.MULTILINE)


def find(name: str) -> Any:
    found: Any = hf_selfood
    for part in name.split("."):
        found = getattr(found, part)
    return found


def parameters(item: Any) -> list[inspect.Parameter]:
    """Of a function, or of a class that users build themselves."""
    if inspect.isclass(item) and item is not hf_selfood.IDILTrainer:
        return []
    return [found for found in inspect.signature(item).parameters.values() if found.name != "self"]


def entries(item: Any) -> list[tuple[str, str]]:
    """The documented arguments and attributes, or the fields of a class of settings."""
    if item not in (hf_selfood.IDILConfig, hf_selfood.DataOptions):
        return [(name, " ".join(text.split())) for name, text in _ENTRY.findall(inspect.getdoc(item) or "")]
    own = inspect.get_annotations(item) | (
        inspect.get_annotations(DetectorSettings) if item is hf_selfood.IDILConfig else {}
    )
    return [
        (f"{field.name}={field.default!r}", field.metadata["help"])
        for field in dataclasses.fields(item)
        if field.name in own
    ]


def section(name: str) -> str:
    item = find(name)
    summary = re.sub(r"\n*(Args|Attributes):\n?", "", _ENTRY.sub("", inspect.getdoc(item) or "")).strip()
    bare = inspect.Signature([found.replace(annotation=found.empty) for found in parameters(item)])
    call = f"```\n{name}{bare}\n```" if bare.parameters else ""
    rows = [f"| `{key}` | {text} |" for key, text in entries(item)]
    table = "\n".join(["| Name | Meaning |", "|---|---|", *rows]) if rows else ""
    return "\n\n".join(filter(None, [f"## {name}", call, summary, table]))


def page() -> str:
    top = "# API reference\n\nAll names are in `hf_selfood`. This page is written from their docstrings."
    return "\n\n".join([top, *map(section, NAMES.split())]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
