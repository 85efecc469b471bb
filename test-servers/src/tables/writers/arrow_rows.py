"""Random rows as Arrow tables, and the statistics of such tables' rows, for the writers of folders and Delta tables."""

import random
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
from expectation import Row, expect, floor, summarise

Columns = Mapping[str, Any]
TODAY = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
DAYS = [TODAY - timedelta(days=age) for age in (9, 8, 6, 5, 2)]
BASE: Columns = {"id": pa.int64(), "clicks": pa.int32(), "score": pa.float64(), "label": pa.string()}
HOME = pa.struct([("city", pa.string()), ("lat", pa.float64())])
EVERY_TYPE: Columns = {
    **BASE,
    "tiny": pa.int8(),
    "active": pa.bool_(),
    "weight": pa.float32(),
    "nan": pa.float64(),
    "never_set": pa.string(),
    "price": pa.decimal128(9, 2),
    "balance": pa.decimal128(30, 6),
    "born": pa.date32(),
    "seen": pa.timestamp("us", "UTC"),
    "token": pa.binary(),
    "user": pa.struct([("age", pa.int32()), ("home", HOME)]),
    "tags": pa.list_(pa.string()),
    "weights": pa.map_(pa.string(), pa.float64()),
}


def value(rng: random.Random, name: str, kind: Any, moment: datetime, null_rate: float) -> Any:
    """A random value, chosen by the column's name. Of the possible partition keys, only `country` can be null."""
    keys = {"ds": f"{moment:%F}", "date": moment.date(), "day_number": int(f"{moment:%Y%m%d}"), "ts": moment}
    keys |= {"midnight": moment.replace(hour=0, minute=0, second=0, microsecond=0), "hr": f"{moment:%H}"}
    keys |= {"year": moment.year, "month": moment.month, "day": moment.day, "id": rng.randrange(10**6)}
    if name in keys:
        return keys[name]
    if name == "country":
        return rng.choice(["BR", "São Tomé & Príncipe", "a/b=c 100%", None])
    if name == "never_set" or rng.random() < null_rate:
        return None

    def inner(kind: Any, name: str = "") -> Any:
        return value(rng, name, kind, moment, null_rate)

    then = moment - timedelta(days=rng.randrange(30_000))
    makers: dict[Callable[[Any], bool], Callable[[], Any]] = {
        pa.types.is_null: lambda: None,
        pa.types.is_struct: lambda: {field.name: inner(field.type, field.name) for field in kind},
        pa.types.is_map: lambda: [(f"k{n}", inner(kind.item_type)) for n in range(rng.randrange(3))],
        pa.types.is_list: lambda: [inner(kind.value_type) for _ in range(rng.randrange(3))],
        pa.types.is_boolean: lambda: rng.random() < 0.5,
        pa.types.is_unsigned_integer: lambda: rng.getrandbits(kind.bit_width),
        pa.types.is_integer: lambda: rng.getrandbits(kind.bit_width) - 2 ** (kind.bit_width - 1),
        pa.types.is_floating: lambda: float("nan") if name == "nan" and rng.random() < 0.2 else rng.gauss(),
        pa.types.is_decimal: lambda: Decimal(
            f"{rng.randrange(1 - 10**kind.precision, 10**kind.precision)}E-{kind.scale}"
        ),
        pa.types.is_date: then.date,
        pa.types.is_time: then.time,
        pa.types.is_timestamp: lambda: then.replace(microsecond=0) if kind.unit == "ms" else then,
        pa.types.is_binary: lambda: rng.randbytes(rng.randrange(1, 9)),
        lambda _: True: lambda: rng.choice(["", 'long "é" ' * 12]) + f"v{rng.randrange(10**6)}",
    }
    return next(make for fits, make in makers.items() if fits(kind))()


def rows(rng: random.Random, columns: Columns, days: Iterable[datetime], count: int = 30) -> Any:
    """About `count` rows on each of `days`, within its first three hours."""
    rates = {name: rng.choice([0, 0.1, 0.5, 0.9]) for name in columns}
    moments = [day + timedelta(microseconds=rng.randrange(10**10)) for day in days for _ in range(count)]
    made = [{name: value(rng, name, kind, moment, rates[name]) for name, kind in columns.items()} for moment in moments]
    return pa.Table.from_pylist(made, pa.schema(columns.items()))


def leaves(fields: Iterable[Any], row: Row | None, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for field in fields:
        found = None if row is None else row[field.name]
        if pa.types.is_struct(field.type):
            yield from leaves(field.type, found, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, found


def moment_of(row: Row) -> datetime | None:
    """The time of a row, from whichever of the usual columns it has."""
    match row:
        case {"ds": str(text), **rest} if text[0].isdigit():
            return datetime.fromisoformat(text) + timedelta(hours=int(rest.get("hr") or 0))
        case {"ts": moment} | {"midnight": moment}:
            return moment if isinstance(moment, datetime) else None
        case {"date": day} | {"day_number": day}:
            return datetime.fromisoformat(str(day))
        case {"year": year, "month": month, "day": day}:
            return datetime(year, month, day, tzinfo=UTC)
    return None


def keep_version(root: Path, table: Any, keys: Iterable[str], grain: str | datetime, **more: Any) -> None:
    """Copies the folder root/table, and expects the rows of `table` in it.

    If `grain` is a moment, all rows belong to the one hour that holds it.
    """
    copy = root / "versions" / str(len(list(root.glob("versions/*")))) / root.name
    shutil.copytree(root / "table", copy)
    placed = []
    undated = 0
    left_out = set(keys)
    for row in table.to_pylist():
        moment, period = (grain, "hour") if isinstance(grain, datetime) else (moment_of(row), grain)
        if moment is None:
            undated += 1
        else:
            placed.append((floor(moment, period), {k: v for k, v in leaves(table.schema, row) if k not in left_out}))
    expect(root, str(copy), summarise(placed), undated_rows=undated, **more)


def last_written(files: Iterable[Path]) -> datetime:
    return datetime.fromtimestamp(max(file.stat().st_mtime for file in files), UTC)
