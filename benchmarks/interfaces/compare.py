"""Times each job through each interface that has it, beside its peers.

Usage: compare.py SAMPLES_DIR FEATWATCH DRIVER CLASS_PATH
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from urllib.parse import quote

from benchmarks.interfaces import peers
from benchmarks.shared.processes import served
from benchmarks.shared.results import print_header, print_row
from benchmarks.shared.steps import EXPRESSION
from benchmarks.shared.timing import median_ms, median_of, seconds

INTERFACES = ("Library", "CLI", "HTTP", "JVM")
# Quick jobs are repeated for this long.
MIN_SECONDS = 1

# Does a job on a store, and returns its milliseconds.
Timer = Callable[[Path], float]


@contextmanager
def driven(*command: str) -> Iterator[Callable[[str, str, Path], float]]:
    """A process that does a job for each line that it gets, and answers with the milliseconds."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as process:

        def run(job: str, argument: str, store: Path) -> float:
            assert process.stdin and process.stdout
            print(job, store, argument, sep="\t", file=process.stdin)
            return float(process.stdout.readline())

        yield run


def http_millis(featwatch: str, store: Path, path: str) -> float:
    """The median time of a call of the API, on a connection that stays open."""
    with served(featwatch, store) as (url, _):
        connection = HTTPConnection(url.removeprefix("http://"))

        def get() -> None:
            connection.request("GET", f"/api/v1/{path}")
            response = connection.getresponse()
            assert response.status == 200, path
            response.read()

        return median_ms(get, min_seconds=MIN_SECONDS)


def main() -> None:
    folder, featwatch, driver, class_path = sys.argv[1:]
    data = Path(folder)
    stack = ExitStack()
    scratch = Path(stack.enter_context(TemporaryDirectory()))

    def cli(args: list[str], store: Path) -> bytes:
        command = [featwatch, "--store", str(store), "--json", *args]
        done = subprocess.run(command, stdout=subprocess.PIPE, cwd=scratch, check=False)
        assert done.returncode == 0 or args[0] == "check" and done.returncode == 1, args
        return done.stdout

    def new_store() -> Path:
        store = Path(mkdtemp(dir=scratch))
        cli(["store", "info"], store)
        os.sync()
        return store

    collect = ["collect", folder, "--name", "t"]
    ingest = ["coverage", "ingest", folder, "--stream", "s"]
    query = ["coverage", "query", "--stream", "s", "--feature", EXPRESSION]
    table = new_store()
    stream = new_store()
    cli(collect, table)
    cli(ingest, stream)
    truths = {
        "collect": sum(sum(day["nulls"].values()) for day in json.loads(cli(["show", "t"], table))["partitions"]),
        "query": sum(row["covered"] for row in json.loads(cli(query, stream))),
    }
    library = stack.enter_context(driven(driver, "interfaces"))
    jvm = stack.enter_context(driven("java", "-cp", class_path, "Bench", "jobs"))

    def measure(job: str, argument: str, args: list[str], others: peers.Peers, store: Path | None, path: str) -> None:
        """Prints a job's row. `argument` is for the library and the JVM, `args` for the command, and `path` for HTTP.

        Without a `store`, each run gets an empty one. A job that HTTP lacks has no `path`, and is timed in the JVM.
        """
        timers: dict[str, Timer] = {"Library": partial(library, job, argument)}
        timers["CLI"] = lambda store: 1000 * seconds(partial(cli, args, store))
        times: dict[str, float | str] = dict.fromkeys(INTERFACES, "")
        if path and store:
            times["HTTP"] = http_millis(featwatch, store, path)
        else:
            timers["JVM"] = partial(jvm, job, argument)

        def on_store(timer: Timer) -> float:
            return timer(store or new_store())

        for name, timer in timers.items():
            times[name] = median_of(partial(on_store, timer), min_seconds=MIN_SECONDS)
        for name, peer in others.items():
            assert peer() == truths.get(job), f"{name} and featwatch disagree"
        best, name = min((median_ms(peer, min_seconds=MIN_SECONDS), name) for name, peer in others.items())
        print_row(job, *times.values(), best, name)

    with stack:
        print_header(f"Milliseconds, {data.name}", "Job", *INTERFACES, "Peer or limit", "")
        measure("collect", folder, collect, peers.collect(data), None, "")
        measure("profile", folder, [*collect, "--profile"], peers.profile(data), None, "")
        measure("ingest", folder, ingest, peers.ingest(data, scratch), None, "")
        coverage = f"streams/s/coverage?feature={quote(EXPRESSION)}"
        measure("query", EXPRESSION, query, peers.query(data, EXPRESSION.split("&")), stream, coverage)
        counts = peers.cells(table, "NULL_COUNTS")
        all_cells = peers.cells(table, "NULL_COUNTS", "FW_RANGES")
        measure("get", "t", ["kv", "get", "t_BATCH", "t#NULL_COUNTS"], counts, table, "")
        measure("show", "t", ["show", "t"], all_cells, table, "tables/t/stats")
        measure("check", "t", ["check", "--dry-run", "t"], counts, table, "check?name=t")


if __name__ == "__main__":
    main()
