//! The serialization header: the columns of an SSTable or a mutation, and the bases of its delta-encoded times.

use std::collections::BTreeMap;

use crate::cassandra_files::Result;
use crate::cassandra_files::input::DataInput;
use crate::cassandra_files::partition::DeletionTime;
use crate::cassandra_files::type_names::split_type_name;

/// 2015-09-22T00:00:00Z, from which the bases count.
const EPOCH_SECONDS: i32 = 1_442_880_000;

/// The class names of a table's types. A mutation, unlike an SSTable, does not include them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RowSchema {
    /// Whether a Thrift name is a composite of the clustering values, and not the only one of them.
    pub is_compound: bool,
    pub clustering_classes: Vec<String>,
    /// Of the static, regular and dropped columns, by name.
    pub column_classes: BTreeMap<Vec<u8>, String>,
}

/// Removes an unsigned integer whose first byte has a leading 1 bit for each further byte. Returns `None` if it
/// has several bytes, and fewer than 8 follow the first.
#[inline(always)]
pub fn take_vint(bytes: &mut &[u8]) -> Option<u64> {
    let &first_byte = bytes.split_off_first()?;
    if first_byte < 0x80 {
        return Some(first_byte.into());
    }
    let (word, extra_byte_count) = (u64::from_be_bytes(*bytes.first_chunk()?), first_byte.leading_ones());
    *bytes = &bytes[extra_byte_count as usize..];
    let high_bits = u64::from(first_byte) & (0xff >> extra_byte_count);
    Some(high_bits.unbounded_shl(8 * extra_byte_count) | word >> (64 - 8 * extra_byte_count))
}

impl DataInput {
    /// See [`take_vint`].
    #[inline(always)]
    pub(super) fn read_vint(&mut self) -> Result<u64> {
        let mut bytes = self.get_buffered_bytes();
        let Some(value) = take_vint(&mut bytes) else { return self.read_vint_across_chunks() };
        self.skip_buffered_bytes(self.get_buffered_bytes().len() - bytes.len());
        Ok(value)
    }

    #[cold]
    fn read_vint_across_chunks(&mut self) -> Result<u64> {
        let first_byte = self.read_u8()?;
        let extra_bytes = self.read_slice(first_byte.leading_ones().into())?;
        Ok(take_vint(&mut &[&[first_byte][..], &extra_bytes, &[0; 8]].concat()[..]).unwrap_or_default())
    }

    #[inline]
    pub(super) fn read_vint_bytes(&mut self) -> Result<Vec<u8>> {
        let length = self.read_vint()?;
        self.read_bytes(length)
    }

    fn read_class_name(&mut self) -> Result<String> {
        String::from_utf8(self.read_vint_bytes()?).map_err(|_| self.corruption("a type name is not valid UTF-8"))
    }

    fn read_vint_list<T>(&mut self, mut read_item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.read_vint()?).map(|_| read_item(self)).collect()
    }
}

/// How a type's values are delimited.
#[derive(Debug, Clone, Copy)]
pub enum ValueLength {
    Fixed(u64),
    Prefixed,
}

impl ValueLength {
    fn from_class_name(class_name: &str) -> Self {
        let (mut name, parameters) = split_type_name(class_name);
        if let ("ReversedType", [base_class_name]) = (name, &parameters[..]) {
            name = split_type_name(base_class_name).0;
        }
        match name {
            "EmptyType" => Self::Fixed(0),
            "BooleanType" => Self::Fixed(1),
            "FloatType" | "Int32Type" => Self::Fixed(4),
            "DateType" | "DoubleType" | "LongType" | "TimestampType" => Self::Fixed(8),
            "LexicalUUIDType" | "TimeUUIDType" | "UUIDType" => Self::Fixed(16),
            _ => Self::Prefixed,
        }
    }

    #[inline]
    pub fn read_length(self, input: &mut DataInput) -> Result<u64> {
        match self {
            Self::Fixed(length) => Ok(length),
            Self::Prefixed => input.read_vint(),
        }
    }
}

pub struct Column {
    pub name: Vec<u8>,
    pub value_length: ValueLength,
    /// Whether it is a collection with a cell for each element.
    pub is_complex: bool,
    /// Whether it is a simple column whose name sorts after that of a collection, which a row stores later.
    pub may_follow_collection: bool,
}

impl Column {
    fn new(name: Vec<u8>, class_name: &str) -> Self {
        let is_complex = matches!(split_type_name(class_name).0, "ListType" | "SetType" | "MapType");
        Self { name, value_length: ValueLength::from_class_name(class_name), is_complex, may_follow_collection: false }
    }
}

