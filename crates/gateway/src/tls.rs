//! TLS toward callers: certificates by SNI, and client certificates where an API takes them.

use std::fmt;
use std::sync::Arc;

use arc_swap::ArcSwap;
use drawgate_http::provider;
use drawgate_router::by_host;
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{ClientHello, NoClientAuth, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::{DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme};

use crate::snapshot::Snapshot;

pub(crate) struct TlsConfigs {
    snapshot: Arc<ArcSwap<Snapshot>>,
    without_client_auth: Arc<ServerConfig>,
    with_client_auth: Arc<ServerConfig>,
}

impl TlsConfigs {
    /// Browsers prompt their users when asked for a certificate, so one is asked for only where an API takes one.
    pub(crate) fn for_name(&self, server_name: Option<&str>) -> Arc<ServerConfig> {
        let asks = self.snapshot.load().takes_certificates_at(server_name);
        if asks { self.with_client_auth.clone() } else { self.without_client_auth.clone() }
    }

    /// `fallback` serves the names that no `Certificate` does.
    pub(crate) fn new(snapshot: Arc<ArcSwap<Snapshot>>, fallback: Arc<dyn ResolvesServerCert>) -> Result<Self, Error> {
        let certificates = Arc::new(ByName { snapshot: snapshot.clone(), fallback });
        let config = |verifier: Arc<dyn ClientCertVerifier>| {
            let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
            let mut config = builder.with_client_cert_verifier(verifier).with_cert_resolver(certificates.clone());
            config.alpn_protocols = [&b"h2"[..], b"http/1.1", b"http/1.0"].map(Vec::from).into();
            config.ticketer = rustls::crypto::aws_lc_rs::Ticketer::new()?;
            Ok::<_, Error>(Arc::new(config))
        };
        Ok(Self {
            snapshot,
            without_client_auth: config(Arc::new(NoClientAuth))?,
            with_client_auth: config(Arc::new(ProofOfKey(provider().signature_verification_algorithms)))?,
        })
    }
}

struct ByName {
    snapshot: Arc<ArcSwap<Snapshot>>,
    fallback: Arc<dyn ResolvesServerCert>,
}

impl fmt::Debug for ByName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ByName")
    }
}

impl ResolvesServerCert for ByName {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let snapshot = self.snapshot.load();
        let named = hello.server_name().and_then(|name| by_host(name, |host| snapshot.vault.served.get(host).cloned()));
        named.or_else(|| self.fallback.resolve(hello))
    }
}

/// The handshake only proves that the caller holds the key of the certificate it shows. Whether that certificate
/// is anyone's is looked up for each request, so that it can be revoked on a connection that is open.
#[derive(Debug)]
struct ProofOfKey(WebPkiSupportedAlgorithms);

impl ClientCertVerifier for ProofOfKey {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signed, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signed, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
