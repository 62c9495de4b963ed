//! Reads of a column family as the CQL rows of a CQL 3 table.

mod clustering;
mod cql_row;
mod range_search;

use std::borrow::Cow;
use std::ops::Bound;
use std::sync::Arc;

use smallvec::SmallVec;

pub use self::clustering::{Clustering, ValueChoice, ValueRange};
pub use self::cql_row::{ColumnFilter, CqlRow, CqlRowCell};
use self::cql_row::{CqlRowBuilder, after_cql_row};
use self::range_search::RangeSearch;
use super::catalog::Index;
use super::filter::Filter;
use super::index::{Candidates, ValueSource};
use super::{AccessLevel, Catalog, ColumnFamily, Consistency, Operator, Result, Session, names};
use crate::bail_invalid;
use crate::model::cell::Cell;
use crate::model::kinds::ColumnPart;
use crate::model::layout::{ColumnKind, Layout, TableKind};
use crate::model::ordered::{self, ByteRange, SmallBytes};
use crate::model::types::composite;
use crate::store::{AnyCursor, ReadHint, ReadOptions, RowCursor, Store};

/// Where a CQL row is in its query's result, so that a later page can go on after it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Position {
    /// Among the query's keys, and among its ranges of names.
    pub key_number: usize,
    pub range_number: usize,
    pub key: SmallBytes,
    /// The stored form of its clustering values.
    pub clustering_prefix: SmallBytes,
}

pub enum RowSet<'a> {
    /// In the order of the result.
    Keys(SmallVec<Cow<'a, [u8]>, 1>),
    Tokens(Bound<Cow<'a, [u8]>>, Bound<Cow<'a, [u8]>>),
}

/// For a part of a collection, any one element must pass it.
pub struct ColumnTest<'a> {
    pub column: ColumnKind,
    pub part: ColumnPart,
    pub operator: Operator,
    pub value: Cow<'a, [u8]>,
}

pub struct Query<'a> {
    pub rows: RowSet<'a>,
    pub clustering: Clustering<'a>,
    /// `None` leaves the order open.
    pub reversed: Option<bool>,
    /// If there are any, an index must answer one of them.
    pub tests: Vec<ColumnTest<'a>>,
    pub column_filter: &'a ColumnFilter,
    /// Whether each row gives only its first CQL row.
    pub is_distinct: bool,
    /// Whether a row with static cells gives those alone, if it has no CQL row that the query selects.
    pub has_static_fallback: bool,
    /// The most CQL rows that one row gives.
    pub per_row_limit: usize,
    /// About how many CQL rows will be taken.
    pub expected_row_count: usize,
    pub after: Option<Position>,
}

impl<'a> Query<'a> {
    /// For the one CQL row with this primary key.
    pub fn for_cql_row(key: &'a [u8], clustering: &'a [Cow<'_, [u8]>], column_filter: &'a ColumnFilter) -> Self {
        Self {
            rows: RowSet::Keys([key.into()].into()),
            clustering: Clustering {
                equal: clustering.iter().map(|value| (**value).into()).collect(),
                ..Clustering::default()
            },
            reversed: None,
            tests: Vec::new(),
            column_filter,
            is_distinct: false,
            has_static_fallback: true,
            per_row_limit: usize::MAX,
            expected_row_count: 1,
            after: None,
        }
    }
}

/// A table that its session may read.
pub struct CqlRowReader<'a> {
    session: &'a Session,
    family: &'a ColumnFamily,
    level: Consistency,
}

impl Session {
    #[inline]
    pub fn open_cql_reader<'a>(
        &'a self,
        catalog: &'a Catalog,
        table: &Layout,
        level: Consistency,
    ) -> Result<CqlRowReader<'a>> {
        let (keyspace, family): (_, &Arc<ColumnFamily>) =
            self.family(catalog, Some(&table.keyspace), &table.name, AccessLevel::Read)?;
        level.check_read(&keyspace.def, &self.db.node)?;
        Ok(CqlRowReader { session: self, family, level })
    }

    /// For a write that depends on what it finds, and has its own level checked.
    pub fn open_cql_reader_for_update<'a>(
        &'a self,
        catalog: &'a Catalog,
        table: &Layout,
        level: Consistency,
    ) -> Result<CqlRowReader<'a>> {
        Ok(CqlRowReader { level: level.for_reading(), ..self.open_cql_reader(catalog, table, Consistency::One)? })
    }

    pub fn open_virtual_table_reader<'a>(&'a self, virtual_table: &'a super::VirtualTable) -> CqlRowReader<'a> {
        CqlRowReader { session: self, family: &virtual_table.0, level: Consistency::One }
    }
}

