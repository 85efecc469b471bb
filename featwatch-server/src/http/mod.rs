//! From a connection to a handler and back: who may ask, how much at once, and what every response carries.

mod access;
mod connections;
mod failure;
mod lane;
mod params;

use std::sync::Arc;

use axum::Router;
use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

pub(crate) use self::access::Access;
pub(crate) use self::connections::serve;
pub(crate) use self::failure::{Failure, Outcome};
use self::lane::Lane;
pub(crate) use self::params::{Name, Params};
use crate::app::App;
use crate::{api, metrics, pages};

const MAX_URL_BYTES: usize = 32 << 10;
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub(crate) fn router(app: &Arc<App>) -> Router {
    let lane = |width| from_fn_with_state(Arc::new(Lane::new(width, app.timeout)), lane::run);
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
    let sweeping = Router::new()
        .route("/api/v1/tables", get(api::tables))
        .route("/api/v1/tables/{name}/backtest", get(api::backtest))
        .route("/api/v1/check", get(api::check));
    Router::new()
        .merge(ordinary.route_layer(lane(8)))
        .merge(coverage.route_layer(lane(3)))
        .merge(sweeping.route_layer(lane(2)))
        .route("/metrics", get(metrics::metrics).route_layer(lane(2)))
        .route("/healthz", get(api::health))
        .route("/assets/{name}", get(pages::asset))
        .fallback(async || Failure::not_found("there is nothing at this address"))
        .method_not_allowed_fallback(async || Failure::new(StatusCode::METHOD_NOT_ALLOWED, "only GET is served"))
        .layer(from_fn_with_state(app.clone(), guard))
        .with_state(app.clone())
}

async fn guard(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let path = request.uri().path();
    let is_page = !path.starts_with("/api/") && !matches!(path, "/metrics" | "/healthz");
    let mut response = match admit(&app, &request) {
        Ok(()) => next.run(request).await,
        Err(failure) => failure.into_response(),
    };
    if let Some(failure) = response.extensions_mut().remove::<Failure>().filter(|_| is_page) {
        response = (failure.status, pages::failure(&failure)).into_response();
    }
    let challenge = (response.status() == StatusCode::UNAUTHORIZED)
        .then_some((header::WWW_AUTHENTICATE, "Basic realm=\"featwatch\""));
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in headers.into_iter().chain(challenge) {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

fn admit(app: &App, request: &Request) -> Outcome<()> {
    if request.uri().path_and_query().is_some_and(|url| url.as_str().len() > MAX_URL_BYTES) {
        return Err(Failure::new(StatusCode::URI_TOO_LONG, format!("a URL has at most {MAX_URL_BYTES} bytes")));
    }
    app.access.admit(request)?;
    if request.method().is_safe() && !request.body().is_end_stream() {
        return Err(Failure::new(StatusCode::PAYLOAD_TOO_LARGE, "no request takes a body"));
    }
    Ok(())
}
