//! Finds where each message ends. A connection's first bytes say which transport it uses.

use bytes::{Buf, BytesMut};
use tokio_util::codec::Decoder;

use super::wire::{Malformed, Reader, Skipper, kind};
use crate::protocol::framing::{self, Framing, discard};

/// A header is a version, a method's name and a sequence number. No name is near this long.
const MAX_HEADER_BYTES: usize = 256;

type Incoming = framing::Incoming<Message>;

pub struct Message {
    /// It starts with the header, which is known to be whole.
    pub bytes: BytesMut,
    pub framed: bool,
}

pub struct MessageDecoder {
    limit: usize,
    framed: Option<bool>,
    /// What is still to come of a refused frame.
    discarding: usize,
    /// How far an unframed message is known to go.
    scan: Option<(Skipper, usize)>,
}

#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("an unframed message was refused, and the next one cannot be found")]
    OutOfStep,
}

impl Framing for MessageDecoder {
    type Message = Message;
    const FIRST_BUFFER_BYTES: usize = 2048;

    fn is_inside_message(&self, buffer: &BytesMut) -> bool {
        !buffer.is_empty() || self.discarding > 0
    }

    fn missing(&self, buffer: &BytesMut) -> Option<usize> {
        let length = frame_length(buffer).filter(|_| self.framed == Some(true))?;
        Some((4 + length).saturating_sub(buffer.len()))
    }

    fn abandon(&mut self, buffer: &mut BytesMut) -> Result<Option<Message>, FrameError> {
        let framed = self.framed == Some(true);
        let start = if framed { 4 } else { 0 };
        let Some(header) = header_length(buffer.get(start..).unwrap_or_default())? else { return Ok(None) };
        let bytes = BytesMut::from(&buffer[start..start + header]);
        self.discarding = if framed { 4 + frame_length(buffer).unwrap_or(0) } else { usize::MAX };
        discard(&mut self.discarding, buffer);
        Ok(Some(Message { bytes, framed }))
    }
}

impl MessageDecoder {
    pub fn new(limit: usize) -> Self {
        Self { limit, framed: None, discarding: 0, scan: None }
    }

    fn framed_message(&mut self, buffer: &mut BytesMut) -> Result<Option<Incoming>, FrameError> {
        // Hector and Astyanax send an empty frame before they leave.
        while frame_length(buffer) == Some(0) {
            buffer.advance(4);
        }
        let Some(length) = frame_length(buffer) else { return Ok(None) };
        if length > self.limit {
            return Ok(self.abandon(buffer)?.map(|head| Incoming::TooLarge(head, length)));
        }
        if buffer.len() < 4 + length {
            return Ok(None);
        }
        buffer.advance(4);
        let bytes = buffer.split_to(length);
        header_length(&bytes)?.ok_or(Malformed::Truncated)?;
        Ok(Some(Incoming::Whole(Message { bytes, framed: true })))
    }

    fn unframed_message(&mut self, buffer: &mut BytesMut) -> Result<Option<Incoming>, FrameError> {
        if self.scan.is_none() {
            self.scan = header_length(buffer)?.map(|header| (Skipper::new(kind::STRUCT), header));
        }
        let Some((skipper, known)) = &mut self.scan else { return Ok(None) };
        let mut reader = Reader::new(&buffer[*known..]);
        let outcome = skipper.resume(&mut reader);
        *known = buffer.len() - reader.remaining().len();
        let length = if outcome.is_ok() { *known } else { buffer.len() };
        match outcome {
            Ok(()) | Err(Malformed::Truncated) if length > self.limit => {
                Ok(self.abandon(buffer)?.map(|head| Incoming::TooLarge(head, length)))
            }
            Ok(()) => {
                self.scan = None;
                Ok(Some(Incoming::Whole(Message { bytes: buffer.split_to(length), framed: false })))
            }
            Err(Malformed::Truncated) => Ok(None),
            Err(other) => Err(other.into()),
        }
    }
}

impl Decoder for MessageDecoder {
    type Item = Incoming;
    type Error = FrameError;

    fn decode(&mut self, buffer: &mut BytesMut) -> Result<Option<Incoming>, FrameError> {
        if self.discarding > 0 && self.framed == Some(false) {
            return Err(FrameError::OutOfStep);
        }
        discard(&mut self.discarding, buffer);
        // Unframed, a version comes first, or a length and then a name. Framed, a length is followed
        // by a version or by another length.
        self.framed = self.framed.or_else(|| {
            buffer.first_chunk().map(|&[first, _, _, _, fifth]: &[u8; 5]| first < 0x80 && !fifth.is_ascii_alphabetic())
        });
        match self.framed {
            Some(true) => self.framed_message(buffer),
            Some(false) => self.unframed_message(buffer),
            None => Ok(None),
        }
    }
}

fn frame_length(buffer: &[u8]) -> Option<usize> {
    buffer.first_chunk().map(|length| u32::from_be_bytes(*length) as usize)
}

/// `None` if more bytes could still complete it.
fn header_length(message: &[u8]) -> Result<Option<usize>, Malformed> {
    let head = &message[..message.len().min(MAX_HEADER_BYTES)];
    // The name's length comes first, or after the version.
    let name_length = frame_length(head.get(if head.first() >= Some(&0x80) { 4 } else { 0 }..).unwrap_or_default());
    if name_length.is_some_and(|length| length > MAX_HEADER_BYTES - 12) {
        return Err(Malformed::BadVersion);
    }
    let mut reader = Reader::new(head);
    match reader.read_raw_header() {
        Ok(_) => Ok(Some(head.len() - reader.remaining().len())),
        Err(Malformed::Truncated) => Ok(None),
        Err(other) => Err(other),
    }
}
