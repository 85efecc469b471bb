"""Write-audit-publish with Spark, as the manual shows it.

Usage: spark_audits.py ICEBERG_JARS_DIR
"""

import sys
from pathlib import Path

from command import day, failures, featwatch, slices
from spark import session

AWKWARD = "it's a \\ ${env:HOME} `b`"

spark = session(
    Path.cwd(),
    Path(sys.argv[1]),
    {
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.lake.type": "hadoop",
        "spark.sql.catalog.lake.warehouse": str(Path.cwd()),
    },
)


def orders(first, days, price="1 + id * 7919 % 100"):
    """2,000 rows a day, of which every fifth has the awkward name."""
    ds = f"date_sub(current_date(), cast({first} + id div 2000 as int))"
    shop = f"if(id % 5 = 0, string(X'{AWKWARD.encode().hex()}'), concat('shop ', id % 5))"
    return f"SELECT {ds} AS ds, {shop} AS `the ``shop```, cast({price} as double) AS price FROM range({2000 * days})"


properties = "TBLPROPERTIES ('write.wap.enabled' = 'true')"
spark.sql(f"CREATE TABLE lake.orders USING iceberg PARTITIONED BY (ds) {properties} AS {orders(2, 14)}")
featwatch("collect", "orders")
broken = orders(1, 1, "if(id % 5 = 0, NULL, 1 + id * 7919 % 100)")

spark.conf.set("spark.wap.id", "run-1")
spark.sql(f"INSERT INTO lake.orders {broken}")
spark.conf.unset("spark.wap.id")
assert failures(featwatch("audit", "orders", "--snapshot", "run-1", code=1)) == {("null_rate", "price")}

spark.conf.set("spark.wap.branch", "audit")
spark.sql(f"INSERT INTO lake.orders {broken}")
explanation = featwatch("audit", "orders", "--branch", "audit", code=1)["explanation"]
assert slices(explanation) == [{"the `shop`": AWKWARD}]
assert explanation["commits"][0]["application"] == spark.sparkContext.applicationId
assert spark.sql(f"SELECT * FROM lake.orders WHERE {explanation['filter']['spark']}").count() == 400

spark.sql(f"DELETE FROM lake.orders WHERE ds = '{day(1)}'")
spark.sql(f"INSERT INTO lake.orders {orders(1, 1)}")
featwatch("audit", "orders", "--branch", "audit")
assert len(featwatch("inspect", "orders")["partitions"]) == 14
spark.conf.unset("spark.wap.branch")
spark.sql("CALL lake.system.fast_forward('orders', 'main', 'audit')")
assert len(featwatch("inspect", "orders")["partitions"]) == 15
