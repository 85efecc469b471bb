"""Runs featwatch in the working folder."""

import json
import os
import subprocess
from datetime import UTC, datetime, timedelta


def day(ago):
    return datetime.now(UTC).date() - timedelta(ago)


def featwatch(*args, code=0):
    """Gives the JSON that it prints or, if it was to refuse, its message."""
    command = [os.environ["FEATWATCH"], "--json", *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == code, (args, done.returncode, done.stdout[-3000:], done.stderr)
    return done.stderr if code > 1 else json.loads(done.stdout)


def slices(explanation):
    return [cause["slice"] for cause in explanation["causes"]]


def judged_days(report):
    return {datetime.fromtimestamp(result["ts"] / 1000, UTC).date() for result in report["results"]}


def failures(report):
    return {(result["check"], result["column"]) for result in report["results"] if result["status"] == "fail"}
