"""Drift by SciPy, from the values themselves: drift.py CASES.json prints [psi, jensen_shannon, hellinger] for each."""

import json
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import euclidean, jensenshannon
from scipy.stats import entropy


def numeric_counts(sides: list[NDArray[np.float64]]) -> list[list[int]]:
    """Bins between the baseline's deciles, with one for each decile that 5% of it equals, and one for NaN."""
    baseline = sides[0][~np.isnan(sides[0])]
    edges = np.unique(np.quantile(baseline, np.arange(1, 10) / 10, method="inverted_cdf"))
    heavy = [edge for edge in edges if np.mean(baseline == edge) >= 0.05]
    counts = []
    for side in sides:
        others = side[~np.isnan(side) & ~np.isin(side, heavy)]
        between = np.bincount(np.searchsorted(edges, others), minlength=len(edges) + 1)
        counts.append([*between, *(np.sum(side == edge) for edge in heavy), np.sum(np.isnan(side))])
    return counts


def measures(case: list[list[str]] | list[list[float]]) -> list[float]:
    if isinstance(case[0][0], str):
        values = np.unique(np.concatenate(case))
        counts = [[np.sum(side == value) for value in values] for side in map(np.array, case)]
    else:
        counts = numeric_counts([np.array(side, dtype=float) for side in case])
    p, q = (np.array(side) / np.sum(side) for side in counts)
    # PSI is the divergence both ways. SciPy would scale the floored shares back to a sum of 1.
    a, b = np.maximum(p, 1e-4), np.maximum(q, 1e-4)
    psi = a.sum() * entropy(a, b) + b.sum() * entropy(b, a) + (a.sum() - b.sum()) * np.log(a.sum() / b.sum())
    return [psi, jensenshannon(p, q, base=2), euclidean(np.sqrt(p), np.sqrt(q)) / np.sqrt(2)]


if __name__ == "__main__":
    print(json.dumps([measures(case) for case in json.loads(Path(sys.argv[1]).read_text())]))
