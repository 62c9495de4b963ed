//! Finds the expiry time of the cells that Thrift returns, which have only their original TTL.
//!
//! CQL 3's `ttl()` gives the remaining time of every cell that it can select. The others are row markers, elements of
//! collections, undeclared columns beside declared ones, and the subcolumns of 1.2.

mod query;
mod selection;

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use bytes::Bytes;

use self::query::read_expiry_times;
use self::selection::{Selection, list_selections};
use crate::migration::chunk::{Cell, Content, Row};
use crate::migration::server::Server;
use crate::model::schema::ColumnFamilyDef;
use crate::model::types::composite;

/// The most by which a client's clock may differ from the server's, for a timestamp to count as a time of day.
const MAX_CLOCK_SKEW_SECONDS: u64 = 60;

/// A row of a page.
pub struct PageRow {
    pub row: Row,
    /// Whether it has all cells of its partition. It never has only part of a CQL row or a super column.
    pub is_complete: bool,
}

pub struct ExpiryReader<'a> {
    family: &'a ColumnFamilyDef,
    /// Empty for a source without CQL 3.
    selections: Vec<Selection>,
}

impl<'a> ExpiryReader<'a> {
    /// `release_version` is `None` for a source without CQL 3.
    pub fn new(family: &'a ColumnFamilyDef, release_version: Option<&[u32]>) -> Self {
        Self { family, selections: release_version.map(|version| list_selections(family, version)).unwrap_or_default() }
    }

    /// Sets the expiry times in `rows`, which are consecutive. Returns false if CQL did not find one of the cells that it
    /// can select, which has then probably expired.
    pub fn set_expiry_times(&self, server: &mut Server, rows: &mut [PageRow]) -> Result<bool> {
        let mut is_all_found = true;
        for selection in &self.selections {
            for run in rows.chunk_by_mut(|a, b| a.is_complete && b.is_complete) {
                is_all_found &= read_expiry_times(server, selection, run)?;
            }
        }
        for row in rows.iter_mut().map(|row| &mut row.row).filter(|row| row.cells.iter().any(lacks_expiry_time)) {
            let get_prefix = |cell: &Cell| (cell.super_column.clone(), get_clustering_prefix(self.family, &cell.name));
            for cells in row.cells.chunk_by_mut(|a, b| get_prefix(a) == get_prefix(b)) {
                self.copy_expiry_times(cells);
            }
        }
        Ok(is_all_found)
    }

    /// Gives a cell the expiry time of one that the same write made: a cell with the same timestamp and TTL.
    fn copy_expiry_times(&self, cells: &mut [Cell]) {
        let mut expiry_times = HashMap::new();
        for cell in &*cells {
            if let Content::Value { timestamp, ttl: Some(ttl), expiry_time: Some(expiry_time), .. } = cell.content {
                let latest = expiry_times.entry((timestamp, ttl)).or_insert(expiry_time);
                *latest = expiry_time.max(*latest);
            }
        }
        for Cell { name, content, .. } in cells {
            let Content::Value { timestamp, ttl: Some(ttl), expiry_time: expiry_time @ None, .. } = content else {
                continue;
            };
            let is_row_marker =
                self.family.storage.is_sparse() && composite::split(name).last().is_some_and(<[u8]>::is_empty);
            // A client that does not stamp with its clock may use one timestamp for many writes.
            let is_write_time = |expiry_time: i64| {
                (expiry_time - i64::from(*ttl)).abs_diff(*timestamp / 1_000_000) <= MAX_CLOCK_SKEW_SECONDS
            };
            let found = expiry_times.get(&(*timestamp, *ttl)).copied();
            *expiry_time = found.filter(|&found| is_row_marker || is_write_time(found));
        }
    }
}

/// Returns what the cell names of one CQL row start with. It is empty in a compact table.
pub fn get_clustering_prefix(family: &ColumnFamilyDef, name: &Bytes) -> Bytes {
    let components = composite::split(name).take(family.storage.get_prefix_component_count());
    // Each has a two-byte length and an end byte.
    name.slice(..components.map(|value| value.len() + 3).sum::<usize>())
}

/// Whether `cell` expires, at an unknown time.
pub fn lacks_expiry_time(cell: &Cell) -> bool {
    matches!(cell.content, Content::Value { ttl: Some(_), expiry_time: None, .. })
}

/// Removes each cell that [`lacks_expiry_time`] and is not in `current_rows`, a later read of the same page.
/// Its TTL would otherwise start again.
pub fn remove_expired_cells(rows: &mut [PageRow], current_rows: &[Row]) {
    let current_names: HashSet<[&Bytes; 3]> = (current_rows.iter())
        .flat_map(|row| row.cells.iter().map(|cell| [&row.key, &cell.super_column, &cell.name]))
        .collect();
    for PageRow { row: Row { key, cells }, .. } in rows {
        cells.retain(|cell| {
            !lacks_expiry_time(cell) || current_names.contains(&[&*key, &cell.super_column, &cell.name])
        });
    }
}
