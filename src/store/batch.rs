//! The writes of one request, as `db` passes them to a store.

use std::collections::BTreeMap;
use std::ops::Bound;

use smallvec::SmallVec;

use super::{Result, RowBuilder, RowLockGuard, RowMutation, TableHandle};
use crate::model::cell::Stamp;
use crate::model::consistency::Consistency;
use crate::model::ordered::{ByteRange, SmallBytes};

/// Identifies an applied write. A greater token covers all the writes of a lesser one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[must_use = "a write is not durable until its token has been awaited"]
pub struct CommitToken(pub(super) u64);

#[derive(Clone, Copy)]
pub struct WriteOptions {
    pub level: Consistency,
    /// Whether the client asked for all of the rows or none.
    pub is_atomic: bool,
    /// The revision of the catalog that the batch's index writes were derived from.
    pub catalog_revision: i64,
    /// The local write time of the index entries and counters, in seconds.
    pub now: i64,
}

/// Orders the conditional writes to one row.
#[cfg_attr(not(feature = "cluster"), expect(dead_code, reason = "the embedded store needs only the row lock"))]
pub struct CasPrecondition<'a> {
    /// The lowest timestamp that is above those of the row's earlier conditional writes.
    pub min_timestamp: i64,
    pub(super) table: TableHandle,
    pub(super) decorated_key: SmallBytes,
    pub(super) serial_level: Consistency,
    /// For a store whose lock does not exclude other servers.
    pub(super) row_version: Option<i64>,
    pub(super) _lock: RowLockGuard<'a>,
}

#[derive(Default)]
pub struct WriteBatch<'a> {
    pub rows: SmallVec<TableWrite<'a, RowMutation>, 1>,
    pub counters: Vec<TableWrite<'a, CounterMutation>>,
    pub index_writes: Vec<IndexWrite>,
    /// Set by a store that fails with `StaleCatalog`.
    pub progress: WriteProgress,
    /// What [`CellVersion::PENDING`] stands for, once a store has chosen that.
    pub version: Option<CellVersion>,
}

/// Tells apart the writes to one cell, for a store whose index entries name them. Other stores give the default.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct CellVersion(pub i64);

impl CellVersion {
    /// Of a cell that its batch has yet to write.
    pub const PENDING: Self = Self(-1);
}

/// How many of a batch's `rows` the store has applied.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum WriteProgress {
    #[default]
    NotStarted,
    Partial,
    Complete,
}

pub struct TableWrite<'a, M> {
    pub table: &'a TableHandle,
    pub decorated_key: SmallBytes,
    pub mutation: M,
}

/// The changes to the counters of one row: first the deletions, then the increments.
#[derive(Default)]
pub struct CounterMutation {
    pub(super) deletions: Vec<ByteRange>,
    /// By encoded name: the sum of the increments that no later deletion undid, and the original name.
    pub(super) increments: BTreeMap<SmallBytes, (i64, Vec<u8>)>,
}

pub struct IndexWrite {
    pub table: TableHandle,
    pub decorated_key: SmallBytes,
    pub name: SmallBytes,
    /// The timestamp of the indexed cell.
    pub cell_timestamp: i64,
    pub cell_version: CellVersion,
    /// The second at which the indexed cell expires.
    pub expiry: Option<i64>,
    pub operation: IndexOperation,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IndexOperation {
    Insert,
    /// The entry exists, and only `cell_timestamp` has changed.
    UpdateTimestamp,
    Remove,
}

impl WriteBatch<'_> {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.counters.is_empty() && self.index_writes.is_empty()
    }

    /// Leaves one mutation for each row, so that readers see all of a row's changes at once. A store requires that.
    #[inline]
    pub fn merge_duplicate_rows(&mut self) -> Result<()> {
        if sort_and_find_duplicates(&mut self.rows) {
            self.rows = merge_duplicates(self.rows.drain(..), RowMutation::merge)?.into();
        }
        if sort_and_find_duplicates(&mut self.counters) {
            self.counters = merge_duplicates(self.counters.drain(..), |all| Ok(CounterMutation::merge(all)))?;
        }
        Ok(())
    }
}

impl<M> TableWrite<'_, M> {
    fn get_sort_key(&self) -> (u64, &[u8]) {
        (self.table.get_id(), &self.decorated_key)
    }
}

/// The sort is stable, so the mutations of one row keep their order.
#[inline]
fn sort_and_find_duplicates<M>(writes: &mut [TableWrite<'_, M>]) -> bool {
    writes.len() > 1 && {
        writes.sort_by(|a, b| a.get_sort_key().cmp(&b.get_sort_key()));
        writes.array_windows().any(|[a, b]| a.get_sort_key() == b.get_sort_key())
    }
}

fn merge_duplicates<'a, M>(
    sorted: impl Iterator<Item = TableWrite<'a, M>>,
    merge: impl Fn(Vec<M>) -> Result<M>,
) -> Result<Vec<TableWrite<'a, M>>> {
    let (mut sorted, mut merged) = (sorted.peekable(), Vec::new());
    while let Some(TableWrite { table, decorated_key, mutation }) = sorted.next() {
        let mut mutations = vec![mutation];
        while let Some(next) = sorted.next_if(|next| next.get_sort_key() == (table.get_id(), &decorated_key)) {
            mutations.push(next.mutation);
        }
        merged.push(TableWrite { table, decorated_key, mutation: merge(mutations)? });
    }
    Ok(merged)
}

impl CounterMutation {
    pub fn is_empty(&self) -> bool {
        self.deletions.is_empty() && self.increments.is_empty()
    }

    pub fn add(&mut self, name: SmallBytes, original_name: &[u8], amount: i64) {
        let (sum, _) = self.increments.entry(name).or_insert_with(|| (0, original_name.to_vec()));
        *sum = sum.wrapping_add(amount);
    }

    pub fn delete(&mut self, byte_range: ByteRange) {
        let end = byte_range.end.clone().map_or(Bound::Unbounded, Bound::Excluded);
        self.increments.extract_if((Bound::Included(byte_range.start.clone()), end), |_, _| true).for_each(drop);
        self.deletions.push(byte_range);
    }

    /// Returns one mutation with the effect of `mutations` in order.
    fn merge(mutations: Vec<Self>) -> Self {
        let mut merged = Self::default();
        for Self { deletions, increments } in mutations {
            deletions.into_iter().for_each(|byte_range| merged.delete(byte_range));
            increments.into_iter().for_each(|(name, (amount, original_name))| merged.add(name, &original_name, amount));
        }
        merged
    }
}

impl IndexWrite {
    /// Encodes the entry as an empty cell that expires with the indexed one, or as a tombstone.
    pub(super) fn encode(&self, stamp: Stamp) -> Result<RowMutation> {
        let is_live = self.operation != IndexOperation::Remove;
        let ttl = self.expiry.filter(|_| is_live).map_or(0, |expiry| (expiry - stamp.local_write_time) as u32);
        let mut builder = RowBuilder::default();
        builder.put([&[], &self.name], &[], stamp, ttl, is_live.then_some(&[]));
        builder.finish()
    }
}
