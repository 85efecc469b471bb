//! `/api/v1`: each answer is that of a command with `--json`. `openapi.yaml` describes them.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use featwatch::KVStoreExt;
use featwatch::checks::{self, Checker, Incident, Report, Silences};
use featwatch::coverage::{self, Coverage, Rollup, Stream, StreamInfo};
use featwatch::kvstore::GetRequest;
use featwatch::stats::{Query, Reader, TableStats};
use featwatch::wording::did_you_mean;
use serde_json::{Value, json};

use crate::answers::{self, BacktestPoint, FeatureTotal, Schema, Shown, TableList};
use crate::app::App;
use crate::http::{Failure, Name, Outcome, Params};

const MAX_EXPRESSIONS: usize = 20;
const MAX_COVERAGE_ROWS: usize = 250_000;
const HEALTH_TIMEOUT: Duration = Duration::from_secs(2);

type Shared = State<Arc<App>>;
type Answer<T> = Outcome<Json<T>>;

pub(crate) async fn tables(State(app): Shared, params: Params) -> Answer<TableList> {
    params.only(&[])?;
    let list = TableList::read(&*app.store).await?;
    match list.failure {
        Some(outage) if outage.is_transient() => Err(outage.into()),
        _ => Ok(Json(list)),
    }
}

pub(crate) async fn stats(State(app): Shared, Name(name): Name, params: Params) -> Answer<Shown> {
    let range = params.only(&["from", "to", "column", "replaced"])?.range()?;
    let query = Query {
        from: range.from,
        to: range.to,
        ranges: params.get("column").is_none(),
        replaced: params.number("replaced")?,
    };
    let stats = read_table(&app, &name, query).await?;
    let column = params.get("column").map(|column| find_column(&stats, column)).transpose()?;
    Ok(Json(Shown::of(&*app.store, stats, query, column).await?))
}

pub(crate) async fn schema(State(app): Shared, Name(name): Name, params: Params) -> Answer<Schema> {
    params.only(&[])?;
    Ok(Json(read_table(&app, &name, Query { to: Some(0), ..Query::default() }).await?.into()))
}

pub(crate) async fn backtest(State(app): Shared, Name(name): Name, params: Params) -> Answer<Vec<BacktestPoint>> {
    let column = params.only(&["column"])?.get("column");
    let stats = read_table(&app, &name, Query { ranges: app.config.needs_ranges(&name), ..Query::default() }).await?;
    Ok(Json(answers::backtest(&*app.store, &stats, &app.config, column).await?))
}

pub(crate) async fn check(State(app): Shared, params: Params) -> Answer<Report> {
    let names = params.only(&["name"])?.all("name");
    Ok(Json(Checker::new(&app.store, &app.config).dry_run(true).run(&names).await?))
}

pub(crate) async fn incidents(State(app): Shared, params: Params) -> Answer<Vec<Incident>> {
    let all = params.only(&["all"])?.flag("all", false)?;
    let mut incidents = checks::incidents(&*app.store).await?;
    incidents.retain(|incident| all || incident.resolved_at.is_none());
    Ok(Json(incidents))
}

pub(crate) async fn silences(State(app): Shared, params: Params) -> Answer<Silences> {
    params.only(&[])?;
    Ok(Json(Silences::read(&*app.store).await?))
}

pub(crate) async fn streams(State(app): Shared, params: Params) -> Answer<Vec<StreamInfo>> {
    params.only(&[])?;
    Ok(Json(answers::streams(&app.store).await?))
}

pub(crate) async fn experiments(State(app): Shared, Name(name): Name, params: Params) -> Answer<Vec<String>> {
    let range = params.only(&["from", "to"])?.range()?;
    Ok(Json(Stream::new(app.store.clone(), &name)?.experiments(range).await?))
}

pub(crate) async fn features(State(app): Shared, Name(name): Name, params: Params) -> Answer<Vec<FeatureTotal>> {
    let range = params.only(&["from", "to"])?.range()?;
    Ok(Json(answers::features(&Stream::new(app.store.clone(), &name)?, range, &[]).await?))
}

pub(crate) async fn coverage(State(app): Shared, Name(name): Name, params: Params) -> Answer<Vec<Coverage>> {
    let features = params.only(&["feature", "experiment", "from", "to", "by"])?.all("feature");
    if !(1..=MAX_EXPRESSIONS).contains(&features.len()) {
        return Err(Failure::invalid(format!("give `feature` 1 to {MAX_EXPRESSIONS} times")));
    }
    let rollup = params.choice("by", &[("hour", Rollup::Hour), ("day", Rollup::Day), ("range", Rollup::Range)])?;
    let (experiments, range) = (params.all("experiment"), params.range()?);
    let query = coverage::Query { experiments, range, rollup, ..coverage::Query::parse(features)? };
    Ok(Json(read_coverage(&Stream::new(app.store.clone(), &name)?, &query).await?))
}

pub(crate) async fn openapi() -> Answer<Value> {
    let document = serde_saphyr::from_str(include_str!("../openapi.yaml"));
    Ok(Json(document.map_err(featwatch::Error::corrupt)?))
}

/// Needs no token, so it says nothing about the store but whether it answers.
pub(crate) async fn health(State(app): Shared) -> Answer<Value> {
    let probe = app.store.get(GetRequest::new("FEATWATCH_HEALTH", "probe#none"));
    match tokio::time::timeout(HEALTH_TIMEOUT, probe).await {
        Ok(Ok(_)) => Ok(Json(json!({"status": "ok"}))),
        _ => Err(Failure::unavailable("the store does not answer")),
    }
}

pub(crate) async fn read_table(app: &App, name: &str, query: Query) -> Outcome<TableStats> {
    let which = query.replaced.map(|number| format!("replaced table number {number}")).unwrap_or("table".into());
    let stats = Reader::new(&*app.store).read(name, query).await?;
    stats.ok_or_else(|| Failure::not_found(format!("the store has no {which} named {name:?}")))
}

pub(crate) fn find_column(stats: &TableStats, name: &str) -> Outcome<usize> {
    stats.column_index(name).ok_or_else(|| {
        let hint = did_you_mean(name, stats.columns.iter().map(|column| &column.name));
        Failure::not_found(format!("{} has no column named {name:?}{hint}", stats.name))
    })
}

pub(crate) async fn read_coverage(stream: &Stream, query: &coverage::Query) -> Outcome<Vec<Coverage>> {
    let rows = stream.query(query).await?;
    if rows.len() > MAX_COVERAGE_ROWS {
        return Err(Failure::invalid(format!(
            "the answer has {} rows and the limit is {MAX_COVERAGE_ROWS}; ask for days or a shorter range",
            rows.len()
        )));
    }
    Ok(rows)
}
