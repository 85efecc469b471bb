use serde_json::{Map, Value, json};
use stats_core::time::format_time;
use stats_core::{Bound, Column, Period, Result};

use crate::http::Poster;
use crate::policy::Policy;
use crate::report::{Report, SubjectReport};
use crate::result::{CheckResult, Status};

const PRODUCER: &str = concat!("urn:featwatch:", env!("CARGO_PKG_VERSION"));
const SPEC: &str = "https://openlineage.io/spec";

impl Report {
    /// A `START` and a `COMPLETE` OpenLineage run event per subject. The second carries the data-quality facets.
    pub fn openlineage<'a>(&'a self, config: &'a impl AsRef<Policy>) -> impl Iterator<Item = Value> {
        let namespace =
            config.as_ref().lineage.as_ref().and_then(|lineage| lineage.namespace.as_deref()).unwrap_or("featwatch");
        self.subjects.iter().flat_map(move |report| {
            let run_id = uuid::Uuid::new_v4().to_string();
            let name = &report.subject.name;
            [("START", json!({})), ("COMPLETE", facets(report))].map(|(event_type, facets)| {
                json!({
                    "eventType": event_type,
                    "eventTime": format_time(self.checked_at),
                    "producer": PRODUCER,
                    "schemaURL": format!("{SPEC}/2-0-2/OpenLineage.json#/$defs/RunEvent"),
                    "run": {"runId": run_id},
                    "job": {"namespace": namespace, "name": format!("check.{name}")},
                    "inputs": [dataset(report, namespace, facets)],
                    "outputs": [],
                })
            })
        })
    }

    /// Posts the events, stopping at the first failure.
    pub(crate) async fn post_openlineage(&self, config: &Policy, poster: &Poster) -> Result<()> {
        for event in self.openlineage(config) {
            poster.post(&event).await.map_err(|refusal| refusal.error)?;
        }
        Ok(())
    }
}

/// A table is named after its files, as other producers name it. Its name in featwatch is then a link to that.
fn dataset(report: &SubjectReport, namespace: &str, input_facets: Value) -> Value {
    let name = &report.subject.name;
    let Some(location) = &report.location else {
        return json!({"namespace": namespace, "name": name, "inputFacets": input_facets});
    };
    let link = json!({"identifiers": [{"namespace": namespace, "name": name, "type": "TABLE"}]});
    let facets = json!({"symlinks": facet("1-0-1", "SymlinksDatasetFacet", link)});
    let (namespace, name) = conventional_name(location);
    json!({"namespace": namespace, "name": name, "facets": facets, "inputFacets": input_facets})
}

/// The namespace and the name that OpenLineage's naming conventions give a path or a URL.
fn conventional_name(location: &str) -> (&str, &str) {
    let Some((_, rest)) = location.split_once("://") else { return ("file", location) };
    let (namespace, path) = location.split_at(location.len() - rest.find('/').map_or(0, |at| rest.len() - at));
    (namespace, path.strip_prefix('/').unwrap_or("/"))
}

fn facets(report: &SubjectReport) -> Value {
    // An assertion either holds or does not, so an unknown result is none.
    let decided = report.results.iter().filter(|result| result.status != Status::Unknown);
    let assertions = json!({"assertions": decided.map(assertion).collect::<Vec<_>>()});
    let mut facets = json!({"dataQualityAssertions": facet("1-1-0", "DataQualityAssertionsDatasetFacet", assertions)});
    if let Some((columns, period)) = &report.newest {
        facets["dataQualityMetrics"] = facet("1-0-3", "DataQualityMetricsInputDatasetFacet", metrics(columns, period));
    }
    facets
}

fn facet(version: &str, name: &str, mut facet: Value) -> Value {
    facet["_producer"] = PRODUCER.into();
    facet["_schemaURL"] = format!("{SPEC}/facets/{version}/{name}.json#/$defs/{name}").into();
    facet
}

fn assertion(result: &CheckResult) -> Value {
    known(json!({
        "assertion": result.test.check,
        "success": result.status == Status::Pass,
        "column": result.test.column,
        "severity": result.is_problem().then_some(if result.status == Status::Warn { "warn" } else { "error" }),
        "name": format!("{}, {}", result.test, result.grain.label(result.ts)),
        "description": result.message().to_string(),
        "actual": result.observed.map(|value| value.to_string()),
    }))
}

fn metrics(columns: &[Column], period: &Period) -> Value {
    let exact = |bound: Option<&Bound>| bound.filter(|bound| bound.exact)?.value.as_f64();
    let column = |(index, column): (usize, &Column)| {
        let range = period.ranges.get(index);
        let min = range.and_then(|range| exact(range.min()));
        let max = range.and_then(|range| exact(range.max()));
        (column.name.clone(), known(json!({"nullCount": period.nulls[index], "min": min, "max": max})))
    };
    known(
        json!({"rowCount": period.rows, "columnMetrics": columns.iter().enumerate().map(column).collect::<Map<_, _>>()}),
    )
}

/// The schemas have no null: what is unknown is left out.
fn known(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    object
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn datasets_are_named_by_the_conventions() {
        assert_eq!(conventional_name("/lake/t"), ("file", "/lake/t"));
        assert_eq!(conventional_name("s3://bucket/db/t"), ("s3://bucket", "db/t"));
        assert_eq!(conventional_name("gs://bucket"), ("gs://bucket", "/"));
        assert_eq!(conventional_name("abfss://c@a.dfs.core.windows.net/t"), ("abfss://c@a.dfs.core.windows.net", "t"));
    }
}
