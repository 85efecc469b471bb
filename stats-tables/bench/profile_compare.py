"""Times `collect --profile` beside DuckDB and Polars on a folder of profile_data.py, and checks the answers.

Usage: profile_compare.py FOLDER FEATWATCH PROFILE_TABLE [ENGINE]...
"""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from compare import Timing, median, report, run
from profile_peers import DECILES, SETUPS

PEERS = Path(__file__).with_name("profile_peers.py")
CHECKED_COLUMNS = 200


def errors(day: Path, answers: list[dict[str, Any]]) -> list[tuple[float, float]]:
    """Each answer's worst error in a distinct count and in the rank of a decile, against NumPy and Arrow."""
    worst = np.zeros((len(answers), 2))
    names = pq.read_schema(next(day.iterdir())).names[:CHECKED_COLUMNS]
    for name, column in zip(names, pq.read_table(day, columns=names).columns, strict=True):
        values, distinct = column.drop_null(), pc.count_distinct(column).as_py()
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


def peer(setup: str, folder: Path, *days: str) -> Timing:
    timing = run([sys.executable, PEERS, setup, folder, *days])
    return Timing(timing.output["seconds"], timing.megabytes, timing.output["figures"])


def main(folder: Path, featwatch: str, profile_table: str, engines: list[str]) -> None:
    days = sorted(folder.glob("ds=*"))
    # No engine is to be the one that waits for the disk.
    for data in folder.glob("ds=*/*"):
        data.read_bytes()
    with tempfile.TemporaryDirectory() as scratch:
        store = Path(scratch, "store")

        def empty_store() -> None:
            shutil.rmtree(store, ignore_errors=True)
            run([featwatch, "--store", store, "--json", "store", "set", "--retention", "36500d"])

        collect: list[str | Path] = [featwatch, "--store", store, "--json", "collect", folder, "--profile"]
        ours = median(collect, empty_store)
        assert len(ours.output["profile"]["profiled"]) == len(days)
        report("featwatch collect --profile", ours, ours)
        report("  again, nothing changed", median(collect), ours)
        stored = sum(file.stat().st_size for file in store.iterdir()) / len(days) / ours.output["columns"]
        print(f"    {stored:.0f} bytes in the store for each column and day")
        answers = {"featwatch": run([profile_table, folder, store]).output["figures"]}

    for engine in engines:
        trials = {setup: peer(setup, folder, "1").seconds for setup in SETUPS if setup.startswith(engine)}
        for setup, seconds in trials.items():
            print(f"    one day: {setup:<48}{seconds:7.2f} s")
        best = min(trials, key=trials.__getitem__)
        timing = peer(best, folder)
        report(best, timing, ours)
        answers[best] = timing.output

    found = errors(days[0], list(answers.values()))
    for name, (distinct, rank) in zip(answers, found, strict=True):
        print(f"  worst errors: distinct count {distinct:6.2%}, rank {rank:5.2%}  {name}")
    assert found[0][0] <= 0.02 and found[0][1] <= 0.01, "featwatch's errors are more than it states"


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3], sys.argv[4:])
