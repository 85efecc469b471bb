"""Measures coverage side by side with its peers, and checks every answer."""

from __future__ import annotations

import argparse
import json
import statistics
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import duckdb
from chdb.session import Session
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from benchmarks.coverage import columnar, opensearch
from benchmarks.coverage.bench import Bench
from benchmarks.coverage.inputs import MILLION, feature_count
from benchmarks.coverage.oracle import coverage
from benchmarks.coverage.questions import EXPERIMENTS, SINGLES, TRIPLES, answer_of, check
from benchmarks.shared.files import remove, size_of
from benchmarks.shared.results import print_header, print_row
from benchmarks.shared.timing import median_ms, seconds

SHAPES = ["grouped", "independent", "sparse"]
SMALL_RECORDS = 5 * MILLION
OPENSEARCH_RECORDS = 100_000
# Two features of each group. A query reads only its own features, so more would cost disk space but not time.
FULL_RATE_FEATURES = 40
FULL_RATE_TRIPLES = ["f027&f034&f039", "f028&f031&f036"]
QUESTIONS = [SINGLES, *([triple] for triple in TRIPLES)]


def names_of(shape: str) -> list[str]:
    return [f"f{feature:03d}" for feature in range(feature_count(shape))]


def check_store(bench: Bench, store: Path, source: Path) -> None:
    expressions = [SINGLES[0], *TRIPLES]
    check("featwatch", answer_of(json.loads(bench.query(store, expressions))), answer_of(coverage(source, expressions)))


