"""OpenSearch in its best set-up: a label and a list of present names per record, no source, one merged shard per
experiment and hour, and all counts in one multi-search."""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from benchmarks.coverage.inputs import Cell, DataFolder
from benchmarks.coverage.questions import Answer, experiment_hours

NOBODY = 65534
INDEX = {
    "settings": {
        "number_of_shards": 1,
        "number_of_replicas": 0,
        "refresh_interval": -1,
        "translog.durability": "async",
        "queries.cache.enabled": False,
        "requests.cache.enable": False,
    },
    "mappings": {
        "_source": {"enabled": False},
        "properties": {name: {"type": "keyword", "doc_values": False} for name in ("label", "present")},
    },
}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@dataclass(frozen=True)
class OpenSearch:
    port: int

    def call(self, method: str, path: str, body: object = None) -> Any:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=900)) as connection:
            text = body if body is None or isinstance(body, str) else json.dumps(body)
            connection.request(method, path, text, {"Content-Type": "application/json"})
            response = connection.getresponse()
            answer = json.loads(response.read())
        if response.status >= 300 or answer.get("errors"):
            raise RuntimeError(f"OpenSearch refused {method} {path}: {str(answer)[:500]}")
        return answer

    def index(self, name: str, records: Iterable[tuple[object, list[str]]]) -> None:
        """Makes the index anew from labels and lists of names, preparing one request while another is served."""
        self.call("DELETE", f"/{name}?ignore_unavailable=true")
        self.call("PUT", f"/{name}", INDEX)
        lines = ('{"index":{}}\n' + json.dumps({"label": label, "present": names}) + "\n" for label, names in records)
        with ThreadPoolExecutor(2) as pool:
            pending = []
            while body := "".join(islice(lines, 5000)):
                pending.append(pool.submit(self.call, "POST", f"/{name}/_bulk?filter_path=errors", body))
                if len(pending) > 2:
                    pending.pop(0).result()
            for request in pending:
                request.result()
        self.call("POST", f"/{name}/_refresh")

    def load_copies(self, name: str, cell: Cell, hours: int) -> None:
        """Clones share their files, which spares OpenSearch the memory traffic of distinct indexes."""
        names = np.array([f"f{feature:03d}" for feature in range(8 * cell.bits.shape[1])], dtype=object)
        present = (names[np.flatnonzero(np.unpackbits(row, bitorder="little"))].tolist() for row in cell.bits)
        self.index(name, zip(cell.labels.tolist(), present, strict=True))
        self.call("POST", f"/{name}/_forcemerge?max_num_segments=1")
        self.call("POST", f"/{name}/_flush")
        self.call("PUT", f"/{name}/_settings", {"index.blocks.write": True})
        self.call("DELETE", f"/{name}-*")
        for experiment, hour in experiment_hours(hours):
            self.call("POST", f"/{name}/_clone/{name}-{experiment}-{hour}", {"settings": {"number_of_replicas": 0}})
        self.wait()

    def wait(self) -> None:
        self.call("GET", "/_cluster/health?wait_for_status=green&timeout=300s")

    def ask(self, name: str, hours: int, expressions: Sequence[str]) -> Answer:
        keys = [
            (experiment, hour, expression) for experiment, hour in experiment_hours(hours) for expression in expressions
        ]
        searches = {}
        for expression in expressions:
            present = [{"term": {"present": feature}} for feature in expression.split("&")]
            filters = (present + label for label in ([], [{"term": {"label": "1"}}], [{"term": {"label": "0"}}]))
            queries = ({"size": 0, "track_total_hits": True, "query": {"bool": {"filter": f}}} for f in filters)
            searches[expression] = [json.dumps(query) for query in queries]
        body = "".join(
            f'{{"index":"{name}-{experiment}-{hour}"}}\n{search}\n'
            for experiment, hour, expression in keys
            for search in searches[expression]
        )
        responses = self.call("POST", "/_msearch?filter_path=responses.hits.total.value", body)["responses"]
        counts = [response["hits"]["total"]["value"] for response in responses]
        return {key: tuple(counts[3 * index : 3 * index + 3]) for index, key in enumerate(keys)}


@contextlib.contextmanager
def running(data: DataFolder, name: str) -> Iterator[OpenSearch]:
    """A server on loopback whose indexes stay in the benchmark's folder."""
    install = ["micromamba", "create", "-qy", "--override-channels", "-c", "conda-forge", "opensearch=3.5", "-p"]
    env = data.made("opensearch", lambda path: subprocess.run([*install, str(path)], check=True))
    home = env / "libexec/opensearch"
    run = data.folder / f"{name}.opensearch"
    server = OpenSearch(free_port())
    for folder in (home / "plugins", run / "logs", run / "tmp"):
        folder.mkdir(parents=True, exist_ok=True)
    config = shutil.copytree(home / "config", run / "config", dirs_exist_ok=True)
    (config / "jvm.options").write_text((config / "jvm.options").read_text().replace("logs/", f"{run}/logs/"))
    settings = {
        "discovery.type": "single-node",
        "network.host": "127.0.0.1",
        "http.port": server.port,
        "transport.port": free_port(),
        "path.data": str(run / "data"),
        "path.logs": str(run / "logs"),
        "cluster.routing.allocation.disk.threshold_enabled": False,
        "indices.memory.index_buffer_size": "25%",
    }
    (config / "opensearch.yml").write_text("".join(f"{key}: {json.dumps(value)}\n" for key, value in settings.items()))
    # OpenSearch does not run as root.
    user = NOBODY if os.geteuid() == 0 else None
    if user:
        subprocess.run(["chown", "-R", str(user), run], check=True)
    variables = os.environ | {
        "OPENSEARCH_JAVA_HOME": str(env / "lib/jvm"),
        "OPENSEARCH_JAVA_OPTS": "-Xms3g -Xmx3g",
        "OPENSEARCH_PATH_CONF": str(config),
        "OPENSEARCH_TMPDIR": str(run / "tmp"),
        "TMPDIR": str(run / "tmp"),
    }
    log = run / "output.log"
    with log.open("wb") as out:
        process = subprocess.Popen(home / "bin/opensearch", env=variables, user=user, stdout=out, stderr=out, cwd=run)
    try:
        while b"recovered [" not in log.read_bytes() or b"] started" not in log.read_bytes():
            if process.poll() is not None:
                raise RuntimeError(f"OpenSearch did not start; see {log}")
            time.sleep(0.2)
        server.wait()
        yield server
    finally:
        process.terminate()
        process.wait()
