//! Decodes rows and range tombstone markers, in CQL's terms.

use std::borrow::Cow;
use std::ops::Range;

use super::header::{Column, SerializationHeader, TimeBases};
use crate::cassandra_files::Result;
use crate::cassandra_files::input::DataInput;
use crate::cassandra_files::partition::{CellValue, DeletionTime, ValueRef};
use crate::cassandra_files::table::TableSchema;

const END_OF_PARTITION: u8 = 0x01;
const IS_MARKER: u8 = 0x02;
const HAS_TIMESTAMP: u8 = 0x04;
const HAS_TTL: u8 = 0x08;
const HAS_DELETION: u8 = 0x10;
pub const HAS_ALL_COLUMNS: u8 = 0x20;
const HAS_COMPLEX_DELETION: u8 = 0x40;
const HAS_EXTENDED_FLAGS: u8 = 0x80;
/// The extended flag of a static row.
const IS_STATIC: u8 = 0x01;

const CELL_IS_DELETED: u8 = 0x01;
pub const CELL_IS_EXPIRING: u8 = 0x02;
const CELL_HAS_EMPTY_VALUE: u8 = 0x04;
const CELL_USES_ROW_TIMESTAMP: u8 = 0x08;
const CELL_USES_ROW_TTL: u8 = 0x10;

pub const COMPONENT_TOO_LONG: &str = "a component of a name is longer than 65535 bytes";

/// From this many columns, a row lists column indexes and has no bitmap.
const LARGE_COLUMN_COUNT: usize = 64;

pub enum Unfiltered {
    Row {
        deletion: Option<DeletionTime>,
    },
    /// `deletion` applies from here on. The position is after the rows that start with the clustering, or before them.
    Marker {
        is_after: bool,
        deletion: Option<DeletionTime>,
    },
}

#[derive(Default)]
pub struct Clustering {
    /// The values as a composite if the table has compound names, or else concatenated.
    pub name: Vec<u8>,
    pub value_count: usize,
    /// Whether nulls follow the values, as in a Thrift name with fewer components than its comparator.
    pub has_nulls: bool,
}

#[derive(Clone, Copy)]
pub enum ColumnEntry {
    /// Its value is still to be read.
    Cell(CellFields),
    CollectionDeletion(DeletionTime),
}

/// What precedes a cell's value.
#[derive(Clone, Copy)]
pub struct CellFields {
    timestamp: i64,
    lifetime: Lifetime,
    has_value: bool,
}

#[derive(Clone, Copy)]
enum Lifetime {
    Unlimited,
    Expiring { ttl: i32, expiration_time: i32 },
    Deleted { local_deletion_time: i32 },
}

impl ColumnEntry {
    #[inline]
    pub fn get_timestamp(self) -> i64 {
        let (Self::Cell(CellFields { timestamp, .. }) | Self::CollectionDeletion(DeletionTime { timestamp, .. })) =
            self;
        timestamp
    }

    pub fn skip_value(self, input: &mut DataInput, column: &Column, table: &TableSchema) -> Result<()> {
        if let Self::Cell(fields) = self { fields.read_value(input, column, table).map(drop) } else { Ok(()) }
    }
}

impl CellFields {
    /// Returns the timestamp and the value.
    #[inline(always)]
    pub fn read_value<'a>(
        self,
        input: &'a mut DataInput,
        column: &Column,
        table: &TableSchema,
    ) -> Result<(i64, ValueRef<'a>)> {
        let length = if self.has_value { column.value_length.read_length(input)? } else { 0 };
        Ok(self.attach_value(input.read_slice(length)?, table.definition.is_counter()))
    }

    #[inline(always)]
    fn attach_value(self, value: Cow<'_, [u8]>, is_counter: bool) -> (i64, ValueRef<'_>) {
        let value = match self.lifetime {
            Lifetime::Unlimited if is_counter => CellValue::Counter { context: value, last_delete_timestamp: i64::MIN },
            Lifetime::Unlimited => CellValue::Live(value),
            Lifetime::Expiring { ttl, expiration_time } => CellValue::Expiring { value, ttl, expiration_time },
            Lifetime::Deleted { local_deletion_time } => CellValue::Tombstone { local_deletion_time },
        };
        (self.timestamp, value)
    }
}

