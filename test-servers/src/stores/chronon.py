"""Writes and reads a Bigtable table in the layout of Chronon's own metrics store, through Google's client.

Usage: chronon.py TABLE PUTS_FILE

BIGTABLE_EMULATOR_HOST names the emulator. Each line of the file is KEY, a tab, VALUE and, for a timed put, a tab and
its epoch milliseconds. They are put in order, and every cell of the table is then printed.
"""

import sys
import time
from datetime import UTC, datetime
from pathlib import Path

from google.auth.credentials import AnonymousCredentials
from google.cloud.bigtable import Client
from google.cloud.bigtable.column_family import MaxVersionsGCRule

DAY_MILLIS = 86_400_000


def main() -> None:
    client = Client(project="test", credentials=AnonymousCredentials(), admin=True)
    table = client.instance("test").table(sys.argv[1])
    if not table.exists():
        table.create(column_families={"cf": MaxVersionsGCRule(1000)})
    lines = Path(sys.argv[2]).read_text(encoding="utf-8").splitlines()
    rows = []
    for position, line in enumerate(lines):
        key, value, *given = line.split("\t")
        # A put without a timestamp is dated by its write, so earlier lines stand for earlier days.
        millis = int(given[0]) if given else int(time.time() * 1000) - (len(lines) - position) * DAY_MILLIS
        day = datetime.fromtimestamp(millis // DAY_MILLIS * DAY_MILLIS / 1000, UTC)
        row = table.direct_row(f"{key}#{day:%Y-%m}".encode() if given else key.encode())
        row.set_cell("cf", b"value", value.encode(), timestamp=day)
        rows.append(row)
    if rows and any(status.code for status in table.mutate_rows(rows)):
        sys.exit("a put failed")
    for stored in table.read_rows():
        for column, cells in stored.to_dict().items():
            print(stored.row_key, column, [(cell.timestamp_micros, cell.value) for cell in cells])


if __name__ == "__main__":
    main()