fn compare_with_collections(mut columns: Vec<Column>) -> Vec<Column> {
    let collection_names = columns.iter().filter(|column| column.is_complex).map(|column| &column.name);
    if let Some(first_name) = collection_names.min().cloned() {
        columns
            .iter_mut()
            .for_each(|column| column.may_follow_collection = !column.is_complex && column.name > first_name);
    }
    columns
}

pub struct SerializationHeader {
    /// Only an SSTable stores the size of each row and marker.
    pub has_sizes: bool,
    pub time_bases: TimeBases,
    pub clustering_lengths: Vec<ValueLength>,
    /// In the order of a row's cells, which is not the order of their names.
    pub static_columns: Vec<Column>,
    pub regular_columns: Vec<Column>,
}

impl SerializationHeader {
    /// `input` is at the header's component of `Statistics.db`.
    pub fn read_from_statistics(input: &mut DataInput) -> Result<Self> {
        let time_bases = TimeBases::read(input)?;
        input.read_class_name()?; // The partition key's type.
        let read_column = |input: &mut DataInput| Ok(Column::new(input.read_vint_bytes()?, &input.read_class_name()?));
        Ok(Self {
            has_sizes: true,
            time_bases,
            clustering_lengths: input
                .read_vint_list(|input| Ok(ValueLength::from_class_name(&input.read_class_name()?)))?,
            static_columns: input.read_vint_list(read_column)?,
            regular_columns: compare_with_collections(input.read_vint_list(read_column)?),
        })
    }

    pub fn read_from_mutation(input: &mut DataInput, schema: &RowSchema, has_static_row: bool) -> Result<Self> {
        let read_column =
            |input: &mut DataInput| {
                let name = input.read_vint_bytes()?;
                match schema.column_classes.get(&name) {
                    Some(class_name) => Ok(Column::new(name, class_name)),
                    None => Err(input
                        .corruption(format!("column {:.100} is not in the schema", name.escape_ascii().to_string()))),
                }
            };
        Ok(Self {
            has_sizes: false,
            time_bases: TimeBases::read(input)?,
            clustering_lengths: schema
                .clustering_classes
                .iter()
                .map(|name| ValueLength::from_class_name(name))
                .collect(),
            static_columns: if has_static_row { input.read_vint_list(read_column)? } else { Vec::new() },
            regular_columns: compare_with_collections(input.read_vint_list(read_column)?),
        })
    }
}

/// Times are stored as differences from these, which wrap as Java's integers do.
#[derive(Clone, Copy)]
pub struct TimeBases {
    timestamp: i64,
    local_deletion_time: i32,
    ttl: i32,
}

impl TimeBases {
    fn read(input: &mut DataInput) -> Result<Self> {
        let epoch =
            Self { timestamp: i64::from(EPOCH_SECONDS) * 1_000_000, local_deletion_time: EPOCH_SECONDS, ttl: 0 };
        Ok(Self {
            timestamp: epoch.read_timestamp(input)?,
            local_deletion_time: epoch.read_local_deletion_time(input)?,
            ttl: epoch.read_ttl(input)?,
        })
    }

    #[inline]
    pub fn get_timestamp(self, difference: u64) -> i64 {
        self.timestamp.wrapping_add_unsigned(difference)
    }

    pub fn get_local_deletion_time(self, difference: u64) -> i32 {
        self.local_deletion_time.wrapping_add(difference as i32)
    }

    pub fn get_ttl(self, difference: u64) -> i32 {
        self.ttl.wrapping_add(difference as i32)
    }

    #[inline(always)]
    pub fn read_timestamp(self, input: &mut DataInput) -> Result<i64> {
        Ok(self.get_timestamp(input.read_vint()?))
    }

    pub fn read_local_deletion_time(self, input: &mut DataInput) -> Result<i32> {
        Ok(self.get_local_deletion_time(input.read_vint()?))
    }

    pub fn read_ttl(self, input: &mut DataInput) -> Result<i32> {
        Ok(self.get_ttl(input.read_vint()?))
    }

    /// Returns `None` for no deletion.
    pub fn read_deletion_time(self, input: &mut DataInput) -> Result<Option<DeletionTime>> {
        let (timestamp, local_deletion_time) = (self.read_timestamp(input)?, self.read_local_deletion_time(input)?);
        Ok((timestamp != i64::MIN).then_some(DeletionTime { timestamp, local_deletion_time }))
    }
}
