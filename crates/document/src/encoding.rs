//! Turns a file's bytes into text: UTF-8 or UTF-16, with or without a byte order mark.

use std::borrow::Cow;

use crate::{Fault, Position};

pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Fault> {
    match bytes {
        [0xEF, 0xBB, 0xBF, rest @ ..] => utf8(rest),
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        // Without a mark, the zero half of a first ASCII character gives the order away (YAML 1.2, 5.2).
        [1..=255, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0, 1..=255, ..] => utf16(bytes, u16::from_be_bytes),
        _ => utf8(bytes),
    }
}

fn utf8(bytes: &[u8]) -> Result<Cow<'_, str>, Fault> {
    std::str::from_utf8(bytes).map(Cow::Borrowed).map_err(|error| {
        let (before, bad) = bytes.split_at(error.valid_up_to());
        Fault::new(format!("byte 0x{:02X} is not UTF-8; save the file as UTF-8", bad[0]))
            .at(end_of(&String::from_utf8_lossy(before)))
    })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Cow<'static, str>, Fault> {
    let damaged = |before: &str| Fault::new("the UTF-16 text is damaged here").at(end_of(before));
    let (pairs, odd) = bytes.as_chunks::<2>();
    let mut text = String::with_capacity(pairs.len());
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(character.map_err(|_| damaged(&text))?);
    }
    if odd.is_empty() { Ok(Cow::Owned(text)) } else { Err(damaged(&text)) }
}

fn end_of(text: &str) -> Position {
    let last_line = text.rsplit('\n').next().unwrap_or_default();
    Position { line: text.matches('\n').count() as u32 + 1, column: last_line.chars().count() as u32 + 1 }
}
