//! Names in the cluster, which takes shorter ones than a subcolumn's or an index entry's can be.
//!
//! A long name is stored as its head and a hash, and its cell has the tail. Names with one head are
//! then together but out of order, so they are always read together.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

use crate::model::ordered::{self, ByteRange, SmallBytes};

/// The cluster's limit, which a counter's generation counts towards.
pub(super) const MAX_NAME_BYTES: usize = 65_535;
const HASH_BYTES: usize = 16;
pub(super) const HEAD_BYTES: usize = MAX_NAME_BYTES - HASH_BYTES;

/// The head and the tail, which is empty unless the name is long.
pub(super) fn split(name: &[u8]) -> (&[u8], &[u8]) {
    name.split_at(name.len().min(HEAD_BYTES))
}

pub(super) fn shortened(name: &[u8]) -> Cow<'_, [u8]> {
    match split(name) {
        (_, []) => name.into(),
        (head, tail) => [head, &Sha256::digest(tail)[..HASH_BYTES]].concat().into(),
    }
}

/// Bounds on the stored names of a range, and of those that share a head with its ends. `None` if it has no names.
pub(super) fn bounds(byte_range: &ByteRange) -> Option<(SmallBytes, Option<SmallBytes>)> {
    // No cell's name is empty. A row's version and a counter row's deletion markers have that name.
    let start = ordered::to_small_bytes(split(&byte_range.start).0).max(ordered::to_small_bytes(&[0]));
    let end = byte_range.end.as_ref().and_then(|end| match split(end) {
        (_, []) => Some(end.clone()),
        (head, _) => ordered::after_prefix(head),
    });
    end.as_ref().is_none_or(|end| start < *end).then_some((start, end))
}

/// The one name that a range holds, if it is such a range.
pub(super) fn only_name(byte_range: &ByteRange) -> Option<&[u8]> {
    let (last, name) = byte_range.end.as_ref()?.split_last()?;
    (*last == 0 && !name.is_empty() && name == &byte_range.start[..]).then_some(&byte_range.start)
}
