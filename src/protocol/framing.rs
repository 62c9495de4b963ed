//! What a connection needs of a protocol to cut its bytes into requests.

use bytes::{Buf, BytesMut};
use tokio_util::codec::Decoder;

pub enum Incoming<M> {
    Whole(M),
    /// The header of a request over the size limit, and its size so far. The rest is thrown away.
    TooLarge(M, usize),
}

/// It never reserves memory: the buffer grows only with the bytes that have arrived.
pub trait Framing: Decoder<Item = Incoming<Self::Message>, Error: std::error::Error + Send + Sync + 'static> {
    type Message;
    /// The least that a buffer is given.
    const FIRST_BUFFER_BYTES: usize;

    fn is_inside_message(&self, buffer: &BytesMut) -> bool;

    /// How many more bytes the current frame claims to have.
    fn missing(&self, buffer: &BytesMut) -> Option<usize>;

    /// Gives up on the current request, and returns its header so that it can be answered. `None`
    /// if the header is not all there yet.
    fn abandon(&mut self, buffer: &mut BytesMut) -> Result<Option<Self::Message>, Self::Error>;
}

/// Throws away what has arrived of the `left` bytes of a refused request.
pub(super) fn discard(left: &mut usize, buffer: &mut BytesMut) {
    let length = buffer.len().min(*left);
    buffer.advance(length);
    *left -= length;
}
