//! `/api/v1`: each answer is that of a command with `--json`. `openapi.yaml` describes them.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use featwatch::CheckOptions;
use featwatch::answers::{Backtest, FeatureTotal, Schema, ShowOptions, Shown, TableList};
use featwatch::checks::{Incident, Report, Silence};
use featwatch::coverage::{self, Coverage, Rollup, StreamInfo};
use featwatch::stats::Query;
use serde_json::{Value, json};

use crate::app::App;
use crate::http::{Failure, HttpResult, NameInPath, Params};
use crate::limits::read_coverage;

const MAX_EXPRESSIONS: usize = 20;
const HEALTH_TIMEOUT: Duration = Duration::from_secs(2);

type SharedApp = State<Arc<App>>;
type Answer<T> = HttpResult<Json<T>>;

pub(crate) async fn tables(State(app): SharedApp, params: Params) -> Answer<TableList> {
    params.only(&[])?;
    let list = app.service.tables().await?;
    match list.failure {
        Some(outage) if outage.is_transient() => Err(outage.into()),
        _ => Ok(Json(list)),
    }
}

pub(crate) async fn stats(State(app): SharedApp, NameInPath(name): NameInPath, params: Params) -> Answer<Shown> {
    let range = params.only(&["from", "to", "column", "replaced"])?.range()?;
    let query = Query { from: range.from, to: range.to, ranges: true, replaced: params.number("replaced")? };
    Ok(Json(app.service.show(&name, &ShowOptions { query, column: params.get("column").map(str::to_owned) }).await?))
}

pub(crate) async fn schema(State(app): SharedApp, NameInPath(name): NameInPath, params: Params) -> Answer<Schema> {
    params.only(&[])?;
    Ok(Json(app.service.schema(&name).await?))
}

pub(crate) async fn backtest(State(app): SharedApp, NameInPath(name): NameInPath, params: Params) -> Answer<Backtest> {
    let column = params.only(&["column"])?.get("column");
    Ok(Json(app.service.backtest_table(&name, column).await?))
}

pub(crate) async fn stream_backtest(
    State(app): SharedApp,
    NameInPath(name): NameInPath,
    params: Params,
) -> Answer<Backtest> {
    let feature = params.only(&["feature"])?.get("feature");
    Ok(Json(app.service.backtest_stream(&name, feature).await?))
}

pub(crate) async fn check(State(app): SharedApp, params: Params) -> Answer<Report> {
    let names = params.only(&["name"])?.all("name");
    Ok(Json(app.service.check(&CheckOptions { names, dry_run: true, ..CheckOptions::default() }).await?))
}

pub(crate) async fn incidents(State(app): SharedApp, params: Params) -> Answer<Vec<Incident>> {
    let all = params.only(&["all"])?.flag("all", false)?;
    Ok(Json(app.service.incidents(all).await?))
}

pub(crate) async fn silences(State(app): SharedApp, params: Params) -> Answer<Vec<Silence>> {
    params.only(&[])?;
    Ok(Json(app.service.silences().await?))
}

pub(crate) async fn streams(State(app): SharedApp, params: Params) -> Answer<Vec<StreamInfo>> {
    params.only(&[])?;
    Ok(Json(app.service.streams().await?))
}

pub(crate) async fn experiments(
    State(app): SharedApp,
    NameInPath(name): NameInPath,
    params: Params,
) -> Answer<Vec<String>> {
    let range = params.only(&["from", "to"])?.range()?;
    Ok(Json(app.service.stream(&name)?.experiments(range).await?))
}

pub(crate) async fn features(
    State(app): SharedApp,
    NameInPath(name): NameInPath,
    params: Params,
) -> Answer<Vec<FeatureTotal>> {
    let range = params.only(&["from", "to"])?.range()?;
    Ok(Json(app.service.features(&name, range, &[]).await?))
}

pub(crate) async fn coverage(
    State(app): SharedApp,
    NameInPath(name): NameInPath,
    params: Params,
) -> Answer<Vec<Coverage>> {
    let features = params.only(&["feature", "experiment", "from", "to", "by"])?.all("feature");
    if !(1..=MAX_EXPRESSIONS).contains(&features.len()) {
        return Err(Failure::invalid(format!("give `feature` 1 to {MAX_EXPRESSIONS} times")));
    }
    let rollup = params.choice("by", &[("hour", Rollup::Hour), ("day", Rollup::Day), ("range", Rollup::Range)])?;
    let experiments = params.all("experiment");
    let range = params.range()?;
    let query = coverage::Query { experiments, range, rollup, ..coverage::Query::parse(features)? };
    Ok(Json(read_coverage(&app.service.stream(&name)?, &query).await?))
}

pub(crate) async fn openapi() -> Answer<Value> {
    let document = serde_saphyr::from_str(include_str!("../openapi.yaml"));
    Ok(Json(document.map_err(featwatch::Error::corrupt)?))
}

/// `/healthz` needs no token, so it says nothing about the store but whether it answers.
pub(crate) async fn health(State(app): SharedApp) -> Answer<Value> {
    match tokio::time::timeout(HEALTH_TIMEOUT, app.service.probe_store()).await {
        Ok(Ok(())) => Ok(Json(json!({"status": "ok"}))),
        _ => Err(Failure::unavailable("the store does not answer")),
    }
}
