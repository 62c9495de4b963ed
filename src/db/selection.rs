//! Which columns of a row a read wants, and how they get to its reply.

use smallvec::SmallVec;

use super::names::{self, ColumnParent, NameBudget};
use super::{Bounds, Predicate, Result, Slice};
use crate::bail_invalid;
use crate::model::cell::Cell;
use crate::model::ordered::{self, ByteRange, SmallBytes};
use crate::model::partitioner::Partitioner;
use crate::model::schema::ColumnFamilyDef;
use crate::store::{AnyCursor, ReadHint, RowCursor};

const TYPICAL_SUBCOLUMN_COUNT: usize = 32;

/// Takes a read's result as it is found. Names are as the client sent them, and cells are live.
pub trait Output: Send {
    /// Whether it looks at names. If not, they are not decoded.
    const NEEDS_NAMES: bool = true;
    /// Whether [`Self::row_is_absent`] is called, which takes a second look.
    const NEEDS_ABSENCE: bool = false;

    fn start_row(&mut self, _key: &[u8]) {}
    /// Follows a row that was read by its key, and has nothing of what was asked for, not even a tombstone.
    fn row_is_absent(&mut self) {}
    /// `count` is the number of columns or super columns. An error ends the read.
    fn end_row(&mut self, _count: usize) -> Result<()> {
        Ok(())
    }
    /// Forgets the rows so far, because a conditional write is reading again.
    fn discard_rows(&mut self) {}
    fn start_super(&mut self, _name: &[u8]) {}
    fn end_super(&mut self, _subcolumns: usize) {}
    /// Returns false if it can take no more, in which case [`Self::end_row`] must fail.
    fn column(&mut self, name: &[u8], cell: &Cell<'_>) -> bool;
}

/// Gives each row's key and count to a function.
pub struct Count<F> {
    key: Vec<u8>,
    report: F,
}

impl<F: FnMut(&[u8], usize) -> Result<()>> Count<F> {
    pub fn new(report: F) -> Self {
        Self { key: Vec::new(), report }
    }
}

impl<F: FnMut(&[u8], usize) -> Result<()> + Send> Output for Count<F> {
    const NEEDS_NAMES: bool = false;

    fn start_row(&mut self, key: &[u8]) {
        key.clone_into(&mut self.key);
    }

    fn end_row(&mut self, count: usize) -> Result<()> {
        (self.report)(&self.key, count)
    }

    fn column(&mut self, _: &[u8], _: &Cell<'_>) -> bool {
        true
    }
}

pub(super) struct Selection {
    /// Ascending, and not overlapping.
    byte_ranges: SmallVec<ByteRange, 1>,
    reversed: bool,
    /// On columns, or on super columns if it is `outer`.
    limit: usize,
    outer: bool,
    prefix_length: usize,
    /// Whether each range holds one name.
    by_name: bool,
}

impl Selection {
    #[inline]
    pub fn new(column_parent: &ColumnParent<'_>, predicate: &Predicate<'_>) -> Result<Self> {
        match (&predicate.names, predicate.slice) {
            (Some(names), None) => Self::named(column_parent, names),
            (None, Some(Slice { bounds, reversed, count })) => Self::slices(column_parent, &[bounds], reversed, count),
            _ => bail_invalid!("a predicate needs exactly one of column_names and slice_range"),
        }
    }

    pub fn named(column_parent: &ColumnParent<'_>, names: &[&[u8]]) -> Result<Self> {
        let byte_ranges = collect_ranges(names.iter().map(|name| column_parent.range_of(name)))?;
        Ok(Self { by_name: true, ..Self::from_ranges(column_parent, byte_ranges, false, usize::MAX) })
    }

    #[inline]
    pub fn slices(column_parent: &ColumnParent<'_>, slices: &[Bounds<'_>], reversed: bool, count: i32) -> Result<Self> {
        let Ok(limit) = usize::try_from(count) else { bail_invalid!("a slice's count cannot be negative") };
        let byte_ranges = collect_ranges(slices.iter().map(|&bounds| column_parent.range_between(bounds, reversed)))?;
        Ok(Self::from_ranges(column_parent, byte_ranges, reversed, limit))
    }

    #[inline]
    fn from_ranges(
        column_parent: &ColumnParent<'_>,
        byte_ranges: SmallVec<ByteRange, 1>,
        reversed: bool,
        limit: usize,
    ) -> Self {
        Self {
            byte_ranges,
            reversed,
            limit,
            outer: column_parent.is_outer,
            prefix_length: column_parent.prefix.len(),
            by_name: false,
        }
    }

    pub fn get_hint(&self, row_count: usize) -> ReadHint {
        let cells_per_row = self.limit.saturating_mul(if self.outer { TYPICAL_SUBCOLUMN_COUNT } else { 1 });
        ReadHint { byte_ranges: self.byte_ranges.to_vec(), reversed: self.reversed, cells_per_row, row_count }
    }

    /// Gives the current row to `output`, and returns the count of its columns.
    #[inline]
    pub async fn emit(
        &self,
        family: &ColumnFamilyDef,
        partitioner: Partitioner,
        cursor: &mut AnyCursor<'_>,
        output: &mut impl Output,
    ) -> Result<usize> {
        let mut emitter = self.create_emitter(family, output);
        emitter.start_row(partitioner.key_of(cursor.get_decorated_key()));
        emitter.read_ranges(self, cursor).await?;
        emitter.end_row()
    }

