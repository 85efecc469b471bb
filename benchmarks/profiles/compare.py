"""Times `collect --profile` beside DuckDB and Polars on a folder of make_table.py, and checks the answers.

Usage: compare.py FOLDER FEATWATCH DRIVER [ENGINE]...
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.profiles.peers import DECILES, SETUPS
from benchmarks.shared.files import remove, size_of
from benchmarks.shared.processes import Command, Run, median_run, python, run
from benchmarks.shared.results import print_header, print_row, print_run, print_runs_header

CHECKED_COLUMNS = 200


def errors(day: Path, answers: list[dict[str, Any]]) -> list[tuple[float, float]]:
    """Each answer's worst error in a distinct count and in the rank of a decile, against NumPy and Arrow."""
    worst = np.zeros((len(answers), 2))
    names = pq.read_schema(next(day.iterdir())).names[:CHECKED_COLUMNS]
    for name, column in zip(names, pq.read_table(day, columns=names).columns, strict=True):
        values = column.drop_null()
        distinct = pc.count_distinct(column).as_py()
        numbers = None if values.type == pa.string() else np.sort(values.to_numpy().astype(np.float64))
        for found, figures in zip(worst, answers, strict=True):
            found[0] = max(found[0], abs(figures[f"{name} distinct"] / distinct - 1))
            if numbers is not None:
                assert [figures[f"{name} min"], figures[f"{name} max"]] == [numbers[0], numbers[-1]], name
                deciles = figures[f"{name} deciles"]
                below = np.searchsorted(numbers, deciles, "left") / len(numbers)
                up_to = np.searchsorted(numbers, deciles, "right") / len(numbers)
                found[1] = max(found[1], *(below - DECILES), *(DECILES - up_to))
    return [(distinct, rank) for distinct, rank in worst]


def peer(setup: str, folder: Path, *days: str) -> Run:
    """A peer is timed by its own clock, which leaves out Python's start."""
    done = run(python("profiles.peers", setup, folder, *days))
    return replace(done, seconds=done.json["seconds"])


def fastest_setups(folder: Path, engines: list[str]) -> list[str]:
    """Tries every set-up of each engine on one day."""
    print_header("Set-ups of the peers, on one day", "Set-up", "Seconds")
    fastest = []
    for engine in engines:
        trials = {setup: peer(setup, folder, "1").seconds for setup in SETUPS if setup.startswith(engine)}
        for setup, seconds in trials.items():
            print_row(setup, seconds)
        fastest.append(min(trials, key=trials.__getitem__))
    return fastest


def main(folder: Path, featwatch: str, driver: str, engines: list[str]) -> None:
    days = sorted(folder.glob("ds=*"))
    # Fills the page cache, so that the first engine does not wait for the disk.
    for data in folder.glob("ds=*/*"):
        data.read_bytes()
    setups = fastest_setups(folder, engines)
    print_runs_header()
    with tempfile.TemporaryDirectory() as scratch:
        store = Path(scratch, "store")

        def empty_store() -> None:
            run([featwatch, "--store", remove(store), "store", "set", "--retention", "36500d"])

        collect: Command = [featwatch, "--store", store, "--json", "collect", folder, "--profile"]
        ours = median_run(collect, empty_store)
        assert len(ours.json["profile"]["profiled"]) == len(days)
        print_run("featwatch collect --profile", ours, ours)
        print_run("The same again, nothing changed", median_run(collect), ours)
        stored = size_of(store) / len(days) / ours.json["columns"]
        answers = {"featwatch": run([driver, "profiles", folder, store]).json["figures"]}

    for setup in setups:
        theirs = peer(setup, folder)
        print_run(setup, theirs, ours)
        answers[setup] = theirs.json["figures"]
    print(f"\nThe store takes {stored:.0f} bytes for each column and day.")

    found = errors(days[0], list(answers.values()))
    print_header("Worst errors", "Engine", "Distinct count", "Rank of a decile")
    for name, (distinct, rank) in zip(answers, found, strict=True):
        print_row(name, f"{distinct:.2%}", f"{rank:.2%}")
    assert found[0][0] <= 0.02 and found[0][1] <= 0.01, "featwatch's errors are more than it states"


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3], sys.argv[4:])
