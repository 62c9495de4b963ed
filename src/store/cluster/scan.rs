//! Pages through a table in ring order, with the first cells of each row.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use scylla::response::PagingState;
use scylla::response::query_result::{QueryResult, QueryRowsResult};

use super::counters;
use super::cql_rows::{CqlRows, Page, get_cql_rows, next_bytes};
use super::failure::fault;
use super::names::bounds;
use super::page::PageLimit;
use super::query::collect_rows;
use super::statements::{BackingStatement, Form, Kind, Values};
use super::table::BackingTable;
use super::tombstones::{RangeSplitter, SPLIT_FACTOR, is_tombstone_overflow};
use crate::model::consistency::Consistency;
use crate::model::ordered::{self, ByteRange, SmallBytes, padded};
use crate::model::partitioner::Partitioner;
use crate::store::Result;

/// So few tokens have few rows, and too many tombstones in them are in a wide one.
const MIN_WINDOW_TOKENS: u64 = 1 << 40;
/// Keeps the extra reads of [`rereads_short_rows`] within the cluster's timeout.
const MAX_LIMITED_PAGE_CQL_ROWS: usize = 512;

/// Under a `PER PARTITION LIMIT`, Cassandra asks each replica again, in turn, for every row that has fewer CQL rows.
pub(super) fn rereads_short_rows(level: Consistency) -> bool {
    !matches!(level, Consistency::One | Consistency::LocalOne)
}

/// What has been fetched of a row.
#[derive(Default)]
pub(super) struct Row {
    pub id: SmallBytes,
    pub pages: Vec<Page>,
    /// Whether that includes what the reader is expected to want first.
    pub is_ready: bool,
}

/// A query reads a window of tokens: the rest of the ring, or less where it has too many tombstones.
pub(super) struct Scan {
    window_start: i64,
    /// The last token of each window that is left, descending.
    window_ends: Vec<i64>,
    /// The least id that has not been given.
    next_id: SmallBytes,
    state: PagingState,
    cql_rows_per_row: usize,
    /// Whether the last page ended in rows with that many. Only then is the limit worth [`rereads_short_rows`].
    is_in_wide_rows: bool,
    /// How many rows the next page should have.
    row_count: usize,
}

pub(super) fn get_token(id: &[u8]) -> i64 {
    i64::from_be_bytes(padded(id)) ^ i64::MIN
}

