//! Runs one compaction: writes the merged SSTable, and replaces the inputs with it.
//!
//! A write that arrives meanwhile can be shadowed by a tombstone that the merge has dropped, and must
//! not become visible when the inputs are removed. So the tombstones of such rows are copied from
//! the inputs to an additional SSTable.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Claim, get_total_size};
use crate::model::ordered::{SmallBytes, to_small_bytes};
use crate::store::encoding::encoded_row::{Entry, EntryStats};
use crate::store::lsm::Engine;
use crate::store::lsm::cf_store::Version;
use crate::store::lsm::files::{CompactionFilter, copy_rows};
use crate::store::lsm::overlap::Overlap;
use crate::store::lsm::purge::{DroppedTombstones, Purge, PurgeTimes};
use crate::store::lsm::row_cursor::LsmRowCursor;
use crate::store::lsm::sstable::{Access, SsTable, SsTableWriter};
use crate::store::lsm::stats::Progress;
use crate::store::{Result, StoreError};

struct Job<'a> {
    engine: &'a Engine,
    claim: &'a Claim<'a>,
    times: PurgeTimes,
    outputs: Vec<Arc<SsTable>>,
}

impl Engine {
    /// Returns the size of the output. Returns `None`, with nothing written, if it exceeds the claim's budget.
    pub(super) fn run_job(&self, claim: &Claim<'_>) -> Result<Option<u64>> {
        let purging = claim.cf_store.purging.try_lock();
        let mut times = PurgeTimes::KEEP_ALL;
        if purging.is_some() {
            let now = self.options.clock.second();
            times =
                PurgeTimes { now, gc_before: now.saturating_sub(claim.cf_store.grace_seconds.load(Ordering::Relaxed)) };
            claim.cf_store.late_writes.reset();
        }
        let mut job = Job { engine: self, claim, times, outputs: Vec::new() };
        if get_total_size(&claim.sstables) > claim.budget.max_output_bytes && !job.fits_in_dry_run()? {
            return Ok(None);
        }
        job.write_and_install().inspect_err(|_| job.discard_outputs())?;
        Ok(Some(get_total_size(&job.outputs)))
    }
}

