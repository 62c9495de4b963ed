//! Reads rows from the cluster, a page at a time, and ahead of the reader where it has said what it will want.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Cluster;
use super::cql_rows::Page;
use super::index;
use super::names::only_name;
use super::overlay::visit_overlaid;
use super::page::PageLimit;
use super::prefetch::{MAX_NAMES, fetch_names, fetch_rows, get_max_row_count};
use super::scan::{Row, Scan};
use super::statements::Kind;
use super::stored::Stored;
use super::table::BackingTable;
use crate::model::cell::Cell;
use crate::model::ordered::{self, ByteRange, SmallBytes};
use crate::store::{CellVersion, ReadHint, ReadOptions, Result, RowCursor, RowMutation, TableId, VersionVisitor};

/// How many cells of each row a scan brings, if the reader starts at its first, and if not.
const SCANNED_CELLS: usize = 256;
const SAMPLED_CELLS: usize = 16;
/// Super columns that are read backwards go to and fro between two pages.
const PAGES_KEPT: usize = 3;
/// A slice of an index that passes more duplicate entries asks for a sweep.
const MAX_DUPLICATE_ENTRIES: usize = 256;

/// Unlike the embedded store's reader, it sees each page as it is when fetched.
pub struct ClusterCursor<'a> {
    cluster: &'a Cluster,
    table_id: TableId,
    is_index: bool,
    options: ReadOptions,
    hint: ReadHint,
    row: Row,
    /// Pages of the current row that were not foreseen, and how many cells the next may have.
    further: VecDeque<Page>,
    next_limit: usize,
    overlay: Option<RowMutation>,
    ahead: VecDeque<Row>,
    scan: Option<Scan>,
}

impl<'a> ClusterCursor<'a> {
    pub(super) fn new(cluster: &'a Cluster, table_id: TableId, options: ReadOptions) -> Self {
        Self {
            cluster,
            table_id,
            is_index: cluster.catalog.table(table_id).is_ok_and(|table| table.def.kind == Kind::Index),
            options,
            hint: ReadHint { byte_ranges: Vec::new(), reversed: false, cells_per_row: 100, row_count: 100 },
            row: Row::default(),
            further: VecDeque::new(),
            next_limit: 0,
            overlay: None,
            ahead: VecDeque::new(),
            scan: None,
        }
    }

    fn get_table(&self) -> Result<Arc<BackingTable>> {
        self.cluster.catalog.table(self.table_id)
    }

    /// Makes the first prefetched row the current one.
    fn advance_row(&mut self) {
        (self.row, self.overlay) = (self.ahead.pop_front().unwrap_or_default(), None);
        self.next_limit = self.hint.cells_per_row;
        self.further.clear();
    }

    fn starts_at_first_cell(&self) -> bool {
        !self.hint.reversed && self.hint.byte_ranges.iter().all(|byte_range| byte_range.start.is_empty())
    }

    async fn read_slice(
        &mut self,
        byte_range: &ByteRange,
        reversed: bool,
        visit: &mut VersionVisitor<'_>,
    ) -> Result<()> {
        let (now, mut rest) = (self.options.now, byte_range.clone());
        while rest.ends_after(&rest.start) {
            let found = self
                .row
                .pages
                .iter()
                .chain(&self.further)
                .find_map(|page| Some((page, first_part(page, &rest, reversed)?)));
            let Some((page, part)) = found else {
                Box::pin(self.fetch_further(&rest, reversed)).await?;
                continue;
            };
            let cells = &page.cells[page.cells.partition_point(|cell| cell.name < part.start)..];
            let cells = &cells[..cells.partition_point(|cell| part.ends_after(&cell.name))];
            let visit_live = |stored: &Stored| {
                let cell = stored.cell();
                !cell.is_live(now) || visit(&stored.name, &cell, stored.arrival.get_version())
            };
            let should_continue = match (&self.overlay, reversed) {
                (None, false) => cells.iter().all(visit_live),
                (None, true) => cells.iter().rev().all(visit_live),
                (Some(mutation), _) => visit_overlaid(cells, mutation, &part, reversed, now, visit)?,
            };
            match part.end {
                _ if !should_continue => break,
                _ if reversed => rest.end = Some(part.start),
                Some(end) => rest.start = end,
                None => break,
            }
        }
        Ok(())
    }

