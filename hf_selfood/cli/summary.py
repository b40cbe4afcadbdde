"""What `train`, `fit` and `update` print about the detector that they saved."""

import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..data.examples import Text, as_string
from ..data.labels import listing

if TYPE_CHECKING:
    from ..detector import OODDetector
    from ..fitting.suspects import Suspect

THIN_ROWS = 10


def suspect_lines(suspects: Sequence["Suspect"], texts: Sequence[Text]) -> list[str]:
    lines = [
        f"  row {found['row']}: {found['label']!r}, but more like {found['suggested_label']!r}: "
        f"{as_string(texts[found['row']])[:70]!r}"
        for found in suspects
    ]
    return ["Rows, counted from 0, whose label looks wrong:", *lines] if lines else []


def print_summary(detector: "OODDetector", folder: Path, extra: Iterable[str] = ()) -> None:
    calibration, name, info = detector.calibration, shlex.quote(str(folder)), detector.info
    accuracy, (low, high) = info["metrics"]["calibration"].get("accuracy"), calibration.rate_interval()
    how = (
        "each read by a model that had not learnt it" if info.get("cross_fitted") else "which its scorer has not learnt"
    )
    labels = [label for label in detector.labels if label not in info.get("ood_labels", ())]
    lines = [
        f"Saved a detector with {len(labels)} labels to {folder}.",
        f"Its threshold rests on {len(calibration.scores)} rows, {how}.",
        "  accuracy  "
        + ("not measured; use `selfood evaluate`" if accuracy is None else f"{accuracy:.1%} on those rows"),
        f"  rejected  {low:.1%} to {high:.1%} of new text like them (95% interval; asked for {calibration.rate:.1%})",
        *extra,
    ]
    sizes = [] if detector.memory is None else zip(detector.labels, detector.memory.learnt.sizes, strict=True)
    if thin := [label for label, size in sizes if size < THIN_ROWS and label in labels]:
        lines.append(f"Too thin to trust, with fewer than {THIN_ROWS} rows: {listing(thin)}.")
    lines += [
        "Written examples are cleaner than live text, so expect more rejections until you calibrate on live rows.",
        "Next:",
        f"  selfood predict {name} NEW_TEXTS --output verdicts.csv",
        f"  selfood evaluate {name} TEST_DATA --ood OTHER_TEXTS --report report.html",
        f"  selfood review {name} TRAFFIC --output review.csv",
    ]
    print("\n".join(lines))