impl Scan {
    pub fn new(start: &[u8], cql_rows_per_row: usize, row_count: usize) -> Self {
        Self {
            window_start: get_token(start),
            window_ends: vec![i64::MAX],
            next_id: ordered::to_small_bytes(start),
            state: PagingState::start(),
            cql_rows_per_row,
            is_in_wide_rows: cql_rows_per_row == 1,
            row_count,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.window_ends.is_empty()
    }

    /// It may have no rows, though the scan goes on. After an error it can be called again.
    pub async fn next_page(&mut self, table: &Arc<BackingTable>, level: Consistency, now: i64) -> Result<Vec<Row>> {
        let (Some(&window_end), level) = (self.window_ends.last(), level.without_serial()) else {
            return Ok(Vec::new());
        };
        match self.fetch_page(table, window_end, level).await {
            Err(error) if is_tombstone_overflow(&error) => Box::pin(self.narrow_window(table, window_end, level)).await,
            Err(error) => Err(error),
            Ok((result, ControlFlow::Continue(state))) => {
                self.state = state;
                self.decode_rows(table, &result.into_rows_result().map_err(fault)?, false, level, now)
            }
            Ok((result, ControlFlow::Break(()))) => {
                self.finish_window(window_end);
                self.decode_rows(table, &result.into_rows_result().map_err(fault)?, true, level, now)
            }
        }
    }

    async fn fetch_page(
        &mut self,
        table: &BackingTable,
        window_end: i64,
        level: Consistency,
    ) -> Result<(QueryResult, ControlFlow<(), PagingState>)> {
        let width = table.cql_rows_per_row.load(Relaxed).min(self.cql_rows_per_row);
        let mut limit =
            PageLimit::new(self.row_count.saturating_add(1).saturating_mul(width).min(table.page_cql_rows()));
        self.row_count = self.row_count.saturating_mul(2);
        let tokens = [self.window_start, window_end].map(i64::to_be_bytes);
        let mut row_limit = (self.cql_rows_per_row as i32).to_be_bytes();
        if rereads_short_rows(level) && !self.is_in_wide_rows {
            row_limit = i32::MAX.to_be_bytes();
        } else if rereads_short_rows(level) && self.cql_rows_per_row > 1 {
            limit.cql_rows = limit.cql_rows.min(MAX_LIMITED_PAGE_CQL_ROWS);
        }
        let mut form = if limit.needs_sizes(table) { Form::Sizes } else { Form::Plain };
        loop {
            let mut statement = table.at_level(BackingStatement::Scan, form, level).await?;
            statement.set_page_size(limit.cql_rows as i32);
            let values = Values::new([&tokens[0][..], &tokens[1], &row_limit]);
            let (result, more) = table.session.execute_single_page(&statement, values, self.state.clone()).await?;
            if form == Form::Plain {
                return Ok((result, more.into_paging_control_flow()));
            }
            let sizes = collect_rows::<(_, Option<bool>)>(result)?.into_iter().map(|(size, _)| size);
            (limit.cql_rows, form) = (limit.fit_sizes(sizes), Form::Plain);
        }
    }

    fn finish_window(&mut self, window_end: i64) {
        self.window_ends.pop();
        (self.window_start, self.state) = (window_end.saturating_add(1), PagingState::start());
    }

    /// Divides the window. If it is already narrow, this returns its rows without their cells.
    async fn narrow_window(&mut self, table: &BackingTable, window_end: i64, level: Consistency) -> Result<Vec<Row>> {
        (self.window_start, self.state) = (self.window_start.max(get_token(&self.next_id)), PagingState::start());
        let token_count = window_end.abs_diff(self.window_start);
        if token_count > MIN_WINDOW_TOKENS {
            let step = token_count / u64::from(SPLIT_FACTOR);
            let get_end = |index| window_end.saturating_sub_unsigned(step * u64::from(index));
            self.window_ends.extend((1..SPLIT_FACTOR).map(get_end));
            return Ok(Vec::new());
        }
        let ids = list_ids(table, [self.window_start, window_end], level).await?;
        self.finish_window(window_end);
        Ok(ids.into_iter().filter(|id| *id >= self.next_id).map(|id| Row { id, ..Row::default() }).collect())
    }

    /// A paging state holds for one limit, so a change starts again at the last row of `found`.
    fn choose_row_limit(&mut self, found: &[(&[u8], CqlRows)]) {
        let Some((last_key, _)) = found.last() else { return };
        let last_id = Partitioner::Murmur3.decorated_key(last_key);
        // The page may have cut its last row short.
        let has_wide_row = found.iter().rev().take(2).any(|(_, cql_rows)| cql_rows.count >= self.cql_rows_per_row);
        // The limit is lifted only after a new row, so that the scan advances.
        let is_wide = has_wide_row || last_id < self.next_id;
        if is_wide != self.is_in_wide_rows {
            (self.is_in_wide_rows, self.window_start, self.state) =
                (is_wide, get_token(&last_id), PagingState::start());
        }
    }

    fn decode_rows(
        &mut self,
        table: &Arc<BackingTable>,
        result: &QueryRowsResult,
        is_last_page: bool,
        level: Consistency,
        now: i64,
    ) -> Result<Vec<Row>> {
        let (kind, width) = (table.def.kind, table.cql_rows_per_row.load(Relaxed).min(self.cql_rows_per_row));
        let mut found: Vec<(&[u8], CqlRows)> = Vec::new();
        for cql_row in get_cql_rows(table, result)? {
            let mut cql_row = cql_row?;
            let key = next_bytes(&mut cql_row)?.unwrap_or_default();
            match found.last_mut() {
                Some((last, cql_rows)) if *last == key => cql_rows,
                _ => &mut found.push_mut((key, CqlRows::with_capacity(width))).1,
            }
            .add(kind, &mut cql_row)?;
        }
        table.cql_rows_per_row.store(result.rows_num().div_ceil(found.len().max(1)).max(1), Relaxed);

        if rereads_short_rows(level) && !is_last_page {
            self.choose_row_limit(&found);
        }

        let (mut rows, count) = (Vec::with_capacity(found.len()), found.len());
        for (number, (key, mut cql_rows)) in found.into_iter().enumerate() {
            let id = Partitioner::Murmur3.decorated_key(key);
            // The rest of a row that the last page cut off is fetched when it is wanted.
            if id < self.next_id {
                continue;
            }
            self.next_id = ordered::just_after(&id);
            let is_whole = cql_rows.count < self.cql_rows_per_row && (number + 1 < count || is_last_page);
            let has_deletion_marker =
                kind != Kind::Counters || counters::take_deletion_markers(table, key, &mut cql_rows.shards, now);
            if is_whole && !has_deletion_marker && cql_rows.shards.is_empty() {
                continue;
            }
            let mut byte_range = ByteRange::all();
            if !is_whole && cql_rows.count > 0 {
                cql_rows.cut(kind, &mut byte_range, false);
            }
            rows.push(Row {
                id,
                is_ready: byte_range.end.is_none(),
                pages: vec![cql_rows.into_page(vec![byte_range])],
            });
        }
        Ok(rows)
    }
}

/// Returns the ids of the rows with a live cell between two tokens, both included.
async fn list_ids(table: &BackingTable, tokens: [i64; 2], level: Consistency) -> Result<BTreeSet<SmallBytes>> {
    let (tokens, mut ids) = (tokens.map(i64::to_be_bytes), BTreeSet::new());
    let mut splitter = RangeSplitter::new(&ByteRange::all(), false);
    while let Some(part) = splitter.next_part() {
        let Some((start, end)) = bounds(&part) else { continue };
        let statement = if end.is_some() { BackingStatement::ScanKeysBetween } else { BackingStatement::ScanKeysFrom };
        let values = Values::new([&tokens[0][..], &tokens[1], &start].into_iter().chain(end.as_deref()));
        match table.execute(statement, Form::Plain, values, level).await {
            Err(error) if is_tombstone_overflow(&error) && splitter.split(&part, table) => {}
            result => {
                let keys = collect_rows::<(Vec<u8>,)>(result?)?;
                ids.extend(keys.iter().map(|(key,)| Partitioner::Murmur3.decorated_key(key)));
            }
        }
    }
    Ok(ids)
}