/// The offset and the size that an SSTable gives the body of a row or a marker.
#[derive(Clone, Copy)]
struct BodyExtent {
    start_offset: u64,
    expected_size: u64,
}

impl BodyExtent {
    #[inline(always)]
    fn read(input: &mut DataInput, header: &SerializationHeader) -> Result<Option<Self>> {
        if !header.has_sizes {
            return Ok(None);
        }
        let (expected_size, start_offset) = (input.read_vint()?, input.get_offset());
        input.read_vint()?; // The size of the previous row or marker.
        Ok(Some(Self { start_offset, expected_size }))
    }

    #[inline]
    fn verify(self, input: &DataInput) -> Result<()> {
        match (self.expected_size, input.get_offset() - self.start_offset) {
            (expected, size) if size == expected => Ok(()),
            (expected, size) => {
                Err(input.corruption(format!("row size mismatch: expected {expected} bytes, found {size}")))
            }
        }
    }
}

/// Reads a row one entry at a time.
#[derive(Default)]
pub struct RowReader {
    is_static: bool,
    has_complex_deletions: bool,
    /// Of the row marker, to which the cells can refer.
    liveness: Option<CellFields>,
    unverified_extent: Option<BodyExtent>,
    /// Whether the row has each of the header's columns. Empty if it has all.
    presence: Vec<bool>,
    /// The indexes of the columns that are not started yet.
    unread_columns: Range<usize>,
    /// Of the collection that is being read.
    unread_element_count: u64,
    path: Vec<u8>,
}

impl RowReader {
    /// Fills `clustering`, or returns `None` at the end of the partition. All of the previous row must have been read.
    #[inline(always)]
    pub fn start_unfiltered(
        &mut self,
        input: &mut DataInput,
        header: &SerializationHeader,
        is_compound: bool,
        clustering: &mut Clustering,
    ) -> Result<Option<Unfiltered>> {
        match read_flags(input)? {
            (END_OF_PARTITION, false) => Ok(None),
            (IS_MARKER, false) => header.read_marker(input, is_compound, clustering).map(Some),
            (flags, false) if flags & (END_OF_PARTITION | IS_MARKER) == 0 => {
                header.read_clustering(input, header.clustering_lengths.len(), is_compound, clustering)?;
                Ok(Some(Unfiltered::Row { deletion: self.start_row(input, header, flags, false)? }))
            }
            (flags, _) => Err(input.corruption(format!("invalid row flags {flags:#04x}"))),
        }
    }

    /// Returns the row's deletion.
    pub fn start_static_row(
        &mut self,
        input: &mut DataInput,
        header: &SerializationHeader,
    ) -> Result<Option<DeletionTime>> {
        match read_flags(input)? {
            (flags, true) => self.start_row(input, header, flags, true),
            (flags, false) => Err(input.corruption(format!("expected a static row, found flags {flags:#04x}"))),
        }
    }

    #[inline(always)]
    fn start_row(
        &mut self,
        input: &mut DataInput,
        header: &SerializationHeader,
        flags: u8,
        is_static: bool,
    ) -> Result<Option<DeletionTime>> {
        (self.is_static, self.has_complex_deletions) = (is_static, flags & HAS_COMPLEX_DELETION != 0);
        self.unverified_extent = BodyExtent::read(input, header)?;
        let bases = header.time_bases;
        self.liveness = None;
        if flags & HAS_TIMESTAMP != 0 {
            let (timestamp, mut lifetime) = (bases.read_timestamp(input)?, Lifetime::Unlimited);
            if flags & HAS_TTL != 0 {
                let (ttl, expiration_time) = (bases.read_ttl(input)?, bases.read_local_deletion_time(input)?);
                lifetime = Lifetime::Expiring { ttl, expiration_time };
            }
            self.liveness = Some(CellFields { timestamp, lifetime, has_value: false });
        }
        let deletion = if flags & HAS_DELETION != 0 { bases.read_deletion_time(input)? } else { None };
        self.unread_columns = 0..self.get_columns(header).len();
        self.presence.clear();
        if flags & HAS_ALL_COLUMNS == 0 {
            read_presence(input, self.unread_columns.end, &mut self.presence)?;
        }
        Ok(deletion)
    }