    /// Passes each entry of an index once, however many versions it has.
    async fn read_index_slice(
        &mut self,
        byte_range: &ByteRange,
        reversed: bool,
        visit: &mut VersionVisitor<'_>,
    ) -> Result<()> {
        let (byte_range, mut last_name, mut duplicate_count) = (index::encode_range(byte_range), None, 0);
        let mut visit_distinct = |encoded: &[u8], cell: &Cell<'_>, version| {
            let name = index::decode_name(encoded);
            if last_name.as_ref() == Some(&name) {
                duplicate_count += 1;
                return true;
            }
            visit(last_name.insert(name), &Cell { value: Some(&[]), ..*cell }, version)
        };
        self.read_slice(&byte_range, reversed, &mut visit_distinct).await?;
        if duplicate_count > MAX_DUPLICATE_ENTRIES {
            let table = self.get_table()?;
            table.request_sweep(&table.key_of(&self.row.id), &byte_range.start);
        }
        Ok(())
    }

    /// Returns the hint's run of single names that a reader at `byte_range` will ask for next, ascending.
    fn find_hinted_names(&self, byte_range: &ByteRange, table: &BackingTable) -> Option<&[ByteRange]> {
        let byte_ranges = &self.hint.byte_ranges[..];
        let index = byte_ranges.binary_search_by(|hinted| hinted.start.cmp(&byte_range.start)).ok()?;
        let is_name = |byte_range: &&ByteRange| only_name(byte_range).is_some();
        only_name(byte_range).and(only_name(&byte_ranges[index]))?;
        // Large cells can make a fetch stop short, and it must reach `byte_range`.
        Some(if self.hint.reversed && !table.has_large_cells() {
            &byte_ranges
                [index + 1 - byte_ranges[..=index].iter().rev().take(MAX_NAMES).take_while(is_name).count()..=index]
        } else {
            &byte_ranges[index..index + byte_ranges[index..].iter().take(MAX_NAMES).take_while(is_name).count()]
        })
    }

    async fn fetch_further(&mut self, byte_range: &ByteRange, reversed: bool) -> Result<()> {
        let (table, level) = (self.get_table()?, self.options.level);
        let (key, limit) = (table.key_of(&self.row.id), self.next_limit.clamp(1, table.page_cql_rows()));
        let page = match self.find_hinted_names(byte_range, &table) {
            Some(byte_ranges) => fetch_names(&table, &key, byte_ranges, 1, level).await?,
            None => table.page(&key, byte_range, reversed, PageLimit::new(limit), level).await?,
        };
        self.next_limit = 4 * limit;
        self.further.truncate(PAGES_KEPT - 1);
        self.further.push_front(page);
        Ok(())
    }
}

