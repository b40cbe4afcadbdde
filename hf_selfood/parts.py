"""What a detector consists of, and how that is saved."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .backends import Backend, BackendName, load_backend
from .data.examples import Text
from .decision.calibration import Calibration
from .hub import manifest as saved
from .scoring.allowance import Allowance
from .scoring.memory import CalibrationRows, LearntRows, Memory, OodRows
from .scoring.procedure import Procedure
from .scoring.second_look import Courtesies, SecondLook
from .text.spelling import Vocabulary

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

    from .modeling.precision import Device


def check_pairs(info: saved.Info, texts: Sequence[Text]) -> None:
    if info.get("pairs") and {type(text) is tuple for text in texts if "".join(text).strip()} == {False}:
        raise ValueError(
            "This detector was trained on pairs, but got single texts. Pass (text, text_pair) tuples, or name the "
            "second column with --text-pair-column."
        )


class Parts(NamedTuple):
    """A detector. Only one with the scorer `auto` has a `memory`, a second look and an allowance."""

    backend: Backend
    calibration: Calibration
    manifest: saved.Manifest
    procedure: Procedure
    memory: Memory | None

    def lacks_memory(self, work: str) -> str:
        why = "was saved in format 1" if self.manifest.scorer == "auto" else f"has the scorer {self.manifest.scorer!r}"
        return (
            f"{work} needs a format 2 detector with the scorer 'auto', and this one {why}. Make one around the same "
            "weights with: selfood fit DETECTOR TRAINING_DATA --calibration NEW_ROWS --output DIR"
        )

    def save(self, folder: Path) -> None:
        groups: dict[str, DataclassInstance] = {}
        if (look := self.procedure.second_look) is not None:
            groups |= {"vocabulary": look.vocabulary, "courtesies": look.courtesies}
        if self.procedure.allowance is not None:
            groups["allowance"] = self.procedure.allowance
        if self.memory is not None:
            groups |= {
                "calibration_rows": self.memory.calibration,
                "learnt": self.memory.learnt,
                "ood": self.memory.ood,
            }
        arrays: Mapping[str, np.ndarray] = {
            "calibration.scores": self.calibration.scores,
            "calibration.closest": self.calibration.closest,
            "procedure.ood_outputs": np.array(self.procedure.ood_outputs, np.int64),
            "procedure.unknown_is_blank": np.array([self.procedure.unknown_is_blank]),
            **{
                f"{name}.{field.name}": getattr(group, field.name)
                for name, group in groups.items()
                for field in fields(group)
            },
        }
        saved.save(folder, self.manifest, lambda staged: self.backend.save(staged, arrays))

    @classmethod
    def load(cls, folder: Path, name: str, backend: BackendName, device: "Device | None") -> "Parts":
        """The detector in `folder`, which messages call `name`. What the state file lacks, the detector lacks."""
        manifest = saved.read_manifest(folder, name)

        def group(prefix: str) -> dict[str, np.ndarray]:
            return saved.read_arrays(folder, f"{prefix}.")

        held, steps, words, allowance, learnt = map(
            group, ("calibration", "procedure", "vocabulary", "allowance", "learnt")
        )
        rate, per_class = manifest.false_reject_rate, manifest.per_class_thresholds
        procedure = Procedure(
            SecondLook(Vocabulary(**words), Courtesies(**group("courtesies"))) if words else None,
            Allowance(**allowance) if allowance else None,
            tuple(map(int, steps.get("ood_outputs", ()))),
            bool(steps.get("unknown_is_blank", False)),
        )
        return cls(
            load_backend(folder, name, manifest, backend, device),
            Calibration(held["scores"], held["closest"], len(manifest.labels), rate, per_class),
            manifest,
            procedure,
            Memory(CalibrationRows(**group("calibration_rows")), LearntRows(**learnt), OodRows(**group("ood")))
            if learnt
            else None,
        )
