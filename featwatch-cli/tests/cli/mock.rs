//! HTTP servers on loopback that stand in for services. They run until the process ends.

use std::net::TcpListener;

use axum::Router;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};

/// Returns its URL.
pub(crate) fn serve(router: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    listener.set_nonblocking(true).unwrap();
    let serve = async { axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).await };
    std::thread::spawn(|| tokio::runtime::Runtime::new().unwrap().block_on(serve));
    url
}

/// Answers every request with what `answer` makes of it.
pub(crate) fn answering(answer: impl Fn(&Request) -> Response + Clone + Send + Sync + 'static) -> String {
    serve(Router::new().fallback(async move |request: Request| answer(&request)))
}

/// Passes reads on to an object store without their credentials, unless `refuse` has an answer of its own.
pub(crate) fn gate(
    target: String,
    refuse: impl Fn(&Request) -> Option<Response> + Clone + Send + Sync + 'static,
) -> String {
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    serve(Router::new().fallback(async move |request: Request| {
        if let Some(refusal) = refuse(&request) {
            return refusal;
        }
        let mut passed = client.request(request.method().clone(), format!("{target}{}", request.uri()));
        if let Some(range) = request.headers().get("range") {
            passed = passed.header("range", range);
        }
        let answer = passed.send().await.unwrap();
        (answer.status(), answer.headers().clone(), answer.bytes().await.unwrap()).into_response()
    }))
}

/// Empty if the request has no such header.
pub(crate) fn header<'a>(request: &'a Request, name: &str) -> &'a str {
    request.headers().get(name).map_or("", |value| value.to_str().unwrap())
}
