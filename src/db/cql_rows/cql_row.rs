//! One CQL row, and how a row's cells are grouped into them.

use std::ops::Range;

use smallvec::SmallVec;

use super::Position;
use crate::db::{ColumnFamily, Result, names};
use crate::model::cell::Cell;
use crate::model::kinds::TableStorage;
use crate::model::layout::{Layout, TableKind};
use crate::model::ordered::{self, ByteRange, SmallBytes};
use crate::model::types::composite;
use crate::store::{AnyCursor, RowCursor};

/// A typical CQL row fits in this, and so needs no reallocation.
const FIRST_ROW_BYTES: usize = 512;

/// It holds only the parts that its query wants.
#[derive(Default, Clone)]
pub struct CqlRow {
    pub position: Position,
    bytes: Vec<u8>,
    clustering: SmallVec<Range<usize>, 4>,
    /// By column, then by element.
    cells: Vec<CqlRowCell>,
}

#[derive(Clone)]
pub struct CqlRowCell {
    column: usize,
    element: Range<usize>,
    value: Range<usize>,
    pub timestamp: i64,
    pub seconds_left: Option<i64>,
}

impl CqlRow {
    pub fn key_part(&self, layout: &Layout, index: usize) -> Option<&[u8]> {
        let key = &self.position.key[..];
        if layout.has_composite_key { composite::split(key).nth(index) } else { Some(key) }
    }

    /// Whether it is a row's static cells alone, with no clustering values.
    pub fn is_static_only(&self) -> bool {
        self.position.clustering_prefix.starts_with(composite::ENCODED_STATIC_START)
    }

    /// A name that Thrift wrote may have too few.
    #[inline]
    pub fn clustering(&self, index: usize) -> Option<&[u8]> {
        self.clustering.get(index).map(|part| &self.bytes[part.clone()])
    }

    /// A regular column's one cell, or a collection's.
    #[inline]
    pub fn cells(&self, column: usize) -> &[CqlRowCell] {
        let rest = &self.cells[self.cells.partition_point(|cell| cell.column < column)..];
        &rest[..rest.partition_point(|cell| cell.column == column)]
    }

    #[inline]
    pub fn value(&self, cell: &CqlRowCell) -> &[u8] {
        &self.bytes[cell.value.clone()]
    }

    pub fn element(&self, cell: &CqlRowCell) -> &[u8] {
        &self.bytes[cell.element.clone()]
    }

    #[inline]
    fn keep(&mut self, bytes: &[u8]) -> Range<usize> {
        self.bytes.extend_from_slice(bytes);
        self.bytes.len() - bytes.len()..self.bytes.len()
    }
}

/// The parts of a CQL row that a query looks at.
#[derive(Debug, Clone, Default)]
pub struct ColumnFilter {
    pub clustering: bool,
    /// For each regular column.
    pub columns: Vec<bool>,
}

impl ColumnFilter {
    pub fn all(layout: &Layout) -> Self {
        Self { clustering: true, columns: vec![true; layout.regular().len()] }
    }

    pub fn nothing(layout: &Layout) -> Self {
        Self { clustering: false, columns: vec![false; layout.regular().len()] }
    }
}

pub(super) struct CqlRowBuilder<'a, V> {
    family: &'a ColumnFamily,
    column_filter: &'a ColumnFilter,
    wants_cells: bool,
    now: i64,
    visit: V,
    pub cql_row: CqlRow,
    is_open: bool,
    /// The current row's static cells, which each of its CQL rows starts with. `None` if it has no live ones.
    static_row: Option<Box<CqlRow>>,
    is_reading_static_row: bool,
    /// The column that the next cell is likely to be of.
    next_column_index: usize,
    scratch: SmallBytes,
    /// Whether the visitor wants more.
    visit_result: Result<bool>,
    pub emitted_count: usize,
}

impl<'a, V: FnMut(&CqlRow) -> Result<bool> + Send> CqlRowBuilder<'a, V> {
    pub fn new(family: &'a ColumnFamily, column_filter: &'a ColumnFilter, now: i64, visit: V) -> Self {
        Self {
            family,
            column_filter,
            wants_cells: column_filter.columns.contains(&true),
            now,
            visit,
            cql_row: CqlRow {
                bytes: Vec::with_capacity(FIRST_ROW_BYTES),
                cells: Vec::with_capacity(column_filter.columns.len()),
                ..CqlRow::default()
            },
            is_open: false,
            static_row: None,
            is_reading_static_row: false,
            next_column_index: 0,
            scratch: SmallBytes::new(),
            visit_result: Ok(true),
            emitted_count: 0,
        }
    }

