"""Runs whole processes, and measures their time and peak memory."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Command = Sequence[str | Path]

# `median_run` repeats a command this often, unless its runs have taken this long in all.
MAX_RUNS = 7
MAX_SECONDS = 4.0


@dataclass
class Run:
    """What one process took and printed."""

    seconds: float
    megabytes: float
    stdout: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.stdout)


def run(command: Command, cwd: Path | None = None, exit_codes: Container[int] = (0,)) -> Run:
    """Runs a command to its end. Any other exit code than those given ends the benchmark.

    The peak memory comes from GNU `time`, because the figure that this script could ask for would include its own.
    """
    with tempfile.TemporaryFile() as stdout, tempfile.NamedTemporaryFile("r") as usage:
        timed: Command = ["time", "--quiet", "--format=%M", "--output", usage.name, *command]
        started = time.perf_counter()
        done = subprocess.run(timed, stdout=stdout, stderr=subprocess.PIPE, cwd=cwd, check=False)
        seconds = time.perf_counter() - started
        if done.returncode not in exit_codes:
            sys.exit(f"{command} exited with {done.returncode}: {done.stderr[-2000:].decode(errors='replace')}")
        stdout.seek(0)
        return Run(seconds, int(usage.read()) * 1024 / 1e6, stdout.read())


def median_run(command: Command, before: Callable[[], object] = lambda: None) -> Run:
    """The median time and the highest peak of several runs. `before` prepares each run, and is not timed."""
    runs: list[Run] = []
    while len(runs) < MAX_RUNS and sum(each.seconds for each in runs) < MAX_SECONDS:
        before()
        runs.append(run(command))
    return Run(statistics.median(each.seconds for each in runs), max(each.megabytes for each in runs), runs[-1].stdout)


def python(module: str, *args: str | Path) -> Command:
    """The command that runs another of the benchmarks' scripts, such as `tables.peers`."""
    return [sys.executable, "-m", f"benchmarks.{module}", *args]


@contextmanager
def served(featwatch: str, store: Path) -> Iterator[tuple[str, int]]:
    """Runs `featwatch serve` on a free loopback port, and yields its URL and its process id."""
    command: Command = [featwatch, "--store", store, "--json", "serve", "--listen", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=store) as server:
        try:
            assert server.stdout
            yield json.loads(server.stdout.readline())["url"], server.pid
        finally:
            server.terminate()
