"""Times each page in Chromium, then loads the server for a minute.

Usage: measure.py FEATWATCH STORE [pages|load]
"""

import asyncio
import os
import random
import statistics
import sys
import time
from collections import Counter
from pathlib import Path
from urllib.request import urlopen

import aiohttp
from playwright.sync_api import sync_playwright

from benchmarks.shared.processes import served
from benchmarks.shared.results import print_header, print_row

PAGES = [
    "/",
    "/?q=table_05",
    "/table?name=table_0500",
    "/table?name=wide",
    "/column?table=table_0500&name=feature_0007",
    "/column?table=wide&name=feature_0007",
    "/coverage",
    "/coverage?feature=feature_0001%26(feature_0070|!feature_0150)",
    "/incidents",
]
LOADS = 7
CONNECTIONS = 64
SECONDS = 60

# Measures from the start of the navigation until the page has both loaded and been painted.
READY = """async () => {
  const paint = await new Promise((done) => new PerformanceObserver((list) => done(list.getEntries()[0]))
    .observe({type: "paint", buffered: true}));
  const [page] = performance.getEntriesByType("navigation");
  const files = [page, ...performance.getEntriesByType("resource")];
  return [Math.max(page.loadEventStart, paint.startTime), page.responseStart - page.requestStart,
    files.reduce((bytes, file) => bytes + file.transferSize, 0)];
}"""


def pages(url: str) -> None:
    title = f"Medians of {LOADS} loads, each in a new browser context with an empty cache"
    print_header(title, "Page", "Ready ms", "Worst ms", "Server ms", "KB")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=os.environ["CHROMIUM"], args=["--disable-gpu"])
        for path in PAGES:
            loads = []
            for _ in range(LOADS):
                page = browser.new_page(viewport={"width": 1280, "height": 800})
                # The browser's own start-up is over before the clock starts.
                page.goto(f"{url}/healthz")
                page.wait_for_timeout(300)
                response = page.goto(url + path)
                assert response and response.ok and not page.get_by_role("alert").count(), path
                loads.append(page.evaluate(READY))
                page.close()
            ready, server, size = (statistics.median(figures) for figures in zip(*loads, strict=True))
            print_row(path.replace("|", "%7C"), *map(round, [ready, max(loads)[0], server, size / 1000]))


def any_path(rng: random.Random) -> str:
    table = f"table_{rng.randrange(1000):04}"
    feature = f"feature_{rng.randrange(192):04}"
    paths = {
        "/": 20,
        f"/table?name={table}": 30,
        f"/column?table={table}&name={feature}": 15,
        f"/api/v1/tables/{table}/stats?from=7d": 20,
        "/incidents": 9,
        f"/coverage?feature={feature}%26feature_0001": 5,
        "/table?name=wide": 1,
    }
    return rng.choices(list(paths), list(paths.values()))[0]


def resident_megabytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 10**6


async def load(url: str, pid: int) -> None:
    latencies: list[float] = []
    statuses: Counter[int] = Counter()
    end = time.monotonic() + SECONDS

    async def client(seed: int) -> None:
        rng = random.Random(seed)
        async with aiohttp.ClientSession(url, auto_decompress=False) as session:
            while (start := time.monotonic()) < end:
                async with session.get(any_path(rng)) as response:
                    await response.read()
                statuses[response.status] += 1
                latencies.append((time.monotonic() - start) * 1000)

    clients = asyncio.gather(*map(client, range(CONNECTIONS)))
    memory = [resident_megabytes(pid)]
    for _ in range(SECONDS // 5):
        await asyncio.sleep(5)
        memory.append(resident_megabytes(pid))
    await clients
    percentiles = statistics.quantiles(latencies, n=100)
    print(f"{CONNECTIONS} connections for {SECONDS} s: {len(latencies) / SECONDS:.0f} requests/s")
    print(f"p50 {percentiles[49]:.0f} ms, p99 {percentiles[98]:.0f} ms, statuses {dict(statuses)}")
    print(f"Resident MB every 5 s: {memory}")
    assert set(statuses) == {200}


def main() -> None:
    featwatch, store, *parts = sys.argv[1:]
    assert set(parts) <= {"pages", "load"}, __doc__
    with served(featwatch, Path(store)) as (url, pid):
        started = time.monotonic()
        # The overview does not wait for the first survey, and the metrics do.
        for path in ["/", "/metrics"]:
            size = len(urlopen(url + path).read())
            print(f"{path} came {time.monotonic() - started:.2f} s after the start: {size / 1e6:.2f} MB unpacked")
        if parts != ["load"]:
            pages(url)
            print(f"\nThe server holds {resident_megabytes(pid)} MB")
        if parts != ["pages"]:
            asyncio.run(load(url, pid))


if __name__ == "__main__":
    main()
