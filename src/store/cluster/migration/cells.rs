//! Migrates the cells of one table.

use std::sync::Arc;
use std::time::Duration;

use bytes::Buf;
use scylla::deserialize::row::RawColumn;
use scylla::deserialize::value::{DeserializeValue, MapIterator};
use tokio::time::Instant;

use super::Migration;
use crate::model::cell::{Cell, Stamp};
use crate::model::consistency::Consistency;
use crate::model::ordered::ByteRange;
use crate::store::cluster::cql_rows::corruption_error;
use crate::store::cluster::edits::Editor;
use crate::store::cluster::failure::fault;
use crate::store::cluster::index;
use crate::store::cluster::page::{NAMES_PER_QUERY, PageLimit};
use crate::store::cluster::scan::{Row, Scan};
use crate::store::cluster::send::{Sender, send_concurrently};
use crate::store::cluster::statements::Kind;
use crate::store::cluster::stored::{Arrival, Stored};
use crate::store::cluster::table::{BackingTable, PAGE_BYTES};
use crate::store::{CellVersion, Result};

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(2);
const SCANNED_CELLS: usize = 1024;
const MAX_CONCURRENT_ROWS: usize = 16;
const MAX_RETRIES: u32 = 8;
const RETRY_DELAY: Duration = Duration::from_secs(1);

/// Returns the winner of `plain` and the entries of the map `expiring`. Each entry is a timestamp, a second and a TTL,
/// and then the blob of a cell without a TTL.
pub(in crate::store::cluster) fn decode_format_1(
    name: &[u8],
    plain: Option<Stored>,
    expiring: RawColumn<'_, '_>,
) -> Result<Option<Stored>> {
    let decode_entry = |mut blob: &[u8]| {
        let stamp = Stamp { timestamp: blob.try_get_i64().ok()?, local_write_time: blob.try_get_i64().ok()? };
        let ttl = blob.try_get_u32().ok()?;
        Some(Stored { stamp, ttl, ..Stored::decode(name, stamp.timestamp, blob, false)? })
    };
    let mut versions = Vec::from_iter(plain);
    if expiring.slice.is_some() {
        for entry in MapIterator::<i64, &[u8]>::deserialize(expiring.spec.typ(), expiring.slice).map_err(fault)? {
            versions.push(decode_entry(entry.map_err(fault)?.1).ok_or_else(corruption_error)?);
        }
    }
    versions.sort_by_key(|version| version.arrival.get_micros());
    Ok(versions.into_iter().reduce(Stored::reconcile))
}

pub(super) struct TableMigration<'a> {
    pub migration: &'a Migration<'a>,
    pub source: Arc<BackingTable>,
    pub target: Arc<BackingTable>,
    /// Any one replica may hold the only copy of a cell.
    pub level: Consistency,
    /// Above that of every conditional write of format 1.
    pub timestamp: i64,
}

