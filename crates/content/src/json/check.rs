//! Checks JSON in one pass, and notes where the members of its root are.

use super::Entry;
use crate::{Shape, Unreadable};

/// A root with more members than this is scanned again for each that is read.
const MOST_NOTED: usize = 256;

pub struct Outline {
    pub(super) members: Option<Vec<Entry>>,
}

struct Reader<'t> {
    bytes: &'t [u8],
    at: usize,
    shape: &'t Shape,
    members: Option<Vec<Entry>>,
}

/// Why not, and the limit if one was passed.
type Checked = Result<(), (&'static str, Option<usize>)>;

pub fn check(text: &str, shape: &Shape) -> Result<Outline, Unreadable> {
    let mut reader = Reader { bytes: text.as_bytes(), at: 0, shape, members: Some(Vec::new()) };
    let outcome =
        reader.value(0).and_then(|()| reader.peek().map_or(Ok(()), |_| Err(("more follows the value", None))));
    match outcome {
        Ok(()) => Ok(Outline { members: reader.members }),
        Err((why, None)) => Err(format!("not valid JSON at byte {}: {why}", reader.at).into()),
        Err((what, Some(limit))) => Err(format!("at byte {}: the limit on {what} is {limit}", reader.at).into()),
    }
}

fn within(amount: usize, limit: usize, what: &'static str) -> Checked {
    if amount <= limit { Ok(()) } else { Err((what, Some(limit))) }
}

pub(super) fn is_special(byte: u8) -> bool {
    (byte < b' ') | (byte == b'"') | (byte == b'\\')
}

impl Reader<'_> {
    /// The next byte that is not space.
    fn peek(&mut self) -> Option<u8> {
        while let Some(b' ' | b'\n' | b'\r' | b'\t') = self.bytes.get(self.at) {
            self.at += 1;
        }
        self.bytes.get(self.at).copied()
    }

    fn take(&mut self, any_of: &[u8]) -> bool {
        let found = self.bytes.get(self.at).is_some_and(|byte| any_of.contains(byte));
        self.at += usize::from(found);
        found
    }

    fn value(&mut self, depth: usize) -> Checked {
        let word = match self.peek() {
            Some(b'"') => return self.string(self.shape.text_length, "the length of a string"),
            Some(b'{') => return self.container(depth + 1, b'}'),
            Some(b'[') => return self.container(depth + 1, b']'),
            Some(b'-' | b'0'..=b'9') => return self.number(),
            Some(b't') => "true",
            Some(b'f') => "false",
            _ => "null",
        };
        if !self.bytes[self.at..].starts_with(word.as_bytes()) {
            return Err(("expected a value", None));
        }
        self.at += word.len();
        Ok(())
    }

    fn container(&mut self, depth: usize, close: u8) -> Checked {
        within(depth, self.shape.depth, "nesting")?;
        self.at += 1;
        let mut count = 0;
        while count > 0 || self.peek() != Some(close) {
            count += 1;
            if close == b'}' {
                within(count, self.shape.members, "the members of an object")?;
                self.member(depth)?;
            } else {
                within(count, self.shape.items, "the items of an array")?;
                self.value(depth)?;
            }
            match self.peek() {
                Some(b',') => self.at += 1,
                Some(byte) if byte == close => break,
                _ => return Err(("expected a comma or a closing bracket", None)),
            }
        }
        self.at += 1;
        Ok(())
    }

    fn member(&mut self, depth: usize) -> Checked {
        self.peek().filter(|byte| *byte == b'"').ok_or(("expected a member's name", None))?;
        let start = self.at;
        self.string(self.shape.name_length, "the length of a name")?;
        let name = start..self.at;
        self.peek().filter(|_| self.take(b":")).ok_or(("expected a colon", None))?;
        self.peek();
        let start = self.at;
        self.value(depth)?;
        if depth == 1 {
            self.members.take_if(|members| members.len() == MOST_NOTED);
            self.members
                .iter_mut()
                .for_each(|members| members.push(Entry { name: name.clone(), value: start..self.at }));
        }
        Ok(())
    }

    fn string(&mut self, limit: usize, what: &'static str) -> Checked {
        self.at += 1;
        let start = self.at;
        loop {
            // With no early exit inside a block, the compiler checks all its bytes at once.
            let (blocks, _) = self.bytes[self.at..].as_chunks::<32>();
            self.at += 32
                * blocks
                    .iter()
                    .take_while(|block| !block.iter().fold(false, |any, byte| any | is_special(*byte)))
                    .count();
            self.at += self.bytes[self.at..].iter().take_while(|byte| !is_special(**byte)).count();
            self.at += match &self.bytes[self.at..] {
                [b'"', ..] => break,
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'u', rest @ ..]
                    if rest.get(..4).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit)) =>
                {
                    6
                }
                _ => return Err(("a string has a control character or a bad escape, or does not end", None)),
            };
        }
        self.at += 1;
        within(self.at - start - 1, limit, what)
    }

    fn number(&mut self) -> Checked {
        self.take(b"-");
        if !self.take(b"0") {
            self.digits()?;
        }
        if self.take(b".") {
            self.digits()?;
        }
        if self.take(b"eE") {
            self.take(b"+-");
            self.digits()?;
        }
        Ok(())
    }

    fn digits(&mut self) -> Checked {
        let count = self.bytes[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count > 0 { Ok(()) } else { Err(("expected a digit", None)) }
    }
}
