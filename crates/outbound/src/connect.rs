//! Opens a connection, with TLS if the URL asks for it.

use std::io;
use std::sync::Arc;

use drawgate_model::HttpUrl;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::{BadPem, Forbidden, client_config};

pub trait Io: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Io for T {}

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("cannot resolve the name: {0}")]
    Dns(String),
    #[error(transparent)]
    Forbidden(#[from] Forbidden),
    #[error("cannot connect: {0}")]
    Tcp(#[from] io::Error),
    #[error("TLS failed: {0}")]
    Tls(io::Error),
    #[error("cannot trust the authorities: {0}")]
    Trust(#[from] BadPem),
    #[error("connecting took too long")]
    TimedOut,
}

/// For a URL that the person at the keyboard chose, so with the system's resolver and no rules.
pub async fn connect(url: &HttpUrl, ca: Option<&[u8]>) -> Result<Box<dyn Io>, ConnectError> {
    let tls = if url.tls { Some((Arc::new(client_config(ca, None)?), server_name(&url.host)?)) } else { None };
    establish(TcpStream::connect((url.host.as_str(), url.port)).await?, tls).await
}

pub(crate) fn server_name(host: &str) -> Result<ServerName<'static>, ConnectError> {
    ServerName::try_from(host.to_owned()).map_err(|bad| ConnectError::Tls(io::Error::other(bad)))
}

pub(crate) async fn establish(
    stream: TcpStream,
    tls: Option<(Arc<ClientConfig>, ServerName<'static>)>,
) -> Result<Box<dyn Io>, ConnectError> {
    stream.set_nodelay(true)?;
    let stream = crate::stream::Stream(stream);
    Ok(match tls {
        Some((config, name)) => {
            Box::new(TlsConnector::from(config).connect(name, stream).await.map_err(ConnectError::Tls)?)
        }
        None => Box::new(stream),
    })
}