impl TableMigration<'_> {
    pub async fn migrate_rows(&self) -> Result<()> {
        let start = self.migration.load_checkpoint(self.source.id).await?;
        let (mut scan, mut checkpoint_time, mut retry_count) =
            (Scan::new(&start, SCANNED_CELLS, usize::MAX), Instant::now(), 0);
        self.shrink_pages();
        while !scan.has_ended() {
            let result = scan.next_page(&self.source, self.level, 0).await;
            let Some(rows) = self.check_attempt(result, &mut retry_count).await? else { continue };
            for rows in rows.chunks(MAX_CONCURRENT_ROWS) {
                send_concurrently(rows, |row| self.migrate_row(row)).await?;
            }
            if let Some(last) = rows.last().filter(|_| checkpoint_time.elapsed() > CHECKPOINT_INTERVAL) {
                self.migration.save_checkpoint((self.source.id, last.id[..8].into())).await?;
                checkpoint_time = Instant::now();
            }
        }
        Ok(())
    }

    /// Format 1 has no sizes of cells, so pages start from one CQL row, and a failure may be a page that was too large.
    fn shrink_pages(&self) {
        self.source.note_page(PAGE_BYTES, 1);
    }

    /// Returns `None` if the request is to be sent again.
    async fn check_attempt<T>(&self, result: Result<T>, retry_count: &mut u32) -> Result<Option<T>> {
        match result {
            Err(error) if *retry_count < MAX_RETRIES => {
                log::warn!("the migration of {} is trying again: {error}", self.source.def.name);
                *retry_count += 1;
                self.shrink_pages();
                tokio::time::sleep(RETRY_DELAY).await;
                Ok(None)
            }
            result => {
                *retry_count = 0;
                result.map(Some)
            }
        }
    }

    async fn migrate_row(&self, row: &Row) -> Result<()> {
        let (key, mut retry_count) = (self.source.key_of(&row.id), 0);
        let (mut scanned, mut next_start) = (row.pages.first(), Some(Default::default()));
        while let Some(start) = next_start.clone() {
            let attempt = async {
                let (byte_range, limit) = (ByteRange { start, end: None }, PageLimit::new(self.source.page_cql_rows()));
                let page = match scanned.take() {
                    Some(page) => page,
                    None => &self.source.page(&key, &byte_range, false, limit, self.level).await?,
                };
                self.migrate_cells(&key, &page.cells).await.map(|()| page.byte_ranges[0].end.clone())
            };
            next_start = self.check_attempt(attempt.await, &mut retry_count).await?.unwrap_or(next_start);
        }
        Ok(())
    }

    fn create_editor(&self, key: &[u8]) -> Editor {
        Editor::new(self.target.clone(), key.into(), self.migration.clock.micros())
    }

    async fn send_edits(&self, editor: Editor) -> Result<()> {
        let row = editor.finish()?;
        self.migration.catalog.publish_cell_size(&row).await;
        Sender::new(self.level).send_row(&row).await
    }

    async fn migrate_cells(&self, key: &[u8], cells: &[Stored]) -> Result<()> {
        let (mut editor, now) = (self.create_editor(key), self.migration.clock.second());
        if self.target.def.kind == Kind::Index {
            for entry in cells.iter().filter(|entry| entry.cell().is_live(now)) {
                let cell = Cell { stamp: Stamp { timestamp: 0, ..entry.stamp }, ..entry.cell() };
                editor.put(&index::encode_name(&entry.name, CellVersion::default()), &cell, Arrival::default())?;
            }
            return self.send_edits(editor).await;
        }
        for stored in cells {
            if stored.ttl == 0 {
                editor.put_size(&stored.name, &stored.cell(), [0; 4])?;
            } else {
                editor.put(&stored.name, &stored.cell(), stored.arrival)?;
                editor.supersede_tie_loser(stored)?;
            }
        }
        self.send_edits(editor).await?;
        let expiring: Vec<_> = cells.iter().filter(|stored| stored.ttl != 0 && stored.cell().is_live(now)).collect();
        for chunk in expiring.chunks(NAMES_PER_QUERY) {
            self.restamp_shadowed_cells(key, chunk).await?;
        }
        Ok(())
    }

    /// The entry of a conditional write has the gateway's timestamp, which can be below that of a tombstone that the
    /// cluster's own timestamp was above.
    async fn restamp_shadowed_cells(&self, key: &[u8], cells: &[&Stored]) -> Result<()> {
        let names: Vec<_> = cells.iter().map(|stored| &stored.name[..]).collect();
        let visible = self.target.named_cql_rows(key, &names, self.level).await?.cells;
        let (mut editor, now) = (self.create_editor(key), self.migration.clock.second());
        for stored in cells {
            if stored.cell().is_live(now) && visible.iter().all(|other| other.name != stored.name) {
                let cell = Cell { stamp: Stamp { timestamp: self.timestamp, ..stored.stamp }, ..stored.cell() };
                editor.put(&stored.name, &cell, stored.arrival)?;
            }
        }
        self.send_edits(editor).await
    }
}
