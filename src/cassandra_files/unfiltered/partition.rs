//! Yields the atoms of one partition, for SSTables and mutations alike.

use std::collections::VecDeque;

use super::dense_rows::DenseRowLayout;
use super::header::SerializationHeader;
use super::names::RowName;
use super::row::{ColumnEntry, RowReader, Unfiltered};
use crate::cassandra_files::Result;
use crate::cassandra_files::input::DataInput;
use crate::cassandra_files::partition::{Atom, Bound, CellConsumer, CellRef};
use crate::cassandra_files::table::TableSchema;

/// It holds one atom for each column at most, however large a collection or a super column is.
#[derive(Default)]
pub struct PartitionDecoder {
    /// The unread cells of the static row, which are merged with the rows by name.
    static_cells: VecDeque<Atom>,
    /// The next atom of the rows, if it was read for a comparison with `static_cells`.
    peeked_atom: Option<Atom>,
    row: RowReader,
    row_name: RowName,
    row_cell_count: u64,
    /// The row's unread atoms that are not of a collection, each with its column's index if it has a column.
    /// A row stores these before its collections, with which they are merged by name.
    simple_atoms: VecDeque<(Option<usize>, Atom)>,
    /// The next atom of the row's collections, with its column's index.
    collection_atom: Option<(usize, Atom)>,
    dense_row_layout: Option<DenseRowLayout>,
    has_unread_rows: bool,
    has_open_range: bool,
}

impl PartitionDecoder {
    pub fn for_sstable(header: &SerializationHeader, table: &TableSchema) -> Self {
        Self { dense_row_layout: DenseRowLayout::new(header, table), ..Self::default() }
    }

    /// Starts a partition. `input` is at its static row, if it has one.
    pub fn start(
        &mut self,
        input: &mut DataInput,
        header: &SerializationHeader,
        table: &TableSchema,
        has_static_row: bool,
    ) -> Result<()> {
        self.has_unread_rows = true;
        if !has_static_row {
            return Ok(());
        }
        if self.row.start_static_row(input, header)?.is_some()
            && (table.is_compact_standard() || table.definition.has_static_columns())
        {
            return Err(input.corruption("a static row has a deletion"));
        }
        // A row has its columns in the byte order of their names.
        let is_sorted = table.definition.comparator.is_plain();
        if is_sorted && self.row.is_last_in_partition(input) {
            return Ok(());
        }
        while let Some(atom) = self.read_static_cells(input, header, table, &mut |_| false)? {
            self.static_cells.push_back(atom);
        }
        if !is_sorted {
            self.static_cells.make_contiguous().sort_by_cached_key(|atom| table.get_sort_key(atom));
        }
        Ok(())
    }

    #[inline]
    pub fn has_unread_atoms(&self) -> bool {
        self.has_unread_rows || !self.static_cells.is_empty()
    }

    /// See [`crate::cassandra_files::partition::PartitionReader::read_atom_after_cells`].
    pub fn read_atom_after_cells(
        &mut self,
        input: &mut DataInput,
        header: &SerializationHeader,
        table: &TableSchema,
        consume: &mut CellConsumer<'_>,
    ) -> Result<Option<Atom>> {
        if self.row.is_static()
            && let Some(atom) = self.read_static_cells(input, header, table, consume)?
        {
            return Ok(Some(atom));
        }
        if self.peeked_atom.is_none() {
            if self.static_cells.is_empty() {
                return self.read_rows(input, header, table, consume);
            }
            self.peeked_atom = self.read_rows(input, header, table, &mut |_| false)?;
        }
        let is_static_first = match (self.static_cells.front(), &self.peeked_atom) {
            (None, _) => false,
            _ if table.definition.storage.is_sparse() => true,
            (_, None | Some(Atom::RangeTombstoneMarker { position: Bound::Top, .. })) => true,
            (Some(static_cell), Some(row_atom)) => table.get_sort_key(static_cell) <= table.get_sort_key(row_atom),
        };
        Ok(if is_static_first { self.static_cells.pop_front() } else { self.peeked_atom.take() })
    }

    /// The static row of a compact table holds its declared columns, and that of a CQL table its static ones.
    /// Returns `None` at its end.
    fn read_static_cells(
        &mut self,
        input: &mut DataInput,
        header: &SerializationHeader,
        table: &TableSchema,
        consume: &mut CellConsumer<'_>,
    ) -> Result<Option<Atom>> {
        while let Some((index, entry)) = self.row.read_entry(input, header)? {
            let column = &header.static_columns[index];
            let reason = match entry {
                ColumnEntry::Cell(fields) if table.is_compact_standard() && !column.is_complex => {
                    let cell = CellRef::new(None, &column.name, fields.read_value(input, column, table)?);
                    if consume(&cell) {
                        continue;
                    }
                    return Ok(Some(cell.into_atom()));
                }
                _ if table.is_compact_standard() => "a compact table has a collection",
                _ if table.is_column_dropped(&column.name, entry.get_timestamp()) => {
                    entry.skip_value(input, column, table)?;
                    continue;
                }
                _ if table.definition.has_static_columns() => {
                    self.row_name.start_static_row(table);
                    let atom = match entry {
                        ColumnEntry::Cell(fields) => {
                            let value = fields.read_value(input, column, table)?;
                            let path = column.is_complex.then_some(self.row.get_path());
                            let name = self.row_name.name_cell(table, &column.name, path);
                            name.map(|(_, name)| CellRef::new(None, name, value).into_atom())
                        }
                        ColumnEntry::CollectionDeletion(deletion) => {
                            self.row_name.delete_collection(table, &column.name, deletion)
                        }
                    };
                    return atom.map(Some).map_err(|reason| input.corruption(reason));
                }
                _ => "a static column is not in the schema",
            };
            return Err(input.corruption(reason));
        }
        Ok(None)
    }

