"""The benchmarks' scripts. README.md explains how they are arranged."""
