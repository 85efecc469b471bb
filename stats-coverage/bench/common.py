"""What the benchmarks share: their data, their questions, and the way to time and check an answer."""

from __future__ import annotations

import json
import os
import re
import select
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import make_samples
import numpy as np
from make_samples import HOUR_MS, Sampler, Spec
from numpy.typing import NDArray

# Long past, so that data made once stays the same. The stores are given a retention that reaches it.
END_MS = 1_767_225_600_000
EXPERIMENTS = 4
SINGLES = [f"f{feature:03d}" for feature in range(1, 11)]
# The first is the usual question. In grouped data its features lead their groups, and those of the others do not.
TRIPLES = ["f001&f002&f003", "f027&f054&f119", "f036&f148&f191"]

# (experiment, hour, expression) -> covered, positive covered, negative covered
Answer = dict[tuple[str, int, str], tuple[int, ...]]


def features_of(expressions: Iterable[str]) -> list[str]:
    return sorted({name for expression in expressions for name in expression.split("&")})


def feature_count(shape: str) -> int:
    return make_samples.SPARSE_FEATURES if shape == "sparse" else 200


def cells(hours: int) -> Iterator[tuple[str, int]]:
    return ((f"exp{number}", END_MS - hour * HOUR_MS) for hour in range(hours, 0, -1) for number in range(EXPERIMENTS))


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def median_ms(job: Callable[[], object], runs: int = 5) -> float:
    job()
    return 1000 * statistics.median(seconds(job) for _ in range(runs))


def answer_of(rows: Iterable[dict[str, Any]]) -> Answer:
    counts = ("covered", "positive_covered", "negative_covered")
    return {(row["experiment"], row["hour"], row["feature"]): tuple(row[name] for name in counts) for row in rows}


def check(engine: str, answer: Answer, truth: Answer) -> None:
    # A peer that filters has no row where nothing matches.
    if any(answer.get(key, (0, 0, 0)) != truth.get(key) for key in answer | truth):
        raise SystemExit(f"{engine} gave a wrong answer")


def remove(path: Path) -> Path:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    return path


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())


def print_row(*values: object) -> None:
    texts = (f"{value:,.{1 if value < 100 else 0}f}" if isinstance(value, float) else str(value) for value in values)
    print("| " + " | ".join(texts) + " |", flush=True)


def print_header(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    print_row(*columns)
    print("|" + "---|" * len(columns))


@dataclass(frozen=True)
class Cell:
    """The records of one experiment-hour: a label each, and a row of bits."""

    labels: NDArray[np.uint8]
    bits: NDArray[np.uint8]
    path: Path

    def has(self, name: str) -> NDArray[np.bool_]:
        feature = int(name[1:])
        return np.asarray(self.bits[:, feature // 8] >> feature % 8 & 1, dtype=np.bool_)

    def truth(self, expressions: Sequence[str], hours: int) -> Answer:
        """The answer when every experiment-hour holds these records."""
        answer: Answer = {}
        for expression in expressions:
            labels = self.labels[np.logical_and.reduce([self.has(name) for name in expression.split("&")])]
            counts = (len(labels), int((labels == 1).sum()), int((labels == 0).sum()))
            answer |= {(experiment, hour, expression): counts for experiment, hour in cells(hours)}
        return answer


@dataclass(frozen=True)
class Bench:
    featwatch: Path
    driver: Path
    folder: Path

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        """A file or folder that is made once and kept for later runs."""
        path, done = self.folder / name, self.folder / f"{name}.done"
        if not (done.exists() and path.exists()):
            make(remove(path))
            done.touch()
        return path

    def samples(self, shape: str, records: int, suffix: str) -> Path:
        sampler = Sampler(Spec(records, feature_count(shape), EXPERIMENTS, 24, shape, 1, END_MS))
        return self.made(f"{shape}-{records}{suffix}", lambda path: make_samples.WRITERS[suffix](sampler, path))

    def cell(self, shape: str, records: int, features: int) -> Cell:
        def write(path: Path) -> None:
            with path.open("wb") as out:
                for batch in Sampler(Spec(records, features, 1, 1, shape, 1, END_MS)).batches():
                    bits = np.packbits(batch.present, axis=0, bitorder="little").T
                    out.write(np.column_stack([batch.label.astype(np.uint8), bits]).tobytes())

        path = self.made(f"{shape}-{records}x{features}.bits", write)
        rows = np.fromfile(path, dtype=np.uint8).reshape(records, -1)
        return Cell(rows[:, 0], rows[:, 1:], path)

    def run(self, store: Path | str, *args: object) -> bytes:
        command = [self.featwatch, "--store", store, "--json", *map(str, args)]
        return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout

    def new_store(self, path: Path) -> Path:
        self.run(remove(path), "store", "set", "--retention", "36500d")
        return path

    def ingest(self, store: Path, *args: object) -> tuple[float, float]:
        """Returns the seconds that it took, and its peak memory in MB."""
        os.sync()
        command = list(map(str, [self.featwatch, "--store", store, "coverage", "ingest", "--stream", "s", *args]))
        start, peak = time.perf_counter(), 0
        # The peak that `wait4` reports would include this process's own.
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process, open(os.pidfd_open(process.pid)) as end:
            while not select.select([end], [], [], 0.02)[0]:
                found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
                peak = int(found[1]) if found else peak
        if process.returncode:
            raise SystemExit("the ingest failed")
        return time.perf_counter() - start, peak * 1024 / 1e6

    def query(self, store: Path | str, expressions: Sequence[str], *args: str) -> bytes:
        return self.run(store, "coverage", "query", "--stream", "s", *args, "--feature", *expressions)

    def drive(self, *args: object) -> Any:
        return json.loads(subprocess.run([self.driver, *map(str, args)], stdout=subprocess.PIPE, check=True).stdout)

    def copies(self, cell: Cell, hours: int) -> Path:
        """A store in which every experiment-hour holds its own copy of the records of `cell`."""

        def load(path: Path) -> None:
            self.drive("load", self.new_store(path), cell.path, 8 * cell.bits.shape[1], END_MS, hours, EXPERIMENTS)
            # An ingest would have merged the counters by itself.
            self.run(path, "coverage", "compact")

        return self.made(f"{cell.path.stem}-{hours}h.store", load)