    fn read_rows(
        &mut self,
        input: &mut DataInput,
        header: &SerializationHeader,
        table: &TableSchema,
        consume: &mut CellConsumer<'_>,
    ) -> Result<Option<Atom>> {
        loop {
            if self.collection_atom.is_none() {
                self.read_entries(input, header, table, consume)?;
            }
            let is_simple_first = match (self.simple_atoms.front(), &self.collection_atom) {
                (None, None) if self.has_unread_rows => {
                    if let Some(layout) = &self.dense_row_layout {
                        layout.offer_rows(input, consume);
                    }
                    self.start_unfiltered(input, header, table, consume)?;
                    continue;
                }
                (None, _) => false,
                (_, None) | (Some((None, _)), _) => true,
                (Some((_, atom)), Some((_, other))) if table.definition.is_super() => {
                    table.get_sort_key(atom) <= table.get_sort_key(other)
                }
                (Some((Some(index), _)), Some((other_index, _))) => {
                    header.regular_columns[*index].name <= header.regular_columns[*other_index].name
                }
            };
            return Ok(match is_simple_first {
                true => self.simple_atoms.pop_front().map(|(_, atom)| atom),
                false => self.collection_atom.take().map(|(_, atom)| atom),
            });
        }
    }

    /// Reads the current row to its end, or up to an atom of a collection that `consume` does not take.
    #[inline]
    fn read_entries(
        &mut self,
        input: &mut DataInput,
        header: &SerializationHeader,
        table: &TableSchema,
        consume: &mut CellConsumer<'_>,
    ) -> Result<()> {
        let (start_index, is_sparse) = (self.simple_atoms.len(), table.definition.storage.is_sparse());
        while let Some((index, entry)) = self.row.read_entry(input, header)? {
            let column = &header.regular_columns[index];
            let atom = match entry {
                _ if is_sparse && table.is_column_dropped(&column.name, entry.get_timestamp()) => {
                    entry.skip_value(input, column, table)?;
                    continue;
                }
                _ if table.is_compact_standard() && (column.is_complex || self.row_cell_count > 0) => {
                    return Err(input.corruption("a row of a compact table has more than one value"));
                }
                ColumnEntry::Cell(fields) => {
                    self.row_cell_count += 1;
                    let path = column.is_complex.then_some(self.row.get_path());
                    let (super_column, name) = (self.row_name.name_cell(table, &column.name, path))
                        .map_err(|reason| input.corruption(reason))?;
                    let cell = CellRef::new(super_column, name, fields.read_value(input, column, table)?);
                    if self.simple_atoms.is_empty() && !column.may_follow_collection && consume(&cell) {
                        continue;
                    }
                    cell.into_atom()
                }
                ColumnEntry::CollectionDeletion(deletion) => {
                    (self.row_name.delete_collection(table, &column.name, deletion))
                        .map_err(|reason| input.corruption(reason))?
                }
            };
            if column.is_complex {
                self.collection_atom = Some((index, atom));
                break;
            }
            self.simple_atoms.push_back((Some(index), atom));
        }
        if self.simple_atoms.len() > start_index + 1 && table.definition.is_super() {
            self.simple_atoms.make_contiguous()[start_index..].sort_by_cached_key(|(_, atom)| table.get_sort_key(atom));
        }
        Ok(())
    }

    #[inline]
    fn start_unfiltered(
        &mut self,
        input: &mut DataInput,
        header: &SerializationHeader,
        table: &TableSchema,
        consume: &mut CellConsumer<'_>,
    ) -> Result<()> {
        self.row_cell_count = 0;
        match self.row.start_unfiltered(input, header, table.has_compound_names(), &mut self.row_name.clustering)? {
            Some(Unfiltered::Row { deletion }) => {
                self.row_name.start_row(table).map_err(|reason| input.corruption(reason))?;
                if let Some(deletion) = deletion {
                    self.simple_atoms.push_back((None, self.row_name.delete_row(table, deletion)));
                }
                if table.definition.storage.is_sparse()
                    && let Some(marker) = self.row.get_marker().filter(|_| !table.definition.is_counter())
                {
                    let (_, name) =
                        self.row_name.name_cell(table, &[], None).map_err(|reason| input.corruption(reason))?;
                    let cell = CellRef::new(None, name, marker);
                    if deletion.is_some() || !consume(&cell) {
                        self.simple_atoms.push_back((None, cell.into_atom()));
                    }
                }
            }
            Some(Unfiltered::Marker { is_after, deletion }) => {
                self.has_open_range = deletion.is_some();
                let position =
                    self.row_name.create_bound(table, is_after).map_err(|reason| input.corruption(reason))?;
                self.simple_atoms.push_back((None, Atom::RangeTombstoneMarker { position, deletion }));
            }
            None if self.has_open_range => return Err(input.corruption("the partition ends inside a range tombstone")),
            None => self.has_unread_rows = false,
        }
        Ok(())
    }
}
