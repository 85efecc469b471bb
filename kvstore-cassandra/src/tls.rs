//! TLS to nodes that the driver knows only by their addresses.

use std::sync::Arc;

use kvstore_api::Result;
use kvstore_api::backend::TlsFiles;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};

/// A node's certificate must name its address or one of `hosts`.
pub(crate) fn client<'a>(files: TlsFiles, hosts: impl Iterator<Item = &'a str>) -> Result<Arc<ClientConfig>> {
    let names = hosts.filter_map(|host| ServerName::try_from(host.to_owned()).ok());
    let names = names.filter(|name| matches!(name, ServerName::DnsName(_))).collect();
    let verifier = ByNameOrAddress { standard: files.server_verifier()?, names };
    files.client_config(Arc::new(verifier)).map(Arc::new)
}

/// Also accepts a certificate for one of the URL's host names, because few certificates list a node's address.
#[derive(Debug)]
struct ByNameOrAddress {
    standard: Arc<WebPkiServerVerifier>,
    names: Vec<ServerName<'static>>,
}

impl ServerCertVerifier for ByNameOrAddress {
    fn verify_server_cert(
        &self,
        cert: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        address: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let verify = |name: &ServerName<'_>| self.standard.verify_server_cert(cert, intermediates, name, ocsp, now);
        self.names.iter().find_map(|name| verify(name).ok()).map_or_else(|| verify(address), Ok)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.standard.verify_tls12_signature(message, cert, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.standard.verify_tls13_signature(message, cert, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.standard.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rustls::pki_types::PrivateKeyDer;
    use rustls::pki_types::pem::PemObject;
    use rustls::server::WebPkiClientVerifier;
    use rustls::{ClientConnection, Connection, RootCertStore, ServerConfig, ServerConnection};

    use super::*;

    /// Connects by address, as the driver does, to a node that demands a client certificate and has one for `name`.
    fn shake_hands(name: &str, host: &str, has_identity: bool) -> Result<(), rustls::Error> {
        let made = rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
        let cert = made.cert.pem().into_bytes();
        let key = made.signing_key.serialize_pem().into_bytes();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let mut roots = RootCertStore::empty();
        roots.add(made.cert.der().clone())?;
        let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap();
        let node = (ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?)
            .with_client_cert_verifier(clients)
            .with_single_cert(vec![made.cert.der().clone()], PrivateKeyDer::from_pem_slice(&key).unwrap())?;
        let files = TlsFiles { authority: Some(cert.clone()), identity: has_identity.then_some((cert, key)) };
        let ours = ClientConnection::new(client(files, [host].into_iter()).unwrap(), "192.0.2.1".try_into().unwrap())?;
        let mut ends: [Connection; 2] = [ours.into(), ServerConnection::new(node.into())?.into()];
        while ends.iter().any(|end| end.is_handshaking()) {
            let mut flight = Vec::new();
            ends[0].write_tls(&mut flight).unwrap();
            ends[1].read_tls(&mut &flight[..]).unwrap();
            ends[1].process_new_packets()?;
            ends.reverse();
        }
        Ok(())
    }

    #[test]
    fn a_certificate_must_name_the_nodes_address_or_a_host_of_the_url() {
        assert_eq!(shake_hands("db.example", "db.example", true), Ok(()));
        assert_eq!(shake_hands("192.0.2.1", "db.example", true), Ok(()));
        assert!(matches!(shake_hands("other.example", "db.example", true), Err(rustls::Error::InvalidCertificate(_))));
        assert_eq!(shake_hands("db.example", "db.example", false), Err(rustls::Error::NoCertificatesPresented));
    }
}
