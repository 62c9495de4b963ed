//! Keys and column names: their rules, and their form in the store.
//!
//! A column is stored under its encoded name. A subcolumn's has its super column's in front, in
//! the delimited form, so a super column is a range of names and is never loaded as a whole.

use super::{Bounds, Result};
use crate::bail_invalid;
use crate::model::ordered::{self, ByteRange, SmallBytes};
use crate::model::schema::ColumnFamilyDef;
use crate::model::types::Type;

pub const MAX_NAME_BYTES: usize = 65_535;

/// What the names of one call may take in memory. A short request can ask for much more, because
/// a super column's name is repeated for each subcolumn.
const MAX_CALL_NAME_BYTES: usize = 192 << 20;
const NAME_OVERHEAD_BYTES: usize = 128;

/// Counts a call's keys and names against their limit.
#[derive(Default)]
pub(super) struct NameBudget(usize);

impl NameBudget {
    #[inline]
    pub fn charge(&mut self, bytes: usize) -> Result<()> {
        self.0 += bytes + NAME_OVERHEAD_BYTES;
        if self.0 > MAX_CALL_NAME_BYTES {
            bail_invalid!(
                "this call's keys and names exceed the limit of {} MiB in memory; split it",
                MAX_CALL_NAME_BYTES >> 20
            );
        }
        Ok(())
    }
}

#[inline]
pub(super) fn check_key(family: &ColumnFamilyDef, key: &[u8]) -> Result<()> {
    check("key", &family.key_validator, key)
}

#[inline]
pub(super) fn check_column_name(comparator: &Type, name: &[u8]) -> Result<()> {
    check("column name", comparator, name)
}

#[inline]
fn check(what: &str, data_type: &Type, bytes: &[u8]) -> Result<()> {
    if !(1..=MAX_NAME_BYTES).contains(&bytes.len()) {
        bail_invalid!("a {what} must have 1 to {MAX_NAME_BYTES} bytes, not {}", bytes.len());
    }
    data_type.validate(bytes).or_else(|cause| bail_invalid!("invalid {what} {:.100}: {cause}", hex::encode(bytes)))
}

/// The parent of some names in a row: its columns, its super columns, or the subcolumns of one of those.
pub struct ColumnParent<'a> {
    pub comparator: &'a Type,
    /// What all stored names under this parent start with.
    pub prefix: SmallBytes,
    /// Whether its names are those of super columns.
    pub is_outer: bool,
    /// The super column that it is inside, and whether that can be decoded from the prefix.
    inside: Option<(&'a [u8], bool)>,
}

/// A checked column name, as the store wants it.
#[derive(Default)]
pub struct Encoded {
    name: SmallBytes,
    pub original_name: Vec<u8>,
}

impl<'a> ColumnParent<'a> {
    #[inline]
    pub fn new(family: &'a ColumnFamilyDef, super_column: Option<&'a [u8]>) -> Result<Self> {
        let mut prefix = SmallBytes::new();
        let Some(name) = super_column else {
            return Ok(Self { comparator: &family.comparator, prefix, is_outer: family.is_super(), inside: None });
        };
        let Some(comparator) = &family.subcomparator else {
            bail_invalid!("a super column cannot be given for the standard column family {}", family.name);
        };
        check("super column name", &family.comparator, name)?;
        let is_exact = family.comparator.encode_delimited(name, &mut prefix);
        Ok(Self { comparator, prefix, is_outer: false, inside: Some((name, is_exact)) })
    }

    /// A parent whose names have values.
    #[inline]
    pub fn of_columns(family: &'a ColumnFamilyDef, super_column: Option<&'a [u8]>) -> Result<Self> {
        if family.is_super() && super_column.is_none() {
            bail_invalid!(
                "a column cannot be specified without a super column in the super column family {}",
                family.name
            );
        }
        Self::new(family, super_column)
    }

