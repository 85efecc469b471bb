"""Enters the tables of a SQL catalog into a Hive Metastore, with the client that is generated from Hive's definitions.

Usage: register_in_hive.py CATALOG_DB PORT

The database `db` also gets the table `plain`, which is no Iceberg table.
"""

import sqlite3
import sys

from hive_metastore.ThriftHiveMetastore import Client
from hive_metastore.ttypes import Database, FieldSchema, SerDeInfo, StorageDescriptor, Table
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport.TSocket import TSocket
from thrift.transport.TTransport import TBufferedTransport


def main() -> None:
    catalog, port = sys.argv[1:]
    transport = TBufferedTransport(TSocket("127.0.0.1", int(port)))
    transport.open()
    client = Client(TBinaryProtocol(transport))
    client.create_database(Database(name="db", parameters={}))
    rows = sqlite3.connect(catalog).execute("SELECT table_name, metadata_location FROM iceberg_tables")
    tables = {name: {"table_type": "ICEBERG", "metadata_location": location} for name, location in rows}
    tables["plain"] = {}
    for name, parameters in tables.items():
        storage = StorageDescriptor(cols=[FieldSchema("id", "bigint")], serdeInfo=SerDeInfo(parameters={}))
        parameters["EXTERNAL"] = "TRUE"
        table = Table(name, "db", sd=storage, partitionKeys=[], parameters=parameters, tableType="EXTERNAL_TABLE")
        client.create_table(table)


if __name__ == "__main__":
    main()