impl CqlRowReader<'_> {
    /// Gives the query's CQL rows to `visit`, until it returns false.
    pub async fn read(&self, query: &Query<'_>, visit: impl FnMut(&CqlRow) -> Result<bool> + Send) -> Result<()> {
        let (db, family) = (&*self.session.db, self.family);
        let mut byte_ranges = query.clustering.get_byte_ranges(&family.layout)?;
        // As in Cassandra, a compact table answers IN in the order of its values.
        if byte_ranges.len() > 1 && (query.reversed.is_some() || family.layout.table_kind == TableKind::Sparse) {
            let mut sorted = Vec::from(byte_ranges);
            ordered::normalize(&mut sorted);
            if query.reversed == Some(true) {
                sorted.reverse();
            }
            byte_ranges = sorted.into();
        }
        let start_time = db.clock.micros();
        let now = db.client_second(start_time);
        let snapshot = db.store.pin_table(&family.table);
        let row_builder = CqlRowBuilder::new(family, query.column_filter, now, visit);
        let mut cursor = db.store.open_cursor(&snapshot, ReadOptions { now, level: self.level });
        cursor.set_hint(|| {
            let cells_per_row =
                query.expected_row_count.saturating_add(1).saturating_mul(family.layout.regular().len() + 1);
            let (mut byte_ranges, reversed) = (byte_ranges.to_vec(), query.reversed == Some(true));
            ordered::normalize(&mut byte_ranges);
            // A page that goes on in a row starts elsewhere.
            byte_ranges.retain(|_| query.after.is_none() || matches!(query.rows, RowSet::Tokens(..)));
            ReadHint { byte_ranges, reversed, cells_per_row, row_count: query.expected_row_count }
        });
        let search = RangeSearch::new(&byte_ranges);
        let mut scan =
            CqlRowScan { cql_rows: self, query, byte_ranges: &byte_ranges, search, now, cursor, row_builder };
        match &query.rows {
            _ if !query.tests.is_empty() => Box::pin(scan.by_index()).await,
            RowSet::Keys(keys) => scan.by_keys(keys).await,
            RowSet::Tokens(..) => scan.by_scan().await,
        }?;
        match &query.rows {
            RowSet::Keys(keys) if query.tests.is_empty() => {
                family.activity.reads.record_shared(db.micros_since(start_time), keys.len() as u64)
            }
            _ => family.activity.scans.record(db.micros_since(start_time)),
        }
        if let Some(search) = &scan.search {
            self.session
                .trace(|| format!("Made {} seeks for {} clustering values", search.seek_count, byte_ranges.len()));
        }
        let (def, row_count) = (&family.def, scan.row_builder.emitted_count);
        self.session.trace(|| format!("Read {row_count} rows of {}.{}", def.keyspace, def.name));
        Ok(())
    }
}

struct CqlRowScan<'a, V> {
    cql_rows: &'a CqlRowReader<'a>,
    query: &'a Query<'a>,
    /// In the order of reading.
    byte_ranges: &'a [ByteRange],
    search: Option<RangeSearch<'a>>,
    now: i64,
    cursor: AnyCursor<'a>,
    row_builder: CqlRowBuilder<'a, V>,
}

