//! Gives the cells and deletions of a CQL row their Thrift names.

use super::row::{COMPONENT_TOO_LONG, Clustering};
use crate::cassandra_files::partition::{Atom, Bound, ColumnPath, DeletionTime, RangeTombstone};
use crate::cassandra_files::table::TableSchema;
use crate::model::ordered::SmallBytes;
use crate::model::types::composite;

type Result<T> = std::result::Result<T, &'static str>;

/// The end-of-component bytes that sort a prefix before and after the names that extend it.
const PREFIX_START: u8 = 0xff;
const PREFIX_END: u8 = 0x01;

fn create_bound(path: ColumnPath, is_after: bool) -> Bound {
    if is_after { Bound::After(path) } else { Bound::Before(path) }
}

fn create_name_bound(name: Vec<u8>, is_after: bool) -> Bound {
    create_bound(ColumnPath { super_column: None, column: Some(name) }, is_after)
}

fn create_prefix_bound(mut prefix: Vec<u8>, is_after: bool) -> Bound {
    match prefix.last_mut() {
        Some(end_of_component) => *end_of_component = if is_after { PREFIX_END } else { PREFIX_START },
        None => return if is_after { Bound::Top } else { Bound::Bottom },
    }
    create_name_bound(prefix, is_after)
}

fn create_deletion(name: &[u8], create_bound: fn(Vec<u8>, bool) -> Bound, deletion: DeletionTime) -> Atom {
    let (start, end) = (create_bound(name.into(), false), create_bound(name.into(), true));
    Atom::RangeTombstone(RangeTombstone { start, end, deletion })
}

/// The current row's name: that of a super column or of a compact table's cell, or the prefix of a CQL row's cells.
#[derive(Default)]
pub struct RowName {
    pub clustering: Clustering,
    /// A CQL row's cell names are built in place, after so many bytes of the clustering's name.
    length: usize,
}

impl RowName {
    /// Call it once `clustering` is read.
    #[inline]
    pub fn start_row(&mut self, table: &TableSchema) -> Result<()> {
        self.length = self.clustering.name.len();
        let is_valid = self.clustering.value_count == 1 || table.has_compound_names();
        if is_valid { Ok(()) } else { Err("expected exactly one clustering value") }
    }

    pub fn start_static_row(&mut self, table: &TableSchema) {
        self.clustering.name = composite::create_static_prefix(table.definition.storage.get_prefix_component_count());
        self.length = self.clustering.name.len();
    }

    /// Returns the position before or after all rows that start with `clustering`.
    pub fn create_bound(&mut self, table: &TableSchema, is_after: bool) -> Result<Bound> {
        let Clustering { value_count, has_nulls, .. } = self.clustering;
        if value_count == 0 {
            return Ok(if is_after && !has_nulls { Bound::Top } else { Bound::Bottom });
        }
        self.start_row(table)?;
        let name = self.clustering.name.clone();
        Ok(match table.has_compound_names() && !has_nulls {
            true => create_prefix_bound(name, is_after),
            false if table.definition.is_super() => {
                create_bound(ColumnPath { super_column: Some(name), column: None }, is_after)
            }
            false => create_name_bound(name, is_after),
        })
    }

    /// Returns a cell's super column and name. `path` names an element of a collection.
    #[inline(always)]
    pub fn name_cell<'a>(
        &'a mut self,
        table: &TableSchema,
        column_name: &'a [u8],
        path: Option<&'a [u8]>,
    ) -> Result<(Option<&'a [u8]>, &'a [u8])> {
        let name = &mut self.clustering.name;
        if table.definition.is_super() {
            // A subcolumn is named by its key in the map, or by its column if it is declared.
            return Ok((Some(name), path.unwrap_or(column_name)));
        }
        if table.definition.storage.is_sparse() {
            name.truncate(self.length);
            append_component(name, column_name)?;
            path.map_or(Ok(()), |path| append_component(name, path))?;
        }
        Ok((None, name))
    }

    pub fn delete_row(&self, table: &TableSchema, deletion: DeletionTime) -> Atom {
        let name = &self.clustering.name[..self.length];
        match table.definition.storage.is_sparse() {
            true => create_deletion(name, create_prefix_bound, deletion),
            false if table.definition.is_super() => {
                Atom::RangeTombstone(RangeTombstone::for_super_column(name, deletion))
            }
            false => create_deletion(name, create_name_bound, deletion),
        }
    }

    pub fn delete_collection(
        &mut self,
        table: &TableSchema,
        column_name: &[u8],
        deletion: DeletionTime,
    ) -> Result<Atom> {
        if table.definition.is_super() {
            return Ok(self.delete_row(table, deletion));
        }
        Ok(create_deletion(self.name_cell(table, column_name, None)?.1, create_prefix_bound, deletion))
    }
}

#[inline]
fn append_component(name: &mut Vec<u8>, value: &[u8]) -> Result<()> {
    name.extend_from_slice(&u16::try_from(value.len()).map_err(|_| COMPONENT_TOO_LONG)?.to_be_bytes());
    name.extend_from_slice(value);
    name.push(0);
    Ok(())
}

impl TableSchema {
    #[inline]
    pub(super) fn has_compound_names(&self) -> bool {
        let is_compound = self.row_schema.as_ref().is_some_and(|schema| schema.is_compound);
        self.definition.storage.is_sparse() || is_compound && !self.definition.is_super()
    }

    #[inline]
    pub(super) fn is_compact_standard(&self) -> bool {
        !self.definition.storage.is_sparse() && !self.definition.is_super()
    }

    /// Returns the comparator's encoding of the name at which `atom` starts, and -1, 0 or 1 for before, at or after it.
    pub(super) fn get_sort_key(&self, atom: &Atom) -> (Option<SmallBytes>, i8) {
        let (name, side) = match atom {
            Atom::Cell(cell) => (Some(&cell.name), 0),
            Atom::RangeTombstone(RangeTombstone { start: position, .. })
            | Atom::RangeTombstoneMarker { position, .. } => match position {
                Bound::Before(path) => (path.column.as_ref(), -1),
                Bound::After(path) => (path.column.as_ref(), 1),
                Bound::Bottom => (None, -1),
                Bound::Top => (None, 1),
            },
        };
        (name.and_then(|name| self.definition.column_comparator().sort_key(name)), side)
    }
}
