"""Writes the tables db.first, db.second and db.broken through a catalog into an S3 bucket, with PyIceberg.

Usage: publish.py OUT_DIR S3_ENDPOINT BUCKET CATALOG_PROPERTY=VALUE...

The bucket is created, and can be read without credentials if its name starts with "public". The expected statistics
go to OUT_DIR/<table>. The credentials come from the environment.
"""

import json
import sys
from pathlib import Path

import boto3
from cases import NESTED, NO_METRICS, Case, plain
from pyiceberg.catalog import load_catalog


def main() -> None:
    out_dir, endpoint, bucket, *settings = sys.argv[1:]
    s3 = boto3.client("s3", endpoint_url=endpoint)
    s3.create_bucket(Bucket=bucket)
    if bucket.startswith("public"):
        resources = [f"arn:aws:s3:::{bucket}", f"arn:aws:s3:::{bucket}/*"]
        rule = {"Effect": "Allow", "Principal": "*", "Action": ["s3:GetObject", "s3:ListBucket"], "Resource": resources}
        s3.put_bucket_policy(Bucket=bucket, Policy=json.dumps({"Version": "2012-10-17", "Statement": [rule]}))
    properties = {"s3.endpoint": endpoint, "s3.region": "us-east-1"} | dict(item.split("=", 1) for item in settings)
    catalog = load_catalog("lake", **properties)
    catalog.create_namespace("db")
    builders = {
        "first": plain("ds"),
        "second": plain("ds", columns=NESTED, properties=NO_METRICS),
        "broken": plain("ds"),
    }
    for name, build in builders.items():
        case = Case(Path(out_dir) / name, 0)
        case.root.mkdir(parents=True)
        case.catalog = catalog
        case.location = f"s3://{bucket}/{name}"
        build(case)
        case.expect()
    snapshot = case.table.current_snapshot()
    assert snapshot
    case.table.io.delete(snapshot.manifest_list)


if __name__ == "__main__":
    main()
