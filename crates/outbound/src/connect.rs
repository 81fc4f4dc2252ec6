//! Opens a connection, with TLS if the URL asks for it.

use std::io;
use std::sync::Arc;

use drawgate_model::HttpUrl;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::client_config;

pub trait Io: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Io for T {}

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("cannot connect: {0}")]
    Tcp(io::Error),
    #[error("TLS failed: {0}")]
    Tls(io::Error),
}

/// With no `tls`, the system's authorities are trusted.
pub async fn connect(url: &HttpUrl, tls: Option<Arc<ClientConfig>>) -> Result<Box<dyn Io>, ConnectError> {
    let stream = TcpStream::connect((url.host.as_str(), url.port)).await.map_err(ConnectError::Tcp)?;
    stream.set_nodelay(true).map_err(ConnectError::Tcp)?;
    if !url.tls {
        return Ok(Box::new(stream));
    }
    let config = tls.map_or_else(|| client_config(None), Ok).map_err(|bad| ConnectError::Tls(io::Error::other(bad)))?;
    let name = ServerName::try_from(url.host.clone()).map_err(|bad| ConnectError::Tls(io::Error::other(bad)))?;
    Ok(Box::new(TlsConnector::from(config).connect(name, stream).await.map_err(ConnectError::Tls)?))
}
