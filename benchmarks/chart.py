"""The headline figures as one SVG."""

from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.results import Row
from benchmarks.sections.quality import EVIDENCE_RECALL
from benchmarks.sections.speed import BATCH_ADD_RATE, RECALL_P50, RECALL_RATE

HEADLINES = [EVIDENCE_RECALL, RECALL_P50, RECALL_RATE, BATCH_ADD_RATE]
OURS, THEIRS, INK, FAINT = "#0f766e", "#cbd5e1", "#1e293b", "#64748b"
STYLE = {
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"],
    "svg.fonttype": "none",
    "svg.hashsalt": "forgetwell",  # the same figures give the same file
    "text.color": INK,
    "ytick.labelcolor": INK,
}


def draw(rows: list[Row], path: Path) -> None:
    shown = [next(row for row in rows if row.measure.startswith(headline)) for headline in HEADLINES]
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(9, 3.8), layout="constrained")
        figure.get_layout_engine().set(w_pad=0.15, h_pad=0.15)
        for panel, row in zip(figure.subplots(2, 2).flat, shown, strict=True):
            _draw_bars(panel, row)
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def _draw_bars(panel: Axes, row: Row) -> None:
    names, values = list(row.values), list(row.values.values())
    bars = panel.barh(names, values, height=0.68, color=[OURS] + [THEIRS] * (len(names) - 1))
    panel.bar_label(bars, [row.unit.format(value) for value in values], padding=5)
    panel.set_title(row.measure, loc="left", fontsize=11, fontweight="bold", pad=18)
    direction = "higher is better" if row.unit.more_is_better else "lower is better"
    panel.annotate(direction, (0, 1), (0, 4), xycoords="axes fraction", textcoords="offset points", color=FAINT)
    panel.set(xticks=[], xlim=(0, max(values) * 1.25), frame_on=False)
    panel.tick_params(length=0)
    panel.invert_yaxis()
