"""Ingesting samples, and querying the coverage of feature combinations."""
