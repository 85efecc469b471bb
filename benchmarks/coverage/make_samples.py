#!/usr/bin/env python3
"""Write synthetic labelled samples with optional features (needs numpy, pyarrow).

Usage:
    make_samples.py OUT.{parquet,jsonl,csv} --records N [--features 200]
        [--experiments 4] [--hours 24] [--shape grouped|independent|sparse]
        [--seed N] [--end-ms EPOCH_MS]

Each record is flat:
    ts          epoch ms within the --hours hours that end at the last full UTC
                hour (or --end-ms); ascending, but ~1% are up to two hours late
    experiment  "exp0", "exp1", ... in equal shares
    label       1 (~5%), 0, or absent (~1%)
    f000, ...   an integer, a float or a short string, out of at most 256 values

Absent is null in Parquet and an empty cell in CSV. In JSON Lines the key is left
out, or is sometimes an explicit null. Zero is a common value and is present.

Shapes:
    grouped      feature i belongs to group i % 20 and a group goes missing as a
                 whole; any feature is also lost alone 0.2% of the time. Coverage
                 depends on label and experiment. Group 3 (f003, f023, ...) is
                 out for up to three hours from the middle of the period.
    independent  each feature goes missing on its own, at a rate of 20-80%
    sparse       2,000 features by default, about 30 per record, long-tailed

The same arguments and --end-ms give the same records in all three formats.
Records are made and written a batch at a time, so memory does not follow N.
"""

from __future__ import annotations

import argparse
import json
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv as pa_csv
import pyarrow.parquet as pq
from numpy.typing import NDArray

HOUR_MS = 3_600_000
LATE_RATE = 0.01
MAX_LATE_MS = 2 * HOUR_MS
NEGATIVE = 0
POSITIVE = 1
UNLABELLED = 2
LABEL_SHARES = (0.94, 0.05, 0.01)
GROUPS = 20
NOISE_RATE = 0.002
OUTAGE_GROUP = 3
OUTAGE_HOURS = 3
SPARSE_FEATURES = 2_000
SPARSE_PER_RECORD = 30
EXPLICIT_NULLS_PER_RECORD = 1.0  # an upper bound on the mean, JSON only
POOL = 256  # values per feature: one byte picks a value
BATCH_ROWS = 65_536
BATCH_CELLS = 32_000_000
JSON_CELLS = 1_000_000


@dataclass(frozen=True)
class Spec:
    """Everything that decides which records are made."""

    records: int
    features: int
    experiments: int
    hours: int
    shape: str
    seed: int
    end_ms: int

    @property
    def start_ms(self) -> int:
        return self.end_ms - self.hours * HOUR_MS


@dataclass(frozen=True)
class Batch:
    """Consecutive records; `present` and `codes` are indexed [feature, row]."""

    ts: NDArray[np.int64]
    experiment: NDArray[np.int64]
    label: NDArray[np.int64]
    present: NDArray[np.bool_]
    codes: NDArray[np.uint8]


def value_pool(feature: int, rng: np.random.Generator) -> pa.Array:
    """The POOL values a feature draws from, with a type fixed by its number."""
    distinct = int(rng.choice([2, 8, 32, POOL]))
    picks = np.arange(POOL) % distinct
    if feature % 3 == 0:
        return pa.array(picks, pa.int32())
    if feature % 3 == 1:
        return pa.array((rng.integers(0, 10_000, distinct) / 100)[picks])
    return pa.array([f"v{pick:x}" for pick in picks])