def ingest(bench: Bench, shape: str) -> None:
    print_header(f"Ingest, {shape}", "Source", "Engine", "Records/s", "Bytes/record", "Peak MB")
    sizes = {".jsonl": MILLION // 2, ".parquet": MILLION // 4 if shape == "sparse" else 2 * MILLION}
    for suffix, records in sizes.items():
        source = bench.samples(shape, records, suffix)
        label = f"{records:,} {suffix}"
        source.read_bytes()
        store = bench.folder / "ingest.store"
        took, peak = sorted(bench.ingest(bench.new_store(store), source) for _ in range(3))[1]
        check_store(bench, store, source)
        print_row(label, "featwatch", records / took, size_of(store) / records, peak)
        for engine, load in columnar.INGESTS.items():
            out = remove(bench.folder / "ingest.peer")
            took = seconds(partial(load, source, names_of(shape), out))
            print_row(label, engine, records / took, size_of(out) / records, "")

    def lean_records() -> Iterator[tuple[object, list[str]]]:
        with bench.samples(shape, sizes[".jsonl"], ".jsonl").open() as lines:
            for record in map(json.loads, islice(lines, OPENSEARCH_RECORDS)):
                yield record.get("label"), [key for key, value in record.items() if key[0] == "f" and value is not None]

    # Parsed beforehand and warmed up, so that only the indexing counts.
    lean = list(lean_records())
    with opensearch.running(bench, "ingest") as server:
        server.index("warm", lean[: len(lean) // 3])
        took = seconds(lambda: server.index("timed", lean))
    print_row(f"{len(lean):,} parsed", "OpenSearch", len(lean) / took, "", "")


def query(bench: Bench, shape: str) -> None:
    hours = 24
    cell = bench.cell(shape, MILLION, feature_count(shape))
    truths = [cell.truth(question, hours) for question in QUESTIONS]
    store = bench.copies(cell, hours)
    flags = bench.made(f"{shape}-flags.parquet", partial(columnar.write_copies, cell, SINGLES + TRIPLES, hours))
    duck = bench.made(f"{shape}-flags.duckdb", partial(columnar.duckdb_load, flags))
    click = bench.made(f"{shape}-flags.clickhouse", partial(columnar.clickhouse_load, flags))

    def measure(engine: str, ask: columnar.Ask, runs: int = 2) -> None:
        best = []
        for question, truth in zip(QUESTIONS, truths, strict=True):
            check(engine, ask(question), truth)
            best.append(1000 * min(seconds(partial(ask, question)) for _ in range(runs)))
        print_row(engine, *best)

    title = f"Milliseconds at {hours * EXPERIMENTS}M records, {shape}, caches off"
    print_header(f"{title} (featwatch: median; peers: best run)", "Engine", "Ten features", *TRIPLES)
    timed = [bench.drive("time", store, *question) for question in QUESTIONS]
    for result, truth in zip(timed, truths, strict=True):
        check("featwatch", answer_of(result["rows"]), truth)
    print_row("featwatch library", *(result["new_ms"] for result in timed))
    print_row("featwatch command", *(median_ms(partial(bench.query, store, q, "--no-cache"), 15) for q in QUESTIONS))
    with duckdb.connect(duck, read_only=True) as db:
        measure("DuckDB", columnar.duckdb_ask(db))
    with Session(str(click)) as session:
        measure("ClickHouse", columnar.clickhouse_ask(session))
    measure("Polars, in memory", columnar.polars_ask(columnar.polars_load(flags)))
    with opensearch.running(bench, shape) as server:

        def load(marker: Path) -> None:
            server.load_copies(shape, cell, hours)
            marker.touch()

        bench.made(f"{shape}.indexed", load)
        # The runs before the best one warm its JVM up.
        measure("OpenSearch", partial(server.ask, shape, hours), runs=15)


def small(bench: Bench, shape: str) -> None:
    source = bench.samples(shape, SMALL_RECORDS, ".parquet")
    store = bench.new_store(bench.folder / "small.store")
    duck = bench.made(f"{source.stem}.duckdb", partial(columnar.duckdb_ingest, source, names_of(shape)[:200]))
    bench.ingest(store, source)
    check_store(bench, store, source)
    print_header(f"Milliseconds straight after ingesting {SMALL_RECORDS:,} records, {shape}", "Engine", *TRIPLES)

    def open_and_ask(expressions: Sequence[str]) -> None:
        with duckdb.connect(duck, read_only=True) as db:
            columnar.duckdb_ask(db)(expressions)

    def measure(engine: str, ask: Callable[[Sequence[str]], object]) -> None:
        print_row(engine, *(median_ms(partial(ask, [triple]), 11) for triple in TRIPLES))

    measure("featwatch command", lambda expressions: bench.query(store, expressions, "--no-cache"))
    measure("DuckDB command", columnar.duckdb_command(duck))
    measure("DuckDB, opening its file", open_and_ask)
    with duckdb.connect(duck, read_only=True) as db:
        measure("DuckDB, open and warm", columnar.duckdb_ask(db))
    bench.run(store, "coverage", "compact")
    print(f"\nThe store takes {size_of(store) / SMALL_RECORDS:.2f} bytes a record.")


def memory(bench: Bench, shape: str) -> None:
    print_header(f"Ingest of Parquet files, {shape}", "Records", "Seconds", "Peak MB")
    contents = bench.samples(shape, SMALL_RECORDS, ".parquet").read_bytes()
    for files in (1, 10):
        folder = remove(bench.folder / "memory.samples")
        store = bench.new_store(bench.folder / "memory.store")
        folder.mkdir()
        for number in range(files):
            # featwatch skips a file that it has seen, so each copy gets another writer's name in its footer.
            (folder / f"{number}.parquet").write_bytes(contents.replace(b"parquet-cpp", b"parquet-%03d" % number))
        took, peak = bench.ingest(store, folder)
        print_row(f"{json.loads(bench.run(store, 'coverage', 'streams'))[0]['records']:,}", took, peak)
        remove(folder)
        remove(store)


def kafka(bench: Bench, shape: str, broker: str) -> None:
    source = bench.samples(shape, MILLION // 2, ".jsonl")
    passes = 4
    records = passes * MILLION // 2
    admin = AdminClient({"bootstrap.servers": broker})
    admin.create_topics([NewTopic(shape, 4)])[shape].result()
    producer = Producer({"bootstrap.servers": broker, "linger.ms": 50, "compression.type": "lz4"})
    for _ in range(passes):
        with source.open("rb") as lines:
            while batch := list(islice(lines, 50_000)):
                for line in batch:
                    producer.produce(shape, line)
                producer.flush()
    store = bench.folder / "kafka.store"
    runs = [bench.ingest(bench.new_store(store), f"kafka://{broker}/{shape}", "--until-end") for _ in range(3)]
    truth = {key: tuple(passes * n for n in counts) for key, counts in answer_of(coverage(source, TRIPLES)).items()}
    check("featwatch", answer_of(json.loads(bench.query(store, TRIPLES))), truth)
    print_header(f"Kafka, {records:,} records, {shape}, broker on the same cores", "Records/s", "Peak MB")
    print_row(records / statistics.median(took for took, _ in runs), max(peak for _, peak in runs))
    admin.delete_topics([shape])[shape].result()


def full_rate(bench: Bench, hours: int, url: str | None = None) -> None:
    """100M records an hour. With `url`, they are copied to that store and queried there."""
    cell = bench.cell("grouped", 100 * MILLION // EXPERIMENTS, FULL_RATE_FEATURES)
    store = bench.copies(cell, hours)
    where = url.split(":")[0] if url else "embedded"
    if url:
        bench.run(store, "store", "copy", url)
    title = f"Milliseconds at {hours / 10:g} billion records ({size_of(store) / 1e9:.1f} GB), {where}"
    print_header(title, "Expression", "New", "Repeated", *([] if url else ["New, library", "Repeated, library"]))
    for expression in [SINGLES[0], TRIPLES[0], *FULL_RATE_TRIPLES]:
        ask = partial(bench.query, url or store, [expression])
        truth = cell.truth([expression], hours)
        for options in (["--no-cache"], [], []):
            check("featwatch", answer_of(json.loads(ask(*options))), truth)
        library = {} if url else bench.drive("time", store, expression)
        times = [library[key] for key in ("new_ms", "repeated_ms") if library]
        print_row(expression, median_ms(partial(ask, "--no-cache")), median_ms(ask), *times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("featwatch", "driver", "folder"):
        parser.add_argument(name, type=Path)
    parser.add_argument("part", choices=["ingest", "query", "small", "memory", "kafka", "week", "remote"])
    parser.add_argument("shape", nargs="?", choices=SHAPES)
    parser.add_argument("--server", help="the broker for kafka, the store's URL for remote")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    bench = Bench(args.folder, args.featwatch, args.driver)
    if args.part in ("week", "remote"):
        return full_rate(bench, 7 * 24 if args.part == "week" else 24, args.server)
    parts: dict[str, Callable[[Bench, str], None]] = {"ingest": ingest, "query": query, "small": small}
    parts |= {"memory": memory, "kafka": partial(kafka, broker=args.server)}
    for shape in [args.shape] if args.shape else SHAPES:
        parts[args.part](bench, shape)


if __name__ == "__main__":
    main()
