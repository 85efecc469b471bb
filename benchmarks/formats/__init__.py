"""Statistics of Parquet folders and Delta tables."""
