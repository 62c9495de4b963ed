//! Reads past more tombstones than the cluster allows in one query, by dividing the range until each part succeeds.

use num_bigint::BigUint;

use super::table::BackingTable;
use crate::model::ordered::{self, ByteRange, SmallBytes};
use crate::store::StoreError;

/// How many parts a range is divided into. A failed query costs as much as hundreds of empty ones.
pub(super) const SPLIT_FACTOR: u32 = 16;
const MAX_PREFIX_BYTES: usize = 256;

/// Version 4 of the protocol has no code for this cause.
pub(super) fn is_tombstone_overflow(error: &StoreError) -> bool {
    matches!(error, StoreError::TimedOut(cause) if cause.to_lowercase().contains("tombstone"))
}

/// Gives the parts of a range of names in the order of reading, and at first the whole.
pub(super) struct RangeSplitter {
    whole: Option<ByteRange>,
    /// The next is the last.
    parts: Vec<ByteRange>,
    reversed: bool,
    is_split: bool,
}

impl RangeSplitter {
    pub fn new(byte_range: &ByteRange, reversed: bool) -> Self {
        Self { whole: Some(byte_range.clone()), parts: Vec::new(), reversed, is_split: false }
    }

    pub fn next_part(&mut self) -> Option<ByteRange> {
        self.whole.take().or_else(|| self.parts.pop())
    }

    /// Queues the parts of `failed`. Returns false if it cannot be divided.
    pub fn split(&mut self, failed: &ByteRange, table: &BackingTable) -> bool {
        let mut dense_name = table.dense_name.lock();
        // Names tend to share a long prefix, which takes two failures for each byte to find again.
        let mut points = if self.is_split { Vec::new() } else { list_prefix_bounds(&dense_name) };
        points.retain(|point| failed.start < *point && failed.ends_after(point));
        if points.is_empty() {
            points = interpolate(failed);
        }
        if self.is_split {
            dense_name.clone_from(&failed.start);
        }
        self.is_split = true;
        let starts = [failed.start.clone()].into_iter().chain(points.iter().cloned());
        let ends = points.iter().cloned().map(Some).chain([failed.end.clone()]);
        let mut parts: Vec<_> = starts.zip(ends).map(|(start, end)| ByteRange { start, end }).collect();
        if !self.reversed {
            parts.reverse();
        }
        self.parts.extend(parts);
        !points.is_empty()
    }
}

/// Returns the start and the end of the names with each prefix of `name`, ascending.
fn list_prefix_bounds(name: &[u8]) -> Vec<SmallBytes> {
    let prefixes = (1..=name.len().min(MAX_PREFIX_BYTES)).map(|length| &name[..length]);
    let mut points: Vec<_> = prefixes
        .flat_map(|prefix| [Some(ordered::to_small_bytes(prefix)), ordered::after_prefix(prefix)])
        .flatten()
        .collect();
    points.sort_unstable();
    points.dedup();
    points
}

/// Returns ascending names inside a range, evenly spaced when names are read as fractions in base 256.
fn interpolate(ByteRange { start, end }: &ByteRange) -> Vec<SmallBytes> {
    let length = start.len().max(end.as_ref().map_or(0, |end| end.len())) + 1;
    let to_number = |name: &[u8]| BigUint::from_bytes_be(name) << (8 * (length - name.len()));
    let (low, high) = (to_number(start), end.as_deref().map_or_else(|| BigUint::from(1_u8) << (8 * length), to_number));
    let to_name = |number: BigUint| {
        let mut digits = number.to_bytes_le();
        digits.resize(length, 0);
        digits.into_iter().skip_while(|&digit| digit == 0).collect::<Vec<_>>().into_iter().rev().collect()
    };
    if high <= low {
        return Vec::new();
    }
    let step = (high - &low) / SPLIT_FACTOR;
    (1..SPLIT_FACTOR).map(|index| to_name(&low + &step * index)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interpolated_names_are_ascending_and_inside_their_range() {
        let rng = &mut fastrand::Rng::with_seed(1);
        let mut generate_name =
            || -> SmallBytes { (0..rng.usize(..5)).map(|_| [0, 1, 0xfe, 0xff][rng.usize(..4)]).collect() };
        for index in 0..5000 {
            let byte_range = ByteRange { start: generate_name(), end: (index % 4 > 0).then_some(generate_name()) };
            let ByteRange { start, end } = &byte_range;
            let has_room = end.as_ref().is_none_or(|end| ordered::padded::<8>(start) < ordered::padded(end));
            let points = interpolate(&byte_range);
            assert_eq!(points.len(), if has_room { SPLIT_FACTOR as usize - 1 } else { 0 }, "{byte_range:?}");
            assert!(points.is_sorted_by(|a, b| a < b), "{byte_range:?}");
            assert!(points.iter().all(|point| start < point && byte_range.ends_after(point)), "{byte_range:?}");
        }
    }
}
