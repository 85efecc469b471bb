"""Writes labelled samples as a folder of Parquet files by day, to serve as a table and as a coverage stream.

Usage: make_samples.py OUT_DIR DAYS ROWS_PER_DAY FEATURES

Nothing in featwatch was tuned to this shape: Zstandard files with PyArrow's defaults, skewed values, and features whose
null rates depend on which of a few kinds of user a row is from.
"""

import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

# The share of the rows that each kind of user has.
USER_KINDS = (0.55, 0.25, 0.12, 0.05, 0.03)
FILES_PER_DAY = 2
WORDS = pa.array([f"word-{number}" for number in range(3000)])


def values(rng: np.random.Generator, feature: int, is_null: Any) -> Any:
    rows = len(is_null)
    match feature % 5:
        case 0:
            return pa.array(rng.lognormal(size=rows).astype("float32"), mask=is_null)
        case 1:
            return pa.array(rng.poisson(feature, size=rows), mask=is_null)
        case 2:
            return WORDS.take(pa.array(rng.geometric(0.01, size=rows) % len(WORDS), mask=is_null))
        case 3:
            return pa.array(rng.exponential(40, size=rows).round(2), mask=is_null)
    return pa.array(rng.random(rows) < 0.2, mask=is_null)


def main() -> None:
    out = Path(sys.argv[1])
    days, rows_per_day, features = map(int, sys.argv[2:])
    rng = np.random.default_rng(77)
    rows = rows_per_day // FILES_PER_DAY
    null_rates = rng.beta(0.4, 0.9, size=(features, len(USER_KINDS)))
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    for day in (today - timedelta(days=age) for age in range(1, days + 1)):
        folder = out / f"ds={day:%F}"
        folder.mkdir(parents=True)
        for number in range(FILES_PER_DAY):
            kinds = rng.choice(len(USER_KINDS), size=rows, p=USER_KINDS)
            columns = {
                "ts": pa.array(int(day.timestamp()) * 1000 + np.sort(rng.integers(86_400_000, size=rows))),
                "experiment": pa.array(["control", "treatment"]).take(rng.integers(2, size=rows)),
                "label": pa.array((rng.random(rows) < 0.1).astype("int8")),
            }
            columns |= {f"f{n}": values(rng, n, rng.random(rows) < null_rates[n, kinds]) for n in range(features)}
            pq.write_table(pa.table(columns), folder / f"{number}.parquet", compression="zstd")


if __name__ == "__main__":
    main()
