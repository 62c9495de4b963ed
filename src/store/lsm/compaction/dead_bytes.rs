//! Estimates how many bytes of a column family store's SSTables a compaction would free, now and in the future.
//!
//! It samples the entries at evenly spaced file offsets, so that an entry counts by its size, and
//! looks each one up in all SSTables. That finds data that a tombstone in another SSTable shadows,
//! which no statistic of a single SSTable shows.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::get_total_size;
use super::policy::is_available;
use crate::store::Result;
use crate::store::encoding::encoded_row::EncodedRowCursor;
use crate::store::lsm::cf_store::{ColumnFamilyStore, Version};
use crate::store::lsm::overlap::Overlap;
use crate::store::lsm::row_cursor::LsmRowCursor;
use crate::store::lsm::sstable::{self, Access, SsTable, SsTableCursor};

const SAMPLE_COUNT: u64 = 64;
/// Limits the average read rate of sampling one column family store, which matters if its values are large.
const SAMPLED_BYTES_PER_SECOND: u64 = 8 << 20;
/// Files in memory are read quickly, and are written too quickly to wait a second for an estimate.
const IN_MEMORY_SAMPLED_BYTES_PER_SECOND: u64 = 256 << 20;
/// A column family store of at least this size is merged as soon as half of it is dead, or a third if space is scarce.
const MIN_URGENT_BYTES: u64 = 64 << 10;
/// Otherwise it is merged when a fifth is dead, at most once in this interval unless disk space is scarce.
const MERGE_INTERVAL_SECONDS: i64 = 60;
/// The delay after a merge that freed less than a tenth of its input, or whose output did not fit.
const BACKOFF_SECONDS: i64 = 600;
const NEVER: i64 = i64::MAX;

/// A column family store's state for compactions that are triggered by dead bytes.
#[derive(Default)]
pub struct DeadBytes {
    estimate: Option<Estimate>,
    next_sample_second: i64,
    /// Applies while the column family store is under [`MIN_URGENT_BYTES`], so that many small column family stores
    /// cost little.
    next_small_sample_second: i64,
    /// The second of the last merge for dead bytes, or else of the first estimate.
    last_merge_second: Option<i64>,
    backoff_end_second: i64,
}

struct Estimate {
    sstable_numbers: Vec<u64>,
    grace_seconds: i64,
    counts_overwrites: bool,
    samples: Vec<Sample>,
    /// Table ranges whose output did not fit on the disk, each with the second of the next attempt.
    oversized_ranges: Vec<(Range<usize>, i64)>,
}

struct Sample {
    sstable_index: usize,
    /// The second from which a merge of all SSTables frees the sampled byte.
    dead_second: i64,
    /// Whether it is dead because of an entry in another SSTable.
    is_shadowed: bool,
}

impl Estimate {
    fn is_for_sstables(&self, sstables: &[Arc<SsTable>]) -> bool {
        sstables.iter().map(|sstable| &sstable.number).eq(&self.sstable_numbers)
    }

    /// Returns the estimated fraction of the bytes in `range` that merging those SSTables frees.
    fn get_dead_fraction(&self, range: &Range<usize>, now: i64) -> f64 {
        let is_full_merge = range.len() == self.sstable_numbers.len();
        let samples = self.samples.iter().filter(|sample| range.contains(&sample.sstable_index));
        let dead_samples =
            samples.clone().filter(|sample| sample.dead_second <= now && (is_full_merge || !sample.is_shadowed));
        dead_samples.count() as f64 / samples.count().max(1) as f64
    }
}

