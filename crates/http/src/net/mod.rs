//! Sockets, toward callers and backends alike.

mod batch;
mod read;
mod socket;
mod stream;
mod vectored;

pub use batch::WriteBatcher;
pub use read::Transport;
pub(crate) use read::{SCRATCH_SIZE, append, invalid_data, move_into, poll_arrived, with_scratch};
pub(crate) use socket::Socket;
pub use stream::Upgraded;
pub(crate) use stream::{SharedStream, Stream};
pub(crate) use vectored::VectoredStream;
