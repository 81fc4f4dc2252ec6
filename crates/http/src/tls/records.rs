//! Encrypts and decrypts TLS records with rustls, in buffers that the caller lends. This module does no I/O.

use std::io::{self, IoSlice};
use std::sync::Arc;

use rustls::server::{ServerConnectionData, UnbufferedServerConnection};
use rustls::unbuffered::{
    ConnectionState, EncodeError, EncodeTlsData, EncryptError, InsufficientSizeError, UnbufferedStatus, WriteTraffic,
};
use rustls::{CommonState, ServerConfig};

use crate::net::invalid_data;

/// This leaves room for the largest handshake message that rustls takes, and for a record behind it.
pub(super) const MAX_PARTIAL: usize = 84 << 10;
/// One write encrypts at most this much.
const MAX_PLAINTEXT: usize = 120 << 10;
const MAX_SLICES: usize = 64;
/// This adds room for each record's header and tag, and for a change of keys.
pub(super) const MAX_CIPHERTEXT: usize = MAX_PLAINTEXT + (4 << 10);
/// Slices are copied together up to this size, which is cheaper than a record for each and hides a head's length.
const MAX_JOINED: usize = 4 << 10;

pub(super) struct Records {
    session: UnbufferedServerConnection,
    /// The start of a record or a message whose rest has not arrived.
    pub partial: Vec<u8>,
    /// What must be sent before anything else.
    pub unsent: Vec<u8>,
    /// The caller has said that it will send no more.
    pub is_ended: bool,
    /// rustls leaves it to us to stop after an error.
    has_failed: bool,
}

impl Records {
    pub(super) fn new(config: Arc<ServerConfig>) -> io::Result<Self> {
        let session = UnbufferedServerConnection::new(config).map_err(invalid_data)?;
        Ok(Self { session, partial: Vec::new(), unsent: Vec::new(), is_ended: false, has_failed: false })
    }

    pub(super) fn session(&self) -> &CommonState {
        &self.session
    }

    /// Decrypts `incoming`, which must start with a copy of `partial`. `take` gets each piece of plaintext, with a bound
    /// on the length of those that follow.
    pub(super) fn decrypt(&mut self, incoming: &mut [u8], take: impl FnMut(&[u8], usize)) -> io::Result<()> {
        self.check()?;
        let outcome = self.decrypt_whole_records(incoming, take).and_then(|used| match &incoming[used..] {
            _ if self.is_ended => Ok(Vec::new()),
            rest if rest.len() <= MAX_PARTIAL => Ok(rest.to_vec()),
            _ => Err(invalid_data("a TLS message is too large")),
        });
        self.has_failed = outcome.is_err();
        // rustls gives the alert for a failure before it reads anything more.
        while self.has_failed
            && self.session.wants_write()
            && let Ok(ConnectionState::EncodeTlsData(data)) = self.session.process_tls_records(&mut []).state
        {
            queue(data, &mut self.unsent)?;
        }
        outcome.map(|rest| self.partial = rest)
    }

    /// Returns the number of bytes that it has used.
    fn decrypt_whole_records(&mut self, incoming: &mut [u8], mut take: impl FnMut(&[u8], usize)) -> io::Result<usize> {
        let length = incoming.len();
        let mut used = 0;
        loop {
            let UnbufferedStatus { discard, state } = self.session.process_tls_records(&mut incoming[used..]);
            used += discard;
            match state.map_err(invalid_data)? {
                ConnectionState::ReadTraffic(mut traffic) => {
                    while let Some(record) = traffic.next_record().transpose().map_err(invalid_data)? {
                        used += record.discard;
                        take(record.payload, length - used);
                    }
                }
                ConnectionState::EncodeTlsData(data) => queue(data, &mut self.unsent)?,
                ConnectionState::TransmitTlsData(data) => {
                    data.done();
                    // Nothing whole is left, and each further look counts refused early data against its limit again.
                    if self.session.is_handshaking() {
                        return Ok(used);
                    }
                }
                ConnectionState::PeerClosed => self.is_ended = true,
                ConnectionState::WriteTraffic(_) | ConnectionState::BlockedHandshake | ConnectionState::Closed => {
                    return Ok(used);
                }
                _ => return Err(invalid_data("early data was not offered")),
            }
        }
    }

    /// Returns how much of `slices` it took and how much of `ciphertext` it filled. `ciphertext` must have room for
    /// [`MAX_CIPHERTEXT`] bytes.
    pub(super) fn encrypt(&mut self, slices: &[IoSlice<'_>], ciphertext: &mut [u8]) -> io::Result<(usize, usize)> {
        self.write(|mut traffic| {
            let mut taken = 0;
            let mut filled = 0;
            let mut joined = Vec::new();
            let mut encrypt = |bytes: &[u8]| traffic.encrypt(bytes, &mut ciphertext[filled..]).map(|it| filled += it);
            for slice in slices.iter().filter(|slice| !slice.is_empty()).take(MAX_SLICES) {
                let mut bytes = &slice[..slice.len().min(MAX_PLAINTEXT - taken)];
                taken += bytes.len();
                if !joined.is_empty() && joined.len() + bytes.len() > MAX_JOINED {
                    let (filling, rest) = bytes.split_at(MAX_JOINED - joined.len());
                    joined.extend_from_slice(filling);
                    encrypt(&joined)?;
                    joined.clear();
                    bytes = rest;
                }
                if bytes.len() > MAX_JOINED || slices.len() == 1 {
                    encrypt(bytes)?
                } else {
                    joined.extend_from_slice(bytes)
                }
            }
            if !joined.is_empty() {
                encrypt(&joined)?;
            }
            Ok((taken, filled))
        })
    }

    /// Queues `close_notify`, which tells the caller that nothing was cut off. A failed session sends none.
    pub(super) fn close(&mut self, ciphertext: &mut [u8]) {
        let filled = self.write(|mut traffic| traffic.queue_close_notify(ciphertext));
        self.unsent.extend_from_slice(&ciphertext[..filled.unwrap_or(0)]);
    }

    /// `partial` holds no whole record, so rustls has nothing to read before it lets us write.
    fn write<T>(
        &mut self,
        write: impl FnOnce(WriteTraffic<'_, ServerConnectionData>) -> Result<T, EncryptError>,
    ) -> io::Result<T> {
        self.check()?;
        let outcome = match self.session.process_tls_records(&mut self.partial) {
            UnbufferedStatus { discard: 0, state: Ok(ConnectionState::WriteTraffic(traffic)) } => {
                write(traffic).map_err(io::Error::other)
            }
            _ => Err(io::ErrorKind::BrokenPipe.into()),
        };
        self.has_failed = outcome.is_err();
        outcome
    }

    pub(super) fn check(&self) -> io::Result<()> {
        if self.has_failed { Err(invalid_data("the TLS session has failed")) } else { Ok(()) }
    }
}

fn queue(mut data: EncodeTlsData<'_, ServerConnectionData>, unsent: &mut Vec<u8>) -> io::Result<()> {
    let start = unsent.len();
    if let Err(EncodeError::InsufficientSize(InsufficientSizeError { required_size })) = data.encode(&mut []) {
        unsent.resize(start + required_size, 0);
        data.encode(&mut unsent[start..]).map_err(io::Error::other)?;
    }
    Ok(())
}
