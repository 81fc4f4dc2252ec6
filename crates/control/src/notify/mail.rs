//! Sends email over SMTP.

use drawgate_model::Secret;
use drawgate_storage::outbox;
use lettre::message::header::ContentType;
use lettre::message::{Mailbox, Message};
use lettre::{Address, AsyncSmtpTransport, AsyncTransport, Tokio1Executor};

use super::courier::Undelivered;
use super::{LETTER, Letter};
use crate::Control;

#[derive(Clone)]
pub struct Mailer {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
}

/// As the transport reads the URL: only the query's first `tls` counts.
fn requires_tls(url: &str) -> bool {
    let query = url.split('#').next().and_then(|url| url.split_once('?')).unwrap_or_default().1;
    let tls = form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "tls");
    url.starts_with("smtps:") || tls.is_some_and(|(_, value)| value == "required")
}

impl Mailer {
    /// An error names the setting at fault.
    pub fn new(url: &Secret, from: &str) -> Result<Self, String> {
        let (url, advice) =
            (url.expose(), "smtp.url: expected smtps://USER:PASSWORD@HOST, or smtp://HOST:587?tls=required");
        let transport = AsyncSmtpTransport::<Tokio1Executor>::from_url(url).map_err(|_| advice)?.build();
        if url.contains('@') && !requires_tls(url) {
            return Err("smtp.url: a password must not travel unencrypted; use smtps://, or add ?tls=required".into());
        }
        let from = from.parse().map_err(|_| "smtp.from: expected an address, such as `APIs <apis@example.com>`")?;
        Ok(Self { transport, from })
    }

    pub(crate) fn can_reach(address: &str) -> bool {
        address.parse::<Address>().is_ok()
    }
}

impl Control {
    /// With no `smtp.url`, letters are dropped.
    pub(super) async fn send_letter(&self, message: &outbox::Message) -> Result<(), Undelivered> {
        let Some(Mailer { transport, from }) = &self.config.site.mailer else { return Ok(()) };
        let Letter { to, subject, mut text, is_sealed } =
            serde_json::from_value(message.payload.clone()).map_err(Undelivered::for_good)?;
        if is_sealed {
            text = String::from_utf8_lossy(&self.config.master_key.open(LETTER, &text).map_err(Undelivered::for_good)?)
                .into();
        }
        let email = Message::builder()
            .from(from.clone())
            .to(Mailbox::new(None, to.parse().map_err(Undelivered::for_good)?))
            .subject(subject.replace(char::is_control, " "))
            .message_id(Some(format!("<{}@{}>", message.id, from.email.domain())))
            .header(ContentType::TEXT_PLAIN)
            .body(format!("{text}\n\n-- \n{}\n{}\n", self.config.site.name, self.config.urls.control.join("/store")));
        let sent = transport.send(email.map_err(Undelivered::for_good)?).await;
        sent.map(drop).map_err(|error| Undelivered { is_final: error.is_permanent(), why: error.to_string() })
    }
}
