//! Lets a slice skip the cells that a row or range tombstone of another source covers.
//!
//! A source may skip entries only if none of them has a timestamp above the tombstone's. The
//! tombstones among them are then redundant too, for as far as the covering one extends.

use super::source::Merger;
use super::source::Source;
use super::sstable;
use super::yield_budget::{SEEK_COST, YieldBudget};
use crate::model::ordered::{ByteRange, SmallBytes, just_after, to_small_bytes};
use crate::store::Result;
use crate::store::encoding::merge::Members;

/// A skip is attempted after reading covered entries of this total cost, which is about that of a seek.
const COST_PER_ATTEMPT: usize = 16;

/// The state of one slice.
#[derive(Default)]
pub struct Skipper {
    covered_cost: usize,
    /// The name at the previous attempt. Attempts must advance, even if a damaged SSTable is not sorted.
    previous_name: Option<SmallBytes>,
}

/// A tombstone that covers all names from the current one to `limit`, in the direction of travel.
struct CoveredRange {
    timestamp: i64,
    /// Exclusive going forwards, where `None` is the end of the row. Inclusive going backwards.
    limit: Option<SmallBytes>,
}

fn is_beyond(name: &[u8], other_name: &[u8], reversed: bool) -> bool {
    if reversed { name < other_name } else { name > other_name }
}

impl Skipper {
    /// Call this when the merger's current name is covered and has no visible cell.
    #[inline(never)]
    pub fn skip_covered(
        &mut self,
        merger: &mut Merger<'_>,
        row: &[u8],
        byte_range: &ByteRange,
        yield_budget: &mut YieldBudget,
    ) -> Result<()> {
        let head = &merger.sources[merger.queue[0]];
        self.covered_cost += head.get_entry_cost();
        if self.covered_cost < COST_PER_ATTEMPT {
            return Ok(());
        }
        self.covered_cost = 0;
        let (name, reversed) = (head.encoded_row.name(), merger.reversed);
        if self.previous_name.as_ref().is_some_and(|previous_name| !is_beyond(name, previous_name, reversed)) {
            return Ok(());
        }
        self.previous_name = Some(to_small_bytes(name));
        let Some(range) = find_covered_range(merger, byte_range) else { return Ok(()) };

        let mut remaining_members = Members::new();
        for &member in &merger.queue {
            if skip_source(&mut merger.sources[member], row, &range, reversed, yield_budget)? {
                remaining_members.push(member);
            }
        }
        // A source that is still on the current name yields it again, and it is still covered.
        merger.reset_queue(remaining_members);
        Ok(())
    }
}

/// Returns the newest tombstone among the sources that have no entry at the current name. It
/// extends to that source's next entry, and is clipped to `byte_range`.
fn find_covered_range(merger: &Merger<'_>, byte_range: &ByteRange) -> Option<CoveredRange> {
    let (heads, others) = merger.queue.split_at(merger.heads);
    let get_encoded_row = |member: usize| &merger.sources[member].encoded_row;
    if merger.reversed {
        let (stamp, member) =
            others.iter().filter_map(|&member| Some((get_encoded_row(member).range_tombstone()?, member))).max()?;
        let limit = get_encoded_row(member).name().max(&byte_range.start[..]);
        return Some(CoveredRange { timestamp: stamp.timestamp, limit: Some(to_small_bytes(limit)) });
    }
    let candidates = merger.members.iter().filter(|member| !heads.contains(member));
    let (stamp, member) =
        candidates.filter_map(|&member| Some((get_encoded_row(member).range_tombstone_below()?, member))).max()?;
    let next_name = others.contains(&member).then(|| get_encoded_row(member).name());
    let limit = next_name.into_iter().chain(byte_range.end.as_deref()).min();
    Some(CoveredRange { timestamp: stamp.timestamp, limit: limit.map(to_small_bytes) })
}

/// Advances `source` as far into `range` as its timestamps allow. Returns whether it is on an entry.
fn skip_source(
    source: &mut Source<'_>,
    row: &[u8],
    range: &CoveredRange,
    reversed: bool,
    yield_budget: &mut YieldBudget,
) -> Result<bool> {
    let limit = range.limit.as_deref();
    if limit.is_some_and(|limit| !is_beyond(limit, source.encoded_row.name(), reversed)) {
        return Ok(true);
    }
    let target = if source.highest_timestamp <= range.timestamp {
        let Some(limit) = limit else { return Ok(false) };
        to_small_bytes(limit)
    } else if let Some(sstable) = &source.sstable
        && let Some(name) = sstable.find_skip_target(row, limit, range.timestamp, reversed, yield_budget)?
        && is_beyond(&name, source.encoded_row.name(), reversed)
    {
        limit.filter(|limit| is_beyond(&name, limit, reversed)).map_or(name, to_small_bytes)
    } else {
        return Ok(true);
    };

    yield_budget.spend(SEEK_COST);
    if !source.seek_fragment(row, sstable::hash(row), &target)? {
        return Err(source.malformed());
    }
    // Going backwards it stops at `target` or below, but not in an earlier block: a newer tombstone
    // there would appear to extend over the skipped names.
    let end = reversed.then(|| just_after(&target));
    source.enter(&ByteRange { start: target, end }, reversed)
}

#[cfg(test)]
mod tests;
