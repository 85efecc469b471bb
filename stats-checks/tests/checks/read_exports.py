"""Read junit.xml and event.json with classes that others made; OpenLineage's are generated from its schemas."""

import json
from pathlib import Path

from junitparser import JUnitXml
from openlineage.client.event_v2 import InputDataset, Job, Run, RunEvent, RunState
from openlineage.client.facet_v2 import data_quality_assertions_dataset as assertions
from openlineage.client.facet_v2 import data_quality_metrics_input_dataset as metrics

junit = JUnitXml.fromfile("junit.xml")
junit.update_statistics()
print(f"{junit.tests} tests, {junit.failures} failed, {junit.skipped} skipped")

event = json.loads(Path("event.json").read_text(encoding="utf-8"))
facets = event["inputs"][0]["inputFacets"]
given = facets["dataQualityMetrics"]
columns = {name: metrics.ColumnMetrics(**figures) for name, figures in given["columnMetrics"].items()}
quality = metrics.DataQualityMetricsInputDatasetFacet(columnMetrics=columns, rowCount=given["rowCount"])
tests = [assertions.Assertion(**test) for test in facets["dataQualityAssertions"]["assertions"]]
rebuilt = RunEvent(
    eventType=RunState(event["eventType"]),
    eventTime=event["eventTime"],
    producer=event["producer"],
    run=Run(**event["run"]),
    job=Job(**event["job"]),
    inputs=[InputDataset(**dataset) for dataset in event["inputs"]],
)
assert rebuilt.schemaURL == event["schemaURL"]
assert quality._schemaURL == given["_schemaURL"]
print(f"{len(tests)} assertions, {len(columns)} columns, {quality.rowCount} rows")
