//! Keeps indexes up to date. A write compares each indexed cell before and after it, and gives the store the
//! differences with its batch.

use smallvec::SmallVec;

use super::{CHUNK_ENTRY_COUNT, IndexEntry};
use crate::db::catalog::Index;
use crate::db::{ColumnFamily, Db, DbError, Result};
use crate::model::cell::Stamp;
use crate::model::ordered::{self, ByteRange};
use crate::store::*;

/// How many chunks are written between two waits for the commit log, which apply back-pressure.
pub(super) const CHUNKS_PER_WAIT: usize = 16;

/// Where each index's cells can change.
type AffectedRanges<'a> = SmallVec<(&'a Index, ByteRange), 1>;

/// A row of a batch whose mutation reaches indexed cells.
struct IndexedRow<'a, 'b> {
    family: &'a ColumnFamily,
    decorated_key: &'b [u8],
    mutation: &'b RowMutation,
    byte_ranges: AffectedRanges<'a>,
}

/// Entries that a large deletion has made obsolete. They are removed after it, so that neither its batch nor its
/// hold of the row's lock grows with them.
struct ObsoleteEntries<'a> {
    family: &'a ColumnFamily,
    index: &'a Index,
    decorated_key: ordered::SmallBytes,
    byte_range: ByteRange,
    /// For compactness, a cell for each entry: the name suffix as its name, the index row's decorated key as its
    /// value, and the cell's version as its timestamp.
    encoded: RowMutation,
}

#[derive(Default)]
struct IndexChanges<'a> {
    writes: Vec<IndexWrite>,
    obsolete: Vec<ObsoleteEntries<'a>>,
}

impl Index {
    /// Adds the ranges of a row in which `mutation` can change an indexed cell.
    fn push_affected_ranges<'a>(&'a self, mutation: &RowMutation, ranges: &mut AffectedRanges<'a>) -> Result<()> {
        if !self.has_one_entry_per_row() {
            let byte_ranges = mutation.list_affected_ranges(|name| self.get_entry_suffix(name).is_some())?;
            ranges.extend(byte_ranges.into_iter().map(|byte_range| (self, byte_range)));
        } else if mutation.can_change(&self.column)? {
            ranges.push((self, self.get_full_range()));
        }
        Ok(())
    }
}

/// Returns the one of `entries` for the same version of the same cell as `entry`.
fn find_entry<'e>(entries: &'e [IndexEntry], entry: &IndexEntry) -> Option<&'e IndexEntry> {
    let rest = entries[entries.partition_point(|other| other.name_suffix < entry.name_suffix)..].iter();
    rest.take_while(|other| other.name_suffix == entry.name_suffix)
        .find(|other| other.cell_version == entry.cell_version)
}

fn is_obsolete(old: &IndexEntry, current: &[IndexEntry]) -> bool {
    find_entry(current, old).is_none_or(|new| new.index_decorated_key != old.index_decorated_key)
}

/// `rows` must be sorted by table.
fn find_indexed_rows<'a, 'b>(
    families: impl Iterator<Item = &'a ColumnFamily>,
    rows: &'b [TableWrite<'_, RowMutation>],
) -> Result<SmallVec<IndexedRow<'a, 'b>, 1>> {
    let mut indexed_rows = SmallVec::new();
    for family in families {
        let table_id = family.table.get_id();
        let rows = rows[rows.partition_point(|row| row.table.get_id() < table_id)..].iter();
        for TableWrite { decorated_key, mutation, .. } in rows.take_while(|row| row.table.get_id() == table_id) {
            let mut byte_ranges = AffectedRanges::new();
            family.indexes.iter().try_for_each(|index| index.push_affected_ranges(mutation, &mut byte_ranges))?;
            if !byte_ranges.is_empty() {
                indexed_rows.push(IndexedRow { family, decorated_key, mutation, byte_ranges });
            }
        }
    }
    Ok(indexed_rows)
}

