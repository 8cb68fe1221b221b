"""Measured figures, and how they compare with their targets."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from functools import partial
from statistics import fmean

import numpy as np

from benchmarks.workloads import Answer


class Unit(Enum):
    """A format, and whether more is better."""

    SHARE = "{:.3f}", True
    PER_SECOND = "{:,.0f}/s", True
    MS = "{:,.2f} ms", False
    COUNT = "{:,.0f}", False
    MB = "{:,.0f} MB", False

    def __init__(self, template: str, more_is_better: bool) -> None:
        self.format = template.format
        self.more_is_better = more_is_better


@dataclass(frozen=True)
class Row:
    """The first value is the subject. It is compared with the best of the others."""

    measure: str
    unit: Unit
    values: dict[str, float]
    target: float | None = None
    target_ratio: float | None = None

    @property
    def ratio(self) -> float | None:
        subject, *others = self.values.values()
        best = (max if self.unit.more_is_better else min)(others, default=0)
        return subject / best if best else None

    @property
    def met(self) -> bool | None:
        subject = next(iter(self.values.values()))
        value, bound = (subject, self.target) if self.target_ratio is None else (self.ratio, self.target_ratio)
        if value is None or bound is None:
            return None
        return value >= bound if self.unit.more_is_better else value <= bound


def percentile(rank: int, samples: Iterable[float]) -> float:
    return float(np.percentile(list(samples), rank))


def overlap(exact: Iterable[Answer], actual: Iterable[Answer]) -> float:
    """The mean share of each exact answer's hits that the actual answer also has."""
    return fmean(len({*a.ids} & {*b.ids}) / len(a.ids) for a, b in zip(exact, actual, strict=True) if a.ids)


p50 = partial(percentile, 50)
p95 = partial(percentile, 95)
