//! From a query's clustering values to ranges of stored names.

use std::borrow::Cow;
use std::ops::Bound;

use smallvec::SmallVec;

use crate::bail_invalid;
use crate::db::names::{MAX_NAME_BYTES, NameBudget};
use crate::db::{DbError, Result};
use crate::model::layout::{Layout, TableColumn};
use crate::model::ordered::{self, ByteRange, SmallBytes};
use crate::model::types::{composite, split_fields};

/// What the first clustering columns must equal, and what those after them may be.
#[derive(Default)]
pub struct Clustering<'a> {
    pub equal: SmallVec<Cow<'a, [u8]>, 2>,
    /// For the next columns, in their order. Every combination of their values is selected.
    pub lists: Vec<ValueChoice<'a>>,
    /// For the column after those.
    pub range: ValueRange<'a>,
}

pub enum ValueChoice<'a> {
    OneOf(Vec<Cow<'a, [u8]>>),
    /// Each tuple has a field for this number of columns.
    OneOfTuples(Vec<Cow<'a, [u8]>>, usize),
}

#[derive(Default)]
pub enum ValueRange<'a> {
    #[default]
    Any,
    /// The low end and the high one, by value, whichever way the column is ordered.
    Between(Bound<Cow<'a, [u8]>>, Bound<Cow<'a, [u8]>>),
    /// The fields of the tuples are for this column and those after it.
    BetweenTuples(Bound<Cow<'a, [u8]>>, Bound<Cow<'a, [u8]>>),
}

type ByteRanges = SmallVec<ByteRange, 1>;

impl Clustering<'_> {
    pub fn is_unrestricted(&self) -> bool {
        self.equal.is_empty() && self.lists.is_empty() && matches!(self.range, ValueRange::Any)
    }

    /// In the order of the values if there is a [`ValueChoice::OneOf`] and nothing after it, and otherwise ascending.
    /// They exclude static cells.
    pub fn get_byte_ranges(&self, layout: &Layout) -> Result<ByteRanges> {
        let mut within = ByteRange::all();
        if layout.static_count > 0 && self.equal.is_empty() {
            within.start = ordered::to_small_bytes(composite::ENCODED_STATIC_END);
        }
        for (index, value) in self.equal.iter().enumerate() {
            within = range_of(layout, &within.start, index, value)?;
        }
        let column = ClusteringColumn { layout, index: self.equal.len(), within };
        if !self.lists.is_empty() {
            return self.expand_lists(column);
        }
        column.select_range(&self.range)
    }

    fn expand_lists(&self, first_column: ClusteringColumn<'_>) -> Result<ByteRanges> {
        let (mut columns, mut budget) = (vec![first_column], NameBudget::default());
        for list in &self.lists {
            let (ValueChoice::OneOf(values) | ValueChoice::OneOfTuples(values, _)) = list;
            for parent in std::mem::take(&mut columns) {
                for value in values {
                    let column = columns.push_mut(parent.clone());
                    match *list {
                        ValueChoice::OneOf(_) => column.descend(value)?,
                        ValueChoice::OneOfTuples(_, field_count) => column.descend_tuple(value, field_count)?,
                    }
                    budget.charge(2 * column.within.start.len())?;
                }
            }
        }
        if let ([ValueChoice::OneOf(_)], ValueRange::Any) = (&self.lists[..], &self.range) {
            return Ok(columns.into_iter().map(|column| column.within).collect());
        }
        let mut byte_ranges = Vec::new();
        for column in columns {
            for byte_range in column.select_range(&self.range)? {
                budget.charge(2 * byte_range.start.len())?;
                byte_ranges.push(byte_range);
            }
        }
        ordered::normalize(&mut byte_ranges);
        Ok(byte_ranges.into())
    }
}

/// A clustering column, `within` the names that the values of the earlier ones select.
#[derive(Clone)]
struct ClusteringColumn<'a> {
    layout: &'a Layout,
    index: usize,
    within: ByteRange,
}

