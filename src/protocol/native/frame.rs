//! A frame's header, and the compression of its body.

use std::io;

use bytes::{Buf, BytesMut};
use tokio_util::codec::Decoder;

use super::{Failure, violation};
use crate::protocol::framing::{Framing, Incoming, discard};

/// The bit of the version byte that is set from server to client.
const RESPONSE: u8 = 0x80;
/// Shorter bodies are sent as they are.
const COMPRESSED_FROM_BYTES: usize = 512;
/// No byte of LZ4 or Snappy stands for more than this many.
const MAX_EXPANSION_RATIO: usize = 255;

pub mod flag {
    pub const COMPRESSED: u8 = 1;
    pub const TRACING: u8 = 2;
    pub const CUSTOM_PAYLOAD: u8 = 4;
    pub const WARNING: u8 = 8;
}

pub mod opcode {
    pub const ERROR: u8 = 0;
    pub const STARTUP: u8 = 1;
    pub const READY: u8 = 2;
    pub const AUTHENTICATE: u8 = 3;
    pub const CREDENTIALS: u8 = 4;
    pub const OPTIONS: u8 = 5;
    pub const SUPPORTED: u8 = 6;
    pub const QUERY: u8 = 7;
    pub const RESULT: u8 = 8;
    pub const PREPARE: u8 = 9;
    pub const EXECUTE: u8 = 10;
    pub const REGISTER: u8 = 11;
    pub const EVENT: u8 = 12;
    pub const BATCH: u8 = 13;
    pub const AUTH_RESPONSE: u8 = 15;
    pub const AUTH_SUCCESS: u8 = 16;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FrameHeader {
    /// Without the bit for the direction.
    pub version: u8,
    pub flags: u8,
    pub stream: i16,
    pub opcode: u8,
}

#[derive(Debug)]
pub struct Frame {
    pub frame_header: FrameHeader,
    pub body: BytesMut,
}

impl FrameHeader {
    /// With the size of the header and of the body, if the header is all there.
    #[inline]
    pub fn parse(bytes: &[u8]) -> Option<(Self, usize, usize)> {
        let (version, flags, stream, rest) = match *bytes {
            [version, flags, stream, ref rest @ ..] if version & !RESPONSE < 3 => {
                (version, flags, stream.cast_signed().into(), rest)
            }
            [version, flags, high, low, ref rest @ ..] => (version, flags, i16::from_be_bytes([high, low]), rest),
            _ => return None,
        };
        let &[opcode, length @ ..]: &[u8; 5] = rest.first_chunk()?;
        let frame_header = Self { version: version & !RESPONSE, flags, stream, opcode };
        Some((frame_header, frame_header.size(), u32::from_be_bytes(length) as usize))
    }

    pub fn size(self) -> usize {
        if self.version < 3 { 8 } else { 9 }
    }

    /// Writes it over the start of a frame, where room was left for it.
    #[inline]
    pub fn write(self, is_response: bool, frame: &mut [u8]) {
        let length = (frame.len() - self.size()) as u32;
        let (header, [high, low]) = (&mut frame[..self.size()], self.stream.to_be_bytes());
        header[..3].copy_from_slice(&[self.version | if is_response { RESPONSE } else { 0 }, self.flags, high]);
        let end = &mut header[self.size() - 6..];
        end[..2].copy_from_slice(&[low, self.opcode]);
        end[2..].copy_from_slice(&length.to_be_bytes());
    }
}

pub struct FrameDecoder {
    limit: usize,
    /// What is still to come of a refused frame.
    discarding: usize,
}

impl FrameDecoder {
    pub fn new(limit: usize) -> Self {
        Self { limit, discarding: 0 }
    }
}

impl Decoder for FrameDecoder {
    type Item = Incoming<Frame>;
    type Error = io::Error;

    #[inline]
    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Self::Item>> {
        discard(&mut self.discarding, buffer);
        // A framed Thrift call starts with a zero, and an unframed one with the high bit.
        if let Some(0 | RESPONSE..) = buffer.first() {
            return Err(io::Error::other("it does not speak the native protocol; Thrift has a port of its own"));
        }
        let Some((frame_header, header, length)) = FrameHeader::parse(buffer) else { return Ok(None) };
        if length > self.limit {
            return Ok(self.abandon(buffer)?.map(|frame| Incoming::TooLarge(frame, length)));
        }
        Ok((buffer.len() >= header + length).then(|| {
            buffer.advance(header);
            Incoming::Whole(Frame { frame_header, body: buffer.split_to(length) })
        }))
    }
}

impl Framing for FrameDecoder {
    type Message = Frame;
    /// Many requests can be on their way at once.
    const FIRST_BUFFER_BYTES: usize = 8 << 10;

    fn is_inside_message(&self, buffer: &BytesMut) -> bool {
        !buffer.is_empty() || self.discarding > 0
    }

    fn missing(&self, buffer: &BytesMut) -> Option<usize> {
        Some(FrameHeader::parse(buffer).map_or(0, |(_, header, length)| (header + length).saturating_sub(buffer.len())))
    }

    fn abandon(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Frame>> {
        Ok(FrameHeader::parse(buffer).map(|(frame_header, header, length)| {
            self.discarding = header + length;
            discard(&mut self.discarding, buffer);
            Frame { frame_header, body: BytesMut::new() }
        }))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Compression {
    Lz4,
    Snappy,
}

impl Compression {
    pub const NAMES: [(&str, Self); 2] = [("lz4", Self::Lz4), ("snappy", Self::Snappy)];

    /// What a compressed body claims to hold.
    pub fn claimed_size(self, body: &[u8]) -> Option<usize> {
        let size = match self {
            Self::Lz4 => u32::from_be_bytes(*body.first_chunk()?) as usize,
            Self::Snappy => snap::raw::decompress_len(body).ok()?,
        };
        (size / MAX_EXPANSION_RATIO <= body.len()).then_some(size)
    }

    pub fn decompress(self, body: &[u8], size: usize) -> Result<Vec<u8>, Failure> {
        let mut plain = vec![0; size];
        let written = match self {
            Self::Lz4 => lz4_flex::block::decompress_into(&body[4..], &mut plain).ok(),
            Self::Snappy => snap::raw::Decoder::new().decompress(body, &mut plain).ok(),
        };
        if written == Some(size) { Ok(plain) } else { violation(format!("the body is not valid {self:?}")) }
    }

    /// Compresses what follows the header, if that is worth it, and says whether it did.
    pub fn compress(self, frame: &mut Vec<u8>, header: usize) -> bool {
        let body = &frame[header..];
        let packed = match self {
            _ if body.len() < COMPRESSED_FROM_BYTES => None,
            Self::Lz4 => Some([&(body.len() as u32).to_be_bytes()[..], &lz4_flex::block::compress(body)].concat()),
            Self::Snappy => snap::raw::Encoder::new().compress_vec(body).ok(),
        };
        packed.filter(|packed| packed.len() < body.len()).map(|packed| _ = frame.splice(header.., packed)).is_some()
    }
}
