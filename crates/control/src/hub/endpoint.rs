//! Where gateways in other processes come in, on a WebSocket.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, UPGRADE};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use drawgate_model::protocol::{Down, Up};
use drawgate_node::{ClusterSecret, Derived, Link, link, wire};
use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::time::{Instant, sleep, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::Role;

use super::Hub;

/// Longer than a change usually waits, so that a gateway that hangs is named rather than given up.
const SILENCE: Duration = Duration::from_secs(45);
/// Gateways that have lost this process try again within this time.
const RETURN: Duration = Duration::from_secs(1);

type Error = Box<dyn std::error::Error + Send + Sync>;

impl Hub {
    /// To be called just before the listeners open.
    pub fn endpoint(self: &Arc<Self>, secret: ClusterSecret) -> Router {
        self.expect_returns(RETURN);
        let hub = self.clone();
        Router::new().route(wire::PATH, get(async move |request: Request| hub.admit(secret, request)))
    }

    fn admit(self: Arc<Self>, secret: ClusterSecret, mut request: Request) -> Response {
        let (upgrade, headers) = (request.extensions_mut().remove::<OnUpgrade>(), request.headers());
        let Some(shown) = headers.get(AUTHORIZATION).and_then(|it| secret.shown_in(it.as_bytes(), |it| &it.link))
        else {
            return StatusCode::FORBIDDEN.into_response();
        };
        let Some((upgrade, challenge)) = upgrade.zip(headers.get(SEC_WEBSOCKET_KEY).map(|it| it.as_bytes())) else {
            return StatusCode::UPGRADE_REQUIRED.into_response();
        };
        let (accept, proof) = (derive_accept_key(challenge), shown.proof(challenge));
        tokio::spawn(async move {
            if let Err(error) = self.carry(upgrade, &secret, &shown).await {
                tracing::debug!(%error, "a gateway's link ended");
            }
        });
        let fields = [(CONNECTION, "upgrade"), (UPGRADE, "websocket"), (SEC_WEBSOCKET_ACCEPT, &*accept)];
        (StatusCode::SWITCHING_PROTOCOLS, fields, [(wire::PROOF_HEADER, proof)]).into_response()
    }

    async fn carry(
        self: Arc<Self>,
        upgrade: OnUpgrade,
        secret: &ClusterSecret,
        shown: &Arc<Derived>,
    ) -> Result<(), Error> {
        let socket = WebSocketStream::from_raw_socket(TokioIo::new(upgrade.await?), Role::Server, Some(wire::config()));
        let ((mut sink, mut stream), mut closing) = (socket.await.split(), self.closing.subscribe());
        let (Link::<Up, Down> { send, mut receive }, control) = link();
        tokio::spawn(self.serve(control, Some(shown.clone())));
        let write = async {
            let mut ping_at = Instant::now();
            loop {
                match tokio::time::timeout_at(ping_at, receive.recv()).await {
                    Ok(None) => return Ok(sink.close().await?),
                    Ok(Some(message)) => {
                        for frame in wire::frames(message) {
                            sink.feed(Message::text(frame?)).await?;
                        }
                    }
                    Err(_) => {
                        sink.feed(Message::Ping(Default::default())).await?;
                        ping_at = Instant::now() + wire::PING_EVERY;
                    }
                }
                sink.flush().await?;
            }
        };
        let read = async {
            while let Some(message) = timeout(SILENCE, stream.next()).await? {
                let Message::Text(text) = message? else { continue };
                // Once the hub has let go, its last word is still to be written.
                match serde_json::from_str(&text) {
                    Ok(message) => drop(send.send(message).await),
                    Err(_) => tracing::warn!("a gateway's message cannot be read; is it of a later release?"),
                }
            }
            Ok(())
        };
        let withdrawn = async {
            while secret.accepts(shown) {
                sleep(wire::PING_EVERY).await;
            }
        };
        tokio::select! {
            outcome = write => outcome,
            outcome = read => outcome,
            () = withdrawn => Err("its `cluster.secret` is no longer accepted".into()),
            _ = closing.wait_for(|is_closing| *is_closing) => Ok(()),
        }
    }
}
