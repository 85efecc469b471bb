"""Times featwatch and its peers on a generated table of any format, and checks their counts."""

import json
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.shared.files import restore
from benchmarks.shared.processes import Command, Run, median_run, run
from benchmarks.shared.results import print_run


def inspect(generated: Path, featwatch: str, table: str | Path) -> Run:
    """Times `inspect`. `generated` is the generator's folder, which holds the counts to expect."""
    ours = median_run([featwatch, "inspect", table, "--json"])
    partitions = ours.json["partitions"]
    found = [{key: partition[key] for key in ("ts", "rows", "nulls")} for partition in partitions]
    assert found == json.loads((generated / "expected.json").read_text()), "featwatch's counts are wrong"
    assert all("min" in extent for partition in partitions for extent in partition["ranges"].values())
    return ours


def collect_twice(featwatch: str, table: Path, grow: Callable[[], Path], ours: Run) -> Any:
    """Times a first collection, and one after `grow` has added a partition. Returns the latter's output."""
    with tempfile.TemporaryDirectory() as scratch:
        store = Path(scratch, "store")
        saved = Path(scratch, "saved")
        collect = [featwatch, "--store", str(store), "--json", "collect"]
        run([featwatch, "--store", saved, "store", "set", "--retention", "400d"])
        first = median_run([*collect, table], partial(restore, saved, store))
        restore(store, saved)
        again = median_run([*collect, grow()], partial(restore, saved, store))
        assert again.json["scan"]["incremental"] and len(again.json["periods"]["written"]) == 1
    print_run("featwatch collect", first, ours)
    print_run("The same after one new partition, with the ratio to collect", again, first)
    return again.json


def peer(name: str, command: Command, ours: Run, is_warm: bool) -> None:
    """Times a peer. A warm peer is timed by its own clock, which leaves out its start."""
    theirs = median_run(command)
    nulls = sum(sum(partition["nulls"].values()) for partition in ours.json["partitions"])
    assert theirs.json["nulls"] == nulls, f"{name} is wrong"
    print_run(name, replace(theirs, seconds=theirs.json["seconds"]) if is_warm else theirs, ours)
