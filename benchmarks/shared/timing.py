"""Times calls inside this process."""

import statistics
import time
from collections.abc import Callable


def seconds(job: Callable[[], object]) -> float:
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def median_of(measure: Callable[[], float], runs: int = 5, min_seconds: float = 0) -> float:
    """The median of what `measure` returns after a warm-up. It runs `runs` times, and on until `min_seconds` are up."""
    measure()
    figures: list[float] = []
    started = time.perf_counter()
    while len(figures) < runs or time.perf_counter() - started < min_seconds:
        figures.append(measure())
    return statistics.median(figures)


def median_ms(job: Callable[[], object], runs: int = 5, min_seconds: float = 0) -> float:
    """The median milliseconds of `job`, which runs as in `median_of`."""
    return 1000 * median_of(lambda: seconds(job), runs, min_seconds)
