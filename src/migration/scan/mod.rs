//! Reads a whole family from a running server, in pages that adapt to its rows and to the server.

mod expiry;
mod page_size;
mod range_tombstones;

use std::collections::{BTreeSet, HashSet};
use std::sync::mpsc::SyncSender;
use std::thread::sleep;
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;

use self::expiry::{ExpiryReader, PageRow, get_clustering_prefix, lacks_expiry_time, remove_expired_cells};
use self::page_size::{MAX_COLUMNS, MIN_COUNT, PageSize};
use self::range_tombstones::remove_deleted_cells;
use super::chunk::{Cell, Chunk, Chunker, Content, Row, full_name};
use super::cql::{literal, select_value};
use super::import_source::{ImportSource, Part, Position};
use super::server::{Page, Server};
use crate::client::CallError;
use crate::model::schema::ColumnFamilyDef;
use crate::model::types::composite;

/// The waits, in milliseconds, before the smallest page is asked for again.
const WAITS: [u64; 5] = [100, 400, 1500, 4000, 8000];
/// A read fails when the server has been silent for `--timeout` this many times.
const MAX_TIMEOUTS: usize = 3;
const UNLIMITED_COUNT: usize = i32::MAX as usize;

/// Reads a Cassandra, or an older ilion, through Thrift's own calls.
pub struct ThriftScanner {
    server: Server,
    release_version: Option<Vec<u32>>,
    /// The families whose TTLs were reported to start again. Each is read more than once.
    reported_names: BTreeSet<String>,
}

impl ThriftScanner {
    pub fn new(mut server: Server) -> anyhow::Result<Self> {
        Ok(Self { release_version: server.read_release_version()?, server, reported_names: BTreeSet::new() })
    }

    fn may_have_dropped_cells(&mut self, family: &ColumnFamilyDef) -> anyhow::Result<bool> {
        if !(matches!(self.release_version.as_deref(), Some([2, ..])) && family.storage.is_sparse()) {
            return Ok(false);
        }
        let query = format!(
            "SELECT dropped_columns FROM system.schema_columnfamilies WHERE keyspace_name = {} AND columnfamily_name = {}",
            literal(&family.keyspace),
            literal(&family.name)
        );
        Ok(select_value(&mut self.server, &query)?.is_some_and(|map| !map.is_empty()))
    }
}

impl ImportSource for ThriftScanner {
    fn read(&mut self, parts: &[Part], out: &SyncSender<Chunk>) -> anyhow::Result<()> {
        for Part { family, from } in parts {
            let has_dropped_cells = self.may_have_dropped_cells(family)?;
            let scan = Scan {
                has_dropped_cells,
                server: &mut self.server,
                release_version: self.release_version.as_deref(),
                family,
                size: PageSize::INITIAL,
                expiry_reader: &ExpiryReader::new(family, self.release_version.as_deref()),
                unknown_expiry_count: 0,
                out: Chunker::new(family, out),
            };
            let name = full_name(family);
            let count = scan.run(from.as_ref()).with_context(|| format!("reading {name}"))?;
            if count > 0 && self.reported_names.insert(name.clone()) {
                log::warn!(
                    "{name}: the source cannot report the expiry time of {count} of its cells, so their TTL starts \
                     again. `ilion import --from-directory` keeps every expiry time"
                );
            }
        }
        Ok(())
    }
}

/// Cassandra counts cells before it drops those that have just expired, so a page can be somewhat
/// short although the row goes on.
fn may_continue(found: usize, asked: usize) -> bool {
    found * 2 > asked
}

struct Scan<'a> {
    server: &'a mut Server,
    release_version: Option<&'a [u32]>,
    family: &'a ColumnFamilyDef,
    /// Cassandra 2.x counts the cells of dropped columns and then omits them, so a short page may not be the last.
    has_dropped_cells: bool,
    size: PageSize,
    expiry_reader: &'a ExpiryReader<'a>,
    unknown_expiry_count: u64,
    out: Chunker<'a>,
}

