//! Makes a write atomic that is too large for one request. It is stored whole before any of it is applied, and removed
//! afterwards. Every gateway replays the entries that stay, which is harmless, since a write carries its timestamps.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use scylla::statement::Consistency as Level;

use super::catalog::CatalogTable;
use super::cql_rows::corruption_error;
use super::edits::Editor;
use super::failure::one_row;
use super::query::{collect_rows, create_shared_table, list_columns, run_at, run_at_quorum_or_one};
use super::send::{Sender, send_concurrently};
use super::stored::Arrival;
use crate::model::clock::Clock;
use crate::model::consistency::Consistency;
use crate::store::{Result, RowMutation, StoreError, TableId, TableWrite};

pub(super) const TABLE_NAME: &str = "batch_log";
const PART_BYTES: usize = 1 << 20;
/// An entry is replayed once two checks in a row have found it.
pub(super) const CHECK_INTERVAL: Duration = Duration::from_secs(5);
/// An entry that this many checks have found incomplete was abandoned before any of it was applied.
const MAX_INCOMPLETE_CHECKS: u32 = 720;

/// A write's level and arrival, then for each row its table, and its decorated key and mutation after their lengths.
pub(super) struct LogEntry {
    pub id: i64,
    payload: Vec<u8>,
}

impl LogEntry {
    pub fn encode(rows: &[&TableWrite<'_, RowMutation>], level: Consistency, arrival_micros: i64) -> Self {
        let mut payload = vec![level as u8];
        payload.put_i64(arrival_micros);
        for row in rows {
            payload.put_u64(row.table.get_id());
            for field in [&row.decorated_key[..], &row.mutation.encoded_row] {
                payload.put_u32(field.len() as u32);
                payload.put_slice(field);
            }
        }
        Self { id: fastrand::i64(..), payload }
    }
}

struct LoggedWrite {
    level: Consistency,
    arrival: Arrival,
    rows: Vec<(TableId, Bytes, RowMutation)>,
}

impl LoggedWrite {
    fn decode(mut payload: Bytes) -> Option<Self> {
        let level = *Consistency::ALL.get(usize::from(payload.try_get_u8().ok()?))?;
        let (arrival, mut rows) = (Arrival::new(payload.try_get_i64().ok()?), Vec::new());
        let take_field = |payload: &mut Bytes| {
            let length = payload.try_get_u32().ok()? as usize;
            (length <= payload.len()).then(|| payload.split_to(length))
        };
        while !payload.is_empty() {
            let (table_id, decorated_key) = (payload.try_get_u64().ok()?, take_field(&mut payload)?);
            let mutation = RowMutation { encoded_row: take_field(&mut payload)?, stats: Default::default() };
            rows.push((table_id, decorated_key, mutation));
        }
        Some(Self { level, arrival, rows })
    }
}

/// The log of one catalog.
pub(super) struct BatchLog<'a> {
    catalog: &'a CatalogTable,
    /// With its keyspace.
    table: String,
}

impl<'a> BatchLog<'a> {
    pub fn new(catalog: &'a CatalogTable) -> Self {
        Self { catalog, table: format!("\"{}\".{TABLE_NAME}", catalog.keyspace) }
    }

    /// It keeps no tombstones: an entry that comes back is only replayed again.
    pub async fn create_table(&self) -> Result<()> {
        let Self { catalog: CatalogTable { session, .. }, table } = self;
        if !list_columns(session, table).await?.is_empty() {
            return Ok(());
        }
        let columns = "id bigint, part int, data blob, part_count int static, PRIMARY KEY (id, part)";
        let options = "gc_grace_seconds = 0 AND comment = 'The batch log of ilion'";
        create_shared_table(session, table, &format!("CREATE TABLE IF NOT EXISTS {table} ({columns}) WITH {options}"))
            .await
    }

    /// The entry has no effect until [`Self::commit`].
    pub async fn write_parts(&self, entry: &LogEntry) -> Result<()> {
        let text = format!("UPDATE {} USING TIMESTAMP 0 SET data = ? WHERE id = ? AND part = ?", self.table);
        for (index, part) in entry.payload.chunks(PART_BYTES).enumerate() {
            run_at_quorum_or_one(&self.catalog.session, &text, &(part, entry.id, index as i32)).await?;
        }
        Ok(())
    }

    pub async fn commit(&self, entry: &LogEntry) -> Result<()> {
        let text = format!("UPDATE {} USING TIMESTAMP 0 SET part_count = ? WHERE id = ?", self.table);
        let part_count = entry.payload.len().div_ceil(PART_BYTES) as i32;
        run_at_quorum_or_one(&self.catalog.session, &text, &(part_count, entry.id)).await.map(drop)
    }

