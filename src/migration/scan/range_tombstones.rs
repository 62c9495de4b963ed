//! Removes the deleted cells that old releases return in the later pages of a row.
//!
//! Their slices ignore a range tombstone that starts before the slice (CASSANDRA-8558). A read by name does not.

use std::collections::HashSet;

use anyhow::Result;
use bytes::Bytes;

use crate::client::arguments::SlicePredicate;
use crate::migration::chunk::{Cell, Row};
use crate::migration::server::Server;
use crate::model::schema::ColumnFamilyDef;
use crate::model::types::{Type, composite};

/// `row` is a page that starts at `start`.
pub fn remove_deleted_cells(
    server: &mut Server,
    release_version: &[u32],
    family: &ColumnFamilyDef,
    start: &[u8],
    row: &mut Row,
) -> Result<()> {
    let may_be_deleted = |cell: &Cell| match release_version {
        _ if start.is_empty() || family.is_super() => false,
        // Here a range tombstone covers the names with one prefix.
        [1, ..] => {
            let mut components = composite::split(start);
            matches!(family.comparator, Type::Composite(_))
                && components.next() == composite::split(&cell.name).next()
                && components.next().is_some()
        }
        [2, 0, ..12, ..] | [2, 1, ..3, ..] => true,
        _ => false,
    };
    let names: Vec<_> = row.cells.iter().filter(|cell| may_be_deleted(cell)).map(|cell| &cell.name[..]).collect();
    if !names.is_empty() {
        let live_cells = server.slice(family, &row.key, &Bytes::new(), SlicePredicate::Names(names))?.found;
        let live_names: HashSet<_> = live_cells.iter().map(|cell| &cell.name).collect();
        row.cells.retain(|cell| !may_be_deleted(cell) || live_names.contains(&cell.name));
    }
    Ok(())
}
