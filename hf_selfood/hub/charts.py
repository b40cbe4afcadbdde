"""Small inline SVG charts for the model card and the report. They hold numbers and fixed words, never users' text."""

from collections.abc import Sequence
from html import escape

import numpy as np

COLOURS = ("#2563a8", "#d1611f", "#2e8b6a", "#9a4fb0", "#a68a0d", "#c23b62")
WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 520, 280, 52, 14, 16, 42
BINS, CURVE_POINTS = 40, 300

Line = tuple[np.ndarray, np.ndarray]


def _text(x: float, y: float, words: str, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {more}>{escape(words)}</text>'


def chart(
    lines: Sequence[Line],
    x_title: str,
    y_title: str,
    marker: float | None = None,
    filled: bool = False,
    first_colour: int = 0,
) -> str:
    """Lines in the order of `COLOURS`, with a dashed threshold at `marker`. Curves that are not filled span 0 to 1."""
    low, high, top = 0.0, 1.0, 1.0
    if filled:
        low, high = min(x.min() for x, _ in lines), max(x.max() for x, _ in lines)
        top = np.ceil(max(y.max() for _, y in lines) * 25) / 25  # whole percents at the quarters

    def across(x: np.ndarray) -> np.ndarray:
        return LEFT + (x - low) / (high - low) * (WIDTH - LEFT - RIGHT)

    def up(y: np.ndarray) -> np.ndarray:
        return HEIGHT - BOTTOM - y / top * (HEIGHT - BOTTOM - TOP)

    parts = ['<rect width="100%" height="100%" fill="white"/>']
    shares = np.linspace(0, 1, 5)
    for value, x in zip(low + shares * (high - low), across(low + shares * (high - low)), strict=True):
        parts.append(
            _text(
                x,
                HEIGHT - BOTTOM + 16,
                f"{value:.3g}" if filled else f"{value:.0%}",
                "end" if x > WIDTH - RIGHT - 1 else "middle",
            )
        )
    for value, y in zip(shares * top, up(shares * top), strict=True):
        parts.append(f'<path d="M{LEFT} {y:.1f}H{WIDTH - RIGHT}" stroke="#e3e6ea"/>')
        parts.append(_text(LEFT - 6, y + 4, f"{value:.0%}", "end"))
    for index, line in enumerate(lines, first_colour):
        kept = np.unique(np.linspace(0, len(line[0]) - 1, CURVE_POINTS).astype(int))
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across(line[0][kept]), up(line[1][kept]), strict=True))
        colour = COLOURS[index % len(COLOURS)]
        fill = f'fill="{colour}" fill-opacity=".22"' if filled else 'fill="none"'
        parts.append(f'<polyline points="{points}" stroke="{colour}" stroke-width="1.8" {fill}/>')
    if marker is not None:
        x = float(across(np.array(marker)))
        parts.append(f'<path d="M{x:.1f} {TOP}V{HEIGHT - BOTTOM}" stroke="#222" stroke-dasharray="5 4"/>')
        parts.append(_text(min(x, WIDTH - 45), TOP - 4, "threshold"))
    parts.append(_text((LEFT + WIDTH) / 2, HEIGHT - 6, x_title))
    parts.append(_text(-(HEIGHT - BOTTOM + TOP) / 2, 12, y_title, more='transform="rotate(-90)"'))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" role="img" '
        f'aria-label="{escape(y_title)} against {escape(x_title)}" font-family="sans-serif" font-size="12" fill="#333">'
        f"{''.join(parts)}</svg>"
    )


def score_chart(sets: Sequence[np.ndarray], thresholds: np.ndarray) -> str:
    """Histograms of OOD scores. The far tails fall into the end bins, so that they do not squeeze the rest."""
    marker = float(thresholds[0]) if np.ptp(thresholds) == 0 else None
    ends = np.concatenate([thresholds, *(np.quantile(scores, [0.002, 0.98]) for scores in sets)])
    margin = np.ptp(ends) * 0.03 or max(abs(ends[0]), 1) * 0.03
    edges = np.linspace(ends.min() - margin, ends.max() + margin, BINS + 1)
    lines: list[Line] = []
    for scores in sets:
        shares = np.histogram(scores.clip(edges[0], edges[-1]), edges)[0] / len(scores)
        lines.append((edges.repeat(2), np.pad(shares.repeat(2), 1)))
    return chart(lines, "OOD score", "share of texts", marker, filled=True)
