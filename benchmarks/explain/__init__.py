"""The benchmark of `explain`."""