def coverage_rates(spec: Spec, rng: np.random.Generator) -> NDArray[np.float64]:
    """Chance of presence: [group, experiment, label] if grouped, else [feature]."""
    if spec.shape == "independent":
        return rng.uniform(0.2, 0.8, spec.features)
    if spec.shape == "sparse":
        weights = 1 / (np.arange(spec.features) + 10)
        rates = weights * SPARSE_PER_RECORD / weights.sum()
        return np.asarray(np.minimum(rates, 1.0))
    log_odds = (
        rng.permutation(np.linspace(-1.5, 4.5, GROUPS))[:, None, None]
        + rng.normal(0, 0.4, (GROUPS, spec.experiments, 1))
        + rng.normal(0.3, 0.5, (GROUPS, 1, 1)) * (np.arange(3) == POSITIVE)
    )
    return np.asarray(1 / (1 + np.exp(-log_odds)))


class Sampler:
    """Makes the records of a Spec, whatever the output format."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.rng = np.random.default_rng(spec.seed)
        self.rates = coverage_rates(spec, self.rng)
        self.pools = [value_pool(i, self.rng) for i in range(spec.features)]
        self.names = [f"f{i:03d}" for i in range(spec.features)]
        self.experiments = pa.array([f"exp{i}" for i in range(spec.experiments)])
        self.schema = pa.schema(
            [("ts", pa.int64()), ("experiment", pa.string()), ("label", pa.int8())]
            + [(name, pool.type) for name, pool in zip(self.names, self.pools, strict=False)]
        )

    def batches(self) -> Iterator[Batch]:
        spec = self.spec
        rng = self.rng
        step = max(1, min(BATCH_ROWS, BATCH_CELLS // spec.features))
        for first in range(0, spec.records, step):
            rows = min(step, spec.records - first)
            ts = self._timestamps(first, rows)
            experiment = rng.integers(0, spec.experiments, rows)
            label = rng.choice(3, rows, p=LABEL_SHARES)
            present = self._presence(ts, experiment, label)
            codes = rng.integers(0, POOL, present.shape, dtype=np.uint8)
            yield Batch(ts, experiment, label, present, codes)

    def _timestamps(self, first: int, rows: int) -> NDArray[np.int64]:
        spec = self.spec
        rng = self.rng
        gap = spec.hours * HOUR_MS / spec.records
        offset = np.arange(first, first + rows) * gap
        delay = rng.random(rows) * np.minimum(offset, MAX_LATE_MS)
        offset -= delay * (rng.random(rows) < LATE_RATE)
        return spec.start_ms + offset.astype(np.int64)

    def _presence(
        self,
        ts: NDArray[np.int64],
        experiment: NDArray[np.int64],
        label: NDArray[np.int64],
    ) -> NDArray[np.bool_]:
        spec = self.spec
        rng = self.rng
        rows = len(ts)
        if spec.shape != "grouped":
            draws = rng.integers(0, 1 << 16, (spec.features, rows), dtype=np.uint16)
            return draws <= (self.rates * 0xFFFF).astype(np.uint16)[:, None]
        groups = rng.random((GROUPS, rows)) < self.rates[:, experiment, label]
        since_outage = (ts - spec.start_ms) // HOUR_MS - spec.hours // 2
        outage_hours = min(OUTAGE_HOURS, spec.hours // 2)
        groups[OUTAGE_GROUP] &= (since_outage < 0) | (since_outage >= outage_hours)
        present = groups[np.arange(spec.features) % GROUPS]
        lost = rng.integers(0, present.size, rng.binomial(present.size, NOISE_RATE))
        present.flat[lost] = False
        return present

    def tables(self) -> Iterator[pa.Table]:
        for batch in self.batches():
            columns = [
                pa.array(batch.ts),
                self.experiments.take(batch.experiment),
                pa.array(batch.label.astype(np.int8), mask=batch.label == UNLABELLED),
            ]
            for pool, codes, present in zip(self.pools, batch.codes, batch.present, strict=False):
                valid = pa.py_buffer(np.packbits(present, bitorder="little"))
                buffers = [valid, pa.py_buffer(codes)]
                picks = pa.Array.from_buffers(pa.uint8(), len(codes), buffers)
                columns.append(pool.take(picks))
            yield pa.table(columns, schema=self.schema)


def write_parquet(sampler: Sampler, path: Path) -> None:
    with pq.ParquetWriter(path, sampler.schema, compression="zstd") as writer:
        for table in sampler.tables():
            writer.write_table(table)


def write_csv(sampler: Sampler, path: Path) -> None:
    options = pa_csv.WriteOptions(include_header=False, quoting_style="none")
    with path.open("wb") as out:
        out.write(",".join(sampler.schema.names).encode() + b"\n")
        for table in sampler.tables():
            pa_csv.write_csv(table, out, options)


def json_heads(batch: Batch, rows: slice, nulls: Iterable[bool]) -> Iterator[str]:
    """The start of each JSON line, up to its first feature."""
    fields = (batch.ts[rows], batch.experiment[rows], batch.label[rows])
    for ts, experiment, label, null in zip(*(f.tolist() for f in fields), nulls, strict=False):
        head = f'{{"ts":{ts},"experiment":"exp{experiment}"'
        if label != UNLABELLED:
            yield f'{head},"label":{label}'
        else:
            yield f'{head},"label":null' if null else head


def write_jsonl(sampler: Sampler, path: Path) -> None:
    """Render each key-value pair once, then build lines by gathering the pairs."""
    features = sampler.spec.features
    pairs = pa.array(
        f',"{name}":{json.dumps(value)}'
        for name, pool in zip(sampler.names, sampler.pools, strict=False)
        for value in [*pool.to_pylist(), None]
    )
    first_pair = np.arange(features, dtype=np.int32) * (POOL + 1)
    rng = np.random.default_rng([sampler.spec.seed, 1])  # leaves the records alone
    step = max(1, JSON_CELLS // features)
    with path.open("wb") as out:
        for batch in sampler.batches():
            for first in range(0, len(batch.ts), step):
                rows = slice(first, first + step)
                present = np.ascontiguousarray(batch.present[:, rows].T)
                count = len(present)
                codes = batch.codes[:, rows].T.astype(np.int32, order="C")
                picks = np.where(present, codes, POOL) + first_pair
                nulls = int(count * EXPLICIT_NULLS_PER_RECORD)
                written = present.copy()
                written.flat[rng.integers(0, written.size, nulls)] = True
                offsets = np.concatenate([[0], written.sum(axis=1).cumsum()])
                text = pairs.take(picks[written])
                _, ends, data = text.buffers()
                bounds = np.frombuffer(ends, np.int32)[offsets].tolist()
                body = memoryview(data)
                heads = json_heads(batch, rows, rng.random(count) < 0.5)
                for head, start, stop in zip(heads, bounds, bounds[1:], strict=False):
                    out.write(b"".join((head.encode(), body[start:stop], b"}\n")))


WRITERS = {".parquet": write_parquet, ".jsonl": write_jsonl, ".csv": write_csv}


def positive(text: str) -> int:
    if (value := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--records", type=positive, required=True)
    parser.add_argument("--features", type=positive, help="200, or 2000 if sparse")
    parser.add_argument("--experiments", type=positive, default=4)
    parser.add_argument("--hours", type=positive, default=24)
    parser.add_argument("--shape", choices=["grouped", "independent", "sparse"], default="grouped")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--end-ms", type=positive, help="rounded down to the hour")
    args = parser.parse_args()
    if args.out.suffix not in WRITERS:
        parser.error(f"OUT must end in one of {', '.join(WRITERS)}")
    if args.seed < 0:
        parser.error("--seed must not be negative")
    spec = Spec(
        records=args.records,
        features=args.features or (SPARSE_FEATURES if args.shape == "sparse" else 200),
        experiments=args.experiments,
        hours=args.hours,
        shape=args.shape,
        seed=args.seed,
        end_ms=(args.end_ms or int(time.time() * 1000)) // HOUR_MS * HOUR_MS,
    )
    WRITERS[args.out.suffix](Sampler(spec), args.out)


if __name__ == "__main__":
    main()