impl Db {
    /// Applies a batch with the index writes that the latest catalog calls for, also if an index is added meanwhile.
    /// `families` are those of the rows, in the catalog that `options` names.
    pub(in crate::db) async fn apply_with_indexes(
        &self,
        batch: &mut WriteBatch<'_>,
        families: &[&ColumnFamily],
        precondition: Option<&CasPrecondition<'_>>,
        mut options: WriteOptions,
    ) -> Result<CommitToken> {
        let families_revision = options.catalog_revision;
        loop {
            let catalog = self.catalog.load();
            let current_families = families.iter().filter_map(|&family| match catalog.revision == families_revision {
                true => Some(family),
                false => catalog.find_current_family(family),
            });
            let rows = find_indexed_rows(current_families, &batch.rows)?;
            let decorated_keys: SmallVec<_, 4> = rows.iter().map(|row| row.decorated_key).collect();
            // The locks are released when the batch is visible, before it is synced.
            let locks = self.store.lock_indexed_rows(&decorated_keys).await;
            (options.catalog_revision, options.now) = (catalog.revision, self.clock.second());
            let (mut changes, is_resumed) = (IndexChanges::default(), batch.progress != WriteProgress::NotStarted);
            for row in &rows {
                match self.diff_row(row, options, is_resumed, &mut changes).await {
                    Err(error) if is_resumed => {
                        return Err(DbError::TimedOut(format!("cannot index the write: {error}")));
                    }
                    result => result?,
                }
            }
            drop((rows, decorated_keys));
            batch.index_writes = changes.writes;
            let result = match precondition {
                Some(precondition) => self.store.apply_if(precondition, batch, options).await,
                None => self.store.apply(batch, options).await,
            };
            drop(locks);
            match result {
                Err(StoreError::StaleCatalog) => {
                    Box::pin(self.refresh_catalog()).await;
                    if self.catalog.load().revision == catalog.revision {
                        return Err(DbError::TimedOut("cannot read the catalog, which has a new index".into()));
                    }
                }
                Ok(token) if !changes.obsolete.is_empty() => {
                    if let Err(error) = Box::pin(self.remove_obsolete_entries(&changes.obsolete, options)).await {
                        crate::log_limited!(Warn, "cannot remove obsolete index entries: {error}");
                    }
                    return Ok(token);
                }
                result => return Ok(result?),
            }
        }
    }

