"""Figures as rows of cells, for the terminal and for the reports."""

from collections.abc import Mapping, Sequence
from typing import Any

OOD_TITLES = {
    "auroc": "AUROC",
    "fpr95": "FPR95",
    "fpr95_ood_positive": "FPR95, OOD positive",
    "detection_error": "Detection error",
    "balanced_detection_error": "Balanced detection error",
    "aupr_in": "AUPR in",
    "aupr_out": "AUPR out",
    "ood_rejected": "OOD rejected",
    "macro_f1": "Macro-F1 with the open class",
}
STRESS_TITLES = {"false_reject_rate": "Good text rejected", "accuracy": "Accuracy", "ood_accepted": "OOD accepted"}
NOISE_TITLES = {
    "clean": "Clean",
    "typo": "With one typo",
    "detail": "With an id, date, phone, address or link",
    "letter": "Inside a letter",
}


def with_interval(figures: Mapping[str, Any], key: str) -> str:
    """One figure in percent, with its interval."""
    low, high = figures["intervals"][key]
    return f"{100 * figures[key]:.1f} ({100 * low:.1f} to {100 * high:.1f})"


def ood_table(summary: Mapping[str, Any]) -> list[list[str]]:
    """A header and a row for each figure, with a column for each OOD set."""
    sets = summary["ood"].values()
    return [
        ["Percent (95% interval)", *summary["ood"]],
        ["Rows", *(str(found["rows"]) for found in sets)],
        *([title, *(with_interval(found, key) for found in sets)] for key, title in OOD_TITLES.items()),
        *(
            [f"{OOD_TITLES[key]} from length alone", *(f"{100 * found['length_baseline'][key]:.1f}" for found in sets)]
            for key in ("auroc", "fpr95")
        ),
    ]


def stress_table(summary: Mapping[str, Any]) -> list[list[str]]:
    """A header and a row for each kind of noise, or nothing if none was measured."""
    if not (stress := summary["stress"]):
        return []
    keys = [key for key in STRESS_TITLES if stress["kinds"]["clean"][key] is not None]
    sampled = f"{stress['rows']} good" + f" and {stress['ood_rows']} OOD" * bool(stress["ood_rows"])
    return [
        [f"Percent of {sampled} rows", *(STRESS_TITLES[key] for key in keys)],
        *([NOISE_TITLES[kind], *(f"{100 * row[key]:.1f}" for key in keys)] for kind, row in stress["kinds"].items()),
    ]


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Rows of equal length as lines of text, in columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def summary_text(summary: Mapping[str, Any]) -> str:
    """What `selfood evaluate` prints."""
    asked = 100 * summary["requested_false_reject_rate"]
    inside = [
        ["In-distribution rows", str(summary["rows"])],
        ["Accuracy", with_interval(summary, "accuracy")],
        [f"False-reject rate, {asked:g} asked", with_interval(summary, "false_reject_rate")],
    ]
    tables = inside, ood_table(summary) if summary["ood"] else [], stress_table(summary)
    return "\n\n".join(aligned(table) for table in tables if table)
