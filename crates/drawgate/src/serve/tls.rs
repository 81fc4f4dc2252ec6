//! The certificate of the TLS listeners.

use std::path::Path;
use std::sync::Arc;

use drawgate_outbound::{provider, read_certificates, read_private_key};
use rcgen::{CertificateParams, DnType, KeyPair};
use rustls::ServerConfig;

use crate::failure::{Place, Result};
use crate::files;

pub fn load(certificate: &Path, key: &Path) -> Result<Arc<ServerConfig>> {
    let chain = read_certificates(files::read_text(certificate)?.as_bytes()).place(certificate.display())?;
    let private = read_private_key(files::read_text(key)?.as_bytes()).place(key.display())?;
    let builder =
        ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?.with_no_client_auth();
    let mut config = builder.with_single_cert(chain, private).place(format_args!(
        "{} with {}",
        certificate.display(),
        key.display()
    ))?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config))
}

/// A self-signed certificate for this machine, made at the first start.
pub fn local(data: &Path) -> Result<Arc<ServerConfig>> {
    let folder = data.join("tls");
    let (certificate, key) = (folder.join("cert.pem"), folder.join("key.pem"));
    if !certificate.exists() {
        let mut parameters = CertificateParams::new(["localhost", "127.0.0.1", "::1"].map(String::from))?;
        parameters.distinguished_name.push(DnType::CommonName, "Drawgate on localhost");
        let pair = KeyPair::generate()?;
        files::create_private_folder(&folder)?;
        // The key first: a certificate on disk means that both are.
        files::write_private(&key, pair.serialize_pem().as_bytes())?;
        files::write_private(&certificate, parameters.self_signed(&pair)?.pem().as_bytes())?;
    }
    load(&certificate, &key)
}
