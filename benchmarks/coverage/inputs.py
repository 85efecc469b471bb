"""The generated samples, which are made once and kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.coverage import make_samples
from benchmarks.coverage.make_samples import Sampler, Spec
from benchmarks.coverage.questions import END_MS, EXPERIMENTS, Answer, experiment_hours
from benchmarks.shared.files import remove

MILLION = 1_000_000


def feature_count(shape: str) -> int:
    return make_samples.SPARSE_FEATURES if shape == "sparse" else 200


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
            answer |= {(experiment, hour, expression): counts for experiment, hour in experiment_hours(hours)}
        return answer


@dataclass(frozen=True)
class DataFolder:
    folder: Path

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        """A file or folder that is made once and kept for later runs."""
        path = self.folder / name
        done = self.folder / f"{name}.done"
        if not (done.exists() and path.exists()):
            self.folder.mkdir(parents=True, exist_ok=True)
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
