"""Takes turns between two featwatch binaries, and prints the medians of their time and peak memory.

Usage: compare.py OLD_BINARY NEW_BINARY [JOB INPUT]...

Each binary has a store of its own, so neither reads what the other wrote. Every run of a step starts from the same copy
of that store.
"""

import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.against.jobs import JOBS
from benchmarks.shared.files import restore
from benchmarks.shared.processes import Run, run
from benchmarks.shared.results import print_header, print_row
from benchmarks.shared.steps import Step

# A measurement goes on until each binary has run this often, and this much time has passed.
MIN_RUNS = 7
MIN_SECONDS = 3.0
# A ratio above this is marked. The step is first measured for longer, since noise is the usual cause.
TOLERATED_RATIO = 1.05
MAX_MEASUREMENTS = 3


class Side:
    """One binary, with its store and its runs of the current step."""

    def __init__(self, binary: str, scratch: Path, name: str) -> None:
        self.scratch = scratch
        self.store = scratch / name
        self.saved = scratch / f"{name}.saved"
        self.command = [binary, "--store", str(self.store), "--json"]
        self.runs: list[Run] = []
        # Some inputs have fixed dates, which the store must still keep.
        run([*self.command, "store", "set", "--retention", "36500d"], scratch)

    def begin(self, step: Step) -> None:
        """Saves the store as the last step left it, and warms the page cache up."""
        restore(self.store, self.saved)
        self.take_turn(step)
        self.runs.clear()

    def take_turn(self, step: Step) -> None:
        restore(self.saved, self.store)
        done = run([*self.command, *step.args], self.scratch, step.exit_codes)
        self.runs.append(Run(done.seconds, done.megabytes, b""))

    @property
    def millis(self) -> float:
        return 1000 * statistics.median(each.seconds for each in self.runs)

    @property
    def megabytes(self) -> float:
        return statistics.median(each.megabytes for each in self.runs)


def take_turns(step: Step, old: Side, new: Side) -> None:
    """Adds runs to both sides. Each goes first in every other round."""
    started = time.perf_counter()
    rounds = 0
    while rounds < MIN_RUNS or time.perf_counter() - started < MIN_SECONDS:
        for side in (old, new) if rounds % 2 == 0 else (new, old):
            side.take_turn(step)
        rounds += 1


def compare(job: str, step: Step, old: Side, new: Side) -> bool:
    """Prints the step's row, and returns whether both of its ratios are tolerated."""
    old.begin(step)
    new.begin(step)
    for _ in range(MAX_MEASUREMENTS):
        take_turns(step, old, new)
        ratios = [new.millis / old.millis, new.megabytes / old.megabytes]
        if max(ratios) <= TOLERATED_RATIO:
            break
    time_ratio, memory_ratio = (f"**{ratio:.3f}**" if ratio > TOLERATED_RATIO else f"{ratio:.3f}" for ratio in ratios)
    times = [old.millis, new.millis, time_ratio]
    print_row(f"{job}: {step.name}", len(old.runs), *times, old.megabytes, new.megabytes, memory_ratio)
    return max(ratios) <= TOLERATED_RATIO


def main() -> None:
    old_binary, new_binary, *jobs_and_inputs = sys.argv[1:]
    columns = ["Step", "Runs", "Old ms", "New ms", "Ratio", "Old MB", "New MB", "Ratio"]
    print_header(f"Medians of {old_binary} (old) and {new_binary} (new)", *columns)
    worse = []
    for job, source in zip(jobs_and_inputs[::2], jobs_and_inputs[1::2], strict=True):
        with TemporaryDirectory() as folder:
            scratch = Path(folder)
            old = Side(old_binary, scratch, "old")
            new = Side(new_binary, scratch, "new")
            for step in JOBS[job](Path(source), scratch):
                if not compare(job, step, old, new):
                    worse.append(f"{job}: {step.name}")
    print(f"\nSteps with a ratio above {TOLERATED_RATIO}: {'; '.join(worse) or 'none'}")


if __name__ == "__main__":
    main()