    /// With `is_resumed`, the mutation may have been applied already, without its entries.
    async fn diff_row<'c>(
        &self,
        row: &IndexedRow<'c, '_>,
        options: WriteOptions,
        is_resumed: bool,
        changes: &mut IndexChanges<'c>,
    ) -> Result<()> {
        let snapshot = self.store.pin_table(&row.family.table);
        let mut cursor =
            self.store.open_cursor(&snapshot, ReadOptions { now: options.now, level: options.level.for_reading() });
        cursor.set_hint(|| {
            let mut byte_ranges = row.byte_ranges.iter().map(|(_, byte_range)| byte_range.clone()).collect();
            ordered::normalize(&mut byte_ranges);
            ReadHint { byte_ranges, ..ReadHint::for_whole_rows(1) }
        });
        cursor.seek(row.decorated_key, &[]).await?;
        for (index, byte_range) in &row.byte_ranges {
            let (mut remaining, mut is_first_chunk) = (Some(byte_range.clone()), true);
            while let Some(mut byte_range) = remaining {
                cursor.set_overlay(None)?;
                let old_entries;
                (old_entries, remaining) = index.read_chunk(&mut cursor, &mut byte_range).await?;
                cursor.set_overlay(Some(row.mutation))?;
                let new_entries = index.read_entries(&mut cursor, &byte_range, usize::MAX).await?;
                for new in &new_entries {
                    let operation = match find_entry(&old_entries, new).filter(|_| !is_resumed) {
                        Some(old) if old == new => continue,
                        Some(old)
                            if (&old.index_decorated_key, old.expiry) == (&new.index_decorated_key, new.expiry) =>
                        {
                            IndexOperation::UpdateTimestamp
                        }
                        _ => IndexOperation::Insert,
                    };
                    changes.writes.push(index.create_write(row.decorated_key, new, operation));
                }
                let obsolete = old_entries.iter().filter(|old| is_obsolete(old, &new_entries));
                if is_first_chunk && (old_entries.len() <= 1 || changes.writes.len() < CHUNK_ENTRY_COUNT) {
                    changes
                        .writes
                        .extend(obsolete.map(|old| index.create_write(row.decorated_key, old, IndexOperation::Remove)));
                    is_first_chunk = false;
                } else {
                    changes.obsolete.extend(ObsoleteEntries::encode(row, index, byte_range, obsolete)?);
                    tokio::task::yield_now().await;
                }
            }
        }
        Ok(())
    }

    async fn remove_obsolete_entries(&self, chunks: &[ObsoleteEntries<'_>], options: WriteOptions) -> Result<()> {
        for (chunk_index, chunk) in chunks.iter().enumerate() {
            let ObsoleteEntries { family, index, decorated_key, byte_range, .. } = chunk;
            // Another write may have given a CQL row its old value again.
            let lock = self.store.lock_indexed_rows(&[decorated_key]).await;
            let (snapshot, now) = (self.store.pin_table(&family.table), self.clock.second());
            let mut cursor = self.store.open_cursor(&snapshot, ReadOptions { now, level: options.level.for_reading() });
            cursor.seek(decorated_key, &[]).await?;
            let current = index.read_entries(&mut cursor, byte_range, usize::MAX).await?;
            let removals = chunk.decode()?.into_iter().filter(|old| is_obsolete(old, &current));
            let writes = removals.map(|old| index.create_write(decorated_key, &old, IndexOperation::Remove)).collect();
            let token = self.apply_index_writes(writes, WriteOptions { now, ..options }).await?;
            drop(lock);
            if chunk_index % CHUNKS_PER_WAIT == 0 {
                self.store.wait_durable(token).await?;
            }
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    pub(super) async fn apply_index_writes(
        &self,
        writes: Vec<IndexWrite>,
        options: WriteOptions,
    ) -> Result<CommitToken> {
        let mut batch = WriteBatch { index_writes: writes, ..WriteBatch::default() };
        // It changes no row, so no index that is newer than its catalog can be missing from it.
        Ok(self
            .store
            .apply(&mut batch, WriteOptions { catalog_revision: i64::MAX, is_atomic: false, ..options })
            .await?)
    }
}

impl<'a> ObsoleteEntries<'a> {
    fn encode<'e>(
        row: &IndexedRow<'a, '_>,
        index: &'a Index,
        byte_range: ByteRange,
        entries: impl Iterator<Item = &'e IndexEntry>,
    ) -> Result<Option<Self>> {
        let mut builder = RowBuilder::default();
        for entry in entries {
            let stamp = Stamp { timestamp: entry.cell_version.0, local_write_time: 0 };
            builder.put([&[], &entry.name_suffix], &[], stamp, 0, Some(&entry.index_decorated_key));
        }
        let encoded = (!builder.is_empty()).then(|| builder.finish()).transpose()?;
        Ok(encoded.map(|encoded| Self {
            family: row.family,
            index,
            decorated_key: ordered::to_small_bytes(row.decorated_key),
            byte_range,
            encoded,
        }))
    }

    fn decode(&self) -> Result<Vec<IndexEntry>> {
        let mut entries = Vec::new();
        self.encoded.for_each_step(|step| {
            if let Step::Cell(name, cell) = step {
                entries.push(IndexEntry {
                    name_suffix: ordered::to_small_bytes(name),
                    index_decorated_key: ordered::to_small_bytes(cell.value.unwrap_or_default()),
                    expiry: None,
                    cell_timestamp: 0,
                    cell_version: CellVersion(cell.stamp.timestamp),
                });
            }
            Ok(())
        })?;
        Ok(entries)
    }
}
