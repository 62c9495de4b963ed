//! A cell as the cluster holds it.
//!
//! At equal timestamps the cluster keeps the blob that is greater as unsigned bytes. So a blob starts with its value in
//! a form that sorts as signed bytes, and then has its time of arrival. The cluster would let a cell with a TTL win
//! every tie, so those have a column of their own, and the two columns are reconciled here.

use bytes::Buf;

use super::names::split;
use crate::model::cell::{Cell, Stamp};
use crate::model::ordered::{self, SmallBytes};
use crate::store::CellVersion;

const SIGN: u8 = 0x80;

pub(super) struct Stored {
    pub name: SmallBytes,
    pub stamp: Stamp,
    pub ttl: u32,
    pub value: SmallBytes,
    pub original_name: Vec<u8>,
    pub arrival: Arrival,
    /// The cell without a TTL that lost a tie of timestamps to this one.
    pub tie_loser: Option<Box<Stored>>,
}

/// The microsecond at which a gateway received a write, with flags. A later arrival is a greater number.
#[derive(Clone, Copy, Default)]
pub(super) struct Arrival(i64);

impl Arrival {
    /// Format 1 stored the microsecond alone.
    const FORMAT_2: i64 = 1 << 62;
    const SUPERSEDED: i64 = 1;

    pub fn new(micros: i64) -> Self {
        Self(Self::FORMAT_2 | micros << 1)
    }

    pub fn get_micros(self) -> i64 {
        if self.0 & Self::FORMAT_2 == 0 { self.0 } else { (self.0 ^ Self::FORMAT_2) >> 1 }
    }

    /// The index entries of format 1 were migrated with the default version.
    pub fn get_version(self) -> CellVersion {
        if self.0 & Self::FORMAT_2 == 0 { CellVersion::default() } else { CellVersion(self.get_micros()) }
    }

    /// Marks a cell as dead, in a blob that wins a tie against that cell and no other.
    pub fn to_superseded(self) -> Self {
        Self(Self::new(self.get_micros()).0 | Self::SUPERSEDED)
    }

    pub fn is_superseded(self) -> bool {
        self.0 == self.to_superseded().0
    }
}

impl Stored {
    pub fn new(name: &[u8], cell: &Cell<'_>) -> Self {
        Self {
            name: ordered::to_small_bytes(name),
            stamp: cell.stamp,
            ttl: cell.ttl,
            value: ordered::to_small_bytes(cell.value.unwrap_or_default()),
            original_name: cell.original_name.into(),
            arrival: Arrival::default(),
            tie_loser: None,
        }
    }

    pub fn cell(&self) -> Cell<'_> {
        Cell { stamp: self.stamp, ttl: self.ttl, value: Some(&self.value), original_name: &self.original_name }
    }

    /// Returns the second at which it expires, or `i64::MAX`.
    pub fn get_expiry(&self) -> i64 {
        self.cell().local_deletion_time().unwrap_or(i64::MAX)
    }

    /// `None` if the blob is malformed.
    pub fn decode(name: &[u8], timestamp: i64, blob: &[u8], is_expiring: bool) -> Option<Self> {
        let (value, rest) = ordered::undelimit(blob);
        let (arrival, mut rest) = rest.split_first_chunk()?;
        let arrival = Arrival(i64::from_be_bytes(*arrival));
        let (mut ttl, mut local_write_time) = (0, arrival.get_micros().div_euclid(1_000_000));
        if is_expiring {
            (ttl, local_write_time) = (rest.try_get_u32().ok()?, rest.try_get_i64().ok()?);
        }
        let (name, original_name) = match split(name) {
            (_, []) => (ordered::to_small_bytes(name), rest),
            (head, _) => {
                let (tail, original_name) = ordered::undelimit(rest);
                ([head, &tail].concat().into(), original_name)
            }
        };
        let (stamp, value) = (Stamp { timestamp, local_write_time }, flip_signs(value));
        Some(Self { name, stamp, ttl, value, original_name: original_name.into(), arrival, tie_loser: None })
    }

    /// Returns the winner of two versions of one cell.
    pub fn reconcile(self, other: Self) -> Self {
        let is_earlier = self.arrival.get_micros() <= other.arrival.get_micros();
        let (earlier, later) = if is_earlier { (self, other) } else { (other, self) };
        let (mut winner, loser) =
            if later.cell().wins_reconciliation(&earlier.cell()) { (later, earlier) } else { (earlier, later) };
        if winner.stamp.timestamp == loser.stamp.timestamp && winner.ttl != 0 {
            winner.tie_loser = if loser.ttl == 0 { Some(loser.into()) } else { winner.tie_loser.or(loser.tie_loser) };
        }
        winner
    }
}

