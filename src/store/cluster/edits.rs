//! Turns a change to a row into statements.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::names::{HEAD_BYTES, bounds, shortened, split};
use super::statements::{BackingStatement, Kind, Values};
use super::stored::{self, Arrival, Stored};
use super::table::BackingTable;
use crate::model::cell::{Cell, MAX_TTL_SECONDS};
use crate::model::ordered::{self, ByteRange, SmallBytes, to_small_bytes};
use crate::store::{Result, RowMutation, Step, StoreError};

/// The cluster refuses the least timestamp, and a cell with a TTL also uses the one below its own.
const MIN_TIMESTAMP: i64 = i64::MIN + 2;
/// The cluster's limit on the second at which a TTL ends.
const LAST_EXPIRY: i64 = i32::MAX as i64 - 86_400;
/// About what the cluster counts for a statement besides its values.
const STATEMENT_BYTES: usize = 40;
/// A larger cell has its size in a column, so that readers can limit a page by bytes.
const MAX_SMALL_CELL_BYTES: usize = 4096;
/// A row stays a range ghost for half of its cells' TTL after they expire, and at least this long.
const MIN_GHOST_SECONDS: i64 = 5;
/// A timestamp this close to the gateway's microsecond was just taken from a clock.
const FRESH_MICROS: u64 = 1_000_000;

/// A statement with all its values but the key.
pub(super) struct Edit {
    pub statement: BackingStatement,
    values: SmallVec<SmallBytes, 3>,
}

pub(super) struct RowEdits {
    pub table: Arc<BackingTable>,
    pub key: Vec<u8>,
    pub edits: Vec<Edit>,
    /// The size of its largest cell, or 0 if all are small.
    pub max_cell_bytes: usize,
    /// The names at which a cell with a TTL and one without may now have the same timestamp.
    pub possible_ties: Vec<SmallBytes>,
}

impl Edit {
    pub fn new(statement: BackingStatement, values: &[&[u8]]) -> Self {
        Self { statement, values: values.iter().copied().map(to_small_bytes).collect() }
    }

    pub fn count_bytes(&self, key: &[u8]) -> usize {
        STATEMENT_BYTES + key.len() + self.values.iter().map(|value| value.len()).sum::<usize>()
    }

    pub fn bind<'a>(&'a self, key: &'a [u8]) -> Values<'a> {
        Values::new(self.values.iter().map(|value| &value[..]).chain([key]))
    }
}

impl RowEdits {
    pub fn new(table: Arc<BackingTable>, key: Vec<u8>, edits: Vec<Edit>) -> Self {
        Self { table, key, edits, max_cell_bytes: 0, possible_ties: Vec::new() }
    }

    pub fn count_bytes(&self) -> usize {
        self.edits.iter().map(|edit| edit.count_bytes(&self.key)).sum()
    }
}

/// Collects the statements for one row.
pub(super) struct Editor {
    row: RowEdits,
    now_micros: i64,
    /// The cluster stamps a conditional write itself.
    pub is_conditional: bool,
    /// For how long a scan must give the row even if it has no cells.
    ghost_seconds: i64,
}

impl Editor {
    pub fn new(table: Arc<BackingTable>, key: Vec<u8>, now_micros: i64) -> Self {
        Self { row: RowEdits::new(table, key, Vec::new()), now_micros, is_conditional: false, ghost_seconds: 0 }
    }

    pub fn encode_mutation(mut self, mutation: &RowMutation, arrival: Arrival) -> Result<RowEdits> {
        // The names that it puts since the last deletion ended, if the cluster will stamp them all alike.
        let mut spared = Vec::new();
        mutation.for_each_step(|step| match step {
            Step::Cell(name, cell) => {
                spared.extend((self.is_conditional && cell.value.is_some()).then(|| to_small_bytes(name)));
                self.put(name, &cell, arrival)
            }
            Step::Deletion(byte_range, stamp) => {
                self.delete_around(byte_range, std::mem::take(&mut spared), stamp.timestamp)
            }
        })?;
        self.finish()
    }

    pub fn finish(mut self) -> Result<RowEdits> {
        // A scan of the cluster leaves out a row that has no cells, unless it has this marker.
        if self.ghost_seconds > 0 && self.row.table.def.kind == Kind::Cells {
            self.push(BackingStatement::MarkGhost, self.now_micros, &[&self.encode_ttl(self.ghost_seconds)])?;
        }
        Ok(self.row)
    }

    fn push(&mut self, statement: BackingStatement, timestamp: i64, values: &[&[u8]]) -> Result<()> {
        if timestamp == i64::MIN {
            return Err(StoreError::InvalidRequest(format!("the cluster takes no timestamp below {MIN_TIMESTAMP}")));
        }
        let timestamp = (!self.is_conditional).then_some(timestamp.to_be_bytes());
        let values = timestamp.iter().map(|bytes| &bytes[..]).chain(values.iter().copied());
        self.row.edits.push(Edit { statement, values: values.map(to_small_bytes).collect() });
        Ok(())
    }

