use super::{Malformed, Result, Skipper, VERSION_1, kind};

/// A cursor over one message. It is `Copy`, so a position can be kept and read again.
#[derive(Debug, Clone, Copy)]
pub struct Reader<'a> {
    rest: &'a [u8],
}

#[derive(Debug, Clone, Copy)]
pub struct Header<'a> {
    pub method: &'a str,
    pub message_type: u8,
    pub sequence: i32,
}

impl<'a> Reader<'a> {
    pub fn new(message: &'a [u8]) -> Self {
        Self { rest: message }
    }

    pub fn remaining(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    pub fn header(&mut self) -> Result<Header<'a>> {
        let (method, message_type, sequence) = self.read_raw_header()?;
        Ok(Header { method: str::from_utf8(method).map_err(|_| Malformed::NotUtf8)?, message_type, sequence })
    }

    /// Reads a versioned header, or the older kind that starts with the method's name. Returns that name,
    /// the message type and the sequence number.
    #[inline]
    pub fn read_raw_header(&mut self) -> Result<(&'a [u8], u8, i32)> {
        if self.rest.first().is_some_and(|first| first & 0x80 == 0) {
            return Ok((self.binary()?, self.byte()?, self.i32()?));
        }
        let word = self.i32()?.cast_unsigned();
        if word & 0xffff_0000 != VERSION_1 {
            return Err(Malformed::BadVersion);
        }
        Ok((self.binary()?, word as u8, self.i32()?))
    }

    #[inline]
    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (head, rest) = self.rest.split_first_chunk().ok_or(Malformed::Truncated)?;
        self.rest = rest;
        Ok(*head)
    }

    #[inline]
    pub(super) fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..length).ok_or(Malformed::Truncated)
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub fn bool(&mut self) -> Result<bool> {
        self.byte().map(|byte| byte != 0)
    }

    #[inline]
    pub fn i32(&mut self) -> Result<i32> {
        self.array().map(i32::from_be_bytes)
    }

    #[inline]
    pub fn i64(&mut self) -> Result<i64> {
        self.array().map(i64::from_be_bytes)
    }

    #[inline]
    pub(super) fn length(&mut self) -> Result<usize> {
        usize::try_from(self.i32()?).map_err(|_| Malformed::NegativeLength)
    }

    #[inline]
    pub fn binary(&mut self) -> Result<&'a [u8]> {
        let length = self.length()?;
        self.take(length)
    }

    #[inline]
    pub fn text(&mut self) -> Result<&'a str> {
        str::from_utf8(self.binary()?).map_err(|_| Malformed::NotUtf8)
    }

    /// The id and type code of a struct's next field, or `None` at its end.
    #[inline]
    pub fn field(&mut self) -> Result<Option<(i16, u8)>> {
        match self.byte()? {
            kind::STOP => Ok(None),
            code => Ok(Some((i16::from_be_bytes(self.array()?), code))),
        }
    }

    /// The length of a list of `element`s.
    #[inline]
    pub fn list(&mut self, element: u8) -> Result<usize> {
        self.container([element])
    }

    /// The length of a map from `key` to `value`.
    #[inline]
    pub fn map(&mut self, key: u8, value: u8) -> Result<usize> {
        self.container([key, value])
    }

    #[inline]
    fn container<const N: usize>(&mut self, expected: [u8; N]) -> Result<usize> {
        let (codes, count) = self.any_container::<N>()?;
        match codes.into_iter().zip(expected).find(|(code, expected)| code != expected) {
            Some((code, _)) if count > 0 => Err(Malformed::ElementType(code)),
            _ => Ok(count),
        }
    }

    #[inline]
    pub(super) fn any_container<const N: usize>(&mut self) -> Result<([u8; N], usize)> {
        let codes = self.array()?;
        let count = self.length()?;
        // Every element takes at least a byte.
        if count > self.rest.len() { Err(Malformed::Truncated) } else { Ok((codes, count)) }
    }

    /// Passes over one value.
    pub fn skip(&mut self, code: u8) -> Result<()> {
        Skipper::new(code).resume(self)
    }
}