fn flip_signs(mut value: SmallBytes) -> SmallBytes {
    value.iter_mut().for_each(|byte| *byte ^= SIGN);
    value
}

/// `tail` is what the stored name lacks.
pub(super) fn encode(cell: &Cell<'_>, tail: &[u8], arrival: Arrival) -> SmallBytes {
    let value = cell.value.unwrap_or_default();
    let mut blob = SmallBytes::with_capacity(value.len() + cell.original_name.len() + 24);
    ordered::delimit(&flip_signs(ordered::to_small_bytes(value)), &mut blob);
    blob.extend_from_slice_copy(&arrival.0.to_be_bytes());
    if cell.ttl != 0 {
        blob.extend_from_slice_copy(&cell.ttl.to_be_bytes());
        blob.extend_from_slice_copy(&cell.stamp.local_write_time.to_be_bytes());
    }
    if !tail.is_empty() {
        ordered::delimit(tail, &mut blob);
    }
    blob.extend_from_slice_copy(cell.original_name);
    blob
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::cluster::names::shortened;

    fn cell(value: &[u8], ttl: u32) -> Cell<'_> {
        Cell { stamp: Stamp { timestamp: -7, local_write_time: 5 }, ttl, value: Some(value), original_name: b"as sent" }
    }

    #[test]
    fn a_cell_comes_back_as_it_was_written() {
        for (ttl, micros) in [(0, 5_000_001), (60, 6_000_000)] {
            let written = cell(&[0, 0x80, 0xff, 0x80, 0x7f], ttl);
            let stored = Stored::decode(b"n", -7, &encode(&written, &[], Arrival::new(micros)), ttl != 0).unwrap();
            assert_eq!((stored.cell(), stored.arrival.get_version()), (written, CellVersion(micros)));
        }
    }

    #[test]
    fn a_long_name_comes_back_whole() {
        let name: Vec<u8> = (0..70_000_u32).map(|index| index as u8).collect();
        let blob = encode(&cell(b"v", 0), split(&name).1, Arrival::new(5_000_000));
        let stored = Stored::decode(&shortened(&name), -7, &blob, false).unwrap();
        assert_eq!((&stored.name[..], stored.cell()), (&name[..], cell(b"v", 0)));
    }

    #[test]
    fn the_greater_blob_is_the_cell_that_wins_a_tie() {
        let values: [&[u8]; 8] = [&[], &[0x80], &[0x80, 0x80], &[0x80, 0], &[0xff], &[0], &[0, 0x80], &[0x7f]];
        for earlier in values.map(|value| cell(value, 0)) {
            for later in values.map(|value| cell(value, 0)) {
                for arrival in [Arrival(1), Arrival::new(1), Arrival(1).to_superseded()] {
                    let is_greater = encode(&later, &[], Arrival::new(2)) > encode(&earlier, &[], arrival);
                    assert_eq!(is_greater, later.wins_reconciliation(&earlier), "{earlier:?} {later:?}");
                }
            }
        }
    }

    #[test]
    fn only_a_marked_arrival_is_superseded() {
        for arrival in [Arrival(4), Arrival(5), Arrival::new(4), Arrival::new(5)] {
            let marked = arrival.to_superseded();
            assert!(!arrival.is_superseded() && marked.is_superseded() && marked.0 > arrival.0);
        }
    }
}