impl<V: FnMut(&CqlRow) -> Result<bool> + Send> CqlRowScan<'_, V> {
    fn decorated_key(&self, key: &[u8]) -> Result<SmallBytes> {
        names::check_key(&self.cql_rows.family.def, key)?;
        Ok(self.cql_rows.session.db.partitioner.decorated_key(key))
    }

    /// The ids of the rows, unless there can be none.
    fn ring_range(&self) -> Result<Option<ByteRange>> {
        Ok(match &self.query.rows {
            RowSet::Tokens(low, high) => {
                let [low, high] = [low, high].map(|bound| bound.as_ref().map(|token| &**token));
                self.cql_rows.session.db.partitioner.rows_between(low, high)
            }
            RowSet::Keys(keys) => {
                keys.first().map(|key| self.decorated_key(key)).transpose()?.map(|id| ByteRange::only(&id))
            }
        })
    }

    async fn by_keys(&mut self, keys: &[Cow<'_, [u8]>]) -> Result<()> {
        let mut after = self.query.after.as_ref();
        for (number, key) in keys.iter().enumerate().skip(after.map_or(0, |after| after.key_number)) {
            self.cursor.seek(&self.decorated_key(key)?, &[]).await?;
            self.row_builder.cql_row.position.key_number = number;
            let should_continue = self.read_row(after.take()).await?;
            self.cql_rows.family.activity.sstables_per_read.record(self.cursor.get_sstable_count());
            if !should_continue {
                break;
            }
        }
        Ok(())
    }

    async fn by_scan(&mut self) -> Result<()> {
        let Some(ring) = self.ring_range()? else { return Ok(()) };
        let mut after = self
            .query
            .after
            .as_ref()
            .map(|after| Ok::<_, super::DbError>((self.decorated_key(&after.key)?, after)))
            .transpose()?;
        self.cursor.start_scan(after.as_ref().map_or(&ring.start, |(id, _)| id.max(&ring.start)))?;
        let (reversed, row_limit) = (self.query.reversed == Some(true), self.get_per_row_limit());
        let Layout { table_kind, static_count, .. } = *self.cql_rows.family.layout;
        let is_one_range = table_kind != TableKind::StaticCompact && static_count == 0;
        // The usual scan. For rows this short, the two futures of `read_row` cost a fifth of the time.
        let only_range = match self.byte_ranges {
            [byte_range] if is_one_range && byte_range.ends_after(&byte_range.start) => Some(byte_range),
            _ => None,
        };
        while self.cursor.next_row().await? && ring.ends_after(self.cursor.get_decorated_key()) {
            let should_continue = if let (Some(byte_range), None) = (only_range, &after) {
                self.note_key();
                self.row_builder.read_range(&mut self.cursor, byte_range, reversed, row_limit).await?;
                self.row_builder.finish_range(reversed)?
            } else {
                let after = after.take().filter(|(id, _)| **id == *self.cursor.get_decorated_key());
                self.read_row(after.map(|(_, after)| after)).await?
            };
            if !should_continue {
                break;
            }
        }
        Ok(())
    }

    fn get_per_row_limit(&self) -> usize {
        if self.query.is_distinct { 1 } else { self.query.per_row_limit }
    }

    async fn by_index(&mut self) -> Result<()> {
        let (family, table_kind) = (self.cql_rows.family, self.cql_rows.family.layout.table_kind);
        let (db, options) = (&self.cql_rows.session.db, ReadOptions { now: self.now, level: self.cql_rows.level });
        let filter = Filter::for_cql_rows(family, &self.query.tests, db.partitioner)?;
        // The entries of two indexes have comparable names only if both, or neither, are of single cells.
        let is_of_cells = |index: &Index| index.source == ValueSource::Cell;
        let Some((index, _)) = filter.lookups(family).min_by_key(|(index, _)| !is_of_cells(index)) else {
            bail_invalid!("No indexed columns present in by-columns clause with Equal operator")
        };
        let lookups = filter.lookups(family).filter(|(other, _)| is_of_cells(other) == is_of_cells(index));
        let Some(ring) = self.ring_range()? else { return Ok(()) };
        let end = ring.end.map(|end| index.encode_entry_name(&end, &[]));
        let mut entries = ByteRange { start: index.encode_entry_name(&ring.start, &[]), end };
        if let Some(Position { key, clustering_prefix, .. }) = &self.query.after {
            entries.start = entries.start.max(index.encode_name_after(&self.decorated_key(key)?, clustering_prefix));
        }
        self.cursor.set_hint(|| ReadHint { byte_ranges: Vec::new(), ..ReadHint::for_whole_rows(1) });
        let Some(mut candidates) = Candidates::new(db, lookups, &entries, self.query.expected_row_count, options)
        else {
            return Ok(());
        };
        self.cql_rows.session.trace(|| "Looking rows up in an index".into());
        while let Some(entry) = candidates.next_entry().await? {
            // Several cells of one CQL row can have entries.
            if entry < entries.start {
                continue;
            }
            let (id, clustering_prefix) = index.split_entry_name(&entry);
            if !is_of_cells(index) {
                entries.start = index.encode_name_after(&id, clustering_prefix);
            }
            if family.layout.static_count > 0 && clustering_prefix.starts_with(composite::ENCODED_STATIC_START) {
                self.cursor.seek(&id, &[]).await?;
                if !Box::pin(self.read_static_only_row(&filter, clustering_prefix)).await? {
                    break;
                }
                continue;
            }
            // The ranges of a table that can have an index are sorted.
            let started = &self.byte_ranges
                [..self.byte_ranges.partition_point(|byte_range| byte_range.start[..] <= *clustering_prefix)];
            if !started.last().is_some_and(|byte_range| byte_range.ends_after(clustering_prefix)) {
                continue;
            }
            self.cursor.seek(&id, &[]).await?;
            if filter.matches(&mut self.cursor, clustering_prefix).await? {
                self.note_key();
                if family.layout.static_count > 0 {
                    Box::pin(self.row_builder.load_static_row(&mut self.cursor)).await?;
                }
                let cql_row = ByteRange {
                    start: ordered::to_small_bytes(clustering_prefix),
                    end: after_cql_row(table_kind, clustering_prefix),
                };
                if !self.row_builder.read_cql_rows(&mut self.cursor, &cql_row, false, 1).await? {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Gives the current row's static cells, if they pass `filter` and it has no others. Returns whether the visitor
    /// takes more.
    async fn read_static_only_row(&mut self, filter: &Filter<'_>, static_prefix: &[u8]) -> Result<bool> {
        let other_names = ByteRange { start: ordered::to_small_bytes(composite::ENCODED_STATIC_END), end: None };
        let mut has_other_cells = false;
        let note_cell = |_: &[u8], _: &Cell<'_>| {
            has_other_cells = true;
            false
        };
        self.cursor.slice(&other_names, false, note_cell).await?;
        if has_other_cells
            || !self.query.has_static_fallback
            || !filter.matches(&mut self.cursor, static_prefix).await?
        {
            return Ok(true);
        }
        self.note_key();
        self.row_builder.load_static_row(&mut self.cursor).await?;
        self.row_builder.emit_static_row()
    }

    #[inline]
    fn note_key(&mut self) {
        let key = &mut self.row_builder.cql_row.position.key;
        key.clear();
        key.extend_from_slice_copy(self.cql_rows.session.db.partitioner.key_of(self.cursor.get_decorated_key()));
    }

    /// Reads the current row, or the rest of it. Returns whether more CQL rows are wanted.
    #[inline]
    async fn read_row(&mut self, mut after: Option<&Position>) -> Result<bool> {
        let (reversed, table_kind) = (self.query.reversed == Some(true), self.cql_rows.family.layout.table_kind);
        if after.is_some() && (self.query.is_distinct || table_kind == TableKind::StaticCompact) {
            return Ok(true);
        }
        self.note_key();
        if self.cql_rows.family.layout.static_count > 0 {
            Box::pin(self.row_builder.load_static_row(&mut self.cursor)).await?;
        }
        let (is_row_start, start_count) = (after.is_none(), self.row_builder.emitted_count);
        let candidates = match &mut self.search {
            Some(search) => Some(Box::pin(search.find_candidates(&mut self.cursor)).await?),
            None => None,
        };
        let first_number = after.map_or(0, |after| after.range_number);
        let max_emitted_count = self.row_builder.emitted_count.saturating_add(self.get_per_row_limit());
        let positions = match &candidates {
            Some(numbers) => numbers.partition_point(|&number| number < first_number)..numbers.len(),
            None => first_number..self.byte_ranges.len(),
        };
        for position in positions {
            let number = candidates.as_ref().map_or(position, |numbers| numbers[position]);
            let mut byte_range = &self.byte_ranges[number];
            let rest;
            if let Some(Position { clustering_prefix, .. }) = after.take().filter(|_| number == first_number) {
                rest = if reversed {
                    ByteRange {
                        start: byte_range.start.clone(),
                        end: byte_range.end.iter().chain([clustering_prefix]).min().cloned(),
                    }
                } else {
                    let Some(start) = after_cql_row(table_kind, clustering_prefix) else { continue };
                    ByteRange { start: start.max(byte_range.start.clone()), end: byte_range.end.clone() }
                };
                byte_range = &rest;
            }
            self.row_builder.cql_row.position.range_number = number;
            let max_count = max_emitted_count - self.row_builder.emitted_count;
            if byte_range.ends_after(&byte_range.start)
                && !self.row_builder.read_cql_rows(&mut self.cursor, byte_range, reversed, max_count).await?
            {
                return Ok(false);
            }
            if self.row_builder.emitted_count == max_emitted_count {
                break;
            }
        }
        if self.query.has_static_fallback && is_row_start && self.row_builder.emitted_count == start_count {
            return self.row_builder.emit_static_row();
        }
        Ok(true)
    }
}
