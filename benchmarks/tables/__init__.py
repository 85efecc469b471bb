"""Statistics of Iceberg tables."""
