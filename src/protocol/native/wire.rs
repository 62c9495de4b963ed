//! The values that bodies are made of. Every length is checked against the bytes that remain.

use bytes::BufMut;

use super::{Failure, violation};
use crate::cql::Value;
use crate::db::Consistency;

type Result<T> = std::result::Result<T, Failure>;

#[derive(Clone, Copy)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).map_or_else(|| violation("a value runs past the end of the frame"), Ok)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N).map(crate::model::ordered::padded)
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub fn short(&mut self) -> Result<u16> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn int(&mut self) -> Result<i32> {
        self.array().map(i32::from_be_bytes)
    }

    pub fn long(&mut self) -> Result<i64> {
        self.array().map(i64::from_be_bytes)
    }

    #[inline]
    pub fn short_bytes(&mut self) -> Result<&'a [u8]> {
        self.short().and_then(|length| self.take(length.into()))
    }

    /// `None` is null.
    #[inline]
    pub fn bytes(&mut self) -> Result<Option<&'a [u8]>> {
        usize::try_from(self.int()?).ok().map(|length| self.take(length)).transpose()
    }

    pub fn string(&mut self) -> Result<&'a str> {
        self.short_bytes().and_then(text)
    }

    pub fn long_string(&mut self) -> Result<&'a str> {
        text(self.bytes()?.unwrap_or_default())
    }

    #[inline]
    pub fn value(&mut self, version: u8) -> Result<Value<'a>> {
        Ok(match self.int()? {
            length @ 0.. => Value::Bytes(self.take(length as usize)?),
            -2 if version >= 4 => Value::Unset,
            _ => Value::Null,
        })
    }

    #[inline]
    pub fn consistency(&mut self) -> Result<Consistency> {
        let code = self.short()?;
        Consistency::ALL
            .get(usize::from(code))
            .copied()
            .map_or_else(|| violation(format!("unknown consistency level {code}")), Ok)
    }

    /// A 16-bit count, and that many items.
    #[inline]
    pub fn list<T, C: FromIterator<T>>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<C> {
        (0..self.short()?).map(|_| item(self)).collect()
    }
}

pub fn text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).or_else(|_| violation("a string is not UTF-8"))
}

pub trait Write: BufMut {
    fn put_short_bytes(&mut self, bytes: &[u8]) {
        self.put_u16(bytes.len() as u16);
        self.put_slice(bytes);
    }

    /// It is cut to the 65,535 bytes that the protocol allows.
    #[inline]
    fn put_string(&mut self, text: &str) {
        self.put_short_bytes(&text.as_bytes()[..text.floor_char_boundary(u16::MAX.into())]);
    }

    fn put_sized(&mut self, bytes: &[u8]) {
        self.put_u32(bytes.len() as u32);
        self.put_slice(bytes);
    }
}

impl Write for Vec<u8> {}
