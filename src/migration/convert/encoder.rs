//! Turns one partition's atoms into records.

use anyhow::{Result, bail, ensure};

use super::record::{CellVersion, Content, Record};
use crate::cassandra_files::counter::CounterContext;
use crate::cassandra_files::partition::{
    Atom, Bound, Cell, CellRef, CellValue, ColumnPath, DeletionTime, RangeTombstone,
};
use crate::cassandra_files::table::TableSchema;
use crate::db::{ColumnParent, Encoded};
use crate::model::ordered::{ByteRange, SmallBytes};
use crate::model::types::Type;
use crate::model::types::composite::{ENCODED_STATIC_END, ENCODED_STATIC_START};

pub enum EncodedAtom {
    Cell(Record),
    Deletion(ByteRange, DeletionTime),
    /// A deletion applies from `name` to the next marker.
    Marker {
        name: SmallBytes,
        closed: Option<DeletionTime>,
        opened: Option<DeletionTime>,
    },
}

pub struct AtomEncoder<'a> {
    table: &'a TableSchema,
    /// `None` in a super column family.
    column_parent: Option<ColumnParent<'a>>,
    /// Whether an ASCII name is valid, and is its own encoding.
    has_plain_names: bool,
    scratch: Encoded,
    subcolumn_name: Vec<u8>,
    /// The deletion of the partition's last marker.
    marker_deletion: Option<DeletionTime>,
    pub sstable_max_timestamp: i64,
}

impl<'a> AtomEncoder<'a> {
    pub fn new(table: &'a TableSchema) -> Self {
        Self {
            table,
            column_parent: ColumnParent::of_columns(&table.definition, None).ok(),
            has_plain_names: !table.definition.is_super()
                && matches!(table.definition.comparator, Type::Bytes | Type::Ascii | Type::Utf8),
            scratch: Encoded::default(),
            subcolumn_name: Vec::new(),
            marker_deletion: None,
            sstable_max_timestamp: i64::MAX,
        }
    }

    pub fn start_partition(&mut self) {
        self.marker_deletion = None;
    }

    /// Returns `None` for an atom that has no effect. Fails if a name or a value does not fit the table.
    pub fn encode_atom(&mut self, atom: Atom) -> Result<Option<EncodedAtom>> {
        Ok(match atom {
            Atom::Cell(cell) => self.encode_cell(cell)?.map(EncodedAtom::Cell),
            Atom::RangeTombstone(RangeTombstone { start, end, deletion }) => {
                let (start, end) = (self.encode_bound(&start)?, self.encode_bound(&end)?);
                let range = start.map(|start| ByteRange { start, end }).filter(|range| range.ends_after(&range.start));
                range.map(|range| EncodedAtom::Deletion(range, deletion))
            }
            Atom::RangeTombstoneMarker { position, deletion: opened } => {
                let closed = std::mem::replace(&mut self.marker_deletion, opened);
                self.encode_bound(&position)?.map(|name| EncodedAtom::Marker { name, closed, opened })
            }
        })
    }

    /// As [`Self::encode_atom`].
    #[inline]
    pub fn encode_cell(&mut self, cell: Cell) -> Result<Option<Record>> {
        if self.table.is_dropped(&cell.name, cell.timestamp) {
            return Ok(None);
        }
        self.check_value(&cell.value)?;
        let parent = ColumnParent::of_columns(&self.table.definition, cell.super_column.as_deref())?;
        let (suffix, original_name) = parent.encode(&cell.name, &mut self.scratch)?;
        let mut name = parent.prefix;
        name.extend_from_slice_copy(suffix);
        let version = CellVersion {
            timestamp: cell.timestamp,
            value: cell.value,
            original_name: original_name.into(),
            sstable_max_timestamp: self.sstable_max_timestamp,
            replica_index: 0,
        };
        Ok(Some(Record { name, content: Content::Cell(version) }))
    }

