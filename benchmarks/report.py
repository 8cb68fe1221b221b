"""Rows as Markdown and as JSON."""

import os
import platform
from typing import Any

from benchmarks.results import Row

_VERDICTS = {True: "yes", False: "**no**", None: ""}


def markdown(title: str, rows: list[Row]) -> str:
    columns = list(dict.fromkeys(name for row in rows for name in row.values))
    header = ["Measure", *columns, "Ratio", "Target", "Met"]
    lines = [header, ["---", *["---:"] * (len(columns) + 1), "---", "---"], *(_cells(row, columns) for row in rows)]
    return "\n".join([f"## {title}", "", *(f"| {' | '.join(cells)} |" for cells in lines), ""])


def as_json(sections: dict[str, list[Row]]) -> dict[str, Any]:
    def record(row: Row) -> dict[str, Any]:
        return vars(row) | {"unit": row.unit.name.lower(), "ratio": row.ratio, "met": row.met}

    machine = {"platform": platform.platform(), "cores": os.cpu_count(), "python": platform.python_version()}
    return {"machine": machine, "sections": {name: [record(row) for row in rows] for name, rows in sections.items()}}


def _cells(row: Row, columns: list[str]) -> list[str]:
    values = [row.unit.format(row.values[name]) if name in row.values else "" for name in columns]
    ratio = "" if row.ratio is None else f"{row.ratio:.2f} ×"
    return [row.measure, *values, ratio, _target(row), _VERDICTS[row.met]]


def _target(row: Row) -> str:
    sign = "≥" if row.unit.more_is_better else "≤"
    if row.target_ratio is not None:
        return f"{sign} {row.target_ratio:g} ×"
    return "" if row.target is None else f"{sign} {row.unit.format(row.target)}"
