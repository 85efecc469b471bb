"""Distinct counts and quantiles of Parquet folders."""
