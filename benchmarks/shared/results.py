"""Prints results as Markdown tables, a row as soon as it is measured."""

from benchmarks.shared.processes import Run


def figure(value: float) -> str:
    """About three significant digits, and all that stand before the point."""
    decimals = sum(value < limit for limit in (1, 10, 100))
    return f"{value:,.{decimals}f}"


def print_row(*cells: object) -> None:
    texts = (figure(cell) if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(texts) + " |", flush=True)


def print_header(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    print_row(*columns)
    print("|---|" + "--:|" * (len(columns) - 1))


def print_runs_header() -> None:
    """Starts a table for `print_run`."""
    print_header("The ratio is to the first row, unless a row names another", "Engine", "Seconds", "Ratio", "Peak MB")


def print_run(name: str, run: Run, yardstick: Run) -> None:
    print_row(name, run.seconds, run.seconds / yardstick.seconds, round(run.megabytes))