    /// Checks a column's name, and returns what follows the prefix, and its original name. A subcolumn's
    /// original name has its super column's in front, after a two-byte length.
    #[inline]
    pub fn encode<'e>(&self, name: &'e [u8], scratch: &'e mut Encoded) -> Result<(&'e [u8], &'e [u8])> {
        check_column_name(self.comparator, name)?;
        let (encoded, is_exact) = if self.comparator.is_plain() {
            (name, true)
        } else {
            scratch.name.clear();
            let is_exact = self.comparator.encode(name, &mut scratch.name);
            (&scratch.name[..], is_exact)
        };
        let original_name = match self.inside {
            None | Some((_, true)) if is_exact => &[],
            None => name,
            Some((outer, _)) => {
                scratch.original_name = [&(outer.len() as u16).to_be_bytes(), outer, name].concat();
                &scratch.original_name[..]
            }
        };
        Ok((encoded, original_name))
    }

    /// The stored names of one column, or of one super column.
    pub fn range_of(&self, name: &[u8]) -> Result<ByteRange> {
        check_column_name(self.comparator, name)?;
        let start = self.stored(name);
        Ok(ByteRange { end: self.after(&start), start })
    }

    pub fn range_of_all(&self) -> ByteRange {
        ByteRange::with_prefix(&self.prefix)
    }

    /// The stored names between two bounds. When reversed, the start is the high one.
    #[inline]
    pub fn range_between(&self, Bounds { start, finish }: Bounds<'_>, reversed: bool) -> Result<ByteRange> {
        let (low, high) = if reversed { (finish, start) } else { (start, finish) };
        let mut byte_range = self.range_of_all();
        if !low.is_empty() {
            check("slice bound", self.comparator, low)?;
            byte_range.start = self.stored(low);
        }
        if !high.is_empty() {
            check("slice bound", self.comparator, high)?;
            let high = self.stored(high);
            if byte_range.start[..] > high[..] {
                // A client compares the whole of this message.
                bail_invalid!("range finish must come after start in the order of traversal");
            }
            byte_range.end = self.after(&high);
        }
        Ok(byte_range)
    }

    fn stored(&self, name: &[u8]) -> SmallBytes {
        let mut stored = ordered::to_small_bytes(&self.prefix);
        if self.is_outer {
            self.comparator.encode_delimited(name, &mut stored);
        } else {
            self.comparator.encode(name, &mut stored);
        }
        stored
    }

    fn after(&self, stored: &[u8]) -> Option<SmallBytes> {
        if self.is_outer { ordered::after_prefix(stored) } else { Some(ordered::just_after(stored)) }
    }
}

/// A column's name as the client sent it, from what follows the prefix and from its original name.
#[inline]
pub(super) fn column_name<'a>(
    family: &ColumnFamilyDef,
    encoded: &'a [u8],
    original_name: &'a [u8],
    scratch: &'a mut SmallBytes,
) -> &'a [u8] {
    if !original_name.is_empty() {
        return if family.is_super() { split_original_name(original_name).1 } else { original_name };
    }
    scratch.clear();
    family.column_comparator().decode(encoded, scratch);
    scratch
}

/// The prefix of a subcolumn's stored name, and its super column's name as the client sent it.
pub(super) fn super_column_of(
    family: &ColumnFamilyDef,
    stored: &[u8],
    original_name: &[u8],
) -> (SmallBytes, SmallBytes) {
    let (encoded, rest) = ordered::undelimit(stored);
    let mut name = ordered::to_small_bytes(split_original_name(original_name).0);
    if name.is_empty() {
        family.comparator.decode(&encoded, &mut name);
    }
    (ordered::to_small_bytes(&stored[..stored.len() - rest.len()]), name)
}

fn split_original_name(original_name: &[u8]) -> (&[u8], &[u8]) {
    let split = original_name
        .split_first_chunk()
        .and_then(|(length, rest)| rest.split_at_checked(u16::from_be_bytes(*length).into()));
    split.unwrap_or_default()
}