    #[inline]
    pub fn is_static(&self) -> bool {
        self.is_static
    }

    /// Whether the input's current chunk shows that the partition ends after this row.
    pub fn is_last_in_partition(&self, input: &DataInput) -> bool {
        let get_end_index = |extent: BodyExtent| {
            usize::try_from(extent.expected_size.checked_sub(input.get_offset() - extent.start_offset)?).ok()
        };
        let end_index = self.unverified_extent.and_then(get_end_index);
        end_index.and_then(|index| input.get_buffered_bytes().get(index)) == Some(&END_OF_PARTITION)
    }

    /// Returns the timestamp and the empty value of the row marker.
    #[inline]
    pub fn get_marker(&self) -> Option<(i64, ValueRef<'static>)> {
        self.liveness.map(|fields| fields.attach_value(Cow::Borrowed(&[]), false))
    }

    /// Returns the name of the collection element that was read last.
    #[inline]
    pub fn get_path(&self) -> &[u8] {
        &self.path
    }

    #[inline]
    fn get_columns<'a>(&self, header: &'a SerializationHeader) -> &'a [Column] {
        if self.is_static { &header.static_columns } else { &header.regular_columns }
    }

    /// Returns the entry with the index of its column, or `None` from the end of the row on.
    #[inline(always)]
    pub fn read_entry(
        &mut self,
        input: &mut DataInput,
        header: &SerializationHeader,
    ) -> Result<Option<(usize, ColumnEntry)>> {
        let (columns, bases) = (self.get_columns(header), header.time_bases);
        while self.unread_element_count == 0 {
            let Some(index) = self.unread_columns.find(|&index| self.presence.get(index) != Some(&false)) else {
                return self.unverified_extent.take().map_or(Ok(()), |extent| extent.verify(input)).map(|()| None);
            };
            if !columns[index].is_complex {
                self.unread_element_count = 1;
                break;
            }
            let deletion = if self.has_complex_deletions { bases.read_deletion_time(input)? } else { None };
            self.unread_element_count = input.read_vint()?;
            if let Some(deletion) = deletion {
                return Ok(Some((index, ColumnEntry::CollectionDeletion(deletion))));
            }
        }
        self.unread_element_count -= 1;
        let index = self.unread_columns.start - 1;
        Ok(Some((index, ColumnEntry::Cell(self.read_cell_fields(input, bases, &columns[index])?))))
    }

    #[inline(always)]
    fn read_cell_fields(&mut self, input: &mut DataInput, bases: TimeBases, column: &Column) -> Result<CellFields> {
        let flags = input.read_u8()?;
        let invalid_flags = |input: &DataInput| input.corruption(format!("invalid cell flags {flags:#04x}"));
        let timestamp = match flags & CELL_USES_ROW_TIMESTAMP {
            0 => bases.read_timestamp(input)?,
            _ => self.liveness.ok_or_else(|| invalid_flags(input))?.timestamp,
        };
        let lifetime = match (flags & !(CELL_HAS_EMPTY_VALUE | CELL_USES_ROW_TIMESTAMP), &self.liveness) {
            (0, _) => Lifetime::Unlimited,
            (CELL_IS_DELETED, _) => Lifetime::Deleted { local_deletion_time: bases.read_local_deletion_time(input)? },
            (CELL_IS_EXPIRING, _) => {
                let (expiration_time, ttl) = (bases.read_local_deletion_time(input)?, bases.read_ttl(input)?);
                Lifetime::Expiring { ttl, expiration_time }
            }
            (kind, Some(CellFields { lifetime: lifetime @ Lifetime::Expiring { .. }, .. }))
                if kind == CELL_IS_EXPIRING | CELL_USES_ROW_TTL =>
            {
                *lifetime
            }
            _ => return Err(invalid_flags(input)),
        };
        if column.is_complex {
            let length = input.read_vint()?;
            self.path.clear();
            input.append_bytes(length, &mut self.path)?;
        }
        Ok(CellFields { timestamp, lifetime, has_value: flags & CELL_HAS_EMPTY_VALUE == 0 })
    }
}

