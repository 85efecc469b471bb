"""Audits and explains the versions of Delta tables."""

from command import day, failures, featwatch, judged_days, slices
from deltalake import CommitProperties, Transaction, write_deltalake
from orders import history, orders

write_deltalake("orders", history(), partition_by="ds")
featwatch("collect", "orders")
write_deltalake("orders", orders(1), mode="append")
job = CommitProperties(app_transactions=[Transaction("nightly", 1)])
rows = orders(0, ["NO"]).append_column("coupon", orders(0)["country"].cast("binary"))
write_deltalake("orders", rows, mode="append", schema_mode="merge", commit_properties=job)

# The answers do not depend on how far the store has followed the table.
for _ in range(2):
    assert judged_days(featwatch("audit", "orders", "--snapshot", 1)) == {day(1)}
    report = featwatch("audit", "orders", "--snapshot", 2, code=1)
    assert (failures(report), judged_days(report)) == ({("null_rate", "price")}, {day(0)})
    explanation = report["explanation"]
    assert slices(explanation) == [{"country": "NO"}]
    (commit,) = explanation["commits"]
    assert (commit["id"], commit["operation"], commit["application"]) == (2, "WRITE", "nightly")
    assert [(it["column"], it["change"]) for it in explanation["schema_changes"]] == [("coupon", "added")]
    featwatch("collect", "orders")
assert "its newest is 2" in featwatch("audit", "orders", "--snapshot", 3, code=2)
write_deltalake("orders", history().drop_columns("id"), mode="overwrite", schema_mode="overwrite", partition_by="ds")
assert ("schema", "id") in failures(featwatch("audit", "orders", "--snapshot", 3, code=1))
assert "no branches" in featwatch("audit", "orders", "--branch", "main", code=2)

# A table without a time column is compared with its version before.
write_deltalake("latest", orders(2).drop_columns("ds"))
assert "no period before" in featwatch("explain", "./latest", "--column", "price", code=2)
write_deltalake("latest", orders(1, ["FR"]).drop_columns("ds"), mode="overwrite")
explanation = featwatch("explain", "./latest", "--column", "price")
assert (slices(explanation), explanation["commits"][0]["id"]) == ([{"country": "FR"}], 1)