impl DeadBytes {
    /// Returns the range of all SSTables if enough of them is dead. If the output of that merge would
    /// exceed `max_output_bytes`, returns a single SSTable that is worth rewriting, if any.
    pub(super) fn pick_range(
        &self,
        sstables: &[Arc<SsTable>],
        now: i64,
        max_output_bytes: u64,
    ) -> Option<Range<usize>> {
        let estimate = self.estimate.as_ref().filter(|estimate| estimate.is_for_sstables(sstables))?;
        if now < self.backoff_end_second {
            return None;
        }
        // If the disk is filling up, a later merge might no longer fit.
        let is_interval_over = now.saturating_sub(self.last_merge_second?) >= MERGE_INTERVAL_SECONDS
            || get_total_size(sstables) > max_output_bytes;
        let urgent_fraction = if estimate.counts_overwrites { 1.0 / 3.0 } else { 0.5 };
        let needs_compaction = |range: &Range<usize>| {
            let dead_fraction = estimate.get_dead_fraction(range, now);
            let is_urgent =
                dead_fraction >= urgent_fraction && get_total_size(&sstables[range.clone()]) >= MIN_URGENT_BYTES;
            (is_urgent || dead_fraction >= 0.2 && is_interval_over) && sstables[range.clone()].iter().all(is_available)
        };
        let is_expected_to_fit = |range: &Range<usize>| {
            let live_fraction = 1.0 - estimate.get_dead_fraction(range, now);
            get_total_size(&sstables[range.clone()]) as f64 * live_fraction <= max_output_bytes as f64
                && !estimate.oversized_ranges.iter().any(|(other, retry_second)| other == range && now < *retry_second)
        };
        let full_range = Some(0..sstables.len()).filter(needs_compaction)?;
        let single_sstables = (0..sstables.len()).map(|index| index..index + 1).filter(needs_compaction);
        std::iter::once(full_range).chain(single_sstables).find(is_expected_to_fit)
    }

    pub(super) fn record_merge(&mut self, input_bytes: u64, output_bytes: u64, now: i64) {
        self.last_merge_second = Some(now);
        if output_bytes >= input_bytes - input_bytes / 10 {
            self.backoff_end_second = now.saturating_add(BACKOFF_SECONDS);
        }
    }

    pub(super) fn record_oversized_output(&mut self, range: Range<usize>, now: i64) {
        if let Some(estimate) = &mut self.estimate {
            estimate.oversized_ranges.retain(|(other, _)| *other != range);
            estimate.oversized_ranges.push((range, now.saturating_add(BACKOFF_SECONDS)));
        }
    }
}

/// Samples `cf_store` if it may have dead bytes and has changed since its last estimate. Overwritten
/// values count as dead only if `counts_overwrites`, because freeing them early costs more writes.
pub fn refresh_estimate(cf_store: &ColumnFamilyStore, now: i64, counts_overwrites: bool, is_in_memory: bool) {
    let version = cf_store.version.load_full();
    let sstables = &version.sstables;
    let has_dead_entries = sstables.iter().any(|sstable| sstable.stats.min_local_deletion_time <= now);
    if !(has_dead_entries || counts_overwrites && sstables.len() > 1) || !sstables.iter().all(is_available) {
        return;
    }
    let Some(mut state) = cf_store.dead_bytes.try_lock() else { return };
    let grace_seconds = cf_store.grace_seconds.load(Ordering::Relaxed);
    let is_current = state.estimate.as_ref().is_some_and(|estimate| {
        estimate.is_for_sstables(sstables)
            && (estimate.grace_seconds, estimate.counts_overwrites) == (grace_seconds, counts_overwrites)
    });
    let is_small = get_total_size(sstables) < MIN_URGENT_BYTES;
    if is_current || now < state.next_sample_second || is_small && now < state.next_small_sample_second {
        return;
    }
    let (samples, bytes_read) = take_samples(&version, grace_seconds, counts_overwrites);
    let sstable_numbers = sstables.iter().map(|sstable| sstable.number).collect();
    state.estimate =
        Some(Estimate { sstable_numbers, grace_seconds, counts_overwrites, samples, oversized_ranges: Vec::new() });
    let bytes_per_second = if is_in_memory { IN_MEMORY_SAMPLED_BYTES_PER_SECOND } else { SAMPLED_BYTES_PER_SECOND };
    state.next_sample_second = now.saturating_add_unsigned(bytes_read / bytes_per_second);
    state.next_small_sample_second = now.saturating_add(MERGE_INTERVAL_SECONDS);
    state.last_merge_second.get_or_insert(now);
}

