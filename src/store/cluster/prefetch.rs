//! Fetches the parts of rows that a hint names, concurrently and within a budget of bytes.

use std::sync::atomic::Ordering::Relaxed;

use futures::future::try_join_all;

use super::cql_rows::Page;
use super::key_list::fetch_key_list;
use super::names::only_name;
use super::page::{NAMES_PER_QUERY, PageLimit};
use super::scan::Row;
use super::table::{BackingTable, PAGE_BYTES};
use crate::model::consistency::Consistency;
use crate::model::ordered::{ByteRange, SmallBytes};
use crate::store::{ReadHint, Result};

/// How many rows are fetched at once, and how many queries each may take.
const MAX_ROWS: usize = NAMES_PER_QUERY;
const MAX_QUERIES_PER_ROW: usize = 8;
/// On the large cells of all those queries.
const MAX_BYTES: usize = 16 << 20;
/// The queries divide one page's CQL rows among them, down to this fraction.
const MAX_PAGE_DIVISOR: usize = 32;

/// A query returns at least one cell, however large.
fn get_max_query_count(table: &BackingTable) -> usize {
    (MAX_BYTES / table.max_cell_bytes.load(Relaxed).max(1)).max(1)
}

pub(super) fn get_max_row_count(table: &BackingTable) -> usize {
    MAX_ROWS.min(get_max_query_count(table))
}

pub(super) async fn fetch_rows(
    table: &BackingTable,
    ids: Vec<SmallBytes>,
    hint: &ReadHint,
    level: Consistency,
) -> Result<Vec<Row>> {
    let (byte_ranges, reversed, row_count) = (&hint.byte_ranges[..], hint.reversed, ids.len().max(1));
    let is_by_name = byte_ranges.iter().all(|byte_range| only_name(byte_range).is_some());
    let query_count = byte_ranges.len().min(MAX_QUERIES_PER_ROW).min(get_max_query_count(table) / row_count).max(1);
    let cql_rows = table.page_cql_rows() / (row_count * query_count).min(MAX_PAGE_DIVISOR);
    let limit = PageLimit {
        cql_rows: hint.cells_per_row.min(cql_rows).max(1),
        bytes: PAGE_BYTES.min(MAX_BYTES / (row_count * query_count)),
    };
    if ids.len() > 1
        && let Some(rows) = Box::pin(fetch_key_list(table, &ids, hint, limit, level)).await?
    {
        return Ok(rows);
    }
    let fetch_row = |id: SmallBytes| async move {
        let key = &table.key_of(&id);
        let pages = if byte_ranges.is_empty() {
            Vec::new()
        } else if is_by_name {
            vec![Box::pin(fetch_names(table, key, byte_ranges, row_count, level)).await?]
        } else {
            let get_range = |index| &byte_ranges[if reversed { byte_ranges.len() - 1 - index } else { index }];
            join_fetches((0..query_count).map(|index| table.page(key, get_range(index), reversed, limit, level)))
                .await?
        };
        Ok(Row { pages, id, is_ready: true })
    };
    join_fetches(ids.into_iter().map(fetch_row)).await
}

/// The most ranges that [`fetch_names`] reads.
pub(super) const MAX_NAMES: usize = MAX_QUERIES_PER_ROW * NAMES_PER_QUERY;

/// Reads the first of `byte_ranges`, and more within a share of the budget for `row_count` rows. Each range must hold
/// one name.
pub(super) async fn fetch_names(
    table: &BackingTable,
    key: &[u8],
    byte_ranges: &[ByteRange],
    row_count: usize,
    level: Consistency,
) -> Result<Page> {
    let max_query_count = (get_max_query_count(table) / row_count).clamp(1, MAX_QUERIES_PER_ROW);
    let names = byte_ranges.iter().take(max_query_count * NAMES_PER_QUERY).map(|byte_range| &byte_range.start[..]);
    let names = &names.collect::<Vec<_>>();
    let query_count = names.len().div_ceil(NAMES_PER_QUERY);
    let max_bytes = PAGE_BYTES.min(MAX_BYTES / (row_count * query_count).max(1));
    let get_chunk = |index| names.chunks(NAMES_PER_QUERY).nth(index).unwrap_or_default();
    let pages = join_fetches((0..query_count).map(|index| table.named_page(key, get_chunk(index), max_bytes, level)));
    let append = |mut merged: Page, page: Page| {
        merged.byte_ranges.extend(page.byte_ranges);
        merged.cells.extend(page.cells);
        merged
    };
    Ok(pages.await?.into_iter().reduce(append).unwrap_or_default())
}

/// The driver's futures take kilobytes each. The usual single one is run in place, which saves copying it.
async fn join_fetches<T>(mut fetches: impl ExactSizeIterator<Item: Future<Output = Result<T>>>) -> Result<Vec<T>> {
    match fetches.len() {
        1 => Ok(vec![fetches.next().expect("it has one").await?]),
        _ => try_join_all(fetches).await,
    }
}
