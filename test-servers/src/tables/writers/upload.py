"""Copies the files below a folder into a new S3 bucket. The credentials come from the environment.

Usage: upload.py DIR S3_ENDPOINT BUCKET
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import boto3


def main() -> None:
    folder, endpoint, bucket = sys.argv[1:]
    s3 = boto3.client("s3", endpoint_url=endpoint)
    s3.create_bucket(Bucket=bucket)

    def upload(file: Path) -> None:
        s3.put_object(Bucket=bucket, Key=str(file.relative_to(folder)), Body=file.read_bytes())

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(upload, (path for path in Path(folder).rglob("*") if path.is_file())))


if __name__ == "__main__":
    main()