/// Returns the samples, and the approximate number of bytes read.
fn take_samples(version: &Version, grace_seconds: i64, counts_overwrites: bool) -> (Vec<Sample>, u64) {
    let mut sampler = Sampler {
        rows: LsmRowCursor::new(&version.sstables, &[], Access::Cached, 0),
        memtables: Overlap::new([], &version.memtables),
        grace_seconds,
        counts_overwrites,
    };
    // The offset in each stride is pseudo-random, so that it does not align with a periodic layout.
    let stride = get_total_size(&version.sstables).div_ceil(SAMPLE_COUNT);
    let get_offset = |index: u64| index * stride + sstable::hash(&index.to_le_bytes()) % stride;
    let mut offsets = (0..SAMPLE_COUNT).map(get_offset).peekable();
    let (mut samples, mut sstable_start, mut bytes_read) = (Vec::new(), 0, 0);
    for (sstable_index, sstable) in version.sstables.iter().enumerate() {
        let (mut cursor, mut encoded_row) = (SsTableCursor::new(sstable, Access::Cached), EncodedRowCursor::default());
        while let Some(offset) = offsets.next_if(|&offset| offset < sstable_start + sstable.size) {
            let result = sampler.sample_offset(&mut cursor, &mut encoded_row, offset - sstable_start);
            // An unreadable entry counts as live. The reads and merges that need it report the error.
            let (dead_second, is_shadowed) = result.unwrap_or((NEVER, false));
            samples.push(Sample { sstable_index, dead_second, is_shadowed });
            bytes_read += (cursor.take_loads() * encoded_row.data.len()) as u64;
        }
        sstable_start += sstable.size;
    }
    (samples, bytes_read)
}

struct Sampler<'a> {
    rows: LsmRowCursor<'a>,
    memtables: Overlap<'a>,
    grace_seconds: i64,
    counts_overwrites: bool,
}

impl Sampler<'_> {
    /// Returns [`Sample::dead_second`] and [`Sample::is_shadowed`] for the byte at `file_offset`.
    fn sample_offset(
        &mut self,
        cursor: &mut SsTableCursor<'_>,
        encoded_row: &mut EncodedRowCursor,
        file_offset: u64,
    ) -> Result<(i64, bool)> {
        let data_offset = cursor.seek_file_offset(encoded_row, file_offset)?;
        let is_in_value = encoded_row.seek_data_offset(data_offset).ok_or_else(|| cursor.malformed())?;
        let (row, entry) = (cursor.row(encoded_row), encoded_row.entry());
        self.rows.select(row)?;
        let merged_entry = self.rows.find_entry(entry.name)?.ok_or_else(|| cursor.malformed())?;

        let (timestamp, local_deletion_time) = match (entry.cell, merged_entry.cell) {
            (Some(_), None) => return Ok((i64::MIN, true)),
            (Some(cell), Some(winner)) if cell != winner => {
                return Ok((
                    if self.counts_overwrites { i64::MIN } else { winner.local_deletion_time().unwrap_or(NEVER) },
                    true,
                ));
            }
            (Some(cell), _) if is_in_value => return Ok((cell.local_deletion_time().unwrap_or(NEVER), false)),
            (Some(cell), _) => (cell.stamp.timestamp, cell.local_deletion_time()),
            // The end of a range tombstone is freed with its start.
            (None, _) => {
                entry.range_tombstone.or(encoded_row.range_tombstone_below()).map_or((0, None), |range_tombstone| {
                    (range_tombstone.timestamp, Some(range_tombstone.local_write_time))
                })
            }
        };
        self.memtables.select_row(row);
        let local_deletion_time = local_deletion_time.filter(|_| !self.memtables.may_hold_value(timestamp));
        Ok((
            local_deletion_time
                .map_or(NEVER, |local_deletion_time| local_deletion_time.saturating_add(self.grace_seconds)),
            false,
        ))
    }
}
