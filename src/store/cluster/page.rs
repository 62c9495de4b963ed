//! Fetches a part of one row.

use std::sync::atomic::Ordering::Relaxed;

use bytes::BufMut;
use scylla::response::query_result::QueryResult;
use scylla::value::CqlValue;
use smallvec::SmallVec;

use super::cql_rows::{CqlRows, Page, get_cql_rows};
use super::failure::{fault, one_row};
use super::names::{bounds, only_name, shortened};
use super::query::collect_rows;
use super::statements::{BackingStatement, Form, Kind, Values};
use super::table::{BackingTable, PAGE_BYTES};
use super::tombstones::{RangeSplitter, is_tombstone_overflow};
use crate::model::consistency::Consistency;
use crate::model::ordered::{ByteRange, SmallBytes};
use crate::store::Result;

/// ScyllaDB's default limit on the values of an `IN`.
pub(super) const NAMES_PER_QUERY: usize = 100;

#[derive(Clone, Copy)]
pub(super) struct PageLimit {
    pub cql_rows: usize,
    /// On the large cells after the first.
    pub bytes: usize,
}

impl PageLimit {
    pub fn new(cql_rows: usize) -> Self {
        Self { cql_rows, bytes: PAGE_BYTES }
    }

    /// Whether the sizes of the cells must be read before the cells.
    pub fn needs_sizes(self, table: &BackingTable) -> bool {
        self.cql_rows > 1 && table.max_cell_bytes.load(Relaxed).saturating_mul(self.cql_rows) > self.bytes
    }

    /// Returns how many CQL rows to ask for, from the result of the same query in [`Form::Sizes`].
    pub fn fit_sizes(self, sizes: impl IntoIterator<Item = Option<i32>>) -> usize {
        let mut byte_count = 0;
        let exceeds_limit = |size: Option<i32>| {
            byte_count += size.unwrap_or(0) as usize;
            byte_count > self.bytes
        };
        sizes.into_iter().position(exceeds_limit).map_or(self.cql_rows, |count| count.max(1))
    }
}

/// Returns the protocol's encoding of a list of blobs.
pub(super) fn encode_list(items: impl ExactSizeIterator<Item: AsRef<[u8]>>) -> Vec<u8> {
    let mut list = Vec::with_capacity(64);
    list.put_u32(items.len() as u32);
    for item in items {
        list.put_u32(item.as_ref().len() as u32);
        list.put_slice(item.as_ref());
    }
    list
}

fn encode_names<'a>(names: impl ExactSizeIterator<Item = &'a [u8]>) -> Vec<u8> {
    encode_list(names.map(shortened))
}

/// A statement that reads some names of a row, with the values that follow the key.
pub(super) struct NameFilter {
    pub statement: BackingStatement,
    values: SmallVec<SmallBytes, 2>,
}

impl NameFilter {
    /// `None` if the ranges are empty, or need more than one query.
    pub fn new(byte_ranges: &[ByteRange], reversed: bool) -> Option<Self> {
        use BackingStatement::*;
        let is_by_name = byte_ranges.iter().all(|byte_range| only_name(byte_range).is_some());
        let (statement, values) = match byte_ranges {
            _ if is_by_name && (1..=NAMES_PER_QUERY).contains(&byte_ranges.len()) => {
                (ReadNames, [encode_names(byte_ranges.iter().map(|byte_range| &byte_range.start[..])).into()].into())
            }
            [byte_range] => match bounds(byte_range)? {
                (start, None) => (if reversed { ReadBackFrom } else { ReadFrom }, [start].into()),
                (start, Some(end)) => (if reversed { ReadBackBetween } else { ReadBetween }, [start, end].into()),
            },
            _ => return None,
        };
        Some(Self { statement, values })
    }

    pub fn is_by_name(&self) -> bool {
        self.statement == BackingStatement::ReadNames
    }

    pub fn bind<'a>(&'a self, key: &'a [u8]) -> SmallVec<&'a [u8], 3> {
        [key].into_iter().chain(self.values.iter().map(|value| &value[..])).collect()
    }
}

impl BackingTable {
    /// `values` are those before the limit. The first is the key.
    pub async fn select(
        &self,
        statement: BackingStatement,
        form: Form,
        values: &[&[u8]],
        limit: usize,
        level: Consistency,
    ) -> Result<QueryResult> {
        let limit = i32::try_from(limit).unwrap_or(i32::MAX).to_be_bytes();
        self.execute(statement, form, Values::new(values.iter().copied().chain([&limit[..]])), level).await
    }

    async fn fit_limit(
        &self,
        statement: BackingStatement,
        values: &[&[u8]],
        limit: PageLimit,
        level: Consistency,
    ) -> Result<usize> {
        if !limit.needs_sizes(self) {
            return Ok(limit.cql_rows);
        }
        let result = Box::pin(self.select(statement, Form::Sizes, values, limit.cql_rows, level)).await?;
        Ok(limit.fit_sizes(collect_rows(result)?.into_iter().map(|(size,)| size)))
    }

    fn decode_result(&self, result: QueryResult) -> Result<CqlRows> {
        let result = result.into_rows_result().map_err(fault)?;
        let mut cql_rows = CqlRows::with_capacity(result.rows_num());
        get_cql_rows(self, &result)?.try_for_each(|cql_row| cql_rows.add(self.def.kind, &mut cql_row?))?;
        Ok(cql_rows)
    }

