//! Picks the SSTables to merge.
//!
//! Compaction is size-tiered. It takes only SSTables that are consecutive in age, so a column family store's list of
//! SSTables stays in order of arrival, which settles ties between cells.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{get_total_size, is_claimed};
use crate::store::lsm::cf_store::ColumnFamilyStore;
use crate::store::lsm::sstable::SsTable;

/// This many SSTables of a similar size are merged.
const TIER_SSTABLES: usize = 4;
/// Smaller SSTables all count as similar.
const SMALL_SSTABLE_BYTES: u64 = 256 << 10;
/// With this many SSTables in a column family store, flushes wait for compactions, and so writers for flushes.
pub const MAX_SSTABLE_COUNT: usize = 32;
/// A lookup in one more SSTable costs about as much as merging this many bytes.
const BYTES_PER_LOOKUP: u64 = 64;
/// A merge holds a block of each input, and a block is at least as large as one value. This bounds their sum.
const MAX_MERGE_BUFFER_BYTES: u64 = 48 << 20;

pub struct CompactionPlan {
    /// Indexes of the input SSTables.
    pub range: Range<usize>,
    pub is_for_dead_bytes: bool,
}

pub fn is_available(sstable: &Arc<SsTable>) -> bool {
    !is_claimed(sstable) && !sstable.is_corrupt.load(Ordering::Relaxed)
}

/// Returns whether `cf_store` needs a compaction, whatever the free space. It reads no file.
pub fn needs_compaction(cf_store: &ColumnFamilyStore, now: i64) -> bool {
    pick_compaction(cf_store, &cf_store.version.load().sstables, now, u64::MAX).is_some()
}

/// Picks among `sstables`, which are ordered oldest first. A plan for dead bytes is estimated to
/// write at most `max_output_bytes`; any other plan has at most that much input.
pub fn pick_compaction(
    cf_store: &ColumnFamilyStore,
    sstables: &[Arc<SsTable>],
    now: i64,
    max_output_bytes: u64,
) -> Option<CompactionPlan> {
    // The lock is held during sampling, and that thread picks a compaction afterwards.
    let dead_range = cf_store.dead_bytes.try_lock().and_then(|state| state.pick_range(sstables, now, max_output_bytes));
    if let Some(range) = dead_range {
        return Some(CompactionPlan { range, is_for_dead_bytes: true });
    }
    let range = if get_total_size(sstables) <= max_output_bytes && needs_full_merge(cf_store, sstables) {
        0..sstables.len()
    } else {
        pick_tier(sstables, max_output_bytes)?
    };
    Some(CompactionPlan { range, is_for_dead_bytes: false })
}

fn get_tier_size(sstable: &Arc<SsTable>) -> u64 {
    sstable.size.max(SMALL_SSTABLE_BYTES)
}

/// Whether a merge of `sstables` is within the memory bound. One of a single tier's minimum size always is.
fn fits_in_memory(sstables: &[Arc<SsTable>]) -> bool {
    let get_entry_size = |sstable: &Arc<SsTable>| sstable.size / sstable.stats.entries.max(1);
    sstables.len() <= TIER_SSTABLES || sstables.iter().map(get_entry_size).sum::<u64>() <= MAX_MERGE_BUFFER_BYTES
}

fn needs_full_merge(cf_store: &ColumnFamilyStore, sstables: &[Arc<SsTable>]) -> bool {
    let [oldest, newer @ ..] = sstables else { return false };
    // If the newer SSTables overwrite the oldest, this bounds the space that they waste.
    let is_outgrown = get_total_size(newer) >= 3 * get_tier_size(oldest);
    // Reads have paid as much for the SSTables being separate as it costs to merge them.
    let merge_cost = sstables.iter().map(get_tier_size).sum::<u64>() / BYTES_PER_LOOKUP;
    let is_read_often = !newer.is_empty() && cf_store.extra_sstable_reads.load(Ordering::Relaxed) >= merge_cost;
    (is_outgrown || is_read_often) && sstables.iter().all(is_available) && fits_in_memory(sstables)
}

/// Returns the newest SSTables of a similar size, as many as fit in `max_input_bytes`.
fn pick_tier(sstables: &[Arc<SsTable>], max_input_bytes: u64) -> Option<Range<usize>> {
    (TIER_SSTABLES..=sstables.len()).rev().find_map(|end| {
        let (mut largest_size, mut input_bytes) = (get_tier_size(&sstables[end - 1]), 0);
        let similar_sstables = sstables[..end].iter().rev().take(MAX_SSTABLE_COUNT).take_while(|sstable| {
            let is_similar = get_tier_size(sstable) <= 2 * largest_size;
            largest_size = largest_size.max(get_tier_size(sstable));
            input_bytes += sstable.size;
            is_similar && is_available(sstable) && input_bytes <= max_input_bytes
        });
        let start = (end - similar_sstables.count()..end).find(|&start| fits_in_memory(&sstables[start..end]))?;
        Some(start..end).filter(|tier| tier.len() >= TIER_SSTABLES)
    })
}
