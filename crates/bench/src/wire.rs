//! Reads HTTP/1.1 messages with little work, so that the load and the backend leave the server something to do.

use std::io;
use std::ops::Range;

use tokio::io::{AsyncRead, AsyncReadExt};

const LARGEST: usize = 16 << 20;

#[derive(Default)]
pub struct Inbox {
    bytes: Vec<u8>,
    /// Where the last message ended.
    end: usize,
}

pub struct Message<'m> {
    /// 0 for a request.
    pub status: u16,
    pub body: &'m [u8],
    pub closes: bool,
}

enum Framing {
    Length(usize),
    Chunks,
    UntilClosed,
}

fn invalid(why: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why.to_string())
}

/// The head's length, the status, the framing, and whether the connection ends. None until the head is whole.
fn head(bytes: &[u8], is_reply: bool) -> io::Result<Option<(usize, u16, Framing, bool)>> {
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let (parsed, status, version) = if is_reply {
        let mut reply = httparse::Response::new(&mut headers);
        (reply.parse(bytes), reply.code.unwrap_or(0), reply.version)
    } else {
        let mut request = httparse::Request::new(&mut headers);
        (request.parse(bytes), 0, request.version)
    };
    let httparse::Status::Complete(length) = parsed.map_err(invalid)? else { return Ok(None) };
    let value = |name: &str| {
        headers
            .iter()
            .take_while(|it| !it.name.is_empty())
            .find(|it| it.name.eq_ignore_ascii_case(name))
            .map(|it| it.value)
    };
    let framing = match (value("transfer-encoding"), value("content-length")) {
        _ if matches!(status, 100..200 | 204 | 304) => Framing::Length(0),
        (Some(_), _) => Framing::Chunks,
        (_, Some(digits)) => {
            Framing::Length(String::from_utf8_lossy(digits).trim().parse::<u32>().map_err(invalid)? as usize)
        }
        _ if is_reply => Framing::UntilClosed,
        _ => Framing::Length(0),
    };
    let closes = value("connection").map_or(version == Some(0), |it| it.eq_ignore_ascii_case(b"close"));
    Ok(Some((length, status, framing, closes)))
}

impl Inbox {
    /// False at the end of the stream.
    async fn more(&mut self, io: &mut (impl AsyncRead + Unpin)) -> io::Result<bool> {
        if self.bytes.len() > LARGEST {
            return Err(invalid("a message is larger than 16 MiB"));
        }
        self.bytes.reserve(4096);
        Ok(io.read_buf(&mut self.bytes).await? > 0)
    }

    async fn fill(&mut self, io: &mut (impl AsyncRead + Unpin), length: usize) -> io::Result<()> {
        self.bytes.reserve(length.min(LARGEST).saturating_sub(self.bytes.len()));
        while self.bytes.len() < length {
            if !self.more(io).await? {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(())
    }

    pub async fn read(&mut self, io: &mut (impl AsyncRead + Unpin), is_reply: bool) -> io::Result<Message<'_>> {
        self.bytes.drain(..std::mem::take(&mut self.end));
        let (start, status, framing, mut closes) = loop {
            match head(&self.bytes, is_reply)? {
                Some((length, 100..200, ..)) => drop(self.bytes.drain(..length)),
                Some(head) => break head,
                None => self.fill(io, self.bytes.len() + 1).await?,
            }
        };
        let body = match framing {
            Framing::Length(length) => self.fill(io, start + length).await.map(|()| start..start + length)?,
            Framing::Chunks => self.chunks(io, start).await?,
            Framing::UntilClosed => {
                while self.more(io).await? {}
                closes = true;
                start..self.bytes.len()
            }
        };
        self.end = self.end.max(body.end);
        Ok(Message { status, body: &self.bytes[body], closes })
    }

    /// Moves the chunks together.
    async fn chunks(&mut self, io: &mut (impl AsyncRead + Unpin), start: usize) -> io::Result<Range<usize>> {
        let (mut at, mut body) = (start, start..start);
        loop {
            let httparse::Status::Complete((line, size)) =
                httparse::parse_chunk_size(&self.bytes[at..]).map_err(invalid)?
            else {
                self.fill(io, self.bytes.len() + 1).await?;
                continue;
            };
            let (from, size) = (at + line, size.min(2 * LARGEST as u64) as usize);
            if size == 0 {
                // Trailers end at an empty line.
                loop {
                    if let Some(found) = self.bytes[from - 2..].windows(4).position(|it| it == b"\r\n\r\n") {
                        self.end = from + found + 2;
                        return Ok(body);
                    }
                    self.fill(io, self.bytes.len() + 1).await?;
                }
            }
            self.fill(io, from + size + 2).await?;
            self.bytes.copy_within(from..from + size, body.end);
            (at, body.end) = (from + size + 2, body.end + size);
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncWriteExt;

    use super::*;

    #[tokio::test]
    async fn replies_read_the_same_in_every_framing_and_in_pieces_of_any_size() {
        let stream = "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nabcHTTP/1.1 204 No Content\r\n\r\n\
            HTTP/1.1 201 Created\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nde\r\n1;x=y\r\nf\r\n0\r\nSum: 1\r\n\r\n\
            HTTP/1.1 202 Accepted\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\nHTTP/1.0 401 No\r\n\r\nrest";
        for piece in 1..40 {
            let ((mut reader, mut writer), mut inbox) = (tokio::io::duplex(piece), Inbox::default());
            tokio::spawn(async move { writer.write_all(stream.as_bytes()).await });
            for expected in
                [(200, "abc", false), (204, "", false), (201, "def", false), (202, "", false), (401, "rest", true)]
            {
                let reply = inbox.read(&mut reader, true).await.expect("a reply");
                assert_eq!((reply.status, &*String::from_utf8_lossy(reply.body), reply.closes), expected);
            }
        }
    }
}
