//! A TLS client configuration from the files that a store URL names.
//!
//! It uses the crypto provider that the host has installed as the process's default, or else aws-lc. It never installs
//! one, because that choice belongs to the host.

use std::fmt::Display;
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};

use super::url::TlsFiles;
use crate::{Error, Result};

impl TlsFiles {
    /// The usual check of a server's certificate, against the authority's file or else the system's authorities.
    pub fn server_verifier(&self) -> Result<Arc<WebPkiServerVerifier>> {
        let trusted = match &self.authority {
            Some(pem) => certificates(pem)?,
            None => rustls_native_certs::load_native_certs().certs,
        };
        let mut roots = RootCertStore::empty();
        let (added, _) = roots.add_parsable_certificates(trusted);
        if added == 0 {
            return Err(bad_files("no certificate authority was found; set ca_file to a PEM file"));
        }
        WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build().map_err(bad_files)
    }

    /// A client that checks servers with `verifier`, and shows its own certificate if it has one.
    pub fn client_config(&self, verifier: Arc<dyn ServerCertVerifier>) -> Result<ClientConfig> {
        let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let builder = builder.map_err(bad_files)?.dangerous().with_custom_certificate_verifier(verifier);
        let Some((cert, key)) = &self.identity else { return Ok(builder.with_no_client_auth()) };
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| bad_files("key_file holds no PEM private key"))?;
        builder.with_client_auth_cert(certificates(cert)?, key).map_err(bad_files)
    }
}

fn provider() -> Arc<CryptoProvider> {
    CryptoProvider::get_default().cloned().unwrap_or_else(|| Arc::new(aws_lc_rs::default_provider()))
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>().map_err(bad_files)
}

fn bad_files(cause: impl Display) -> Error {
    Error::invalid(format!("bad TLS certificate or key: {cause}"))
}
