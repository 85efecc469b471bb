"""Sequences of featwatch commands on one store, which `tenfold` and `against` measure."""

import json
from dataclasses import dataclass
from pathlib import Path

# The options that name the one stream of a benchmark's store, and the combination of features that it is asked for.
STREAM = ["--stream", "s"]
EXPRESSION = "f4&f11&f17"


@dataclass(frozen=True)
class Step:
    """One command. It finds the store as the step before it left it."""

    name: str
    args: list[str]
    # Whether the command must refuse its input.
    is_refused: bool = False

    @property
    def exit_codes(self) -> set[int]:
        if self.is_refused:
            return {2}
        # The generated data ages, so whether a check fails depends on the day.
        return {0, 1} if self.args[0] == "check" else {0}


def many_tables(count: int, source: Path, scratch: Path) -> list[Step]:
    """Writes a configuration with `count` tables of the same files into `scratch`, where the steps must run."""
    entries = [{"name": f"t{number}", "source": str(source)} for number in range(count)]
    (scratch / "featwatch.yaml").write_text(json.dumps({"tables": entries}))
    return [
        Step("check --collect", ["check", "--collect"]),
        Step("check --collect again", ["check", "--collect"]),
        Step("check", ["check"]),
        Step("check of one table", ["check", "t7"]),
        Step("tables", ["tables"]),
    ]
