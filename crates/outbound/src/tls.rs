//! What a TLS client trusts.

use std::sync::{Arc, LazyLock};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};

/// Read at first use, so that a gateway with no TLS backend pays nothing for them.
static SYSTEM_ROOTS: LazyLock<RootCertStore> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
});

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadPem(String);

impl From<rustls::Error> for BadPem {
    fn from(error: rustls::Error) -> Self {
        Self(error.to_string())
    }
}

pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

pub fn read_certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, BadPem> {
    match CertificateDer::pem_slice_iter(without_mark(pem)).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if certificates.is_empty() => Err(BadPem("no `BEGIN CERTIFICATE` block is in it".into())),
        outcome => outcome.map_err(|_| BadPem("a certificate's PEM block is damaged".into())),
    }
}

pub fn read_private_key(pem: &[u8]) -> Result<PrivateKeyDer<'static>, BadPem> {
    PrivateKeyDer::from_pem_slice(without_mark(pem))
        .map_err(|_| BadPem("no unencrypted PEM private key is in it".into()))
}

fn without_mark(pem: &[u8]) -> &[u8] {
    pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem)
}

/// Trusts the authorities in `ca`, or with none those of the system.
pub fn client_config(ca: Option<&[u8]>) -> Result<Arc<ClientConfig>, BadPem> {
    let roots = match ca {
        None => SYSTEM_ROOTS.clone(),
        Some(pem) => {
            let mut roots = RootCertStore::empty();
            read_certificates(pem)?.into_iter().try_for_each(|it| roots.add(it))?;
            roots
        }
    };
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    Ok(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()))
}
