//! Google credentials that outlive a failure to refresh them.

use google_cloud_auth::credentials::{CacheableResource, Credentials};
use http::{Extensions, HeaderMap};
use tokio::sync::Mutex;

use crate::{Error, ErrorKind, Result};

/// Signs requests to Google's services.
pub struct GoogleLogin {
    find: Box<dyn Fn() -> Result<Credentials> + Send + Sync>,
    credentials: Mutex<Option<Credentials>>,
}

impl GoogleLogin {
    /// The application default credentials. It fails at once if there are none.
    pub fn of_environment() -> Result<Self> {
        // No scopes are asked for, because a user's login is refused any scope that it was not granted by name.
        let build = || google_cloud_auth::credentials::Builder::default().build();
        Self::new(move || build().map_err(|error| Error::caused_by(ErrorKind::PermissionDenied, &error)))
    }

    fn new(find: impl Fn() -> Result<Credentials> + Send + Sync + 'static) -> Result<Self> {
        Ok(Self { credentials: Some(find()?).into(), find: Box::new(find) })
    }

    /// The headers that a request needs now.
    pub async fn headers(&self) -> Result<HeaderMap> {
        let credentials = match &mut *self.credentials.lock().await {
            Some(credentials) => credentials.clone(),
            none => none.insert((self.find)()?).clone(),
        };
        match credentials.headers(Extensions::new()).await {
            Ok(CacheableResource::New { data, .. }) => Ok(data),
            Ok(CacheableResource::NotModified) => Ok(HeaderMap::new()),
            Err(error) if error.is_transient() => Err(Error::caused_by(ErrorKind::Unavailable, &error)),
            Err(error) => {
                // After such an error the library never refreshes them again. The next call starts afresh.
                *self.credentials.lock().await = None;
                Err(Error::caused_by(ErrorKind::PermissionDenied, &error))
            }
        }
    }
}

impl std::fmt::Debug for GoogleLogin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("GoogleLogin").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, Ordering};

    use google_cloud_auth::credentials::user_account;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn a_refresh_that_was_refused_is_tried_again() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let account = serde_json::json!({
            "type": "authorized_user", "client_id": "i", "client_secret": "s", "refresh_token": "r",
            "token_uri": format!("http://{}/token", listener.local_addr().unwrap()),
        });
        let is_granted = Arc::new(AtomicBool::new(false));
        let grants = is_granted.clone();
        tokio::spawn(async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                assert!(stream.read(&mut [0; 4096]).await.unwrap() > 0);
                let status = if grants.load(Ordering::SeqCst) { "200 OK" } else { "400 Bad Request" };
                let body = r#"{"access_token": "t0ken", "token_type": "Bearer", "expires_in": 3600}"#;
                let reply =
                    format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len());
                stream.write_all(reply.as_bytes()).await.unwrap();
            }
        });
        let login = GoogleLogin::new(move || Ok(user_account::Builder::new(account.clone()).build().unwrap())).unwrap();
        assert_eq!(login.headers().await.unwrap_err().kind(), ErrorKind::PermissionDenied);
        is_granted.store(true, Ordering::SeqCst);
        assert_eq!(login.headers().await.unwrap().get("authorization").unwrap(), "Bearer t0ken");
    }
}