    /// Gives up to `max_count` CQL rows of a range of the current row. Returns whether more are wanted.
    #[inline]
    pub async fn read_cql_rows(
        &mut self,
        cursor: &mut AnyCursor<'_>,
        byte_range: &ByteRange,
        reversed: bool,
        max_count: usize,
    ) -> Result<bool> {
        if self.family.layout.table_kind == TableKind::StaticCompact {
            self.read_declared_columns(cursor).await?;
        } else {
            self.read_range(cursor, byte_range, reversed, max_count).await?;
        }
        self.finish_range(reversed)
    }

    pub async fn load_static_row(&mut self, cursor: &mut AnyCursor<'_>) -> Result<()> {
        (self.static_row, self.is_reading_static_row) = (None, true);
        self.read_range(cursor, &ByteRange::with_prefix(composite::ENCODED_STATIC_START), false, usize::MAX).await?;
        self.close(false);
        self.is_reading_static_row = false;
        Ok(())
    }

    /// Gives the row's static cells, if it has any, as a CQL row. Returns whether the visitor takes more.
    #[inline]
    pub fn emit_static_row(&mut self) -> Result<bool> {
        if let Some(static_row) = &self.static_row {
            self.open(&static_row.position.clustering_prefix.clone());
        }
        self.finish_range(false)
    }

