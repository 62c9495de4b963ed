//! Counters. The cluster cannot use a counter again once it is deleted, so each of ours is the sum
//! of *generations*. A deletion removes those that it finds, and an increment that finds none starts one.
//!
//! A generation is its time, eight random bytes and the counter's original name. Counters cannot expire, so
//! a row's deletion marker is a CQL row with no name, whose generation is the second at which it lapses.
//!
//! Each deleted generation is a tombstone that reads of its counter pass, so some deletions also cover the older ones
//! with a range tombstone.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::edits::{Edit, RowEdits};
use super::names::{MAX_NAME_BYTES, bounds};
use super::page::{NAMES_PER_QUERY, PageLimit};
use super::query::read_cluster_time;
use super::send::{Sender, send_concurrently};
use super::statements::{BackingStatement, Form, Values};
use super::stored::Stored;
use super::table::BackingTable;
use crate::model::cell::{Cell, Stamp};
use crate::model::consistency::Consistency;
use crate::model::ordered::{self, ByteRange, SmallBytes, padded};
use crate::store::{CounterMutation, Result, StoreError};

const ORIGINAL_NAME_OFFSET: usize = 16;
/// One deletion in this many covers the tombstones that are older than [`MIN_COVERED_AGE`].
const DELETIONS_PER_COVER: u32 = 32;
/// A generation's tombstone must outlast every increment that found it live.
const MIN_COVERED_AGE: Duration = Duration::from_secs(10);
const MAX_READ_AGE: Duration = Duration::from_secs(6);

/// One generation of a counter.
#[derive(Clone)]
pub(super) struct CounterShard {
    pub name: SmallBytes,
    pub generation: SmallBytes,
    pub count: i64,
}

impl CounterShard {
    fn time(&self) -> i64 {
        i64::from_be_bytes(padded(&self.generation))
    }

    fn original_name(&self) -> &[u8] {
        self.generation.get(ORIGINAL_NAME_OFFSET..).unwrap_or_default()
    }

    fn removal(&self) -> Edit {
        Edit::new(BackingStatement::DeleteGeneration, &[&self.name, &self.generation])
    }

    fn increment(&self) -> Edit {
        Edit::new(BackingStatement::Add, &[&self.count.to_be_bytes(), &self.name, &self.generation])
    }
}

fn newest(shards: &[CounterShard]) -> Option<&CounterShard> {
    shards.iter().max_by_key(|shard| &shard.generation)
}

pub(super) fn totals(shards: &[CounterShard]) -> impl Iterator<Item = Stored> {
    shards.chunk_by(|a, b| a.name == b.name).filter_map(|shards| {
        let (newest, total) = (newest(shards)?, shards.iter().fold(0, |sum, shard| shard.count.wrapping_add(sum)));
        let stamp = Stamp { timestamp: newest.time(), local_write_time: 0 };
        let cell = Cell { stamp, ttl: 0, value: Some(&total.to_be_bytes()), original_name: newest.original_name() };
        Some(Stored::new(&newest.name, &cell))
    })
}

/// Takes a row's deletion markers out of its shards, and says whether one is in force. Those that have lapsed are
/// deleted.
pub(super) fn take_deletion_markers(
    table: &Arc<BackingTable>,
    key: &[u8],
    shards: &mut Vec<CounterShard>,
    now: i64,
) -> bool {
    let deletion_markers = shards.extract_if(.., |shard| shard.name.is_empty());
    let (lapsed, in_force): (Vec<_>, Vec<_>) =
        deletion_markers.partition(|deletion_marker| deletion_marker.time() <= now);
    if !lapsed.is_empty() {
        let row = RowEdits::new(table.clone(), key.into(), lapsed.iter().map(CounterShard::removal).collect());
        // If this fails, a later scan does it.
        tokio::spawn(async move { Sender::new(Consistency::LocalOne).send_row(&row).await });
    }
    !in_force.is_empty()
}

/// What one call does to the counters of one row: first its deletions, then its increments.
pub(super) struct CounterRow {
    table: Arc<BackingTable>,
    key: Vec<u8>,
    deletions: Vec<ByteRange>,
    /// In the order of their names, each with the generation that it would start.
    increments: Vec<CounterShard>,
    now: i64,
}

