//! The certificate of the TLS listeners, which follows its files.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use drawgate_http::{certified_key, provider};
use rcgen::{CertificateParams, DnType, KeyPair};
use rustls::ServerConfig;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use crate::failure::{Place, Result};
use crate::files;

const LOOK_EVERY: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct FileCertificate {
    /// The chain's and the key's.
    paths: Option<[PathBuf; 2]>,
    current: ArcSwap<CertifiedKey>,
}

impl FileCertificate {
    pub fn load(paths: [PathBuf; 2]) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { current: ArcSwap::new(read(&paths)?), paths: Some(paths) }))
    }

    /// A self-signed certificate for this machine, made at the first start.
    pub fn local(data: &Path) -> Result<Arc<Self>> {
        let folder = data.join("tls");
        let (certificate, key) = (folder.join("cert.pem"), folder.join("key.pem"));
        if !certificate.exists() {
            let [chain, private] = self_signed()?;
            files::create_private_folder(&folder)?;
            // The key first: a certificate on disk means that both are.
            files::write_private(&key, private.as_bytes())?;
            files::write_private(&certificate, chain.as_bytes())?;
        }
        Self::load([certificate, key])
    }

    /// The same, for a process that keeps nothing on its disk.
    pub fn fleeting() -> Result<Arc<Self>> {
        let [chain, private] = self_signed()?;
        Ok(Arc::new(Self { current: ArcSwap::new(certified_key(chain.as_bytes(), private.as_bytes())?), paths: None }))
    }

    /// Runs until dropped. A pair that is broken, or only half replaced, leaves the one before in use.
    pub async fn follow_files(self: Arc<Self>) {
        let (Some(paths), mut seen) = (&self.paths, None) else { return };
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let contents = Some(paths.each_ref().map(|path| files::read(path).ok()));
            if seen == contents {
                continue;
            }
            seen = contents;
            match read(paths) {
                Ok(renewed) if renewed.cert == self.current.load().cert => {}
                Ok(renewed) => {
                    self.current.store(renewed);
                    tracing::info!(file = %paths[0].display(), "the TLS certificate was reloaded");
                }
                Err(failure) => tracing::error!(
                    error = failure.message,
                    "the TLS certificate's files cannot be used; the one before stays"
                ),
            }
        }
    }

    pub fn expires_at(&self) -> Option<drawgate_model::Timestamp> {
        let facts = drawgate_http::CertificateFacts::of(self.current.load().cert.first()?.clone());
        facts.ok().map(|facts| facts.expires_at)
    }

    /// For the listeners other than the gateway's.
    pub fn server_config(self: &Arc<Self>) -> Result<Arc<ServerConfig>> {
        let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
        let mut config = builder.with_no_client_auth().with_cert_resolver(self.clone());
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Arc::new(config))
    }
}

impl ResolvesServerCert for FileCertificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.current.load_full())
    }
}

fn read([certificate, key]: &[PathBuf; 2]) -> Result<Arc<CertifiedKey>> {
    let (chain, private) = (files::read_text(certificate)?, files::read_text(key)?);
    certified_key(chain.as_bytes(), private.as_bytes()).place(format_args!(
        "{} with {}",
        certificate.display(),
        key.display()
    ))
}

/// In PEM, with its key.
fn self_signed() -> Result<[String; 2]> {
    let mut parameters = CertificateParams::new(["localhost", "127.0.0.1", "::1"].map(String::from))?;
    parameters.distinguished_name.push(DnType::CommonName, "Drawgate on localhost");
    let pair = KeyPair::generate()?;
    Ok([parameters.self_signed(&pair)?.pem(), pair.serialize_pem()])
}
