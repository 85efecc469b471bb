"""Audits what PyIceberg has written and not published."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from command import day, failures, featwatch, judged_days, slices
from orders import SCHEMA, history, orders
from pyiceberg.catalog.sql import SqlCatalog

CATALOG = ["--catalog", "sqlite:///catalog.db"]
NULL_PRICES = {("null_rate", "price")}

catalog = SqlCatalog("lake", uri="sqlite:///catalog.db", warehouse=Path.cwd().as_uri())
catalog.create_namespace("shop")
table = catalog.create_table("shop.orders", SCHEMA)
table.update_spec().add_identity("ds").commit()
table.append(history())
featwatch("collect", "shop.orders", *CATALOG, "--profile")
featwatch("check")


def stored():
    return featwatch("show", "shop.orders"), featwatch("incidents", "--all"), featwatch("schema", "shop.orders")


def audit(*args, code=0):
    return featwatch("audit", "shop.orders", *CATALOG, *args, code=code)


def branch(name):
    table.manage_snapshots().create_branch(table.current_snapshot().snapshot_id, name).commit()
    return name


def stage(folder, rows):
    Path(folder).mkdir(parents=True)
    pq.write_table(rows, f"{folder}/0.parquet")


before = stored()

table.append(orders(1), branch=branch("good"))
assert judged_days(audit("--branch", "good")) == {day(1)}

table.append(orders(1).take([*range(0, 2000, 2)]), branch=branch("bad"))
second_half = orders(1, ["FR"]).take([*range(1, 2000, 2)])
table.append(second_half, branch="bad", snapshot_properties={"spark.app.id": "app-7"})
report = audit("--branch", "bad", code=1)
assert failures(report) == NULL_PRICES
explanation = report["explanation"]
assert slices(explanation) == [{"country": "FR"}]
(commit,) = explanation["commits"]
assert commit["id"] == table.snapshot_by_name("bad").snapshot_id
assert (commit["operation"], commit["application"]) == ("append", "app-7")
assert commit["bad_rows"] == second_half["price"].null_count
assert audit("--branch", "bad", code=1) | {"checked_at": 0} == report | {"checked_at": 0}

# Today has not ended, and is judged as complete all the same.
table.append(orders(1), branch=branch("short"))
table.append(orders(0, count=500), branch="short")
assert ("row_count", None) in failures(audit("--branch", "short", code=1))

table.overwrite(orders(5, ["NO"]), f"ds = '{day(5)}'", branch=branch("backfill"))
assert judged_days(audit("--branch", "backfill", code=1)) == {day(5)}

table.overwrite(orders(1), branch=branch("wiped"))
assert ("missing_partition", None) in failures(audit("--branch", "wiped", code=1))
table.delete(f"ds = '{day(15)}'", branch=branch("expired"))
assert audit("--branch", "expired")["results"] == []

table.append(orders(1, ["NO", "FR", "IN"]), branch=None, snapshot_properties={"wap.id": "run 9"})
for name in ("run 9", table.snapshots()[-1].snapshot_id):
    report = audit("--snapshot", name, code=1)
    assert (failures(report), slices(report["explanation"])) == (NULL_PRICES, [])

assert "nothing unpublished" in audit("--branch", branch("idle"), code=2)
assert 'did you mean "good"' in audit("--branch", "god", code=2)
assert "no snapshot 12" in audit("--snapshot", 12, code=2)

for broken, code in (([], 0), (["NO"], 1)):
    rows = orders(1, broken)
    stage(f"{code}/by_folder/ds={day(1)}", rows.drop_columns("ds"))
    stage(f"{code}/by_column", rows.rename_columns(["DS", "Id", "country", "PRICE"]).append_column("more", rows["id"]))
    stage(f"{code}/undated", rows.drop_columns("ds"))
    for folder, *more in (["by_folder"], [f"by_folder/ds={day(1)}"], ["by_column"], ["undated", "--at", day(1)]):
        report = audit("--source", f"{code}/{folder}", *more, code=code)
        assert judged_days(report) == {day(1)}
        assert not broken or slices(report["explanation"]) == [{"country": "NO"}]
assert "no readable time" in audit("--source", "0/undated", code=2)
stage("lacking", orders(1).drop_columns("price"))
assert failures(audit("--source", "lacking", code=1)) == NULL_PRICES
stage("retyped", orders(1).set_column(3, "price", orders(1)["price"].cast(pa.string())))
assert "unreadable file" in audit("--source", "retyped", code=2)

assert stored() == before

# Once it is published, the schema change beside the commit is named too.
table.update_schema().rename_column("id", "order_id").commit()
table.append(orders(1, ["FR"]).rename_columns(["ds", "order_id", "country", "price"]))
explanation = featwatch("explain", "shop.orders", *CATALOG, "--column", "price")
assert [commit["id"] for commit in explanation["commits"]] == [table.current_snapshot().snapshot_id]
assert [(it["column"], it["change"]) for it in explanation["schema_changes"]] == [("order_id", "renamed")]