    /// It takes at most [`NAMES_PER_QUERY`] names.
    pub async fn named_cql_rows(&self, key: &[u8], names: &[&[u8]], level: Consistency) -> Result<CqlRows> {
        let values = [key, &encode_names(names.iter().copied())];
        self.decode_result(self.select(BackingStatement::ReadNames, Form::Plain, &values, usize::MAX, level).await?)
    }

    /// Reads the first of `names` that fit in `max_bytes`. They must be ascending.
    pub async fn named_page(&self, key: &[u8], names: &[&[u8]], max_bytes: usize, level: Consistency) -> Result<Page> {
        let (limit, mut names) = (PageLimit { cql_rows: names.len(), bytes: max_bytes }, names);
        if limit.needs_sizes(self) {
            let values = [key, &encode_names(names.iter().copied())];
            names = &names[..self.fit_limit(BackingStatement::ReadNames, &values, limit, level).await?];
        }
        let cql_rows = self.named_cql_rows(key, names, level).await?;
        Ok(cql_rows.into_page(names.iter().copied().map(ByteRange::only).collect()))
    }

    /// Reads CQL rows from one end of a range, up to about `limit`. Returns them, and the part of the range that they
    /// are all of.
    pub async fn cql_rows(
        &self,
        key: &[u8],
        byte_range: &ByteRange,
        reversed: bool,
        limit: PageLimit,
        level: Consistency,
    ) -> Result<(CqlRows, ByteRange)> {
        let mut splitter = RangeSplitter::new(byte_range, reversed);
        while let Some(part) = splitter.next_part() {
            match self.read_range(key, &part, reversed, limit, level).await {
                Err(error) if is_tombstone_overflow(&error) && splitter.split(&part, self) => {
                    self.request_sweep(key, &byte_range.start);
                }
                Err(error) => return Err(error),
                Ok((cql_rows, _)) if cql_rows.count == 0 => {}
                Ok((cql_rows, ByteRange { start, end })) => {
                    let (start, end) =
                        if reversed { (start, byte_range.end.clone()) } else { (byte_range.start.clone(), end) };
                    return Ok((cql_rows, ByteRange { start, end }));
                }
            }
        }
        Ok((CqlRows::default(), byte_range.clone()))
    }

    /// As [`Self::cql_rows`], but fails at the cluster's limit of tombstones.
    async fn read_range(
        &self,
        key: &[u8],
        byte_range: &ByteRange,
        reversed: bool,
        mut limit: PageLimit,
        level: Consistency,
    ) -> Result<(CqlRows, ByteRange)> {
        let mut byte_range = byte_range.clone();
        let Some(filter) = NameFilter::new(std::slice::from_ref(&byte_range), reversed) else {
            return Ok((CqlRows::default(), byte_range));
        };
        let (statement, values) = (filter.statement, &filter.bind(key)[..]);
        limit.cql_rows += usize::from(self.def.kind == Kind::Counters);
        loop {
            let max_count =
                if filter.is_by_name() { usize::MAX } else { self.fit_limit(statement, values, limit, level).await? };
            let result = self.select(statement, Form::Plain, values, max_count, level).await?;
            // Cassandra warns of a read that passes 1,000 tombstones.
            if result.warnings().next().is_some() {
                self.request_sweep(key, &byte_range.start);
            }
            let mut cql_rows = self.decode_result(result)?;
            if cql_rows.count < max_count {
                return Ok((cql_rows, byte_range));
            }
            if !cql_rows.is_indivisible(self.def.kind) {
                cql_rows.cut(self.def.kind, &mut byte_range, reversed);
                return Ok((cql_rows, byte_range));
            }
            limit = PageLimit { cql_rows: limit.cql_rows.saturating_mul(4), bytes: limit.bytes.saturating_mul(4) };
        }
    }

    /// Whether the row has had a deletion or an expiry that a scan still shows.
    pub async fn has_ghost_marker(&self, key: &[u8], level: Consistency) -> Result<bool> {
        match self.execute(BackingStatement::ReadGhostMarker, Form::Plain, Values::new([key]), level).await {
            Err(error) if is_tombstone_overflow(&error) => Ok(true),
            result => Ok(one_row::<(Option<CqlValue>,)>(result?)?.is_some_and(|(marker,)| marker.is_some())),
        }
    }

    pub async fn page(
        &self,
        key: &[u8],
        byte_range: &ByteRange,
        reversed: bool,
        limit: PageLimit,
        level: Consistency,
    ) -> Result<Page> {
        let (cql_rows, byte_range) = self.cql_rows(key, byte_range, reversed, limit, level).await?;
        Ok(cql_rows.into_page(vec![byte_range]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_has_the_cql_rows_that_fit_and_at_least_one() {
        let limit = PageLimit { cql_rows: 9, bytes: 100 };
        assert_eq!(limit.fit_sizes([Some(60), None, Some(40)]), 9);
        assert_eq!(limit.fit_sizes([Some(60), None, Some(41), None]), 2);
        assert_eq!(limit.fit_sizes([Some(101), None]), 1);
    }
}
