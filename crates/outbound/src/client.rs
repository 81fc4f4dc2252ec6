//! One request on a connection of its own, for calls that are rare.

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::rt::TokioIo;

use crate::Io;

#[derive(Debug, thiserror::Error)]
#[error("the exchange failed: {0}")]
pub struct FetchError(Box<dyn std::error::Error + Send + Sync>);

/// Sends a request that has its `Host` and an origin-form URI, and reads at most `limit` bytes of the answer.
pub async fn fetch(io: Box<dyn Io>, request: Request<Bytes>, limit: usize) -> Result<Response<Bytes>, FetchError> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(io)).await.map_err(|it| FetchError(it.into()))?;
    let exchange = async move {
        let (head, body) = sender.send_request(request.map(Full::new)).await?.into_parts();
        Ok(Response::from_parts(head, Limited::new(body, limit).collect().await?.to_bytes()))
    };
    // Whatever goes wrong with the connection also reaches the exchange.
    tokio::join!(exchange, connection).0.map_err(FetchError)
}
