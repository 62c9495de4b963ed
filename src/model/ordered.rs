//! Building blocks for byte strings whose plain order is the order that we want.

use std::cmp::Ordering;

use smallvec::SmallVec;

/// A short byte string: an encoded name, or a row's place in the ring.
pub type SmallBytes = SmallVec<u8, 40>;

pub fn to_small_bytes(bytes: &[u8]) -> SmallBytes {
    let mut key = SmallBytes::new();
    key.extend_from_slice_copy(bytes);
    key
}

/// The names or rows from `start`, included, to `end`, excluded. `None` has no end.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ByteRange {
    pub start: SmallBytes,
    pub end: Option<SmallBytes>,
}

impl ByteRange {
    pub fn all() -> Self {
        Self::default()
    }

    pub fn only(name: &[u8]) -> Self {
        Self { start: to_small_bytes(name), end: Some(just_after(name)) }
    }

    pub fn with_prefix(prefix: &[u8]) -> Self {
        Self { start: to_small_bytes(prefix), end: after_prefix(prefix) }
    }

    /// `None` if they have nothing in common.
    pub fn intersect(&self, other: &Self) -> Option<Self> {
        let (start, end) = ((&self.start).max(&other.start), self.end.iter().chain(&other.end).min());
        Some(Self { start: start.clone(), end: end.cloned() }).filter(|common| common.ends_after(start))
    }

    #[inline]
    pub fn ends_after(&self, name: &[u8]) -> bool {
        self.end.as_deref().is_none_or(|end| name < end)
    }
}

/// Sorts the ranges and joins those that overlap.
pub fn normalize(byte_ranges: &mut Vec<ByteRange>) {
    byte_ranges.sort_unstable_by(|a, b| a.start[..].cmp(&b.start));
    byte_ranges.dedup_by(|next, kept| {
        let overlaps = kept.ends_after(&next.start);
        if overlaps && kept.end.as_deref().is_some_and(|end| next.ends_after(end)) {
            kept.end = next.end.take();
        }
        overlaps
    });
}

/// The least string above `bytes`.
pub fn just_after(bytes: &[u8]) -> SmallBytes {
    let mut next = to_small_bytes(bytes);
    next.push(0);
    next
}

/// The least string above all that start with `prefix`.
pub fn after_prefix(prefix: &[u8]) -> Option<SmallBytes> {
    let last = prefix.iter().rposition(|&byte| byte != 0xff)?;
    let mut next = to_small_bytes(&prefix[..=last]);
    next[last] += 1;
    Some(next)
}

/// Appends `bytes` so that more can follow without changing the order: a zero becomes `00 ff`,
/// and `00 00` ends it.
pub fn delimit(bytes: &[u8], out: &mut SmallBytes) {
    for part in bytes.split_inclusive(|&byte| byte == 0) {
        out.extend_from_slice_copy(part);
        if part.ends_with(&[0]) {
            out.push(0xff);
        }
    }
    out.extend_from_slice_copy(&[0, 0]);
}

/// Splits what [`delimit`] wrote from what follows it.
pub fn undelimit(mut bytes: &[u8]) -> (SmallBytes, &[u8]) {
    let mut plain = SmallBytes::new();
    // Byte by byte. Composite names are short and full of zeros, so a search for each zero is slower.
    loop {
        match bytes {
            [0, 0xff, rest @ ..] => {
                plain.push(0);
                bytes = rest;
            }
            [0, _, rest @ ..] => return (plain, rest),
            [byte, rest @ ..] => {
                plain.push(*byte);
                bytes = rest;
            }
            [] => return (plain, bytes),
        }
    }
}

/// The first `N` bytes, padded with zeros. Where two of these differ, so do the strings, alike.
#[inline]
pub fn padded<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes.first_chunk().copied().unwrap_or_else(|| {
        let mut head = [0; N];
        head[..bytes.len()].copy_from_slice(bytes);
        head
    })
}

#[inline]
pub fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let mut length = 0;
    for (x, y) in a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0) {
        let difference = u64::from_le_bytes(*x) ^ u64::from_le_bytes(*y);
        if difference != 0 {
            return length + difference.trailing_zeros() as usize / 8;
        }
        length += 8;
    }
    length + a[length..].iter().zip(&b[length..]).take_while(|(x, y)| x == y).count()
}

/// The order of `[u8]`, without the call of `memcmp`, which costs more than comparing a short name.
#[inline]
pub fn compare_names(a: &[u8], b: &[u8]) -> Ordering {
    let length = common_prefix(a, b);
    a.get(length).cmp(&b.get(length))
}