impl CounterRow {
    pub fn new(
        table: Arc<BackingTable>,
        decorated_key: &[u8],
        mutation: &CounterMutation,
        micros: i64,
    ) -> Result<Self> {
        let (mut deletions, mut increments) = (mutation.deletions.clone(), Vec::new());
        ordered::normalize(&mut deletions);
        for (name, (count, original_name)) in &mutation.increments {
            let generation = [&micros.to_be_bytes(), &fastrand::u64(..).to_be_bytes(), &original_name[..]].concat();
            if name.len() + generation.len() > MAX_NAME_BYTES {
                return Err(StoreError::InvalidRequest("a counter's name is too long for the cluster".into()));
            }
            increments.push(CounterShard { name: name.clone(), generation: generation.into(), count: *count });
        }
        Ok(Self { key: table.key_of(decorated_key), table, deletions, increments, now: micros.div_euclid(1_000_000) })
    }

    pub async fn send(&self, sender: &Sender) -> Result<()> {
        let (table, read_level) = (&self.table, sender.level.for_reading());
        if !self.deletions.is_empty() {
            // Rounded up, so that a row has few deletion markers however often it is deleted from.
            let grace = i64::from(table.def.grace_seconds).max(1);
            let generation = ordered::to_small_bytes(&((self.now / grace + 2) * grace).to_be_bytes());
            self.apply(vec![CounterShard { name: SmallBytes::new(), generation, count: 1 }.increment()], sender)
                .await?;
        }
        for byte_range in &self.deletions {
            let mut rest = byte_range.clone();
            while rest.ends_after(&rest.start) {
                let limit = PageLimit::new(table.page_cql_rows());
                let (cql_rows, read) = table.cql_rows(&self.key, &rest, false, limit, read_level).await?;
                self.apply(cql_rows.shards.iter().map(CounterShard::removal).collect(), sender).await?;
                let Some(end) = read.end else { break };
                rest.start = end;
            }
            if fastrand::u32(..DELETIONS_PER_COVER) == 0 {
                let _a_later_deletion_tries_again = self.cover_tombstones(byte_range, sender.level).await;
            }
        }
        let chunks: Vec<_> = self.increments.chunks(NAMES_PER_QUERY).collect();
        send_concurrently(&chunks, |increments| self.send_increments(increments, sender)).await
    }

    async fn cover_tombstones(&self, byte_range: &ByteRange, level: Consistency) -> Result<()> {
        let Some((start, end)) = bounds(byte_range) else { return Ok(()) };
        let statement = if end.is_some() { BackingStatement::DeleteBetween } else { BackingStatement::DeleteFrom };
        // A statement on counters takes a timestamp only from the protocol. Theirs are from the nodes' clocks.
        let mut statement = self.table.at_level(statement, Form::Unstamped, level).await?;
        let timestamp = read_cluster_time(&self.table.session).await? - MIN_COVERED_AGE.as_micros() as i64;
        statement.set_timestamp(Some(timestamp));
        let values = Values::new([&start[..]].into_iter().chain(end.as_deref()).chain([&self.key[..]]));
        self.table.session.execute_unpaged(&statement, values).await?;
        Ok(())
    }

    async fn send_increments(&self, increments: &[CounterShard], sender: &Sender) -> Result<()> {
        let (names, read_time): (Vec<_>, _) =
            (increments.iter().map(|shard| &shard.name[..]).collect(), Instant::now());
        let found = self.table.named_cql_rows(&self.key, &names, sender.level.for_reading()).await?.shards;
        if read_time.elapsed() > MAX_READ_AGE {
            return Err(StoreError::TimedOut(format!("the read before an increment took over {MAX_READ_AGE:?}")));
        }
        let mut increments = increments.to_vec();
        for newest in found.chunk_by(|a, b| a.name == b.name).filter_map(newest) {
            let Ok(index) = increments.binary_search_by(|shard| shard.name.cmp(&newest.name)) else { continue };
            let increment = &mut increments[index];
            if increment.original_name() == newest.original_name() {
                increment.generation = newest.generation.clone();
            } else {
                // Replies spell a name as its last increment did.
                let time = increment.time().max(newest.time().saturating_add(1));
                increment.generation[..8].copy_from_slice(&time.to_be_bytes());
            }
        }
        self.apply(increments.iter().map(CounterShard::increment).collect(), sender).await
    }

    async fn apply(&self, edits: Vec<Edit>, sender: &Sender) -> Result<()> {
        sender.send_row(&RowEdits::new(self.table.clone(), self.key.clone(), edits)).await
    }
}
