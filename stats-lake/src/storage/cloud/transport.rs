//! What lies between `object_store` and the network. It carries [odd keys](odd_keys), and hears of a bucket's region.

use std::sync::{Arc, OnceLock};

use kvstore_api::async_trait;
use object_store::ClientOptions;
use object_store::aws::{AwsAuthorizer, AwsCredentialProvider};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};

use super::odd_keys::{self, ESCAPED_MARK};

/// Clones share what they have heard.
#[derive(Clone, Debug, Default)]
pub(super) struct Transport {
    signer: Option<S3Signer>,
    other_region: Arc<OnceLock<String>>,
}

/// What the client of S3 signs with.
#[derive(Clone, Debug)]
pub(super) struct S3Signer {
    pub(super) region: String,
    pub(super) credentials: AwsCredentialProvider,
}

#[derive(Debug)]
struct Connected {
    transport: Transport,
    network: HttpClient,
}

impl Transport {
    pub(super) fn signing_with(&self, signer: S3Signer) -> Self {
        Self { signer: Some(signer), ..self.clone() }
    }

    /// The bucket's region, if S3 has refused a request that was signed for another.
    pub(super) fn other_region(&self) -> Option<&str> {
        self.other_region.get().map(String::as_str)
    }

    /// S3's signature covers the URL, so it is made again.
    async fn unmark(&self, request: &mut HttpRequest) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let url = request.uri().to_string();
        if !url.contains(ESCAPED_MARK) {
            return Ok(());
        }
        *request.uri_mut() = url.replace(ESCAPED_MARK, "").parse()?;
        if let Some(signer) = self.signer.as_ref().filter(|_| request.headers().contains_key("authorization")) {
            let keys = signer.credentials.get_credential().await?;
            AwsAuthorizer::new(&keys, "s3", &signer.region).try_authorize(request, None)?;
        }
        Ok(())
    }

    fn note_region(&self, refusal: &HttpResponse) {
        let region = refusal.headers().get("x-amz-bucket-region").and_then(|region| region.to_str().ok());
        // It becomes part of a host's name.
        let region = region.filter(|region| region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'));
        if let Some(region) = region.filter(|region| self.signer.as_ref().is_some_and(|it| it.region != *region)) {
            self.other_region.get_or_init(|| region.to_owned());
        }
    }
}

impl HttpConnector for Transport {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Connected {
            transport: self.clone(),
            network: ReqwestConnector::default().connect(options)?,
        }))
    }
}

#[async_trait]
impl HttpService for Connected {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let unmarked = self.transport.unmark(&mut request).await;
        unmarked.map_err(|error| HttpError::new_boxed(HttpErrorKind::InvalidRequest, error))?;
        let mut parameters = request.uri().query().unwrap_or_default().split('&');
        let is_listing = parameters.any(|parameter| matches!(parameter, "list-type=2" | "comp=list"));
        let response = self.network.execute(request).await?;
        if !response.status().is_success() {
            self.transport.note_region(&response);
        } else if is_listing {
            let (parts, body) = response.into_parts();
            let xml = odd_keys::marked_listing(&String::from_utf8_lossy(&body.bytes().await?));
            return Ok(HttpResponse::from_parts(parts, xml.into()));
        }
        Ok(response)
    }
}