    async fn read_declared_columns(&mut self, cursor: &mut AnyCursor<'_>) -> Result<()> {
        for (index, column) in self.family.layout.regular().iter().enumerate() {
            let keep_cell = |cell: &Cell<'_>| {
                if !self.is_open {
                    self.open(&[]);
                }
                self.keep_cell(index, &[], cell);
            };
            cursor.read_cell(&column.stored_name, keep_cell).await?;
        }
        Ok(())
    }

    /// Not for a static compact table. [`Self::finish_range`] must follow it.
    #[inline(always)]
    pub fn read_range(
        &mut self,
        cursor: &mut AnyCursor<'_>,
        byte_range: &ByteRange,
        reversed: bool,
        max_count: usize,
    ) -> impl Future<Output = crate::store::Result<()>> {
        let is_sparse = self.family.layout.table_kind == TableKind::Sparse;
        let max_emitted_count = self.emitted_count.saturating_add(max_count);
        cursor.slice(
            byte_range,
            reversed,
            #[inline(always)]
            move |name, cell| self.add_cell(name, cell, is_sparse, reversed, max_emitted_count),
        )
    }

    /// Gives the last CQL row. Returns whether the visitor takes more.
    #[inline(always)]
    pub fn finish_range(&mut self, reversed: bool) -> Result<bool> {
        if self.close(reversed) { Ok(true) } else { std::mem::replace(&mut self.visit_result, Ok(true)) }
    }

    /// Returns false at the start of a CQL row if the visitor has stopped, or `max_emitted_count` is reached.
    #[inline(always)]
    fn add_cell(
        &mut self,
        name: &[u8],
        cell: &Cell<'_>,
        is_sparse: bool,
        reversed: bool,
        max_emitted_count: usize,
    ) -> bool {
        let prefix = &self.cql_row.position.clustering_prefix;
        // Most tables have no clustering columns, and then need no call of memcmp.
        let is_same = is_sparse && self.is_open && (prefix.is_empty() || name.starts_with(prefix));
        if !is_same && !(self.close(reversed) && self.emitted_count < max_emitted_count) {
            return false;
        }
        if (is_same || self.open_at(name, cell)) && self.wants_cells {
            if is_sparse { self.keep_named(name, cell) } else { self.keep_cell(0, &[], cell) }
        }
        true
    }

    #[inline]
    fn open(&mut self, clustering_prefix: &[u8]) {
        let cql_row = &mut self.cql_row;
        cql_row.position.clustering_prefix.clear();
        cql_row.position.clustering_prefix.extend_from_slice_copy(clustering_prefix);
        cql_row.bytes.clear();
        cql_row.clustering.clear();
        cql_row.cells.clear();
        if let Some(static_row) = &self.static_row {
            cql_row.bytes.extend_from_slice(&static_row.bytes);
            cql_row.cells.extend_from_slice(&static_row.cells);
        }
        let first_column_index = if self.is_reading_static_row { 0 } else { self.family.layout.static_count };
        (self.is_open, self.next_column_index) = (true, first_column_index);
    }

    /// Starts the CQL row of this cell. Returns false if Thrift gave it a name that fits none.
    fn open_at(&mut self, name: &[u8], cell: &Cell<'_>) -> bool {
        let (def, layout) = (&self.family.def, &*self.family.layout);
        let clustering_prefix = match def.storage {
            TableStorage::Sparse { clustering_column_count } => {
                composite::split_encoded(name, clustering_column_count).map(|(clustering_prefix, _)| clustering_prefix)
            }
            TableStorage::Compact => Some(name),
        };
        let Some(mut clustering_prefix) = clustering_prefix else { return false };
        self.open(clustering_prefix);
        if !self.column_filter.clustering || clustering_prefix.is_empty() {
            return true;
        }
        let cql_row = &mut self.cql_row;
        let mut push = |part: &[u8]| {
            let kept = cql_row.keep(part);
            cql_row.clustering.push(kept);
        };
        if layout.is_super {
            let (prefix, outer) = names::super_column_of(def, name, cell.original_name);
            push(&outer);
            clustering_prefix = &name[prefix.len()..];
        }
        match names::column_name(def, clustering_prefix, cell.original_name, &mut self.scratch) {
            name if layout.has_composite_names => composite::split(name).take(layout.clustering().len()).for_each(push),
            name => push(name),
        }
        true
    }

    #[inline]
    fn keep_named(&mut self, name: &[u8], cell: &Cell<'_>) {
        let (layout, rest) = (&*self.family.layout, &name[self.cql_row.position.clustering_prefix.len()..]);
        let (columns, first_index) = match self.is_reading_static_row {
            true => (&layout.regular()[..layout.static_count], 0),
            false => (layout.regular(), layout.static_count),
        };
        let is_of = |index: &usize| columns.get(*index).is_some_and(|column| rest.starts_with(&column.stored_name));
        let search = || {
            let count = columns[first_index..].partition_point(|column| column.stored_name[..] <= *rest);
            count.checked_sub(1).map(|index| first_index + index).filter(is_of)
        };
        // The marker's name is empty, and so starts with its delimiter.
        let Some(index) = Some(self.next_column_index)
            .filter(is_of)
            .or_else(|| if rest.starts_with(&[0, 0]) { None } else { search() })
        else {
            return;
        };
        self.next_column_index = index + 1;
        if !columns[index].data_type.is_collection() {
            self.keep_cell(index, &[], cell);
        } else if self.column_filter.columns[index] {
            let mut scratch = std::mem::take(&mut self.scratch);
            let name = names::column_name(&self.family.def, name, cell.original_name, &mut scratch);
            if let Some(element) = composite::split(name).nth(self.family.layout.clustering().len() + 1) {
                self.keep_cell(index, element, cell);
            }
            self.scratch = scratch;
        }
    }

    #[inline(always)]
    fn keep_cell(&mut self, column: usize, element: &[u8], cell: &Cell<'_>) {
        if self.column_filter.columns[column] {
            let element = if element.is_empty() { 0..0 } else { self.cql_row.keep(element) };
            let value = self.cql_row.keep(cell.value.unwrap_or_default());
            let (timestamp, seconds_left) = (
                cell.stamp.timestamp,
                cell.local_deletion_time().map(|local_deletion_time| local_deletion_time - self.now),
            );
            self.cql_row.cells.push(CqlRowCell { column, element, value, timestamp, seconds_left });
        }
    }

    /// Gives the open CQL row, if there is one. Returns whether more are wanted.
    #[inline]
    fn close(&mut self, reversed: bool) -> bool {
        if std::mem::take(&mut self.is_open) {
            if self.is_reading_static_row {
                self.static_row = Some(self.cql_row.clone().into());
                return true;
            }
            if reversed && self.family.layout.table_kind == TableKind::Sparse {
                let static_cell_count = self.static_row.as_ref().map_or(0, |static_row| static_row.cells.len());
                self.cql_row.cells[static_cell_count..].reverse();
            }
            self.emitted_count += 1;
            self.visit_result = (self.visit)(&self.cql_row);
        }
        matches!(self.visit_result, Ok(true))
    }
}

/// The least name after the CQL row at `clustering_prefix`.
pub(super) fn after_cql_row(table_kind: TableKind, clustering_prefix: &[u8]) -> Option<SmallBytes> {
    if table_kind == TableKind::Dense {
        Some(ordered::just_after(clustering_prefix))
    } else {
        ordered::after_prefix(clustering_prefix)
    }
}
