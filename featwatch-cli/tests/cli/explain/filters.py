"""Breaks known rows of a table in many ways. DuckDB must select exactly those by the explanation's filter."""

import shutil
from datetime import datetime
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from command import day, featwatch, slices

ROWS = 4000
SHOP = 'the "shop"; --'
AWKWARD = "x' OR '1'='1 \\"
COMPANY = ["a", "b", "c", AWKWARD]


def healthy(ago):
    rng = np.random.default_rng(ago)
    start = np.datetime64(datetime.combine(day(ago), datetime.min.time()), "us")
    return {
        "id": np.arange(ROWS) + (100 - ago) * ROWS,
        "at": start + rng.integers(0, 86_400, ROWS) * np.timedelta64(1, "s"),
        SHOP: rng.choice(COMPANY, ROWS),
        "is_new": rng.random(ROWS) < 0.3,
        "version": rng.integers(1, 6, ROWS),
        "weight": rng.random(ROWS).astype("float32"),
        "price": rng.uniform(1, 100, ROWS),
        "tax": rng.uniform(1, 10, ROWS),
        "city": rng.choice(["Oslo", "Lyon", "Pune"], ROWS),
        "vector": rng.uniform(1, 2, (ROWS, 4)),
    }


def as_table(columns, nulls=None):
    arrays = {name: pa.array(list(values) if values.ndim > 1 else values) for name, values in columns.items()}
    arrays |= {name: pa.array(columns[name], mask=mask) for name, mask in (nulls or {}).items()}
    user = pa.StructArray.from_arrays([arrays.pop("city")], ["city"])
    return pa.table(arrays | {"user": user})


def write(ago, table):
    Path(f"days/ds={day(ago)}").mkdir(parents=True, exist_ok=True)
    pq.write_table(table, f"days/ds={day(ago)}/0.parquet", row_group_size=1500)


def explained(column, table, bad):
    """The explanation, which must be the same whether folders or a time column place the rows in time."""
    write(1, table)
    everything = pa.concat_tables([*earlier, table])
    pq.write_table(everything.take(np.random.default_rng(0).permutation(len(everything))), "all.parquet")
    answers = []
    for source, *options in (["./days"], ["./all.parquet", "--time-column", "at"]):
        answer = featwatch("explain", source, "--column", column, "--at", day(1), *options)
        files = "read_parquet('days/*/*')" if source == "./days" else "'all.parquet'"
        selected = duckdb.sql(f"SELECT DISTINCT id FROM {files} WHERE {answer['filter']['sql']} ORDER BY id").fetchall()
        assert bad is None or [row for (row,) in selected] == list(now["id"][bad]), (answer, len(selected), bad.sum())
        answers.append(answer)
    return answers[0]


def with_values(column, bad, values):
    changed = now[column].copy()
    changed[bad] = values
    return explained(column, as_table(now | {column: changed}), bad)


duckdb.execute("SET TimeZone = 'UTC'")
earlier = [as_table(healthy(ago)) for ago in range(2, 10)]
for ago, table in enumerate(earlier, 2):
    write(ago, table)
now = healthy(1)

write(1, as_table(now))
for column in ("price", "user.city", "vector", "version"):
    answer = featwatch("explain", "./days", "--column", column)
    assert (answer["symptom"], answer["causes"], answer["filter"]) == (None, [], None), answer
assert featwatch("explain", "./days", "--column", "price", "--at", day(8))["symptom"] is None
assert not Path(".local").exists()

bad = (now[SHOP] == AWKWARD) & now["is_new"] & (now["version"] == 2)
answer = explained("price", as_table(now, {"price": bad, "tax": bad}), bad)
assert slices(answer) == [{SHOP: AWKWARD, "is_new": "true", "version": "2"}]
assert (answer["symptom"]["now"], answer["causes"][0]["rows"]) == (bad.mean(), bad.sum())
assert [(it["column"], it["share"]) for it in answer["companions"]] == [("tax", 1)]
assert [it["bad_rows"] for it in answer["files"]] == [bad.sum()]

bad = now["at"].astype("datetime64[h]").astype(int) % 24 >= 14
assert slices(explained("price", as_table(now, {"price": bad}), bad)) == [{"hour(at)": ">= 14"}]
bad = (now["city"] == "Oslo") & (now["version"] >= 4)
assert slices(with_values("price", bad, np.nan)) == [{"version": ">= 4", "user.city": "Oslo"}]
bad = now["weight"] < 0.3
assert list(slices(with_values("price", bad, 0))[0]) == ["weight"]

bad = now[SHOP] == "b"
faults = [("price", now["price"][bad] * 1000), ("price", -9999), ("price", np.inf), ("weight", 0.1), ("version", 0)]
for column, values in [*faults, ("vector", 0), ("vector", np.nan)]:
    assert slices(with_values(column, bad, values)) == [{SHOP: "b"}], (column, values)
for values in ("", "null", np.char.lower(now["city"][bad])):
    cities = now["city"].copy()
    cities[bad] = values
    assert slices(explained("user.city", as_table(now | {"city": cities}), bad)) == [{SHOP: "b"}]

bad = (now[SHOP] == "a") | (now["city"] == "Pune") & now["is_new"]
assert slices(with_values("price", bad, 0)) == [{SHOP: "a"}, {"is_new": "true", "user.city": "Pune"}]
bad = np.random.default_rng(5).random(ROWS) < 0.2
assert slices(explained("price", as_table(now, {"price": bad}), bad)) == []

rows = as_table(now)
in_slice = now["version"] == 3
(cause,) = explained("price", rows.filter(~in_slice), np.zeros(ROWS, bool))["causes"]
assert (cause["slice"], cause["kind"], cause["now"]) == ({"version": "3"}, "lost", 0)
(cause,) = explained("price", pa.concat_tables([rows, rows.filter(in_slice)]), in_slice)["causes"]
assert (cause["slice"], cause["kind"], cause["now"]) == ({"version": "3"}, "gained", 2 * in_slice.sum())
answer = explained("price", pa.concat_tables([rows, rows]), np.ones(ROWS, bool))
assert (answer["symptom"], answer["causes"]) == ({"values": None, "before": ROWS, "now": 2 * ROWS}, [])

# New users never have a tax, and now there are three times as many of them.
shutil.rmtree("days")
earlier = [as_table(rows, {"tax": rows["is_new"]}) for rows in map(healthy, range(2, 10))]
for ago, table in enumerate(earlier, 2):
    write(ago, table)
rows = as_table(now, {"tax": now["is_new"]})
(cause,) = explained("tax", pa.concat_tables([rows, *[rows.filter(now["is_new"])] * 2]), now["is_new"])["causes"]
assert (cause["slice"], cause["kind"], cause["before"], cause["now"]) == ({"is_new": "true"}, "mix", 1, 1)
