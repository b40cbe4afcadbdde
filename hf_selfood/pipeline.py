"""`transformers.pipeline("ood-detection")`. Importing this module registers the task."""

import copy
import os
from collections.abc import Iterator
from typing import Any

import torch
from transformers import Pipeline
from transformers.pipelines import PIPELINE_REGISTRY

from .decision.verdicts import Scored, verdicts
from .detector import OODDetector, Prediction

TASK = "ood-detection"
HUB_OPTIONS = ("revision", "token", "cache_dir", "local_files_only")


class DetectorLoader:
    """Stands in for the model class, which is the only part of a pipeline that is told the revision and the token."""

    @classmethod
    def from_pretrained(cls, name: str, **options: Any) -> Any:
        hub_options = {key: options[key] for key in HUB_OPTIONS if key in options}
        try:
            detector = OODDetector.from_pretrained(name, device="cpu", **hub_options)
        except (OSError, ValueError) as error:
            # Raised here, transformers would swallow it and go on with a plain classifier.
            return error
        return detector


class OODDetectionPipeline(Pipeline):
    """The verdicts of `OODDetector.predict`: a list for a string or a list, and an iterator for a data set.

    It batches by length itself, so `batch_size` has no effect.
    """

    _load_processor = _load_image_processor = _load_feature_extractor = _load_tokenizer = False

    def __init__(self, model: Any, false_reject_rate: float | None = None, **kwargs: Any) -> None:
        if isinstance(model, Exception):
            raise model
        detector = model if isinstance(model, OODDetector) else _detector_of(model)
        super().__init__(detector.model, **kwargs | {"tokenizer": detector.tokenizer})
        self.detector = copy.copy(detector).to(self.device)  # the caller's own keeps its device and its rate
        if false_reject_rate is not None:
            self.detector.false_reject_rate = false_reject_rate

    def _sanitize_parameters(self, **parameters: Any) -> tuple[dict[str, Any], ...]:
        if unknown := set(parameters) - {*HUB_OPTIONS, "batch_size", "num_workers", "truncation"}:
            raise TypeError(f"The {TASK} pipeline does not take: {', '.join(sorted(unknown))}.")
        return {}, {}, {}

    def preprocess(self, inputs: Any) -> Any:
        return inputs

    def _forward(self, inputs: Any) -> Iterator[Scored]:
        return self.detector.read(inputs)

    def postprocess(self, parts: Iterator[Scored]) -> Iterator[Prediction]:
        for scored in parts:
            yield from verdicts(scored, self.detector.calibration, self.detector.labels)

    def __call__(self, inputs: Any, **parameters: Any) -> Any:
        self._sanitize_parameters(**parameters)
        found = self.postprocess(self._forward(inputs))
        lazy = isinstance(inputs, Iterator | torch.utils.data.Dataset) or hasattr(inputs, "column_names")
        return found if lazy else list(found)

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        """Save the detector alone. Pipeline's own would add this file's source, and demand `trust_remote_code`."""
        self.detector.save_pretrained(save_directory)

    def push_to_hub(self, repo_id: str, **kwargs: Any) -> Any:
        return self.detector.push_to_hub(repo_id, **kwargs)


def _detector_of(model: Any) -> OODDetector:
    """The detector saved beside a classifier that is already loaded."""
    detector = OODDetector.from_pretrained(model.name_or_path, device=model.device)
    saved, given = detector.model.state_dict(), model.state_dict()
    if saved.keys() != given.keys() or not all(torch.equal(saved[key], given[key].to(saved[key])) for key in saved):
        raise ValueError(f"This model's weights are not those that the detector in {model.name_or_path} was fitted on.")
    return detector


PIPELINE_REGISTRY.register_pipeline(TASK, OODDetectionPipeline, pt_model=DetectorLoader, type="text")
