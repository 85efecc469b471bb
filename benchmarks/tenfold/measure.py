"""Runs the command at the usual size and at ten times that, under a cap on memory and time.

Usage: measure.py FEATWATCH SMALL_TABLE, and then the folders of interfaces/make_samples.py that have 3,000, 30,000,
2,000 and 20,000 features
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.shared.processes import run
from benchmarks.shared.results import print_header, print_row
from benchmarks.shared.steps import EXPRESSION, STREAM, Step, many_tables

CAPS = ["timeout", "300", "prlimit", f"--data={2 << 30}"]

# Returns the steps to take, and may write files for them into the scratch folder that it is given.
Plan = Callable[[Path], list[Step]]


def many_columns(table: str, _scratch: Path) -> list[Step]:
    collect = ["collect", table, "--name", "t"]
    return [
        Step("collect", collect),
        Step("collect again", collect),
        Step("collect --profile", [*collect, "--profile"]),
        Step("check, with drift", ["check"]),
        Step("show", ["show", "t"]),
        Step("show --column", ["show", "t", "--column", "f5"]),
    ]


def many_features(samples: str, scratch: Path) -> list[Step]:
    too_many = scratch / "too-many.csv"
    too_many.write_text(",".join(["ts", *(f"other{number}" for number in range(20_000))]) + "\n")
    return [
        Step("ingest", ["coverage", "ingest", samples, *STREAM]),
        Step("query", ["coverage", "query", *STREAM, "--feature", EXPRESSION]),
        Step("features", ["coverage", "features", *STREAM]),
        Step("check", ["check"]),
        Step("refusing 20,000 more", ["coverage", "ingest", str(too_many), *STREAM], is_refused=True),
    ]


def measure(featwatch: str, plan: Plan) -> dict[str, str]:
    """Takes the steps in turn on one new store, and returns the figures of each."""
    figures = {}
    with TemporaryDirectory() as scratch:
        for step in plan(Path(scratch)):
            done = run([*CAPS, featwatch, "--store", "store", *step.args], Path(scratch), step.exit_codes)
            figures[step.name] = f"{done.seconds:.2f} s, {done.megabytes:,.0f} MB"
    return figures


def main() -> None:
    featwatch, small_table, *folders = sys.argv[1:]
    plans: dict[str, list[Plan]] = {
        "3,000 columns": [partial(many_columns, table) for table in folders[:2]],
        "2,000 features": [partial(many_features, samples) for samples in folders[2:]],
        "1,000 tables": [partial(many_tables, count, Path(small_table)) for count in (1000, 10_000)],
    }
    for title, both_sizes in plans.items():
        usual, tenfold = (measure(featwatch, plan) for plan in both_sizes)
        print_header("Time and peak memory", "Step", title, "Ten times as many")
        for name in usual:
            print_row(name, usual[name], tenfold[name])


if __name__ == "__main__":
    main()
