//! Which handler answers which address, and in which queue its requests wait.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::routing::get;

use crate::app::App;
use crate::guard::guard;
use crate::http::queue::{RequestQueue, enqueue};
use crate::http::{Access, Failure};
use crate::{api, metrics, pages};

pub(crate) fn router(app: &Arc<App>, access: Access) -> Router {
    let queue = |threads| from_fn_with_state(Arc::new(RequestQueue::new(threads, app.timeout)), enqueue);
    let ordinary = Router::new()
        .route("/", get(pages::overview))
        .route("/table", get(pages::table))
        .route("/column", get(pages::column))
        .route("/incidents", get(pages::incidents))
        .route("/api/v1/openapi.json", get(api::openapi))
        .route("/api/v1/tables/{name}/stats", get(api::stats))
        .route("/api/v1/tables/{name}/schema", get(api::schema))
        .route("/api/v1/incidents", get(api::incidents))
        .route("/api/v1/silences", get(api::silences));
    let coverage = Router::new()
        .route("/coverage", get(pages::coverage))
        .route("/api/v1/streams", get(api::streams))
        .route("/api/v1/streams/{name}/experiments", get(api::experiments))
        .route("/api/v1/streams/{name}/features", get(api::features))
        .route("/api/v1/streams/{name}/coverage", get(api::coverage));
    // These read or judge much of the store.
    let heavy = Router::new()
        .route("/api/v1/tables", get(api::tables))
        .route("/api/v1/tables/{name}/backtest", get(api::backtest))
        .route("/api/v1/streams/{name}/backtest", get(api::stream_backtest))
        .route("/api/v1/check", get(api::check));
    Router::new()
        .merge(ordinary.route_layer(queue(8)))
        .merge(coverage.route_layer(queue(3)))
        .merge(heavy.route_layer(queue(2)))
        .route("/metrics", get(metrics::metrics).route_layer(queue(2)))
        .route("/healthz", get(api::health))
        .route("/assets/{name}", get(pages::asset))
        .fallback(async || Failure::not_found("there is nothing at this address"))
        .method_not_allowed_fallback(async || Failure::new(StatusCode::METHOD_NOT_ALLOWED, "only GET is served"))
        .layer(from_fn_with_state(Arc::new(access), guard))
        .with_state(app.clone())
}
