//! Lists, sets and maps. Each element is a cell, and a client sees them packed into one value.

use super::Type;

/// The width of the count and the lengths in a packed collection.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum CollectionFormat {
    /// Two bytes, as over Thrift and the native protocol up to version 2.
    #[default]
    Short,
    Long,
}

impl Type {
    pub fn is_collection(&self) -> bool {
        matches!(self, Self::List(_) | Self::Set(_) | Self::Map(..))
    }

    /// Whether only a CQL 3 table can have it.
    pub fn is_of_cql_tables(&self) -> bool {
        self.is_collection() || matches!(self, Self::Elements(_))
    }

    /// The type of what tells a collection's cells apart.
    pub fn element_name_type(&self) -> &Type {
        match self {
            Self::List(_) => &Self::TimeUuid,
            Self::Set(data_type) | Self::Map(data_type, _) => data_type,
            _ => &Self::Bytes,
        }
    }

    /// The type of the values of a column's cells.
    pub fn cell_type(&self) -> &Type {
        match self {
            Self::List(data_type) | Self::Map(_, data_type) => data_type,
            Self::Set(_) => &Self::Bytes,
            other => other,
        }
    }

    /// The types of a packed collection's items, in turn. A map's keys and values alternate.
    pub fn item_types(&self) -> impl Iterator<Item = &Type> {
        let pair = match self {
            Self::Map(key, value) => [key, value].map(Box::as_ref),
            Self::List(data_type) | Self::Set(data_type) => [&**data_type; 2],
            other => [other; 2],
        };
        pair.into_iter().cycle()
    }

    pub(super) fn items_per_element(&self) -> usize {
        if matches!(self, Self::Map(..)) { 2 } else { 1 }
    }
}

impl CollectionFormat {
    /// Appends a collection of these items.
    pub fn pack<'a>(
        self,
        data_type: &Type,
        items: impl Iterator<Item = &'a [u8]>,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        let start = out.len();
        out.extend_from_slice(&[0; 4][..self.width()]);
        let mut count = 0;
        for item in items {
            out.extend_from_slice(&self.number(item.len())?[4 - self.width()..]);
            out.extend_from_slice(item);
            count += 1;
        }
        out[start..][..self.width()]
            .copy_from_slice(&self.number(count / data_type.items_per_element())?[4 - self.width()..]);
        Ok(())
    }

    /// The items of a collection, each checked.
    pub fn unpack<'a>(self, data_type: &Type, mut rest: &'a [u8]) -> Result<Vec<&'a [u8]>, String> {
        let malformed = || "the bytes are not a packed collection".to_owned();
        let count = self.take_number(&mut rest).ok_or_else(malformed)? * data_type.items_per_element();
        let item = |data_type: &Type| {
            let item = self.take_number(&mut rest).and_then(|length| rest.split_off(..length)).ok_or_else(malformed)?;
            data_type.validate(item).map(|()| item)
        };
        let items = data_type.item_types().take(count).map(item).collect::<Result<_, _>>()?;
        if rest.is_empty() { Ok(items) } else { Err(malformed()) }
    }

    fn width(self) -> usize {
        if self == Self::Short { 2 } else { 4 }
    }

    fn number(self, number: usize) -> Result<[u8; 4], String> {
        if self == Self::Short && number > u16::MAX.into() {
            return Err("a collection of over 65,535 elements, or one that long, needs native protocol 3 or 4".into());
        }
        Ok((number as u32).to_be_bytes())
    }

    fn take_number(self, rest: &mut &[u8]) -> Option<usize> {
        Some(rest.split_off(..self.width())?.iter().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }
}
