"""The model card."""

import re
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import EvalResult, ModelCard, ModelCardData

from ..decision.calibration import Calibration
from .charts import score_chart
from .manifest import Manifest
from .transfer import CARD, PLOT

TEMPLATE = Path(__file__).with_name("card.md.jinja")
TAGS = ("hf_selfood", "ood-detection", "text-classification")
MAX_LISTED_LABELS = 300
# All punctuation, except that _ - and / do nothing between letters or digits.
_ACTIVE = re.compile(r"[^\w /,-]|(?<![^\W_])[_/-]|[_/-](?![^\W_])")


@dataclass
class CardDetails:
    """What only the user knows. `datasets` and `base_model` are Hub ids."""

    license: str | None = None
    datasets: str | list[str] | None = None
    language: str | list[str] | None = None
    tags: str | list[str] | None = None
    base_model: str | None = None


@dataclass
class Described:
    """What a card says of a detector."""

    manifest: Manifest
    calibration: Calibration
    holds_embeddings: bool


def _as_list(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())


def as_text(value: object) -> str:
    """Character references for all that Markdown or HTML could act on."""
    return _ACTIVE.sub(lambda match: f"&#{ord(match[0])};", " ".join(str(value).split()))


def model_card(detector: Described, repo_id: str, details: CardDetails) -> ModelCard:
    info, datasets = detector.manifest.info, _as_list(details.datasets)
    results = [
        EvalResult(
            task_type="text-classification",
            dataset_type=datasets[0] if datasets else "unspecified",
            dataset_name=datasets[0] if datasets else "unspecified",
            dataset_split=split,
            metric_type=key,
            metric_value=float(value),  # a NumPy number would write YAML that cannot be loaded
        )
        for split, metrics in info["metrics"].items()
        for key, value in metrics.items()
    ]
    data = ModelCardData(
        base_model=details.base_model or info["base_model"],
        datasets=datasets or None,
        language=details.language,
        license=details.license,
        library_name="transformers",
        pipeline_tag="text-classification",
        tags=list(dict.fromkeys([*TAGS, *_as_list(details.tags)])),
        model_name=repo_id.split("/")[-1],
        eval_results=results or None,
    )
    return ModelCard.from_template(
        data,
        template_str=TEMPLATE.read_text(encoding="utf-8"),
        text=as_text,
        repo_id=repo_id,
        repo_literal=repr(repo_id).replace("`", r"\x60"),
        detector=detector.manifest,
        scorer=detector.manifest.scorer,
        calibration=detector.calibration,
        holds_embeddings=detector.holds_embeddings,
        listed=MAX_LISTED_LABELS,
        plot=PLOT,
    )


def write_card(folder: Path, detector: Described, repo_id: str, details: CardDetails) -> None:
    model_card(detector, repo_id, details).save(folder / CARD)
    plot = score_chart([detector.calibration.scores], detector.calibration.thresholds())
    (folder / PLOT).write_text(plot, encoding="utf-8")
