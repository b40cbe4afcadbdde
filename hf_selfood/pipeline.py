"""`transformers.pipeline("ood-detection")`. Importing this module registers the task."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import torch
from huggingface_hub import CommitInfo
from transformers import Pipeline, PreTrainedModel, PreTrainedTokenizerBase
from transformers.pipelines import PIPELINE_REGISTRY

from .backends import BackendName
from .backends.torch import TorchBackend
from .data.examples import Text
from .decision.verdicts import Prediction, Scored, verdicts
from .detector import OODDetector
from .modeling.precision import Device

TASK = "ood-detection"
HUB_OPTIONS = ("revision", "token", "cache_dir", "local_files_only")
WITHOUT_EFFECT = ("batch_size", "num_workers", "truncation")
LOADING_OPTIONS = (*HUB_OPTIONS, "tokenizer", "dtype", "torch_dtype")

Input = Text | Mapping[str, str]
Inputs = Input | Iterable[Input] | torch.utils.data.Dataset[Input]


class DetectorLoader:
    """Stands in for the model class, which is the only part of a pipeline that is told the revision and the token."""

    @classmethod
    def from_pretrained(cls, name: str, **options: Any) -> Callable[..., OODDetector]:
        # Loading waits for the device. Here transformers would also swallow its errors, and load a plain classifier.
        return partial(
            OODDetector.from_pretrained, name, **{key: options[key] for key in HUB_OPTIONS if key in options}
        )


class OODDetectionPipeline(Pipeline):
    """The verdicts of `OODDetector.predict`: a list for a text or a list, and an iterator for a data set.

    A text is a string, or a pair as a tuple or as `{"text": ..., "text_pair": ...}`. It batches by length itself, so
    `batch_size` has no effect.

    Args:
        model: a detector, or a classifier that was loaded from a detector's folder. Neither is changed.
        task: the name that `pipeline` was given.
        device: where to run. By default a loaded model's own device, and else as in `OODDetector.from_pretrained`.
        backend: as in `OODDetector.from_pretrained`, for a detector that is yet to be loaded.
        false_reject_rate: in place of the detector's own.
        top_k: add `top`, this many of the most probable labels, to each verdict. A call may give its own.
    """

    _load_processor = _load_image_processor = _load_feature_extractor = _load_tokenizer = False  # type: ignore[assignment]

    def __init__(
        self,
        model: OODDetector | PreTrainedModel | Callable[..., OODDetector],
        task: str = TASK,
        device: Device | None = None,
        backend: BackendName = "auto",
        false_reject_rate: float | None = None,
        top_k: int | None = None,
        **options: object,
    ) -> None:
        # Pipeline's own constructor needs the torch model, which the fast back end never loads.
        options = {key: value for key, value in options.items() if key not in LOADING_OPTIONS}
        self._preprocess_params, self._forward_params, self._postprocess_params = self._sanitize_parameters(
            top_k=top_k, **options
        )
        self.task, self.call_count, self.binary_output = task, 0, False
        if isinstance(model, OODDetector):
            self.detector = copy.copy(model) if device is None else copy.copy(model).to(device)
        elif isinstance(model, PreTrainedModel):
            self.detector = _detector_of(model, model.device if device is None else device, backend)
        else:
            self.detector = model(device=device, backend=backend)
        if false_reject_rate is not None:
            self.detector.false_reject_rate = false_reject_rate

    @property
    def model(self) -> PreTrainedModel:  # type: ignore[override]
        return self.detector.model

    @property
    def tokenizer(self) -> PreTrainedTokenizerBase:  # type: ignore[override]
        return self.detector.tokenizer

    @property
    def device(self) -> torch.device:  # type: ignore[override]
        backend = self.detector.backend
        return backend.encoder.device if isinstance(backend, TorchBackend) else torch.device("cpu")

    def _sanitize_parameters(self, **parameters: Any) -> tuple[dict[str, int | None], ...]:
        if unknown := set(parameters) - {"top_k", *HUB_OPTIONS, *WITHOUT_EFFECT}:
            raise TypeError(f"The {TASK} pipeline does not take: {', '.join(sorted(unknown))}.")
        top_k = parameters.get("top_k")
        if top_k is not None and not (isinstance(top_k, int) and top_k >= 1):
            raise ValueError(f"top_k must be a whole number from 1 up, not {top_k!r}.")
        return {}, {}, {"top_k": top_k} if "top_k" in parameters else {}

    def preprocess(self, inputs: Inputs) -> Inputs:  # type: ignore[override]
        return [inputs] if isinstance(inputs, Mapping) else inputs

    def _forward(self, inputs: Inputs) -> Iterator[Scored]:  # type: ignore[override]
        return self.detector.read(inputs)  # type: ignore[arg-type]

    def postprocess(self, parts: Iterator[Scored], top_k: int | None = None) -> Iterator[Prediction]:  # type: ignore[override]
        for scored in parts:
            yield from verdicts(scored, self.detector.calibration, self.detector.labels, top_k)

    def __call__(self, inputs: Inputs, **parameters: object) -> list[Prediction] | Iterator[Prediction]:  # type: ignore[override]
        *_, given = self._sanitize_parameters(**parameters)
        found = self.postprocess(self._forward(self.preprocess(inputs)), **self._postprocess_params | given)
        lazy = isinstance(inputs, Iterator | torch.utils.data.Dataset) or hasattr(inputs, "column_names")
        return found if lazy else list(found)

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: object) -> None:
        """Save the detector alone. Pipeline's own would add this file's source, and demand `trust_remote_code`."""
        self.detector.save_pretrained(save_directory)

    def push_to_hub(self, repo_id: str, **kwargs: Any) -> CommitInfo:  # type: ignore[override]
        """As `OODDetector.push_to_hub`."""
        return self.detector.push_to_hub(repo_id, **kwargs)


def _detector_of(model: PreTrainedModel, device: Device, backend: BackendName) -> OODDetector:
    """The detector saved beside a classifier that is already loaded."""
    detector = OODDetector.from_pretrained(str(model.name_or_path), device=device, backend=backend)
    saved, given = detector.model.state_dict(), model.state_dict()
    if saved.keys() != given.keys() or not all(torch.equal(saved[key], given[key].to(saved[key])) for key in saved):
        raise ValueError(f"This model's weights are not those that the detector in {model.name_or_path} was fitted on.")
    return detector


PIPELINE_REGISTRY.register_pipeline(TASK, OODDetectionPipeline, pt_model=DetectorLoader, type="text")
