//! Values that add up, and their packed form. That form is stored, so it can be extended but never changed.

use std::hash::Hash;

use base64::Engine;
use base64::engine::general_purpose::{NO_PAD, STANDARD_NO_PAD};
use drawgate_model::{Id, Timestamp};
use foldhash::HashMap;

const FORMAT: u64 = 1;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("packed statistics cannot be read")]
pub struct Damaged;

pub trait Sum: Default {
    fn add(&mut self, other: &Self);

    fn write(&self, out: &mut Vec<u8>);

    /// Adds what is read, so that a query builds nothing for each row.
    fn read(&mut self, input: &mut &[u8]) -> Option<()>;

    fn packed(&self) -> String {
        let mut bytes = Vec::new();
        FORMAT.put(&mut bytes);
        self.write(&mut bytes);
        STANDARD_NO_PAD.encode(bytes)
    }

    fn add_packed(&mut self, text: &str) -> Result<(), Damaged> {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        static ENGINE: std::sync::LazyLock<base64::engine::Simd> =
            std::sync::LazyLock::new(|| base64::engine::Simd::standard(NO_PAD));
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        static ENGINE: base64::engine::GeneralPurpose =
            base64::engine::GeneralPurpose::new(&base64::alphabet::STANDARD, NO_PAD);
        let bytes = ENGINE.decode(text).map_err(|_| Damaged)?;
        let input = &mut &bytes[..];
        (u64::take(input) == Some(FORMAT) && self.read(input).is_some() && input.is_empty())
            .then_some(())
            .ok_or(Damaged)
    }

    fn unpacked(text: &str) -> Result<Self, Damaged> {
        let mut sum = Self::default();
        sum.add_packed(text).map(|()| sum)
    }
}

/// A number, or what tallies are kept by.
pub trait Piece: Sized {
    fn put(&self, out: &mut Vec<u8>);

    fn take(input: &mut &[u8]) -> Option<Self>;
}

/// LEB128.
impl Piece for u64 {
    fn put(&self, out: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    #[inline]
    fn take(input: &mut &[u8]) -> Option<Self> {
        // Nearly all are this short, and a dashboard reads millions.
        let (short, length) = match **input {
            [low @ ..0x80, ..] => (low.into(), 1),
            [low, high @ ..0x80, ..] => (u64::from(low & 0x7f) | u64::from(high) << 7, 2),
            _ => (0, 0),
        };
        if length > 0 {
            *input = &input[length..];
            return Some(short);
        }
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = *input.split_off_first()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }
}

impl Piece for bool {
    fn put(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        input.split_off_first().map(|byte| *byte != 0)
    }
}

impl Piece for Timestamp {
    fn put(&self, out: &mut Vec<u8>) {
        (self.0 as u64).put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        u64::take(input).map(|milliseconds| Self(milliseconds as i64))
    }
}

impl Piece for Id {
    fn put(&self, out: &mut Vec<u8>) {
        out.extend(self.bits().to_be_bytes());
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some(Self::from_bits(u128::from_be_bytes(input.split_off(..16)?.try_into().ok()?)))
    }
}

impl Piece for String {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        out.extend(self.bytes());
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let length = usize::try_from(u64::take(input)?).ok()?;
        Self::from_utf8(input.split_off(..length)?.to_vec()).ok()
    }
}

macro_rules! tuples {
    ($(($($name:ident $index:tt),*))*) => {$(
        impl<$($name: Piece),*> Piece for ($($name,)*) {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$index.put(out);)*
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                Some(($($name::take(input)?,)*))
            }
        }
    )*};
}

tuples!((A 0, B 1) (A 0, B 1, C 2));

/// A sum for each key.
pub type Tallies<K, V> = HashMap<K, V>;

impl<K: Piece + Clone + Eq + Hash, V: Sum> Sum for Tallies<K, V> {
    fn add(&mut self, other: &Self) {
        other.iter().for_each(|(key, value)| self.entry(key.clone()).or_default().add(value));
    }

    fn write(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        for (key, value) in self {
            key.put(out);
            value.write(out);
        }
    }

    fn read(&mut self, input: &mut &[u8]) -> Option<()> {
        (0..u64::take(input)?).try_for_each(|_| self.entry(K::take(input)?).or_default().read(input))
    }
}

/// For a struct whose fields are sums. They are packed in the order given.
macro_rules! sum_of {
    ($type:ty { $($field:ident),* }) => {
        impl $crate::Sum for $type {
            fn add(&mut self, other: &Self) {
                $(self.$field.add(&other.$field);)*
            }

            fn write(&self, out: &mut Vec<u8>) {
                $(self.$field.write(out);)*
            }

            fn read(&mut self, input: &mut &[u8]) -> Option<()> {
                $(self.$field.read(input)?;)*
                Some(())
            }
        }
    };
}

pub(crate) use sum_of;
