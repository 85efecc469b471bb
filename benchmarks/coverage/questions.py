"""The expressions that every engine is asked for, and the way to check an answer."""

from collections.abc import Iterable, Iterator
from typing import Any

from benchmarks.coverage.make_samples import HOUR_MS

# The data ends at a fixed time, so that what was made once stays the same. The stores' retention reaches back to it.
END_MS = 1_767_225_600_000
EXPERIMENTS = 4
SINGLES = [f"f{feature:03d}" for feature in range(1, 11)]
# In grouped data, the features of the first are stored whole. Those of the others are stored as differences from
# another feature of their group.
TRIPLES = ["f001&f002&f003", "f027&f054&f119", "f036&f148&f191"]

# (experiment, hour, expression) -> covered, positive covered, negative covered
Answer = dict[tuple[str, int, str], tuple[int, ...]]


def features_of(expressions: Iterable[str]) -> list[str]:
    return sorted({name for expression in expressions for name in expression.split("&")})


def experiment_hours(hours: int) -> Iterator[tuple[str, int]]:
    return ((f"exp{number}", END_MS - hour * HOUR_MS) for hour in range(hours, 0, -1) for number in range(EXPERIMENTS))


def answer_of(rows: Iterable[dict[str, Any]]) -> Answer:
    counts = ("covered", "positive_covered", "negative_covered")
    return {(row["experiment"], row["hour"], row["feature"]): tuple(row[name] for name in counts) for row in rows}


def check(engine: str, answer: Answer, truth: Answer) -> None:
    # A peer that filters has no row where nothing matches.
    if any(answer.get(key, (0, 0, 0)) != truth.get(key) for key in answer | truth):
        raise SystemExit(f"{engine} gave a wrong answer")
