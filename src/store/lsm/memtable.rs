//! The newest writes of a column family store: a skip list of rows, each a few encoded rows.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::ops::Bound;

use bytes::Bytes;
use crossbeam_skiplist::SkipMap;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::source::Source;
use crate::model::ordered::{self, SmallBytes};
use crate::store::Result;
use crate::store::encoding::encoded_row::EntryStats;
use crate::store::encoding::merge::merge_encoded_rows;

/// What a skip-list node and an encoded row's allocation cost beyond their bytes.
const ROW_OVERHEAD: usize = 152;
const ENCODED_ROW_OVERHEAD: usize = 56;

/// An encoded row this small is always merged with the next.
const SMALL_ENCODED_ROW_BYTES: usize = 256;
/// No merge is larger than this, so that no write waits long for one.
const MAX_MERGE_BYTES: usize = 1 << 20;

/// A row's encoded rows, oldest first. A write adds one, so a reader sees all of it or none.
type EncodedRows = Mutex<SmallVec<EncodedRow, 1>>;

pub struct EncodedRow {
    bytes: Bytes,
    /// An upper bound on the timestamps in `bytes`.
    pub highest_timestamp: i64,
}

impl Borrow<Bytes> for EncodedRow {
    fn borrow(&self) -> &Bytes {
        &self.bytes
    }
}

/// A decorated key. The field order puts `prefix` beside a skip-list node's links, so that a step of a search reads
/// one cache line.
#[derive(PartialEq, Eq)]
#[repr(C)]
pub struct RowKey {
    pub bytes: SmallBytes,
    /// The first bytes, which decide most comparisons.
    prefix: u64,
}

impl RowKey {
    fn new(decorated_key: &[u8]) -> Self {
        Self {
            bytes: ordered::to_small_bytes(decorated_key),
            prefix: u64::from_be_bytes(ordered::padded(decorated_key)),
        }
    }
}

impl Ord for RowKey {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.prefix.cmp(&other.prefix).then_with(|| self.bytes[..].cmp(&other.bytes))
    }
}

impl PartialOrd for RowKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

pub type RowEntry<'a> = crossbeam_skiplist::map::Entry<'a, RowKey, EncodedRows>;

#[derive(Default)]
pub struct Memtable {
    rows: SkipMap<RowKey, EncodedRows>,
    written: Mutex<Written>,
}

/// Everything that was written, including what has since been overwritten.
#[derive(Default)]
struct Written {
    stats: EntryStats,
    bytes: u64,
}

impl Memtable {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Of everything written, including what has since been overwritten.
    pub fn stats(&self) -> EntryStats {
        self.written.lock().stats
    }

    pub fn bytes_written(&self) -> u64 {
        self.written.lock().bytes
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    #[inline]
    pub fn row(&self, id: &[u8]) -> Option<RowEntry<'_>> {
        if self.is_empty() { None } else { self.rows.get(&RowKey::new(id)) }
    }

    pub fn first_row_from(&self, id: &[u8]) -> Option<RowEntry<'_>> {
        self.rows.lower_bound(Bound::Included(&RowKey::new(id)))
    }

    /// Returns by how many bytes the memtable grew.
    pub fn insert(&self, id: &[u8], encoded_row: Bytes, stats: EntryStats) -> Result<isize> {
        {
            let mut written = self.written.lock();
            written.stats = written.stats.plus(stats);
            written.bytes += encoded_row.len() as u64;
        }
        let row = self.rows.get_or_insert(RowKey::new(id), EncodedRows::default());
        let mut encoded_rows = row.value().lock();
        let memory = |encoded_rows: &[EncodedRow]| {
            encoded_rows
                .iter()
                .map(|encoded_row| (encoded_row.bytes.len() + ENCODED_ROW_OVERHEAD) as isize)
                .sum::<isize>()
        };
        let before =
            if encoded_rows.is_empty() { -((ROW_OVERHEAD + id.len()) as isize) } else { memory(&encoded_rows) };
        encoded_rows.push(EncodedRow { bytes: encoded_row, highest_timestamp: stats.highest_timestamp });

        // Each encoded row is kept over twice the size of all that follow it, so a row has few of them, and
        // a cell is rewritten a logarithmic number of times.
        let mut first = encoded_rows.len() - 1;
        let mut size = encoded_rows[first].bytes.len();
        while let Some(older) = encoded_rows[..first].last().map(|encoded_row| encoded_row.bytes.len())
            && older <= SMALL_ENCODED_ROW_BYTES.max(2 * size)
            && older + size <= MAX_MERGE_BYTES
        {
            first -= 1;
            size += older;
        }
        if first + 1 < encoded_rows.len() {
            let highest_timestamp = encoded_rows[first..]
                .iter()
                .fold(i64::MIN, |highest, encoded_row| highest.max(encoded_row.highest_timestamp));
            encoded_rows[first] = EncodedRow { bytes: merge_encoded_rows(&encoded_rows[first..])?, highest_timestamp };
            encoded_rows.truncate(first + 1);
        }
        Ok(memory(&encoded_rows) - before)
    }
}

/// Passes a source for each encoded row of `row` to `visit`, oldest first.
#[inline]
pub fn for_each_source<'a>(row: &RowEntry<'_>, mut visit: impl FnMut(Source<'a>)) -> Result<()> {
    for encoded_row in row.value().lock().iter() {
        let mut source = Source::memory(encoded_row.bytes.clone())?;
        source.highest_timestamp = encoded_row.highest_timestamp;
        visit(source);
    }
    Ok(())
}
