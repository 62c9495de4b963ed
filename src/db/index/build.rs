//! Fills new indexes from the existing rows, while the family goes on serving and the schema may change.

use std::sync::atomic::Ordering::Relaxed;

use super::maintenance::CHUNKS_PER_WAIT;
use super::{CHUNK_ENTRY_COUNT, ValueSource};
use crate::db::catalog::Index;
use crate::db::{ColumnFamily, Consistency, Db, DbError, Result};
use crate::model::layout::{ColumnKind, Layout};
use crate::model::ordered::ByteRange;
use crate::model::schema::{ColumnDef, ColumnFamilyDef};
use crate::store::{CommitToken, IndexOperation, ReadHint, ReadOptions, RowCursor, Store, WriteOptions};

/// A write may have been acknowledged by a single replica.
pub(in crate::db) const FULL_SCAN_LEVEL: Consistency = Consistency::All;

impl Db {
    /// The indexes that a definition asks for: those of `existing` that still fit, and empty ones.
    pub(in crate::db) fn indexes_for(&self, def: &ColumnFamilyDef, existing: &[Index]) -> Vec<Index> {
        if def.get_indexed_columns().next().is_none() {
            return Vec::new();
        }
        let layout = Layout::from_definition(def);
        let get_index = |column: &ColumnDef| {
            let (name, validator) = (def.stored_name(&column.name)?, column.validator.clone());
            let key_column = layout.primary_key().iter().find(|other| other.stored_name == name);
            let kind = key_column.map_or(ColumnKind::Regular(0), |key_column| key_column.kind);
            let source = ValueSource::new(kind, column.get_indexed_part()?, &validator, self.partitioner);
            let is_same =
                |index: &&Index| (&index.column, &index.validator, index.source) == (&name, &validator, source);
            Some(existing.iter().find(is_same).cloned().unwrap_or_else(|| Index {
                column: name,
                prefix_component_count: def.storage.get_prefix_component_count(),
                validator,
                source,
                table: self.store.create_table(),
                is_ready: false,
            }))
        };
        def.get_indexed_columns().filter_map(get_index).collect()
    }

    /// Durably gives the existing CQL rows their entries. The catalog in force must already list `indexes`.
    /// Returns false if another schema change has removed one of them.
    pub(in crate::db) async fn build_indexes(&self, family: &ColumnFamily, indexes: &[Index]) -> Result<bool> {
        let result = self.index_existing_rows(family, indexes).await;
        self.refresh_catalog().await;
        if self.are_indexes_listed(family, indexes) { result.map(|()| true) } else { Ok(false) }
    }

    fn are_indexes_listed(&self, family: &ColumnFamily, indexes: &[Index]) -> bool {
        let catalog = self.catalog.load();
        catalog.find_current_family(family).is_some_and(|current| indexes.iter().all(|index| current.has_index(index)))
    }

    fn check_build_may_continue(&self, family: &ColumnFamily, indexes: &[Index]) -> Result<()> {
        if self.is_stopping.load(Relaxed) || !self.are_indexes_listed(family, indexes) {
            return Err(DbError::Overloaded("the index build was cancelled, because the server is stopping".into()));
        }
        Ok(())
    }

    async fn index_existing_rows(&self, family: &ColumnFamily, indexes: &[Index]) -> Result<()> {
        let revision = self.catalog.load().revision;
        self.store.wait_for_in_flight_writes(revision).await?;
        // From here on, every write maintains the new indexes.
        let snapshot = self.store.pin_table(&family.table);
        let mut cursor =
            self.store.open_cursor(&snapshot, ReadOptions { now: self.clock.second(), level: FULL_SCAN_LEVEL });
        cursor.set_hint(|| ReadHint::for_whole_rows(usize::MAX));
        cursor.start_scan(&[])?;
        let mut unsynced_count = 0;
        while cursor.next_row().await? {
            self.check_build_may_continue(family, indexes)?;
            for index in indexes {
                let mut remaining = Some(index.get_full_range());
                if index.read_entries(&mut cursor, &index.get_full_range(), 1).await?.is_empty() {
                    continue;
                }
                while let Some(byte_range) = remaining {
                    let (entry_count, token);
                    (entry_count, token, remaining) =
                        self.index_chunk(family, index, cursor.get_decorated_key(), byte_range).await?;
                    unsynced_count += entry_count;
                    if unsynced_count >= CHUNKS_PER_WAIT * CHUNK_ENTRY_COUNT {
                        unsynced_count = 0;
                        self.store.wait_durable(token).await?;
                        self.check_build_may_continue(family, indexes)?;
                    }
                }
            }
        }
        Ok(self.store.sync_commit_log()?)
    }

    /// Returns how many entries it wrote, their token, and the rest of `byte_range`.
    async fn index_chunk(
        &self,
        family: &ColumnFamily,
        index: &Index,
        decorated_key: &[u8],
        mut byte_range: ByteRange,
    ) -> Result<(usize, CommitToken, Option<ByteRange>)> {
        // The row may have changed since the scan began, so it is read again under its lock.
        let _lock = self.store.lock_indexed_rows(&[decorated_key]).await;
        let (snapshot, now) = (self.store.pin_table(&family.table), self.clock.second());
        let mut cursor = self.store.open_cursor(&snapshot, ReadOptions { now, level: FULL_SCAN_LEVEL });
        cursor.seek(decorated_key, &[]).await?;
        let (entries, remaining) = index.read_chunk(&mut cursor, &mut byte_range).await?;
        let writes =
            entries.iter().map(|entry| index.create_write(decorated_key, entry, IndexOperation::Insert)).collect();
        let options = WriteOptions { level: FULL_SCAN_LEVEL, is_atomic: false, catalog_revision: i64::MAX, now };
        Ok((entries.len(), self.apply_index_writes(writes, options).await?, remaining))
    }
}
