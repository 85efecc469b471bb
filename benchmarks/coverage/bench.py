"""Runs featwatch, as the command and as the library, on the generated samples."""

import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.coverage.inputs import Cell, DataFolder
from benchmarks.coverage.questions import END_MS, EXPERIMENTS
from benchmarks.shared import processes
from benchmarks.shared.files import remove


@dataclass(frozen=True)
class Bench(DataFolder):
    featwatch: Path
    driver: Path

    def run(self, store: Path | str, *args: object) -> bytes:
        command = [self.featwatch, "--store", store, "--json", *map(str, args)]
        return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout

    def new_store(self, path: Path) -> Path:
        self.run(remove(path), "store", "set", "--retention", "36500d")
        return path

    def ingest(self, store: Path, *args: object) -> tuple[float, float]:
        """Returns the seconds that it took, and its peak memory in MB."""
        os.sync()
        done = processes.run([self.featwatch, "--store", store, "coverage", "ingest", "--stream", "s", *map(str, args)])
        return done.seconds, done.megabytes

    def query(self, store: Path | str, expressions: Sequence[str], *args: str) -> bytes:
        return self.run(store, "coverage", "query", "--stream", "s", *args, "--feature", *expressions)

    def drive(self, *args: object) -> Any:
        return processes.run([self.driver, "coverage", *map(str, args)]).json

    def copies(self, cell: Cell, hours: int) -> Path:
        """A store in which every experiment-hour holds its own copy of the records of `cell`."""

        def load(path: Path) -> None:
            self.drive("load", self.new_store(path), cell.path, 8 * cell.bits.shape[1], END_MS, hours, EXPERIMENTS)
            # An ingest would have merged the counters by itself.
            self.run(path, "coverage", "compact")

        return self.made(f"{cell.path.stem}-{hours}h.store", load)