    #[inline]
    pub fn create_emitter<'a, O>(&self, family: &'a ColumnFamilyDef, output: &'a mut O) -> Emitter<'a, O> {
        let Self { limit, prefix_length, by_name, .. } = *self;
        let (is_plain, scratch) = (family.column_comparator().is_plain(), SmallBytes::new());
        Emitter { family, is_plain, output, scratch, count: 0, limit, prefix_length, by_name }
    }

    /// The range and its direction, if one call of [`Emitter::columns`] reads all that is selected.
    pub fn get_only_range(&self) -> Option<(&ByteRange, bool)> {
        let [byte_range] = &self.byte_ranges[..] else { return None };
        (!self.outer && self.limit > 0).then_some((byte_range, self.reversed))
    }

    pub async fn has_any_entry(&self, cursor: &mut AnyCursor<'_>) -> Result<bool> {
        for byte_range in &self.byte_ranges {
            if cursor.has_any_entry(byte_range).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

#[inline]
fn collect_ranges(byte_ranges: impl Iterator<Item = Result<ByteRange>>) -> Result<SmallVec<ByteRange, 1>> {
    let (mut collected, mut budget) = (SmallVec::new(), NameBudget::default());
    for byte_range in byte_ranges {
        let byte_range = byte_range?;
        budget.charge(2 * byte_range.start.len())?;
        collected.push(byte_range);
    }
    if collected.len() > 1 {
        let mut byte_ranges = Vec::from_iter(collected);
        ordered::normalize(&mut byte_ranges);
        return Ok(byte_ranges.into());
    }
    Ok(collected)
}

/// Gives rows to an output, one after another.
pub(super) struct Emitter<'a, O> {
    family: &'a ColumnFamilyDef,
    /// Whether column names need no decoding.
    is_plain: bool,
    output: &'a mut O,
    scratch: SmallBytes,
    count: usize,
    /// Drops to 0 when the output is full.
    limit: usize,
    prefix_length: usize,
    by_name: bool,
}

impl<O: Output> Emitter<'_, O> {
    #[inline]
    pub fn start_row(&mut self, key: &[u8]) {
        self.count = 0;
        self.output.start_row(key);
    }

    /// Returns the count of the row's columns.
    #[inline]
    pub fn end_row(&mut self) -> Result<usize> {
        self.output.end_row(self.count).map(|()| self.count)
    }

    #[inline]
    pub async fn read_ranges(&mut self, selection: &Selection, cursor: &mut AnyCursor<'_>) -> Result<()> {
        let Selection { byte_ranges, outer, reversed, .. } = selection;
        for index in 0..byte_ranges.len() {
            if self.count >= self.limit || cursor.is_row_absent() {
                break;
            }
            let byte_range = &byte_ranges[if *reversed { byte_ranges.len() - 1 - index } else { index }];
            match (outer, reversed) {
                (false, _) => self.columns(cursor, byte_range, *reversed).await?,
                (true, false) => self.super_columns(cursor, byte_range).await?,
                (true, true) => Box::pin(self.super_columns_reversed(cursor, byte_range)).await?,
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn column(&mut self, encoded: &[u8], cell: &Cell<'_>) {
        let name = if O::NEEDS_NAMES && !(self.is_plain && cell.original_name.is_empty()) {
            names::column_name(self.family, encoded, cell.original_name, &mut self.scratch)
        } else {
            encoded
        };
        if !self.output.column(name, cell) {
            self.limit = 0;
        }
    }

    #[inline(always)]
    pub fn columns(
        &mut self,
        cursor: &mut AnyCursor<'_>,
        byte_range: &ByteRange,
        reversed: bool,
    ) -> impl Future<Output = crate::store::Result<()>> {
        // The closure is one pointer, which the compiler knows to be unaliased.
        cursor.slice(
            byte_range,
            reversed,
            #[inline(always)]
            move |name, cell| {
                self.column(name.get(self.prefix_length..).unwrap_or_default(), cell);
                self.count += 1;
                !self.by_name && self.count < self.limit
            },
        )
    }

    async fn super_columns(&mut self, cursor: &mut AnyCursor<'_>, byte_range: &ByteRange) -> Result<()> {
        // The open super column's prefix, and its number of subcolumns so far.
        let (mut prefix, mut subcolumns) = (SmallBytes::new(), 0);
        cursor
            .slice(byte_range, false, |name, cell| {
                if subcolumns == 0 || !name.starts_with(&prefix) {
                    if self.count >= self.limit {
                        return false;
                    }
                    if subcolumns > 0 {
                        self.output.end_super(subcolumns);
                    }
                    let outer_name;
                    (prefix, outer_name) = names::super_column_of(self.family, name, cell.original_name);
                    self.output.start_super(&outer_name);
                    (self.count, subcolumns) = (self.count + 1, 0);
                }
                subcolumns += 1;
                self.column(&name[prefix.len()..], cell);
                self.limit > 0
            })
            .await?;
        if subcolumns > 0 {
            self.output.end_super(subcolumns);
        }
        Ok(())
    }

    /// Subcolumns stay ascending, so each super column is found backwards and read forwards.
    async fn super_columns_reversed(&mut self, cursor: &mut AnyCursor<'_>, byte_range: &ByteRange) -> Result<()> {
        let mut rest = byte_range.clone();
        while self.count < self.limit {
            let mut last = None;
            cursor
                .slice(&rest, true, |name, cell| {
                    last = Some(names::super_column_of(self.family, name, cell.original_name).0);
                    false
                })
                .await?;
            let Some(prefix) = last.filter(|prefix| rest.ends_after(prefix)) else { break };
            self.super_columns(cursor, &ByteRange::with_prefix(&prefix)).await?;
            rest.end = Some(prefix);
        }
        Ok(())
    }
}
