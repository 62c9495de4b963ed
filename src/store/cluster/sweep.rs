//! Clears the garbage that readers of an index have passed: tombstones, and duplicate entries.
//!
//! An entry's timestamp is the epoch that its writer had under a lease. A sweep puts a new epoch on every replica of the
//! catalog and waits until all leases have expired. No entry of an earlier epoch can be acknowledged after that. So it
//! reads a range from every replica, writes the live entries again in the new epoch, and deletes the range as of the old.

use std::sync::{Arc, Weak};
use std::time::Duration;

use super::catalog::CatalogTable;
use super::edits::Editor;
use super::index::decode_name;
use super::lease::EPOCH_DURATION;
use super::names::bounds;
use super::page::PageLimit;
use super::send::Sender;
use super::statements::Kind;
use super::stored::Stored;
use super::table::BackingTable;
use crate::model::cell::{Cell, Stamp};
use crate::model::clock::Clock;
use crate::model::ordered::{self, ByteRange, SmallBytes};
use crate::store::Result;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const MAX_REQUESTS_PER_TABLE: usize = 64;
/// The most entries in a reader's page.
const ENTRIES_PER_SWEEP: usize = 1024;

impl BackingTable {
    /// Does nothing unless the table is an index.
    pub fn request_sweep(&self, key: &[u8], start: &[u8]) {
        if self.def.kind == Kind::Index
            && let mut requests = self.sweep_requests.lock()
            && requests.len() < MAX_REQUESTS_PER_TABLE
        {
            requests.insert((key.into(), ordered::to_small_bytes(start)));
        }
    }
}

/// Runs for as long as the catalog is open.
pub(super) async fn sweep_indexes(catalog: Weak<CatalogTable>, clock: Arc<dyn Clock>) {
    let mut last_epoch = 0;
    while let Some(catalog) = catalog.upgrade() {
        let mut tables = catalog.list_tables();
        tables.retain(|table| !table.sweep_requests.lock().is_empty());
        if tables.is_empty() {
            drop(catalog);
            tokio::time::sleep(POLL_INTERVAL).await;
        } else if let Err(error) = sweep_tables(&catalog, &tables, &mut last_epoch, &*clock).await {
            log::info!("cannot clear the tombstones of an index: {error}");
            tokio::time::sleep(EPOCH_DURATION).await;
        }
    }
}

/// `last_epoch` is the last that this gateway has waited out. Only then may it start the next.
async fn sweep_tables(
    catalog: &CatalogTable,
    tables: &[Arc<BackingTable>],
    last_epoch: &mut i64,
    clock: &dyn Clock,
) -> Result<()> {
    let epoch = catalog.read_index_epoch().await?.max(*last_epoch + 1);
    catalog.establish_index_epoch(epoch).await?;
    *last_epoch = epoch;
    for table in tables {
        let requests = std::mem::take(&mut *table.sweep_requests.lock());
        let sender = Sender::new(table.find_full_level().await?);
        for request in requests {
            sweep_range(table, &request, epoch, &sender, clock).await?;
            // The sweep's own read passed the same tombstones.
            table.sweep_requests.lock().remove(&request);
        }
    }
    Ok(())
}

async fn sweep_range(
    table: &Arc<BackingTable>,
    (key, start): &(Vec<u8>, SmallBytes),
    epoch: i64,
    sender: &Sender,
    clock: &dyn Clock,
) -> Result<()> {
    let (byte_range, limit) = (ByteRange { start: start.clone(), end: None }, PageLimit::new(ENTRIES_PER_SWEEP));
    let page = table.page(key, &byte_range, false, limit, sender.level).await?;
    let Some((start, end)) = bounds(&page.byte_ranges[0]) else { return Ok(()) };
    let create_editor = || Editor::new(table.clone(), key.clone(), clock.micros());
    let mut editor = create_editor();
    for versions in page.cells.chunk_by(|a, b| decode_name(&a.name) == decode_name(&b.name)) {
        for entry in versions.iter().filter(|entry| entry.stamp.timestamp < epoch && !is_redundant(entry, versions)) {
            let cell = Cell { stamp: Stamp { timestamp: epoch, ..entry.stamp }, ..entry.cell() };
            editor.put(&entry.name, &cell, entry.arrival)?;
        }
    }
    sender.send_row(&editor.finish()?).await?;
    let mut editor = create_editor();
    editor.delete(&ByteRange { start, end }, epoch - 1)?;
    sender.send_row(&editor.finish()?).await
}

/// Whether another of `versions` lasts as long as `entry` is needed. Concurrent writes of one value leave such entries.
fn is_redundant(entry: &Stored, versions: &[Stored]) -> bool {
    let get_cell_timestamp = |entry: &Stored| entry.value[..].try_into().ok().map(i64::from_be_bytes);
    get_cell_timestamp(entry).is_some()
        && versions.iter().rev().any(|other| {
            get_cell_timestamp(other) > get_cell_timestamp(entry) && other.get_expiry() >= entry.get_expiry()
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_entry(cell_timestamp: Option<i64>, ttl: u32) -> Stored {
        let value = cell_timestamp.map_or_default(|timestamp| timestamp.to_be_bytes().to_vec());
        Stored::new(b"n", &Cell { stamp: Stamp::default(), ttl, value: Some(&value), original_name: &[] })
    }

    #[test]
    fn an_entry_is_redundant_only_beside_a_later_one_that_lasts_as_long() {
        let check = |entry, other| is_redundant(&entry, &[other]);
        assert!(check(create_entry(Some(-1), 0), create_entry(Some(1), 0)));
        assert!(check(create_entry(Some(1), 5), create_entry(Some(2), 5)));
        assert!(!check(create_entry(Some(1), 0), create_entry(Some(1), 0)));
        assert!(!check(create_entry(Some(1), 0), create_entry(Some(2), 5)));
        assert!(!check(create_entry(None, 0), create_entry(Some(2), 0)));
        assert!(!check(create_entry(Some(1), 0), create_entry(None, 0)));
    }
}