    /// Returns the encoded and original names that [`Self::encode_cell`] would give, or `None` if only that can
    /// handle `cell`.
    #[inline(always)]
    pub fn encode_name<'r>(&'r mut self, cell: &'r CellRef<'r>) -> Option<(&'r [u8], &'r [u8])> {
        if matches!(cell.value, CellValue::Counter { .. }) || self.table.is_dropped(cell.name, cell.timestamp) {
            return None;
        }
        if self.has_plain_names && is_short_ascii(cell.name) {
            return Some((cell.name, &[]));
        }
        self.encode_typed_name(cell)
    }

    #[inline(never)]
    fn encode_typed_name<'r>(&'r mut self, cell: &'r CellRef<'r>) -> Option<(&'r [u8], &'r [u8])> {
        let (parent, subcolumn_name) = match &self.column_parent {
            Some(parent) => (parent, None),
            None => (
                &ColumnParent::of_columns(&self.table.definition, cell.super_column).ok()?,
                Some(&mut self.subcolumn_name),
            ),
        };
        let (mut name, original_name) = parent.encode(cell.name, &mut self.scratch).ok()?;
        if let Some(subcolumn_name) = subcolumn_name {
            subcolumn_name.clear();
            subcolumn_name.extend_from_slice(&parent.prefix);
            subcolumn_name.extend_from_slice(name);
            name = subcolumn_name;
        }
        Some((name, original_name))
    }

    #[inline]
    fn check_value(&self, value: &CellValue) -> Result<()> {
        match (value, self.table.definition.is_counter()) {
            (CellValue::Counter { context, .. }, true) => {
                ensure!(CounterContext::parse(context).is_some(), "a counter's context is malformed");
            }
            (CellValue::Counter { .. }, false) => bail!("a table without counters has a counter cell"),
            // 1.2 gives the CQL rows of a counter table a marker cell, which is empty.
            (CellValue::Live(value) | CellValue::Expiring { value, .. }, true) => {
                ensure!(value.is_empty(), "a counter table has a cell that is not a counter");
            }
            _ => {}
        }
        Ok(())
    }

    /// Returns the least stored name at or after `bound`, or `None` if there is none.
    fn encode_bound(&self, bound: &Bound) -> Result<Option<SmallBytes>> {
        let get_range = |ColumnPath { super_column, column }: &ColumnPath| -> Result<ByteRange> {
            let parent = ColumnParent::new(&self.table.definition, super_column.as_deref())?;
            Ok(column.as_ref().map_or_else(|| Ok(parent.range_of_all()), |name| parent.range_of(name))?)
        };
        let name = match bound {
            Bound::Bottom => Some(SmallBytes::new()),
            Bound::Before(path) => Some(get_range(path)?.start),
            Bound::After(path) => get_range(path)?.end,
            Bound::Top => None,
        };
        // A range that starts before the first CQL row does not cover the static cells, which are stored before that.
        let is_before_rows = name.as_deref().is_some_and(|name| name <= ENCODED_STATIC_START);
        Ok(if is_before_rows && self.table.definition.has_static_columns() {
            Some(ENCODED_STATIC_END.into())
        } else {
            name
        })
    }
}

#[inline(always)]
fn is_short_ascii(name: &[u8]) -> bool {
    (1..=usize::from(u8::MAX)).contains(&name.len()) && name.iter().all(u8::is_ascii)
}

impl EncodedAtom {
    /// A deletion's closing record comes last, and may belong after the records of later atoms.
    pub fn into_records(self) -> [Option<Record>; 2] {
        match self {
            Self::Cell(record) => [Some(record), None],
            Self::Deletion(ByteRange { start, end }, deletion) => [
                Some(Record { name: start, content: Content::OpenDeletion(deletion) }),
                end.map(|name| Record { name, content: Content::CloseDeletion(deletion) }),
            ],
            Self::Marker { name, closed, opened } => {
                [opened.map(Content::OpenDeletion), closed.map(Content::CloseDeletion)]
                    .map(|content| content.map(|content| Record { name: name.clone(), content }))
            }
        }
    }
}