impl SerializationHeader {
    fn read_marker(&self, input: &mut DataInput, is_compound: bool, prefix: &mut Clustering) -> Result<Unfiltered> {
        // The kinds are the ordinals of `ClusteringPrefix.Kind`.
        let (is_after, closes_range, opens_range) = match input.read_u8()? {
            0 => (false, true, false),
            1 => (false, false, true),
            2 => (false, true, true),
            5 => (true, true, true),
            6 => (true, true, false),
            7 => (true, false, true),
            kind => return Err(input.corruption(format!("invalid range tombstone marker kind {kind}"))),
        };
        let value_count = input.read_u16()?;
        self.read_clustering(input, value_count.into(), is_compound, prefix)?;
        let extent = BodyExtent::read(input, self)?;
        if closes_range {
            self.time_bases.read_deletion_time(input)?;
        }
        let deletion = if opens_range { self.time_bases.read_deletion_time(input)? } else { None };
        extent.map_or(Ok(()), |extent| extent.verify(input))?;
        Ok(Unfiltered::Marker { is_after, deletion })
    }

    #[inline(always)]
    fn read_clustering(
        &self,
        input: &mut DataInput,
        value_count: usize,
        is_compound: bool,
        clustering: &mut Clustering,
    ) -> Result<()> {
        let value_lengths = self.clustering_lengths.get(..value_count);
        let value_lengths = value_lengths
            .ok_or_else(|| input.corruption(format!("{value_count} clustering values exceed the table's columns")))?;
        clustering.name.clear();
        (clustering.value_count, clustering.has_nulls) = (0, false);
        for block in value_lengths.chunks(32) {
            // Two bits for each value: empty, and null.
            let bitmap = input.read_vint()?;
            for (index, value_length) in block.iter().enumerate() {
                let length = match bitmap >> (2 * index) & 3 {
                    2.. => {
                        clustering.has_nulls = true;
                        continue;
                    }
                    _ if clustering.has_nulls => return Err(input.corruption("a clustering value follows a null")),
                    1 => 0,
                    _ => value_length.read_length(input)?,
                };
                clustering.value_count += 1;
                if is_compound {
                    let encoded_length = u16::try_from(length).map_err(|_| input.corruption(COMPONENT_TOO_LONG))?;
                    clustering.name.extend_from_slice(&encoded_length.to_be_bytes());
                    input.append_bytes(length, &mut clustering.name)?;
                    clustering.name.push(0);
                } else {
                    input.append_bytes(length, &mut clustering.name)?;
                }
            }
        }
        Ok(())
    }
}

/// Returns the flags, and whether the extended flags mark a static row.
#[inline(always)]
fn read_flags(input: &mut DataInput) -> Result<(u8, bool)> {
    let flags = input.read_u8()?;
    Ok((flags, flags & HAS_EXTENDED_FLAGS != 0 && input.read_u8()? & IS_STATIC != 0))
}

/// Fills the empty `presence` with whether the row has each of the header's `column_count` columns.
fn read_presence(input: &mut DataInput, column_count: usize, presence: &mut Vec<bool>) -> Result<()> {
    let encoded = input.read_vint()?;
    let invalid_subset = |input: &DataInput| input.corruption(format!("invalid subset of {column_count} columns"));
    if column_count < LARGE_COLUMN_COUNT {
        // A set bit is a missing column.
        presence.extend((0..column_count).map(|index| encoded >> index & 1 == 0));
        return if encoded >> column_count == 0 { Ok(()) } else { Err(invalid_subset(input)) };
    }
    // `encoded` counts the missing columns. The indexes of the smaller group follow.
    let present_count = (column_count as u64).checked_sub(encoded).ok_or_else(|| invalid_subset(input))?;
    let lists_present = present_count < column_count as u64 / 2;
    presence.resize(column_count, !lists_present);
    for _ in 0..if lists_present { present_count } else { encoded } {
        let index = usize::try_from(input.read_vint()?).unwrap_or(usize::MAX);
        *presence.get_mut(index).ok_or_else(|| invalid_subset(input))? = lists_present;
    }
    Ok(())
}