    /// Returns the cluster's TTL for something that must be live for `live_seconds`. It is 0, for no TTL, if that is
    /// above the cluster's limit.
    fn encode_ttl(&self, live_seconds: i64) -> [u8; 4] {
        // A node's second may begin before the gateway's.
        let seconds = live_seconds + 1;
        let is_possible = seconds <= i64::from(MAX_TTL_SECONDS) && self.now_micros / 1_000_000 + seconds <= LAST_EXPIRY;
        (if is_possible { seconds as i32 } else { 0 }).to_be_bytes()
    }

    fn note_deletion(&mut self) {
        self.ghost_seconds = self.ghost_seconds.max(i64::from(self.row.table.def.grace_seconds).max(1));
    }

    pub fn put(&mut self, name: &[u8], cell: &Cell<'_>, arrival: Arrival) -> Result<()> {
        let (timestamp, now, stored_name) = (cell.stamp.timestamp, self.now_micros / 1_000_000, &shortened(name));
        if !cell.is_live(now) {
            self.note_deletion();
            return self.push(BackingStatement::DeleteName, timestamp, &[stored_name]);
        }
        let blob = stored::encode(cell, split(name).1, arrival);
        self.note_possible_tie(name, cell);
        // An imported cell was written before its arrival.
        let Some(live_seconds) = cell.local_deletion_time().map(|expiry| expiry - now) else {
            self.push(BackingStatement::Put, timestamp, &[&blob, stored_name])?;
            return self.put_size(name, cell, [0; 4]);
        };
        if self.row.table.def.kind == Kind::Cells && !self.is_conditional {
            // Otherwise an older cell without a TTL would come back when this one has gone.
            self.push(BackingStatement::DeleteName, timestamp.saturating_sub(1), &[stored_name])?;
        }
        self.ghost_seconds = self.ghost_seconds.max(live_seconds + MIN_GHOST_SECONDS.max(live_seconds / 2));
        let ttl = self.encode_ttl(live_seconds);
        self.push(BackingStatement::PutExpiring, timestamp, &[&ttl, &blob, stored_name])?;
        self.put_size(name, cell, ttl)
    }

    /// Finding a tie takes a read, which most writes are spared: their timestamps are above all that came before.
    fn note_possible_tie(&mut self, name: &[u8], cell: &Cell<'_>) {
        let (table, timestamp) = (&self.row.table, cell.stamp.timestamp);
        let (own_max, other_max) = match cell.ttl {
            0 => (&table.max_plain_timestamp, &table.max_expiring_timestamp),
            _ => (&table.max_expiring_timestamp, &table.max_plain_timestamp),
        };
        own_max.fetch_max(timestamp, Relaxed);
        let may_be_reused = cell.ttl != 0 && timestamp.abs_diff(self.now_micros) >= FRESH_MICROS;
        if table.def.kind == Kind::Cells
            && !self.is_conditional
            && (may_be_reused || timestamp <= other_max.load(Relaxed))
        {
            self.row.possible_ties.push(to_small_bytes(name));
        }
    }

    /// Does nothing for a small cell.
    pub fn put_size(&mut self, name: &[u8], cell: &Cell<'_>, ttl: [u8; 4]) -> Result<()> {
        let size = name.len() + cell.original_name.len() + cell.value.map_or(0, <[u8]>::len);
        if size <= MAX_SMALL_CELL_BYTES {
            return Ok(());
        }
        self.row.max_cell_bytes = self.row.max_cell_bytes.max(size);
        let values = [&ttl, &(size as i32).to_be_bytes(), &shortened(name)[..]];
        self.push(BackingStatement::PutSize, cell.stamp.timestamp, &values)
    }

    /// Keeps the cell that lost a tie to `winner` from coming back when `winner` expires.
    pub fn supersede_tie_loser(&mut self, winner: &Stored) -> Result<()> {
        let Some(loser) = &winner.tie_loser else { return Ok(()) };
        self.put(&loser.name, &loser.cell(), loser.arrival.to_superseded())
    }

    fn delete_around(&mut self, mut byte_range: ByteRange, spared: Vec<SmallBytes>, timestamp: i64) -> Result<()> {
        for name in spared {
            if byte_range.start <= name && byte_range.ends_after(&name) {
                let start = std::mem::replace(&mut byte_range.start, ordered::just_after(&name));
                self.delete(&ByteRange { start, end: Some(name) }, timestamp)?;
            }
        }
        self.delete(&byte_range, timestamp)
    }

    /// Even a whole row is deleted as a range of names, which leaves its ghost marker and its version.
    pub fn delete(&mut self, byte_range: &ByteRange, timestamp: i64) -> Result<()> {
        self.note_deletion();
        if byte_range.end.iter().chain([&byte_range.start]).any(|bound| bound.len() > HEAD_BYTES) {
            return Err(StoreError::InvalidRequest(format!(
                "the cluster cannot delete up to a name of over {HEAD_BYTES} bytes"
            )));
        }
        match bounds(byte_range) {
            Some((start, Some(end))) => self.push(BackingStatement::DeleteBetween, timestamp, &[&start, &end]),
            Some((start, None)) => self.push(BackingStatement::DeleteFrom, timestamp, &[&start]),
            None => Ok(()),
        }
    }
}