impl Scan<'_> {
    /// Returns the number of expiring cells whose expiry time is unknown.
    fn run(mut self, from: Option<&Position>) -> anyhow::Result<u64> {
        let family = self.family;
        let mut last_key = Bytes::new();
        if let Some(from) = from {
            last_key = from.key.clone().into();
            self.read_rest_of_row(&last_key, self.get_page_start(&from.name.clone().into()))?;
        }
        loop {
            let read_page = |server: &mut Server, (count, width)| server.range(family, &last_key, count, width);
            let (Page { found: mut rows, bytes }, counts) =
                self.persist(|server, size| Ok((read_page(server, size.range())?, size.range())))?;
            let widths: Vec<_> = rows.iter().map(Row::width).collect();
            self.size.learn(bytes, widths.iter().map(|&width| width.max(1)).sum());
            self.size.learn_widths(widths);

            rows.retain(|row| row.key != last_key);
            let (mut rows, next_starts): (Vec<_>, Vec<_>) = (rows.into_iter())
                .map(|mut row| {
                    let next_start = self.truncate_row(&mut row, counts.1, &Bytes::new());
                    (PageRow { row, is_complete: next_start.is_none() }, next_start)
                })
                .unzip();
            self.set_expiry_times(&mut rows, &|server| Ok(read_page(server, counts)?.found))?;
            let Some(last) = rows.last() else { return self.out.finish().map(|()| self.unknown_expiry_count) };
            last_key = last.row.key.clone();
            for (PageRow { row, .. }, next_start) in rows.into_iter().zip(next_starts) {
                self.emit_cells(&row.key, row.cells)?;
                if let Some(start) = next_start {
                    self.read_rest_of_row(&row.key, start)?;
                }
            }
        }
    }

    fn read_rest_of_row(&mut self, key: &Bytes, mut start: Bytes) -> anyhow::Result<()> {
        let (family, mut min_count) = (self.family, MIN_COUNT);
        loop {
            let read_page = |server: &mut Server, count| server.read_columns(family, key, &start, count);
            let (Page { found: cells, bytes }, count) = self
                .persist(|server, size| {
                    let count = size.columns.max(min_count);
                    Ok((read_page(server, count)?, count))
                })
                .with_context(|| format!("row {:.100}", family.key_validator.text(key)))?;
            let mut row = Row { key: key.clone(), cells };
            self.size.learn(bytes, row.width());
            let next_start = self.truncate_row(&mut row, count, &start);
            // 3.x starts every page with the static cells, and a counter must be added only once.
            let is_static = |name: &[u8]| family.storage.is_sparse() && composite::is_static_name(name);
            row.cells.retain(|cell| start.is_empty() || is_static(&start) || !is_static(&cell.name));
            // A page that is only part of one CQL row is read again, with a larger count.
            min_count = match count {
                _ if !row.cells.is_empty() => MIN_COUNT,
                _ if !self.has_dropped_cells => count * 4,
                ..MAX_COLUMNS => MAX_COLUMNS,
                _ => UNLIMITED_COUNT,
            };
            if let Some(version) = self.release_version {
                self.persist(|server, _| remove_deleted_cells(server, version, family, &start, &mut row))?;
            }

            let mut rows = [PageRow { row, is_complete: false }];
            self.set_expiry_times(&mut rows, &|server| {
                Ok(vec![Row { key: key.clone(), cells: read_page(server, count)?.found }])
            })?;
            let [PageRow { row, .. }] = rows;
            self.emit_cells(key, row.cells)?;
            let Some(next_start) = next_start else { return Ok(()) };
            start = next_start;
        }
    }

    /// Returns the start of a page that has `outer_name`. 3.x cannot start a page in the middle of a CQL row.
    fn get_page_start(&self, outer_name: &Bytes) -> Bytes {
        if self.family.storage.is_sparse() {
            get_clustering_prefix(self.family, outer_name)
        } else {
            outer_name.clone()
        }
    }

    /// If the partition may go on after `row`, a reply to a request for `count` columns from `start` on, removes its
    /// last column, super column or CQL row, and returns the start of the next page.
    fn truncate_row(&self, row: &mut Row, count: usize, start: &Bytes) -> Option<Bytes> {
        let may_continue = may_continue(row.width(), count) || self.has_dropped_cells && count < UNLIMITED_COUNT;
        if self.family.storage.is_compact() && !self.family.columns.is_empty() {
            // When 3.x merges replicas, it can repeat the declared columns after the others.
            let mut names = HashSet::new();
            row.cells.retain(|cell| names.insert((cell.super_column.clone(), cell.name.clone())));
        }
        if !may_continue {
            return None;
        }
        let Some(last_cell) = row.cells.last() else { return Some(start.clone()) };
        let next_start = self.get_page_start(last_cell.outer_name());
        // Equal clustering values can differ in their bytes.
        let sort_key = self.family.comparator.sort_key(&next_start);
        let is_in_next_page = |cell: &mut Cell| {
            let start = self.get_page_start(cell.outer_name());
            start == next_start || sort_key.is_some() && self.family.comparator.sort_key(&start) == sort_key
        };
        while row.cells.pop_if(is_in_next_page).is_some() {}
        Some(if row.cells.is_empty() { start.clone() } else { next_start })
    }

    /// `read_page` repeats the request that returned `rows`.
    fn set_expiry_times(
        &mut self,
        rows: &mut [PageRow],
        read_page: &dyn Fn(&mut Server) -> anyhow::Result<Vec<Row>>,
    ) -> anyhow::Result<()> {
        let expiry_reader = self.expiry_reader;
        self.persist(|server, _| {
            if !expiry_reader.set_expiry_times(server, rows)? {
                remove_expired_cells(rows, &read_page(server)?);
            }
            Ok(())
        })
    }

    fn emit_cells(&mut self, key: &Bytes, cells: Vec<Cell>) -> anyhow::Result<()> {
        // In a CQL 3 table of counters, 1.2 marks each record with a plain cell, which Thrift cannot write.
        let has_marks = self.family.is_counter() && self.family.storage.is_sparse();
        for cell in cells.into_iter().filter(|cell| !has_marks || matches!(cell.content, Content::Total(_))) {
            self.unknown_expiry_count += u64::from(lacks_expiry_time(&cell));
            self.out.push(key, cell)?;
        }
        Ok(())
    }

    /// Asks for less after each failure, and then waits for the server to recover.
    fn persist<T>(&mut self, mut ask: impl FnMut(&mut Server, &PageSize) -> anyhow::Result<T>) -> anyhow::Result<T> {
        let (mut waits, mut timeout_count) = (WAITS.into_iter(), 0);
        loop {
            let error = match ask(self.server, &self.size) {
                Ok(page) => return Ok(page),
                Err(error) => error,
            };
            timeout_count += usize::from(matches!(error.downcast_ref(), Some(CallError::NoResponse(_))));
            match (error.downcast_ref(), self.size.shrink()) {
                _ if timeout_count == MAX_TIMEOUTS => return Err(error),
                (Some(CallError::Unavailable), _) | (Some(CallError::Refused(_) | CallError::TooLong(_)), false) => {
                    return Err(error);
                }
                (_, true) => crate::log_limited!(Warn, "{error:#}; asking for less"),
                (_, false) => {
                    let Some(wait) = waits.next() else { return Err(error) };
                    log::warn!("{error:#}; trying again");
                    sleep(Duration::from_millis(wait));
                }
            }
        }
    }
}