impl Job<'_> {
    /// Merges without writing, and returns whether the output is within the budget.
    fn fits_in_dry_run(&self) -> Result<bool> {
        let (version, max_output_bytes) = (self.claim.cf_store.version.load_full(), self.claim.budget.max_output_bytes);
        let writer = SsTableWriter::without_file().with_size_check(move |size| {
            let cause = io::Error::from(ErrorKind::FileTooLarge);
            if size <= max_output_bytes { Ok(()) } else { Err(StoreError::Io { path: "".into(), cause }) }
        });
        match self.merge_inputs(&version, writer) {
            Err(StoreError::Io { cause, .. }) if cause.kind() == ErrorKind::FileTooLarge => Ok(false),
            result => result.map(|_| true),
        }
    }

    /// Returns the result of [`SsTableWriter::finish`], and what was dropped.
    fn merge_inputs(
        &self,
        version: &Version,
        writer: SsTableWriter,
    ) -> Result<(Option<u64>, Option<DroppedTombstones>)> {
        let Claim { cf_store, sstables, .. } = self.claim;
        let mut purge = Purge::new(version, sstables, self.times, &self.engine.stopping);
        let size = copy_rows(
            LsmRowCursor::new(sstables, &[], Access::Streaming, 0),
            &mut Progress::new(cf_store, &mut purge),
            writer,
        )?;
        if self.engine.stopping.load(Ordering::Relaxed) { Err(StoreError::Closed) } else { Ok((size, purge.dropped)) }
    }

    /// Adds the SSTable that `write` produces to the outputs, and syncs its contents.
    fn write_output(&mut self, write: impl FnOnce(&Self, SsTableWriter) -> Result<Option<u64>>) -> Result<()> {
        let files = &self.engine.files;
        let (budget, directory) = (self.claim.budget, files.directory.clone());
        let sstable = files
            .new_sstable(|writer| write(self, writer.with_size_check(move |_| budget.check_headroom(&directory))))?;
        self.outputs.extend(sstable);
        Ok(())
    }

    /// Removes the outputs after a failure, unless the column family store uses them and only the commit failed.
    fn discard_outputs(&self) {
        let manifest = self.engine.manifest.lock();
        let version = self.claim.cf_store.version.load();
        let is_unused = |number: &u64| version.sstables.iter().all(|sstable| sstable.number != *number);
        self.engine
            .files
            .discard_unlisted(self.outputs.iter().map(|sstable| sstable.number).filter(is_unused), &manifest);
    }

    fn write_and_install(&mut self) -> Result<()> {
        let (engine, Claim { cf_store, sstables, .. }) = (self.engine, self.claim);
        let mut start_version = Version::clone(&cf_store.version.load());
        // Only a purge reads the memtables. Other merges must not keep them in memory after their flush.
        if sstables.iter().all(|sstable| sstable.stats.min_local_deletion_time > self.times.now) {
            start_version.memtables.clear();
        }
        let mut dropped = None;
        self.write_output(|job, writer| {
            let size;
            (size, dropped) = job.merge_inputs(&start_version, writer)?;
            Ok(size)
        })?;

        // Most late writes are handled without blocking writers. The recording catches the remainder.
        let recording = dropped.as_ref().map(|dropped| cf_store.late_writes.start_recording(dropped.highest_timestamp));
        let mut retained_rows = BTreeSet::new();
        if let Some(dropped) = &dropped
            && cf_store.late_writes.get_lowest_timestamp() <= dropped.highest_timestamp
        {
            retained_rows = find_late_rows(&start_version, &cf_store.version.load_full(), dropped)?;
            self.retain_tombstones(&retained_rows)?;
        }

        let mut manifest = engine.manifest.lock();
        let mut late_write_guard = None;
        if let Some((recording, dropped)) = recording.as_ref().zip(dropped.as_ref()) {
            let (mut rows, guard) = recording.take_rows();
            late_write_guard = Some(guard);
            rows.retain(|row| dropped.rows.may_contain(row) && !retained_rows.contains(row));
            self.retain_tombstones(&rows)?;
        }
        cf_store.update(|version| {
            let first_index =
                version.sstables.iter().take_while(|sstable| sstable.number != sstables[0].number).count();
            version.sstables.splice(first_index..first_index + sstables.len(), self.outputs.iter().cloned());
            version.compactions += 1;
        });
        drop(late_write_guard);
        if sstables[0].number == start_version.sstables[0].number {
            cf_store.extra_sstable_reads.store(0, Ordering::Relaxed);
        }
        engine.commit_compaction(&mut manifest, sstables, &self.outputs)
    }

    /// Writes an SSTable with every tombstone of `rows` that the merge may have dropped.
    fn retain_tombstones(&mut self, rows: &BTreeSet<SmallBytes>) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        self.write_output(|Job { engine, claim, times, .. }, mut writer| {
            let version = claim.cf_store.version.load_full();
            let value_times = PurgeTimes { gc_before: i64::MIN, ..*times };
            let mut value_purge = Purge::new(&version, &claim.sstables, value_times, &engine.stopping);
            let (mut inputs, mut stats) =
                (LsmRowCursor::new(&claim.sstables, &[], Access::Cached, 0), EntryStats::default());
            for row in rows {
                if !value_purge.start_row(row) {
                    return Err(StoreError::Closed);
                }
                writer.start_row(row);
                inputs.select(row)?;
                inputs.position_sstables(Some(&[]))?;
                let filter_entry = |entry: &mut Entry<'_>| {
                    entry.range_tombstone = entry
                        .range_tombstone
                        .filter(|range_tombstone| range_tombstone.local_write_time <= times.gc_before);
                    entry.cell = entry.cell.filter(|cell| {
                        cell.local_deletion_time()
                            .is_some_and(|local_deletion_time| local_deletion_time <= times.gc_before)
                    });
                    value_purge.filter_entry(entry);
                };
                inputs.merger.rewrite(filter_entry, |entry| {
                    stats.count(entry);
                    writer.push(entry)
                })?;
            }
            writer.finish(stats)
        })
    }
}

/// Returns the rows in which a `dropped` tombstone may shadow a value that was written after `start_version`.
fn find_late_rows(
    start_version: &Version,
    version: &Version,
    dropped: &DroppedTombstones,
) -> Result<BTreeSet<SmallBytes>> {
    let is_new =
        |sstable: &&Arc<SsTable>| start_version.sstables.iter().all(|old_sstable| old_sstable.number != sstable.number);
    let new_sstables: Vec<_> = version.sstables.iter().filter(is_new).cloned().collect();
    let mut overlap = Overlap::new(&new_sstables, &version.memtables);
    let mut rows = LsmRowCursor::new(&new_sstables, &version.memtables, Access::Streaming, 0);
    let mut late_rows = BTreeSet::new();
    rows.scan_from(&[])?;
    while rows.next_row()? {
        overlap.select_row(rows.id());
        if dropped.rows.may_contain(rows.id()) && overlap.may_hold_value(dropped.highest_timestamp) {
            late_rows.insert(to_small_bytes(rows.id()));
        }
    }
    Ok(late_rows)
}