impl RowCursor for ClusterCursor<'_> {
    fn set_hint(&mut self, build_hint: impl FnOnce() -> ReadHint) {
        self.hint = build_hint();
        if self.is_index {
            self.hint.byte_ranges = self.hint.byte_ranges.iter().map(index::encode_range).collect();
        }
    }

    fn get_decorated_key(&self) -> &[u8] {
        &self.row.id
    }

    async fn seek(&mut self, decorated_key: &[u8], upcoming: &[SmallBytes]) -> Result<()> {
        if self.scan.take().is_some() || self.ahead.front().is_none_or(|row| row.id[..] != *decorated_key) {
            let table = self.get_table()?;
            let ids = [ordered::to_small_bytes(decorated_key)]
                .into_iter()
                .chain(upcoming.iter().take(get_max_row_count(&table) - 1).cloned())
                .collect();
            self.ahead = fetch_rows(&table, ids, &self.hint, self.options.level).await?.into();
        }
        self.advance_row();
        Ok(())
    }

    fn set_overlay(&mut self, mutation: Option<&RowMutation>) -> Result<()> {
        self.overlay = mutation.cloned();
        Ok(())
    }

    fn start_scan(&mut self, start: &[u8]) -> Result<()> {
        let cell_count =
            if self.starts_at_first_cell() { self.hint.cells_per_row.clamp(1, SCANNED_CELLS) } else { SAMPLED_CELLS };
        self.scan = Some(Scan::new(start, cell_count, self.hint.row_count));
        self.ahead.clear();
        Ok(())
    }

    async fn next_row(&mut self) -> Result<bool> {
        let ReadOptions { level, now } = self.options;
        while self.ahead.is_empty() {
            let table = self.get_table()?;
            let Some(scan) = self.scan.as_mut().filter(|scan| !scan.has_ended()) else { return Ok(false) };
            self.ahead = Box::pin(scan.next_page(&table, level, now)).await?.into();
        }
        if !self.ahead[0].is_ready && !self.starts_at_first_cell() {
            let table = self.get_table()?;
            let row_count = get_max_row_count(&table).min(self.hint.row_count).max(1);
            let ids = self.ahead.iter().filter(|row| !row.is_ready).take(row_count).map(|row| row.id.clone()).collect();
            let fetched = Box::pin(fetch_rows(&table, ids, &self.hint, level)).await?;
            self.ahead.iter_mut().filter(|row| !row.is_ready).zip(fetched).for_each(|(row, fetched)| *row = fetched);
        }
        self.advance_row();
        Ok(true)
    }

    async fn slice(
        &mut self,
        byte_range: &ByteRange,
        reversed: bool,
        mut visit: impl FnMut(&[u8], &Cell<'_>) -> bool + Send,
    ) -> Result<()> {
        let visit = &mut |name: &[u8], cell: &Cell<'_>, _| visit(name, cell);
        if self.is_index {
            return Box::pin(self.read_index_slice(byte_range, reversed, visit)).await;
        }
        self.read_slice(byte_range, reversed, visit).await
    }

    async fn slice_versions(
        &mut self,
        byte_range: &ByteRange,
        mut visit: impl FnMut(&[u8], &Cell<'_>, CellVersion) -> bool + Send,
    ) -> Result<()> {
        self.read_slice(byte_range, false, &mut visit).await
    }

    async fn has_any_entry(&mut self, byte_range: &ByteRange) -> Result<bool> {
        if self.may_have_cells(byte_range).await? {
            return Ok(true);
        }
        let table = self.get_table()?;
        table.has_ghost_marker(&table.key_of(&self.row.id), self.options.level).await
    }
}

/// The part of a range that is read first, if the page has it.
fn first_part(page: &Page, byte_range: &ByteRange, reversed: bool) -> Option<ByteRange> {
    let begun = |known: &ByteRange| {
        if reversed { byte_range.ends_after(&known.start) } else { known.start <= byte_range.start }
    };
    let known = page.byte_ranges[..page.byte_ranges.partition_point(begun)].last()?;
    let reaches_end = known.end.as_ref().is_none_or(|end| !byte_range.ends_after(end));
    let is_at_edge = if reversed { reaches_end } else { known.ends_after(&byte_range.start) };
    let end = if reaches_end { &byte_range.end } else { &known.end };
    is_at_edge.then(|| ByteRange { start: (&known.start).max(&byte_range.start).clone(), end: end.clone() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn byte_range(start: &str, end: &str) -> ByteRange {
        ByteRange {
            start: ordered::to_small_bytes(start.as_bytes()),
            end: (!end.is_empty()).then(|| ordered::to_small_bytes(end.as_bytes())),
        }
    }

    #[test]
    fn a_page_serves_a_range_only_from_the_edge_where_the_read_starts() {
        let page = Page { byte_ranges: vec![byte_range("b", "d"), byte_range("f", "")], cells: Vec::new() };
        let part = |start, end, reversed| first_part(&page, &byte_range(start, end), reversed);
        assert_eq!(part("c", "g", false), Some(byte_range("c", "d")));
        assert_eq!(part("c", "g", true), Some(byte_range("f", "g")));
        assert_eq!(part("a", "d", true), Some(byte_range("b", "d")));
        assert_eq!(part("g", "", false), Some(byte_range("g", "")));
        assert_eq!([part("a", "c", false), part("d", "g", false), part("c", "f", true)], [None, None, None]);
    }
}
