//! A cell, and the one rule that settles which of two versions wins.

use std::cmp::Ordering;

/// Cassandra's limit of 20 years.
pub const MAX_TTL_SECONDS: i32 = 630_720_000;

/// When something was written. Of two deletions, the greater stamp is kept.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp {
    /// The client's timestamp, in whatever unit it chose. It decides conflicts.
    pub timestamp: i64,
    /// The server's second of writing, from which a TTL and a tombstone's grace count.
    pub local_write_time: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cell<'a> {
    pub stamp: Stamp,
    /// Seconds to live, or 0 for ever.
    pub ttl: u32,
    /// `None` is a tombstone.
    pub value: Option<&'a [u8]>,
    /// The name as the client sent it, if decoding would not give that back. Otherwise empty.
    pub original_name: &'a [u8],
}

impl Cell<'_> {
    pub fn tombstone(stamp: Stamp) -> Self {
        Self { stamp, ttl: 0, value: None, original_name: &[] }
    }

    /// The second at which the cell was deleted or expires. `None` if it has a value and no TTL.
    #[inline]
    pub fn local_deletion_time(&self) -> Option<i64> {
        (self.value.is_none() || self.ttl != 0).then(|| self.stamp.local_write_time.saturating_add(self.ttl.into()))
    }

    #[inline]
    pub fn is_live(&self, now: i64) -> bool {
        self.value.is_some() && self.local_deletion_time().is_none_or(|local_deletion_time| now < local_deletion_time)
    }

    /// Whether a deletion of a range that holds this cell removes it.
    #[inline]
    pub fn is_covered_by(&self, deletion: Option<Stamp>) -> bool {
        deletion.is_some_and(|deletion| self.stamp.timestamp <= deletion.timestamp)
    }

    /// Whether this cell wins over an `earlier` arrival of the same name.
    ///
    /// At equal timestamps an expired cell counts as a tombstone. Expiry is judged at the moment
    /// of the later write, as Cassandra's memtable does, so the winner does not depend on when the
    /// two happen to be merged.
    pub fn wins_reconciliation(&self, earlier: &Cell<'_>) -> bool {
        match self.stamp.timestamp.cmp(&earlier.stamp.timestamp) {
            Ordering::Less => false,
            Ordering::Greater => true,
            Ordering::Equal => match (self.value, earlier.value) {
                (None, _) => true,
                (Some(mine), Some(theirs)) if earlier.is_live(self.stamp.local_write_time) => {
                    signed(mine).ge(signed(theirs))
                }
                _ => false,
            },
        }
    }

    /// Returns the winner of this cell and a `later` arrival of the same name.
    #[inline]
    pub fn reconcile(self, later: Self) -> Self {
        if later.wins_reconciliation(&self) { later } else { self }
    }
}

/// Java compares bytes as signed numbers.
fn signed(bytes: &[u8]) -> impl Iterator<Item = i8> {
    bytes.iter().map(|byte| byte.cast_signed())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cell(timestamp: i64, second: i64, ttl: u32, value: &[u8]) -> Cell<'_> {
        Cell { stamp: Stamp { timestamp, local_write_time: second }, ttl, value: Some(value), original_name: &[] }
    }

    #[test]
    fn the_timestamp_decides_before_arrival() {
        assert!(!cell(-5, 9, 0, b"z").wins_reconciliation(&cell(1, 0, 0, b"a")));
        assert!(
            cell(i64::MAX, 0, 0, b"a")
                .wins_reconciliation(&Cell::tombstone(Stamp { timestamp: 1, local_write_time: 0 }))
        );
    }

    #[test]
    fn a_tie_goes_to_the_tombstone_then_the_signed_value_then_the_later_write() {
        let tombstone = Cell::tombstone(Stamp { timestamp: 1, local_write_time: 0 });
        assert!(
            tombstone.wins_reconciliation(&cell(1, 0, 0, b"a")) && !cell(1, 0, 0, b"a").wins_reconciliation(&tombstone)
        );
        assert!(!cell(1, 0, 0, &[0x80]).wins_reconciliation(&cell(1, 0, 0, &[0x7f])));
        assert!(cell(1, 0, 5, b"a").wins_reconciliation(&cell(1, 0, 0, b"a")));
    }

    #[test]
    fn a_cell_that_had_expired_wins_a_tie() {
        let expiring = cell(1, 100, 10, b"a");
        assert!(expiring.is_live(109) && !expiring.is_live(110));
        assert!(cell(1, 109, 0, b"b").wins_reconciliation(&expiring));
        assert!(!cell(1, 110, 0, b"b").wins_reconciliation(&expiring));
    }
}
