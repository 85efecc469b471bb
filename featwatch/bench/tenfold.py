"""Runs the command at the usual size and at ten times that, under a cap on memory and time.

Usage: tenfold.py FEATWATCH SMALL_TABLE, then the folders of data.py with 3,000, 30,000, 2,000 and 20,000 features

`cargo xtask bench tenfold` runs it.
"""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

CAPS = ["timeout", "300", "prlimit", f"--data={2 << 30}"]
STREAM = ["--stream", "s"]

# Each step's name, its arguments, and the exit code that it must have.
Steps = list[tuple[str, list[str], int]]


def columns(table: str, _: Path) -> Steps:
    collect = ["collect", table, "--name", "t"]
    return [
        ("collect", collect, 0),
        ("collect again", collect, 0),
        ("collect --profile", [*collect, "--profile"], 0),
        ("check, with drift", ["check"], 0),
        ("show", ["show", "t"], 0),
        ("show --column", ["show", "t", "--column", "f5"], 0),
    ]


def features(samples: str, scratch: Path) -> Steps:
    too_many = scratch / "too-many.csv"
    too_many.write_text(",".join(["ts", *(f"other{number}" for number in range(20_000))]) + "\n")
    return [
        ("ingest", ["coverage", "ingest", samples, *STREAM], 0),
        ("query", ["coverage", "query", *STREAM, "--feature", "f4&f11&f17"], 0),
        ("features", ["coverage", "features", *STREAM], 0),
        ("check", ["check"], 0),
        ("refusing 20,000 more", ["coverage", "ingest", str(too_many), *STREAM], 2),
    ]


def tables(count: str, scratch: Path) -> Steps:
    entries = [{"name": f"t{number}", "source": sys.argv[2]} for number in range(int(count))]
    (scratch / "featwatch.yaml").write_text(json.dumps({"tables": entries}))
    return [
        ("check --collect", ["check", "--collect"], 0),
        ("check --collect again", ["check", "--collect"], 0),
        ("check of one table", ["check", "t7"], 0),
        ("tables", ["tables"], 0),
    ]


def measure(steps: Callable[[str, Path], Steps], size: str) -> dict[str, str]:
    """Takes the steps in turn on one new store."""
    figures = {}
    with TemporaryDirectory() as scratch:
        report = Path(scratch, "time")
        for name, args, code in steps(size, Path(scratch)):
            command = ["time", "-qf", "%e %M", "-o", str(report), *CAPS, sys.argv[1], "--store", "store", *args]
            done = subprocess.run(command, capture_output=True, cwd=scratch, check=False)
            # Whether a check fails depends on the day: the data ages.
            assert done.returncode in {code, int(args[0] == "check") or code}, (args, done.stderr[-2000:])
            seconds, kibibytes = report.read_text().split()
            figures[name] = f"{seconds} s, {int(kibibytes) * 1024 / 1e6:,.0f} MB"
    return figures


def main() -> None:
    for title, steps, sizes in [
        ("3,000 columns", columns, sys.argv[3:5]),
        ("2,000 features", features, sys.argv[5:7]),
        ("1,000 tables", tables, ["1000", "10000"]),
    ]:
        usual, tenfold = (measure(steps, size) for size in sizes)
        print(f"\n| Step | {title} | Ten times as many |\n|---|--:|--:|")
        print(*(f"| {name} | {usual[name]} | {tenfold[name]} |" for name in usual), sep="\n", flush=True)


if __name__ == "__main__":
    main()
