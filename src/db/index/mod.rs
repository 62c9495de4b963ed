//! Secondary indexes. An index is a table with a row for each value, and in it an entry for each CQL row that has it.
//!
//! An entry expires with the cell that it stands for. A query checks each CQL row that it finds, so an extra entry
//! does no harm, but a missing one would.

mod build;
mod lookup;
mod maintenance;
mod scan;
mod source;

use smallvec::SmallVec;

pub(super) use self::build::FULL_SCAN_LEVEL;
pub(super) use self::lookup::Candidates;
pub(super) use self::source::{StoredCell, ValueSource};
use super::Result;
use super::catalog::Index;
use super::names::MAX_NAME_BYTES;
use crate::model::cell::Cell;
use crate::model::ordered::{self, ByteRange, SmallBytes};
use crate::model::types::composite;
use crate::store::{AnyCursor, CellVersion, IndexOperation, IndexWrite, RowCursor};

/// How many entries are read, or written, between two chances for other requests to run.
const CHUNK_ENTRY_COUNT: usize = 1024;

/// What an index has for one cell of its family.
#[derive(PartialEq)]
struct IndexEntry {
    /// The result of [`Index::get_entry_suffix`].
    name_suffix: SmallBytes,
    index_decorated_key: SmallBytes,
    expiry: Option<i64>,
    cell_timestamp: i64,
    cell_version: CellVersion,
}

/// In the order of their name suffixes.
type IndexEntries = SmallVec<IndexEntry, 1>;

/// An empty value has a row too.
fn get_index_decorated_key(encoded_value: &[u8]) -> SmallBytes {
    ordered::just_after(encoded_value)
}

impl Index {
    fn has_one_entry_per_row(&self) -> bool {
        self.prefix_component_count == 0 && self.source == ValueSource::Cell
    }

    /// Returns what an entry's name has of a cell's name, if the cell is indexed: the clustering prefix for
    /// [`ValueSource::Cell`], and otherwise the whole name.
    fn get_entry_suffix<'n>(&self, name: &'n [u8]) -> Option<&'n [u8]> {
        let (clustering_prefix, rest) = composite::split_encoded(name, self.prefix_component_count)?;
        match self.source {
            ValueSource::Cell => (*rest == *self.column).then_some(clustering_prefix),
            source if source.is_primary_key() => Some(name),
            _ => rest.starts_with(&self.column).then_some(name),
        }
    }

    /// Returns the name of an entry. It sorts as the CQL rows do.
    pub fn encode_entry_name(&self, decorated_key: &[u8], name_suffix: &[u8]) -> SmallBytes {
        let mut name = SmallBytes::new();
        if self.has_one_entry_per_row() {
            name.extend_from_slice_copy(decorated_key)
        } else {
            ordered::delimit(decorated_key, &mut name)
        }
        name.extend_from_slice_copy(name_suffix);
        name
    }

    /// Returns the decorated key, and the CQL row's clustering prefix.
    pub fn split_entry_name<'n>(&self, name: &'n [u8]) -> (SmallBytes, &'n [u8]) {
        if self.has_one_entry_per_row() {
            return (ordered::to_small_bytes(name), &[]);
        }
        let (decorated_key, name_suffix) = ordered::undelimit(name);
        (decorated_key, composite::split_encoded(name_suffix, self.prefix_component_count).unwrap_or_default().0)
    }

    /// Returns the least entry name after those of a CQL row.
    pub fn encode_name_after(&self, decorated_key: &[u8], clustering_prefix: &[u8]) -> SmallBytes {
        let name = self.encode_entry_name(decorated_key, clustering_prefix);
        ordered::after_prefix(&name)
            .filter(|_| self.source != ValueSource::Cell)
            .unwrap_or_else(|| ordered::just_after(&name))
    }

    /// The names that the indexed cells of a row can have.
    fn get_full_range(&self) -> ByteRange {
        if self.has_one_entry_per_row() { ByteRange::only(&self.column) } else { ByteRange::all() }
    }

    /// Reads the first [`CHUNK_ENTRY_COUNT`] entries of `byte_range` in the current row. If there may be more, it
    /// shortens `byte_range` to the part that was read, and returns the rest.
    async fn read_chunk(
        &self,
        cursor: &mut AnyCursor<'_>,
        byte_range: &mut ByteRange,
    ) -> Result<(IndexEntries, Option<ByteRange>)> {
        let entries = self.read_entries(cursor, byte_range, CHUNK_ENTRY_COUNT).await?;
        let boundary = entries.get(CHUNK_ENTRY_COUNT - 1).and_then(|last| ordered::after_prefix(&last.name_suffix));
        let rest = boundary
            .filter(|name| byte_range.ends_after(name))
            .map(|start| ByteRange { end: byte_range.end.replace(start.clone()), start });
        Ok((entries, rest))
    }

    /// Data from before the index can hold values that no query could name. They get no entry.
    async fn read_entries(
        &self,
        cursor: &mut AnyCursor<'_>,
        byte_range: &ByteRange,
        limit: usize,
    ) -> Result<IndexEntries> {
        let mut entries = IndexEntries::new();
        let decorated_key =
            &SmallBytes::from(if self.source.is_primary_key() { cursor.get_decorated_key() } else { &[] });
        let visit = |name: &[u8], cell: &Cell<'_>, cell_version| {
            let value = cell.value.filter(|value| value.len() <= MAX_NAME_BYTES || self.source.is_primary_key());
            entries.extend(self.get_entry_suffix(name).zip(value).and_then(|(name_suffix, value)| {
                let stored =
                    StoredCell { decorated_key, clustering_column_count: self.prefix_component_count, name, value };
                Some(IndexEntry {
                    name_suffix: ordered::to_small_bytes(name_suffix),
                    index_decorated_key: get_index_decorated_key(&self.source.extract_value(&self.validator, &stored)?),
                    expiry: cell.local_deletion_time(),
                    cell_timestamp: cell.stamp.timestamp,
                    cell_version,
                })
            }));
            !self.has_one_entry_per_row() && entries.len() < limit
        };
        cursor.slice_versions(byte_range, visit).await?;
        Ok(entries)
    }

    fn create_write(&self, decorated_key: &[u8], entry: &IndexEntry, operation: IndexOperation) -> IndexWrite {
        IndexWrite {
            table: self.table.clone(),
            decorated_key: entry.index_decorated_key.clone(),
            name: self.encode_entry_name(decorated_key, &entry.name_suffix),
            cell_timestamp: entry.cell_timestamp,
            cell_version: entry.cell_version,
            expiry: entry.expiry,
            operation,
        }
    }
}
