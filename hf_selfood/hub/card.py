"""The model card."""

import math
import re
import shlex
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import jinja2
import yaml
from huggingface_hub import CardData, EvalResult
from huggingface_hub.errors import HFValidationError
from huggingface_hub.repocard import REGEX_YAML_BLOCK
from huggingface_hub.repocard_data import eval_results_to_model_index
from huggingface_hub.utils import validate_repo_id

from ..decision.calibration import Calibration
from ..outputs import replacing
from .card_edits import with_edits
from .charts import score_chart
from .manifest import Manifest

CARD, PLOT = "README.md", "scores.svg"
TEMPLATE = Path(__file__).with_name("card.md.jinja")
TAGS = ("hf_selfood", "ood-detection", "text-classification")
ADAPTER_TAG = re.compile(r"peft|lora|base_model:adapter:.*")
TASK = "Text classification with OOD detection"  # tells our results from those that the owner added
REMEMBERED = "hf_selfood"  # the key of the metadata that keeps the details for which the Hub has none
MAX_LISTED_LABELS = 300
# All punctuation, except that _ - and / do nothing between letters or digits.
_ACTIVE = re.compile(r"[^\w /,-]|(?<![^\W_])[_/-]|[_/-](?![^\W_])")

Metadata = dict[str, Any]


@dataclass
class Described:
    """What a card says of a detector."""

    manifest: Manifest
    calibration: Calibration
    holds_embeddings: bool


@dataclass
class CardDetails:
    """What only the user knows. What is left out stays as the earlier card had it.

    Attributes:
        license: a licence id, such as `apache-2.0`.
        datasets: the Hub ids of the data. A value that is no id counts as a `dataset`.
        dataset: the name of the data, in words.
        language: language codes.
        tags: tags to add.
        base_model: the Hub id of the model that training started from.
        library_source: the URL from which pip installs hf_selfood. Without it the card names no source.
    """

    license: str | None = None
    datasets: str | list[str] | None = None
    dataset: str | list[str] | None = None
    language: str | list[str] | None = None
    tags: str | list[str] | None = None
    base_model: str | None = None
    library_source: str | None = None

    def __post_init__(self) -> None:
        if self.library_source and not re.fullmatch(r"[a-z+]+://[^\s`]+", self.library_source):
            raise ValueError(
                f"library_source must be a URL that pip can install, not {self.library_source!r}. "
                "The name hf_selfood on PyPI is not this library's."
            )


def _as_list(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())


def _is_hub_id(name: str) -> bool:
    try:
        validate_repo_id(name)
    except HFValidationError:
        return False
    return not Path(name).is_file()


def as_text(value: object) -> str:
    """Character references for all that Markdown or HTML could act on."""
    return _ACTIVE.sub(lambda match: f"&#{ord(match[0])};", " ".join(str(value).split()))


def _figures(manifest: Manifest) -> list[tuple[str, str, float]]:
    """Each finite number that was measured, with the names of its rows and its metric."""
    return [
        (split, str(name), float(value))  # a NumPy number would write YAML that cannot be loaded
        for split, metrics in manifest.info.get("metrics", {}).items()
        for name, value in metrics.items()
        if isinstance(value, Real) and math.isfinite(value)
    ]


def _results(manifest: Manifest, name: str, metadata: Metadata) -> list[Metadata]:
    ids, title = _as_list(metadata.get("datasets")), metadata[REMEMBERED].get("dataset")
    results = [
        EvalResult(
            task_type="text-classification",
            task_name=TASK,
            dataset_type=ids[0] if ids else "unspecified",
            dataset_name=title or (ids[0] if ids else "unspecified"),
            dataset_split=split,
            metric_type=metric,
            metric_value=value,
        )
        for split, metric, value in _figures(manifest)
    ]
    return eval_results_to_model_index(name, results)[0]["results"]


def _metadata(manifest: Manifest, repo_id: str, details: CardDetails, earlier: Metadata) -> Metadata:
    named = _as_list(details.datasets)
    ids = [name for name in named if _is_hub_id(name)]
    title = ", ".join([*_as_list(details.dataset), *(name for name in named if name not in ids)])
    remembered = {"dataset": title, "library_source": details.library_source}
    tags = [tag for tag in _as_list(earlier.get("tags")) if not ADAPTER_TAG.fullmatch(str(tag))]
    given = {
        "base_model": details.base_model or manifest.info.get("base_model"),
        "datasets": ids,
        "language": details.language,
        "license": details.license,
        "library_name": "transformers",
        "pipeline_tag": "text-classification",
        "tags": list(dict.fromkeys([*TAGS, *tags, *_as_list(details.tags)])),
    }
    metadata = earlier | {key: value for key, value in given.items() if value}
    metadata[REMEMBERED] = (earlier.get(REMEMBERED) or {}) | {key: value for key, value in remembered.items() if value}
    # Results on a card that was not ours are another model's.
    indexes = (earlier.get("model-index") or []) if REMEMBERED in earlier else []
    added = [result for index in indexes for result in index["results"] if result["task"].get("name") != TASK]
    results = [*_results(manifest, name := repo_id.split("/")[-1], metadata), *added]
    return metadata | {"model-index": [{"name": name, "results": results}] if results else None}


def _text(detector: Described, repo_id: str, metadata: Metadata) -> str:
    remembered, figures = metadata[REMEMBERED], _figures(detector.manifest)
    source = remembered.get("library_source")
    template = jinja2.Template(TEMPLATE.read_text(encoding="utf-8"), trim_blocks=True)
    return template.render(
        text=as_text,
        repo_id=repo_id,
        repo_literal=repr(repo_id).replace("`", r"\x60"),
        detector=detector.manifest,
        info=detector.manifest.info,
        calibration=detector.calibration,
        holds_embeddings=detector.holds_embeddings,
        base_model=", ".join(_as_list(metadata.get("base_model"))),
        data=remembered.get("dataset") or ", ".join(_as_list(metadata.get("datasets"))),
        requirement=source and shlex.quote(f"hf_selfood @ {source}"),
        figures=figures,
        measured_ood=any(metric == "auroc" for _, metric, _ in figures),
        listed=MAX_LISTED_LABELS,
        plot=PLOT,
    )


def _parts(card: Path | None) -> tuple[Metadata, str]:
    """The metadata and the text of a card."""
    content = card.read_text(encoding="utf-8-sig") if card and card.is_file() else ""
    if block := REGEX_YAML_BLOCK.search(content):
        return yaml.safe_load(block[2]) or {}, content[block.end() :]
    return {}, content


def write_card(folder: Path, detector: Described, repo_id: str, details: CardDetails, earlier: Path | None) -> None:
    """Write the card and its plot into `folder`, keeping the metadata and the owner's edits of an `earlier` card."""
    earlier_metadata, earlier_text = _parts(earlier)
    metadata = _metadata(detector.manifest, repo_id, details, earlier_metadata)
    text = with_edits(earlier_text, _text(detector, repo_id, metadata))
    plot = score_chart([detector.calibration.scores], detector.calibration.thresholds())
    for name, content in ((CARD, f"---\n{CardData(**metadata).to_yaml()}\n---\n{text}"), (PLOT, plot)):
        with replacing(folder / name) as path:
            path.write_text(content, encoding="utf-8")