impl ClusteringColumn<'_> {
    fn get_range(&self, value: &[u8]) -> Result<ByteRange> {
        range_of(self.layout, if self.index == 0 { &[] } else { &self.within.start }, self.index, value)
    }

    /// Moves to the next column, within the names that have `value` for this one.
    fn descend(&mut self, value: &[u8]) -> Result<()> {
        (self.within, self.index) = (self.get_range(value)?, self.index + 1);
        Ok(())
    }

    fn get_range_between(&self, low: Bound<&[u8]>, high: Bound<&[u8]>) -> Result<Option<ByteRange>> {
        let is_descending = self.layout.clustering()[self.index].is_descending();
        let (first, last) = if is_descending { (high, low) } else { (low, high) };
        let start = match first {
            Bound::Unbounded => Some(self.within.start.clone()),
            Bound::Included(value) => Some(self.get_range(value)?.start),
            Bound::Excluded(value) => self.get_range(value)?.end,
        };
        let end = match last {
            Bound::Unbounded => self.within.end.clone(),
            Bound::Included(value) => self.get_range(value)?.end,
            Bound::Excluded(value) => Some(self.get_range(value)?.start),
        };
        Ok(start.map(|start| ByteRange { start, end }))
    }

    fn descend_tuple(&mut self, tuple: &[u8], field_count: usize) -> Result<()> {
        let values = self.split_tuple(tuple)?;
        if values.len() != field_count {
            bail_invalid!("expected {field_count} values in each tuple of IN, found {}", values.len());
        }
        values.into_iter().try_for_each(|value| self.descend(value))
    }

    #[inline]
    fn select_range(self, range: &ValueRange<'_>) -> Result<ByteRanges> {
        Ok(match range {
            ValueRange::Any => [self.within].into(),
            ValueRange::Between(low, high) => {
                let [low, high] = [low, high].map(|bound| bound.as_ref().map(|value| &**value));
                self.get_range_between(low, high)?.into_iter().collect()
            }
            ValueRange::BetweenTuples(low, high) => {
                let (above, below) = (self.get_ranges_beyond(low, true)?, self.get_ranges_beyond(high, false)?);
                let mut byte_ranges =
                    above.iter().flat_map(|range| below.iter().filter_map(|other| range.intersect(other))).collect();
                ordered::normalize(&mut byte_ranges);
                byte_ranges.into()
            }
        })
    }

    /// The names above or below a tuple. Each field adds a range, as each column has its own direction.
    fn get_ranges_beyond(&self, bound: &Bound<Cow<'_, [u8]>>, is_above: bool) -> Result<Vec<ByteRange>> {
        let (Bound::Included(tuple) | Bound::Excluded(tuple)) = bound else { return Ok(vec![self.within.clone()]) };
        let (mut column, mut byte_ranges) = (self.clone(), Vec::new());
        for value in self.split_tuple(tuple)? {
            let [limit, open] = [Bound::Excluded(value), Bound::Unbounded];
            let (low, high) = if is_above { (limit, open) } else { (open, limit) };
            byte_ranges.extend(column.get_range_between(low, high)?);
            column.descend(value)?;
        }
        byte_ranges.extend(matches!(bound, Bound::Included(_)).then_some(column.within));
        Ok(byte_ranges)
    }

    fn split_tuple<'t>(&self, tuple: &'t [u8]) -> Result<Vec<&'t [u8]>> {
        let (fields, columns) =
            (split_fields(tuple).map_err(DbError::Invalid)?, &self.layout.clustering()[self.index..]);
        let require = |(field, column): (Option<_>, &TableColumn)| {
            field.map_or_else(|| bail_invalid!("the value for {} cannot be null", column.name), Ok)
        };
        fields.into_iter().zip(columns).map(require).collect()
    }
}

/// The names that start with `prefix`, and have this value for the clustering column `index`.
fn range_of(layout: &Layout, prefix: &[u8], index: usize, value: &[u8]) -> Result<ByteRange> {
    let column = &layout.clustering()[index];
    if value.len() > MAX_NAME_BYTES {
        bail_invalid!("a value of {} may have at most {MAX_NAME_BYTES} bytes", column.name);
    }
    column
        .data_type
        .validate(value)
        .or_else(|cause| -> Result<()> { bail_invalid!("invalid value for {}: {cause}", column.name) })?;
    let mut start: SmallBytes = ordered::to_small_bytes(prefix);
    if layout.has_composite_names {
        column.data_type.encode_component(value, &mut start);
    } else if layout.is_super && index == 0 {
        column.data_type.encode_delimited(value, &mut start);
    } else {
        column.data_type.encode(value, &mut start);
        return Ok(ByteRange::only(&start));
    }
    Ok(ByteRange { end: ordered::after_prefix(&start), start })
}
