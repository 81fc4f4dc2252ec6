//! What a TLS client trusts and presents.

use std::sync::{Arc, LazyLock};

use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore};

use super::certificate::{BadPem, provider, read_certificates};

/// The system's authorities are read at first use, so that a gateway with no TLS backend pays nothing for them.
static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    Arc::new(roots)
});

/// Makes a client's configuration. It trusts the authorities in `ca`, or without `ca` those of the system.
pub fn client_config(ca: Option<&[u8]>, identity: Option<Arc<CertifiedKey>>) -> Result<ClientConfig, BadPem> {
    let roots = match ca {
        None => SYSTEM_ROOTS.clone(),
        Some(pem) => {
            let mut roots = RootCertStore::empty();
            read_certificates(pem)?.into_iter().try_for_each(|authority| roots.add(authority))?;
            Arc::new(roots)
        }
    };
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots);
    Ok(match identity {
        Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
        None => builder.with_no_client_auth(),
    })
}
