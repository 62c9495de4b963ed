//! Cells, range tombstones and super columns as SSTables and commit logs encode them up to 2.2.

use super::Result;
use super::input::DataInput;
use super::partition::{Atom, Bound, CellConsumer, CellRef, CellValue, ColumnPath, RangeTombstone, ValueRef};

const DELETION_FLAG: u8 = 0x01;
const EXPIRATION_FLAG: u8 = 0x02;
const COUNTER_FLAG: u8 = 0x04;
pub const RANGE_TOMBSTONE_FLAG: u8 = 0x10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ColumnLayout {
    Standard,
    /// Up to 1.2, a super column has a header and contains its subcolumns.
    NestedSuper,
    /// From 2.0, a subcolumn's name is a composite of the super column's name and its own.
    CompositeSuper,
}

impl ColumnLayout {
    pub fn new(is_super: bool, has_nested_super_columns: bool) -> Self {
        match (is_super, has_nested_super_columns) {
            (false, _) => Self::Standard,
            (true, true) => Self::NestedSuper,
            (true, false) => Self::CompositeSuper,
        }
    }
}

/// Decodes the atoms of one partition, one for each call.
pub struct AtomDecoder {
    pub layout: ColumnLayout,
    /// Of the current atom.
    name: Vec<u8>,
    super_column: Vec<u8>,
    unread_subcolumn_count: u64,
}

impl AtomDecoder {
    pub fn new(layout: ColumnLayout) -> Self {
        Self { layout, name: Vec::new(), super_column: Vec::new(), unread_subcolumn_count: 0 }
    }

    /// Whether the next atom is a subcolumn of the current nested super column.
    #[inline]
    pub fn has_unread_subcolumns(&self) -> bool {
        self.unread_subcolumn_count > 0
    }

    #[inline]
    pub fn read_name(&mut self, input: &mut DataInput) -> Result<&[u8]> {
        let length = input.read_u16()?;
        self.name.clear();
        input.append_bytes(length.into(), &mut self.name).map(|()| &self.name[..])
    }

    /// Reads what follows an atom's name. Returns `None` for a cell that `consume` takes, and for a nested
    /// super column that has no deletion.
    #[inline]
    pub fn read_atom(&mut self, input: &mut DataInput, consume: &mut CellConsumer<'_>) -> Result<Option<Atom>> {
        if self.layout == ColumnLayout::NestedSuper && !self.has_unread_subcolumns() {
            return self.read_super_column_header(input);
        }
        let flags = input.read_u8()?;
        let (super_column, name) = match self.layout {
            ColumnLayout::NestedSuper => {
                self.unread_subcolumn_count -= 1;
                (Some(&self.super_column[..]), &self.name[..])
            }
            _ if flags == RANGE_TOMBSTONE_FLAG => return self.read_range_tombstone(input, self.name.clone()),
            ColumnLayout::Standard => (None, &self.name[..]),
            ColumnLayout::CompositeSuper => match split_super_name(&self.name) {
                Some((super_column, Some(name), 0)) => (Some(super_column), name),
                _ => return Err(input.corruption("a subcolumn's name is not a composite of two components")),
            },
        };
        let cell = CellRef::new(super_column, name, read_cell(input, flags)?);
        Ok(if consume(&cell) { None } else { Some(cell.into_atom()) })
    }

    fn read_super_column_header(&mut self, input: &mut DataInput) -> Result<Option<Atom>> {
        let deletion = input.read_deletion_time()?;
        self.unread_subcolumn_count = input.read_length()?;
        std::mem::swap(&mut self.super_column, &mut self.name);
        Ok(deletion.map(|time| Atom::RangeTombstone(RangeTombstone::for_super_column(&self.super_column, time))))
    }

    /// Reads the end and the deletion time of a range tombstone that begins at `start`.
    pub fn read_range_tombstone(&self, input: &mut DataInput, start: Vec<u8>) -> Result<Option<Atom>> {
        let (end, deletion) = (input.read_short_bytes()?, input.read_deletion_time()?);
        let Some((start, end)) = self.decode_bound(start, false).zip(self.decode_bound(end, true)) else {
            return Err(input.corruption("a range tombstone's bound is not a composite of one or two components"));
        };
        Ok(deletion.map(|deletion| Atom::RangeTombstone(RangeTombstone { start, end, deletion })))
    }

    /// Both bounds are inclusive, and an empty name is no bound.
    fn decode_bound(&self, name: Vec<u8>, is_end: bool) -> Option<Bound> {
        let unbounded = if is_end { Bound::Top } else { Bound::Bottom };
        let (path, is_after) = match self.layout {
            _ if name.is_empty() => return Some(unbounded),
            ColumnLayout::Standard => (ColumnPath { super_column: None, column: Some(name) }, is_end),
            ColumnLayout::NestedSuper => (ColumnPath { super_column: Some(name), column: None }, is_end),
            ColumnLayout::CompositeSuper => {
                let (super_column, column, end_of_component) = split_super_name(&name)?;
                let is_after = match (super_column, column) {
                    ([], _) => return Some(unbounded),
                    (_, Some([])) => is_end,
                    (_, Some(_)) if end_of_component == 0 => is_end,
                    _ => end_of_component > 0,
                };
                let column = column.filter(|column| !column.is_empty()).map(Vec::from);
                (ColumnPath { super_column: Some(super_column.into()), column }, is_after)
            }
        };
        Some(if is_after { Bound::After(path) } else { Bound::Before(path) })
    }
}

/// A super column's name, a subcolumn's if the composite has one, and the last end-of-component byte.
type SuperName<'a> = (&'a [u8], Option<&'a [u8]>, i8);

fn split_super_name(name: &[u8]) -> Option<SuperName<'_>> {
    fn split_component(bytes: &[u8]) -> Option<(&[u8], i8, &[u8])> {
        let (length, rest) = bytes.split_first_chunk()?;
        let (value, rest) = rest.split_at_checked(u16::from_be_bytes(*length).into())?;
        let (end_of_component, rest) = rest.split_first()?;
        Some((value, end_of_component.cast_signed(), rest))
    }
    match split_component(name)? {
        (super_column, end_of_component, []) => Some((super_column, None, end_of_component)),
        (super_column, _, rest) => match split_component(rest)? {
            (column, end_of_component, []) => Some((super_column, Some(column), end_of_component)),
            _ => None,
        },
    }
}

/// Returns the timestamp and the value.
#[inline(always)]
fn read_cell(input: &mut DataInput, flags: u8) -> Result<(i64, ValueRef<'_>)> {
    let (mut ttl, mut expiration_time, mut last_delete_timestamp) = (0, 0, 0);
    match flags {
        0 | DELETION_FLAG => {}
        EXPIRATION_FLAG => (ttl, expiration_time) = (input.read_i32()?, input.read_i32()?),
        COUNTER_FLAG => last_delete_timestamp = input.read_i64()?,
        _ => return Err(input.corruption(format!("invalid cell flags {flags:#04x}"))),
    }
    let (timestamp, length) = (input.read_i64()?, input.read_length()?);
    let value = match flags {
        0 => CellValue::Live(input.read_slice(length)?),
        EXPIRATION_FLAG => CellValue::Expiring { value: input.read_slice(length)?, ttl, expiration_time },
        COUNTER_FLAG => CellValue::Counter { context: input.read_slice(length)?, last_delete_timestamp },
        _ if length == 4 => CellValue::Tombstone { local_deletion_time: input.read_i32()? },
        _ => return Err(input.corruption("a tombstone's value is not a 4-byte deletion time")),
    };
    Ok((timestamp, value))
}
