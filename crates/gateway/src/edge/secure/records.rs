//! Drives rustls over buffers that are not its own. No I/O.

use std::io::{self, IoSlice};
use std::sync::Arc;

use rustls::server::{ServerConnectionData, UnbufferedServerConnection};
use rustls::unbuffered::{
    ConnectionState, EncodeError, EncodeTlsData, EncryptError, InsufficientSizeError, UnbufferedStatus, WriteTraffic,
};
use rustls::{CommonState, ServerConfig};

use crate::wire::invalid;

/// The largest handshake message that rustls takes, and a record behind it.
pub(super) const MOST_HELD: usize = 84 << 10;
/// Of one write.
const MOST_PLAINTEXT: usize = 120 << 10;
const MOST_SLICES: usize = 64;
/// With each record's header and tag, and a change of keys.
pub(super) const MOST_SEALED: usize = MOST_PLAINTEXT + (4 << 10);
/// Slices are copied together up to this size, which is cheaper than a record for each and hides a head's length.
const JOINED: usize = 4 << 10;

pub(super) struct Records {
    session: UnbufferedServerConnection,
    /// What has arrived and is not whole yet.
    pub held: Vec<u8>,
    /// What must be sent before anything else.
    pub unsent: Vec<u8>,
    /// The caller has said that it will send no more.
    pub is_ended: bool,
    /// rustls leaves it to us to stop after an error.
    has_failed: bool,
}

impl Records {
    pub(super) fn new(config: Arc<ServerConfig>) -> io::Result<Self> {
        let session = UnbufferedServerConnection::new(config).map_err(invalid)?;
        Ok(Self { session, held: Vec::new(), unsent: Vec::new(), is_ended: false, has_failed: false })
    }

    pub(super) fn session(&self) -> &CommonState {
        &self.session
    }

    /// `incoming` starts with a copy of what is held. `take` gets each piece of plaintext, and a bound on what follows.
    pub(super) fn open(&mut self, incoming: &mut [u8], take: impl FnMut(&[u8], usize)) -> io::Result<()> {
        self.check()?;
        let outcome = self.open_whole(incoming, take).and_then(|used| match &incoming[used..] {
            _ if self.is_ended => Ok(Vec::new()),
            rest if rest.len() <= MOST_HELD => Ok(rest.to_vec()),
            _ => Err(invalid("a TLS message is too large")),
        });
        self.has_failed = outcome.is_err();
        // The alert that says why. It is given before anything more is read.
        while self.has_failed
            && self.session.wants_write()
            && let Ok(ConnectionState::EncodeTlsData(data)) = self.session.process_tls_records(&mut []).state
        {
            queue(data, &mut self.unsent)?;
        }
        outcome.map(|rest| self.held = rest)
    }

    /// Gives the number of bytes that are done with.
    fn open_whole(&mut self, incoming: &mut [u8], mut take: impl FnMut(&[u8], usize)) -> io::Result<usize> {
        let (length, mut used) = (incoming.len(), 0);
        loop {
            let UnbufferedStatus { discard, state } = self.session.process_tls_records(&mut incoming[used..]);
            used += discard;
            match state.map_err(invalid)? {
                ConnectionState::ReadTraffic(mut traffic) => {
                    while let Some(record) = traffic.next_record().transpose().map_err(invalid)? {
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
                _ => return Err(invalid("early data was not offered")),
            }
        }
    }

    /// Gives how much of `slices` was taken, and how much of `sealed` was filled. That must have [`MOST_SEALED`] bytes.
    pub(super) fn seal(&mut self, slices: &[IoSlice<'_>], sealed: &mut [u8]) -> io::Result<(usize, usize)> {
        self.write(|mut traffic| {
            let (mut taken, mut filled, mut joined) = (0, 0, Vec::new());
            let mut encrypt = |bytes: &[u8]| traffic.encrypt(bytes, &mut sealed[filled..]).map(|it| filled += it);
            for slice in slices.iter().filter(|slice| !slice.is_empty()).take(MOST_SLICES) {
                let mut bytes = &slice[..slice.len().min(MOST_PLAINTEXT - taken)];
                taken += bytes.len();
                if !joined.is_empty() && joined.len() + bytes.len() > JOINED {
                    let (filling, rest) = bytes.split_at(JOINED - joined.len());
                    joined.extend_from_slice(filling);
                    encrypt(&joined)?;
                    joined.clear();
                    bytes = rest;
                }
                if bytes.len() > JOINED || slices.len() == 1 {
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

    /// Queues the record by which the caller knows that nothing was cut off, unless something was.
    pub(super) fn close(&mut self, sealed: &mut [u8]) {
        let filled = self.write(|mut traffic| traffic.queue_close_notify(sealed));
        self.unsent.extend_from_slice(&sealed[..filled.unwrap_or(0)]);
    }

    /// Nothing that is held is whole, so rustls has nothing to read first.
    fn write<T>(
        &mut self,
        write: impl FnOnce(WriteTraffic<'_, ServerConnectionData>) -> Result<T, EncryptError>,
    ) -> io::Result<T> {
        self.check()?;
        let outcome = match self.session.process_tls_records(&mut self.held) {
            UnbufferedStatus { discard: 0, state: Ok(ConnectionState::WriteTraffic(traffic)) } => {
                write(traffic).map_err(io::Error::other)
            }
            _ => Err(io::ErrorKind::BrokenPipe.into()),
        };
        self.has_failed = outcome.is_err();
        outcome
    }

    pub(super) fn check(&self) -> io::Result<()> {
        if self.has_failed { Err(invalid("the TLS session has failed")) } else { Ok(()) }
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
