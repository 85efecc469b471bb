//! An OTLP receiver on loopback that speaks HTTP and gRPC on one port, both with a 4 MiB limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::routing::post;
use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_server::{
    MetricsService, MetricsServiceServer,
};
use opentelemetry_proto::tonic::collector::metrics::v1::{ExportMetricsServiceRequest, ExportMetricsServiceResponse};
use parking_lot::Mutex;
use prost::Message;
use tonic::service::Routes;
use tonic::transport::server::{Server, TcpIncoming};
use tonic::{Request, Response, Status};

#[derive(Clone, Default)]
struct Inbox(Arc<Mutex<Vec<ExportMetricsServiceRequest>>>);

#[tonic::async_trait]
impl MetricsService for Inbox {
    async fn export(
        &self,
        request: Request<ExportMetricsServiceRequest>,
    ) -> Result<Response<ExportMetricsServiceResponse>, Status> {
        self.0.lock().push(request.into_inner());
        Ok(Response::new(ExportMetricsServiceResponse::default()))
    }
}

pub(crate) struct Receiver {
    url: String,
    inbox: Inbox,
    _runtime: tokio::runtime::Runtime,
}

impl Receiver {
    pub(crate) fn start() -> Self {
        let inbox = Inbox::default();
        let http_inbox = inbox.clone();
        let http = post(async move |body: Bytes| http_inbox.0.lock().push(Message::decode(body).expect("valid OTLP")));
        let routes = Routes::new(MetricsServiceServer::new(inbox.clone())).into_axum_router();
        Self::serve(routes.route("/v1/metrics", http.layer(DefaultBodyLimit::max(4 << 20))), inbox)
    }

    /// Answers over HTTP only, and as if it were down to the requests whose number, from 0, is in `outage`.
    pub(crate) fn with_outage(outage: std::ops::Range<usize>) -> Self {
        let inbox = Inbox::default();
        let requests = Arc::new(AtomicUsize::new(0));
        let http_inbox = inbox.clone();
        let http = post(async move |body: Bytes| {
            if outage.contains(&requests.fetch_add(1, Ordering::Relaxed)) {
                return StatusCode::INTERNAL_SERVER_ERROR;
            }
            http_inbox.0.lock().push(Message::decode(body).expect("valid OTLP"));
            StatusCode::OK
        });
        Self::serve(axum::Router::new().route("/v1/metrics", http), inbox)
    }

    fn serve(router: axum::Router, inbox: Inbox) -> Self {
        let runtime = tokio::runtime::Runtime::new().expect("a runtime");
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).expect("a free port");
        let url = format!("http://{}", listener.local_addr().expect("a bound address"));
        let server = Server::builder().accept_http1(true).add_routes(Routes::from(router));
        runtime.spawn(server.serve_with_incoming(TcpIncoming::from(listener)));
        Self { url, inbox, _runtime: runtime }
    }

    pub(crate) fn url(&self) -> &str {
        &self.url
    }

    pub(crate) fn requests(&self) -> Vec<ExportMetricsServiceRequest> {
        self.inbox.0.lock().clone()
    }
}