    /// At any `level` below `ALL`, a replica can keep the entry, which is then replayed.
    pub async fn remove(&self, id: i64, level: Level) -> Result<()> {
        let text = format!("DELETE FROM {} USING TIMESTAMP 1 WHERE id = ?", self.table);
        run_at(&self.catalog.session, level, &text, &(id,)).await.map(drop)
    }

    fn format_listing(&self) -> String {
        format!("SELECT DISTINCT id, part_count FROM {}", self.table)
    }

    /// Replays every committed entry that any replica has.
    pub async fn replay_all(&self, clock: &dyn Clock) -> Result<()> {
        for (id, part_count) in
            collect_rows(run_at(&self.catalog.session, Level::All, &self.format_listing(), &()).await?)?
        {
            if let Some(part_count) = part_count {
                self.replay(id, part_count, clock).await?;
            }
        }
        Ok(())
    }

    /// `check_counts` says how many earlier checks found each entry.
    async fn replay_stale(&self, check_counts: &mut HashMap<(i64, Option<i32>), u32>, clock: &dyn Clock) -> Result<()> {
        let entries = collect_rows(run_at_quorum_or_one(&self.catalog.session, &self.format_listing(), &()).await?)?;
        *check_counts =
            entries.into_iter().map(|entry| (entry, check_counts.get(&entry).map_or(0, |n| n + 1))).collect();
        let mut result = Ok(());
        for (&(id, part_count), &check_count) in &*check_counts {
            result = result.and(match part_count {
                Some(part_count) if check_count > 0 => self.replay(id, part_count, clock).await,
                None if check_count > MAX_INCOMPLETE_CHECKS => self.remove(id, Level::One).await,
                _ => Ok(()),
            });
        }
        result
    }

    /// `None` if the entry has been removed.
    async fn read_payload(&self, id: i64, part_count: i32) -> Result<Option<Vec<u8>>> {
        let (session, mut payload) = (&self.catalog.session, Vec::new());
        let text = format!("SELECT data FROM {} WHERE id = ? AND part = ?", self.table);
        for part in 0..part_count {
            let mut row = one_row::<(Vec<u8>,)>(run_at_quorum_or_one(session, &text, &(id, part)).await?)?;
            if row.is_none() {
                row = one_row(run_at(session, Level::All, &text, &(id, part)).await?)?;
            }
            let Some((data,)) = row else { return Ok(None) };
            payload.extend(data);
        }
        Ok(Some(payload))
    }

    async fn replay(&self, id: i64, part_count: i32, clock: &dyn Clock) -> Result<()> {
        if let Some(payload) = self.read_payload(id, part_count).await? {
            let write = LoggedWrite::decode(payload.into()).ok_or_else(corruption_error)?;
            // The entry can name a table that is newer than this gateway's catalog.
            self.catalog.refresh().await?;
            send_concurrently(&write.rows, |row| self.replay_row(&write, row, clock)).await?;
            log::info!("replayed an atomic write of {} rows", write.rows.len());
        }
        self.remove(id, Level::One).await
    }

    async fn replay_row(
        &self,
        write: &LoggedWrite,
        (table_id, decorated_key, mutation): &(TableId, Bytes, RowMutation),
        clock: &dyn Clock,
    ) -> Result<()> {
        // The table has been dropped or truncated since.
        let Ok(table) = self.catalog.table(*table_id) else { return Ok(()) };
        let key = table.key_of(decorated_key);
        let row = Editor::new(table, key, clock.micros()).encode_mutation(mutation, write.arrival)?;
        match Sender::new(write.level).send_cells(&row, self.catalog).await {
            // Hints take it to the other replicas.
            Err(StoreError::Unavailable { .. }) => Sender::new(Consistency::One).send_cells(&row, self.catalog).await,
            result => result,
        }
    }
}

/// Runs for as long as the catalog is open.
pub(super) async fn replay_abandoned_writes(catalog: Weak<CatalogTable>, clock: Arc<dyn Clock>) {
    let mut check_counts = HashMap::new();
    while let Some(catalog) = catalog.upgrade() {
        if let Err(error) = BatchLog::new(&catalog).replay_stale(&mut check_counts, &*clock).await {
            log::warn!("cannot replay the batch log yet: {error}");
        }
        drop(catalog);
        tokio::time::sleep(CHECK_INTERVAL).await;
    }
}
