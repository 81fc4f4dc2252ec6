//! What users send, and what they expect back.

use std::sync::Arc;

use crate::Result;
use crate::options::Expect;

pub trait Script: Send + Sync {
    /// `kept` is what this user has kept of earlier replies.
    fn write(&self, turn: u64, kept: &str, request: &mut Vec<u8>);
    fn check(&self, status: u16, body: &[u8], kept: &mut String) -> Result<()>;
}

/// The benchmark's message, of exactly this size, and the same with its members swapped.
pub fn message(size: u32) -> [String; 2] {
    let first = format!("\"size\":\"{size}B\"");
    let filler = ('0'..='9')
        .chain('A'..='Z')
        .chain('a'..='z')
        .cycle()
        .take(size as usize - first.len() - "{,\"payload\":\"\"}".len());
    let second = format!("\"payload\":\"{}\"", filler.collect::<String>());
    [format!("{{{first},{second}}}"), format!("{{{second},{first}}}")]
}

/// A request's head. Each of `headers` ends its own line.
pub fn post(host: &str, target: &str, headers: &str, media_type: &str, length: usize) -> String {
    format!(
        "POST {target} HTTP/1.1\r\nHost: {host}\r\n{headers}Content-Type: {media_type}\r\nContent-Length: {length}\r\n\r\n"
    )
}

impl dyn Script {
    pub fn refusal(status: u16, body: &[u8]) -> crate::Error {
        format!("status {status} and {:?}", String::from_utf8_lossy(&body[..body.len().min(300)])).into()
    }
}

/// The message, to each target with its headers in turn.
pub struct Calls {
    heads: Vec<String>,
    body: String,
    expected: Option<String>,
}

impl Calls {
    pub fn new(host: &str, calls: &[(String, String)], size: u32, expect: Expect) -> Arc<Self> {
        let [body, swapped] = message(size);
        let expected = match expect {
            Expect::Echo => Some(body.clone()),
            Expect::Mediation => Some(swapped),
            Expect::Success => None,
        };
        let heads = calls.iter().map(|(target, headers)| post(host, target, headers, "application/json", body.len()));
        Arc::new(Self { heads: heads.collect(), body, expected })
    }

    pub fn with_tokens(target: &str, tokens: &[String], size: u32, expect: Expect) -> Arc<Self> {
        let calls: Vec<_> =
            tokens.iter().map(|token| (target.into(), format!("Authorization: Bearer {token}\r\n"))).collect();
        Self::new("localhost", &calls, size, expect)
    }
}

impl Script for Calls {
    fn write(&self, turn: u64, _: &str, request: &mut Vec<u8>) {
        request.extend_from_slice(self.heads[turn as usize % self.heads.len()].as_bytes());
        request.extend_from_slice(self.body.as_bytes());
    }

    fn check(&self, status: u16, body: &[u8], _: &mut String) -> Result<()> {
        match &self.expected {
            _ if !(200..300).contains(&status) => Err(<dyn Script>::refusal(status, body)),
            Some(expected) if expected.as_bytes() != body => {
                Err(format!("another body than expected: {}", <dyn Script>::refusal(status, body)).into())
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_message_has_exactly_its_size() {
        let [plain, swapped] = super::message(50);
        assert_eq!(
            [&*plain, &*swapped],
            [
                r#"{"size":"50B","payload":"0123456789ABCDEFGHIJKLM"}"#,
                r#"{"payload":"0123456789ABCDEFGHIJKLM","size":"50B"}"#
            ]
        );
        assert_eq!([1024, 102_400].map(|size| super::message(size)[1].len()), [1024, 102_400]);
    }
}
