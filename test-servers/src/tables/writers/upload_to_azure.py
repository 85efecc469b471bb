"""Copies the files below a folder into a new container, and prints a shared access signature that can read it.

Usage: upload_to_azure.py DIR ENDPOINT ACCOUNT KEY CONTAINER
"""

import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from azure.storage.blob import BlobServiceClient, generate_container_sas


def main() -> None:
    folder, endpoint, account, key, name = sys.argv[1:]
    service = BlobServiceClient(f"{endpoint}/{account}", {"account_name": account, "account_key": key})
    container = service.create_container(name)
    for file in Path(folder).rglob("*"):
        if file.is_file():
            container.upload_blob(str(file.relative_to(folder)), file.read_bytes())
    expiry = datetime.now(UTC) + timedelta(hours=1)
    print(generate_container_sas(account, name, account_key=key, permission="rl", expiry=expiry))


if __name__ == "__main__":
    main()
