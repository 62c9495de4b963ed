//! Finds which ranges of a long `IN` list a row can have cells in.
//!
//! One seek for each range of each row would make `k IN (…) AND c IN (…)` quadratic. This bisects the
//! sorted ranges and skips each half in which the row has no entry, so an absent row costs one seek.

use crate::db::Result;
use crate::model::ordered::ByteRange;
use crate::store::{AnyCursor, RowCursor};

/// Up to this many ranges are read without a search.
const MAX_LEAF_RANGES: usize = 16;

pub(super) struct RangeSearch<'a> {
    /// Any two are equal or disjoint.
    byte_ranges: &'a [ByteRange],
    /// Indexes into `byte_ranges`, in ascending order of the ranges.
    sorted_indexes: Vec<usize>,
    /// The seeks of all searches, and one for each candidate.
    pub seek_count: usize,
}

impl<'a> RangeSearch<'a> {
    /// `None` if there are too few ranges for a search to save seeks.
    #[inline]
    pub fn new(byte_ranges: &'a [ByteRange]) -> Option<Self> {
        (byte_ranges.len() > MAX_LEAF_RANGES).then(|| {
            let mut sorted_indexes: Vec<_> = (0..byte_ranges.len()).collect();
            sorted_indexes.sort_unstable_by_key(|&index| &byte_ranges[index].start);
            Self { byte_ranges, sorted_indexes, seek_count: 0 }
        })
    }

    /// Returns ascending indexes of ranges, among them all that have a cell in the current row.
    pub async fn find_candidates(&mut self, cursor: &mut AnyCursor<'_>) -> Result<Vec<usize>> {
        let (mut candidates, mut pending) = (Vec::new(), vec![&self.sorted_indexes[..]]);
        while let Some(indexes) = pending.pop() {
            let [first, last] = [0, indexes.len() - 1].map(|position| &self.byte_ranges[indexes[position]]);
            self.seek_count += 1;
            if !cursor.may_have_cells(&ByteRange { start: first.start.clone(), end: last.end.clone() }).await? {
                continue;
            }
            if indexes.len() <= MAX_LEAF_RANGES {
                candidates.extend_from_slice(indexes);
            } else {
                let (lower, upper) = indexes.split_at(indexes.len() / 2);
                pending.extend([upper, lower]);
            }
        }
        self.seek_count += candidates.len();
        candidates.sort_unstable();
        Ok(candidates)
    }
}
