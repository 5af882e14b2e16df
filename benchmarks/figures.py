"""Figures with their 95% confidence intervals, and tables of them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

NOTHING = "–"


def share(count: int, runs: int) -> str:
    """A percentage with Wilson's interval."""
    low, high = stats.binomtest(int(count), runs).proportion_ci(method="wilson")
    return f"{count / runs:.0%} ({100 * low:.0f}–{100 * high:.0f})"


def mean(values: ArrayLike, digits: int = 1) -> str:
    """The mean of the finite `values`, with Student's interval if there are several."""
    finite = np.asarray(values, float)[np.isfinite(values)]
    if len(finite) < 2:
        return f"{finite[0]:.{digits}f}" if len(finite) else NOTHING
    half = stats.t.ppf(0.975, len(finite) - 1) * finite.std(ddof=1) / np.sqrt(len(finite))
    return f"{finite.mean():.{digits}f} ± {half:.{digits}f}"


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
