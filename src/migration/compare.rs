//! Compares the target with its import source: before an import, so as to merge into nothing foreign, and after it.
//!
//! Each of the import source's cells is looked up on the target, and the target's cells are counted. So
//! the two may order their rows differently, and neither is held in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::ensure;

use super::chunk::{Content, describe_cell, full_name};
use super::exact_scan::ExactScanner;
use super::import_source::{ImportSource, Part, stream};
use super::progress::ProgressReporter;
use super::target::Target;
use crate::logging::Printable;
use crate::model::clock::{Clock, SystemClock};
use crate::model::schema::ColumnFamilyDef;

const DIFFERENCES_SHOWN: u64 = 10;
/// How far the target's clock may be ahead of this process's.
const MAX_CLOCK_SKEW_SECONDS: i64 = 60;

/// A count for each family, by its full name.
type Counts = BTreeMap<String, u64>;

/// Fails if one of these families has a cell on the target that the import source does not have.
pub fn reject_foreign_cells(
    import_source: &mut dyn ImportSource,
    target: &mut Target,
    families: &[Arc<ColumnFamilyDef>],
) -> anyhow::Result<()> {
    let mut foreign = count_cells(target, families, |_| true)?;
    let occupied: Vec<_> = families.iter().filter(|family| foreign[&full_name(family)] > 0).cloned().collect();
    stream(import_source, &Part::whole(&occupied), &mut ProgressReporter::passing("compared"), |chunk| {
        let held = target.look_up(chunk)?;
        let pairs = chunk.get_live_cells().zip(held);
        let same =
            pairs.filter(|((_, cell), held)| held.as_ref().is_some_and(|held| held.reads_same_as(&cell.content)));
        discount(&mut foreign, &chunk.family, same.count());
        Ok(())
    })?;
    ensure!(
        foreign.values().all(|&count| count == 0),
        "the target already has cells that the source does not: {}. Nothing was written. \
         Pass --merge to import on top of them, or truncate those families",
        list(&foreign)
    );
    Ok(())
}

/// Fails if the target has one of the import source's counters with another total.
pub fn reject_different_totals(
    import_source: &mut dyn ImportSource,
    target: &mut Target,
    families: &[Arc<ColumnFamilyDef>],
) -> anyhow::Result<()> {
    let mut different = Counts::new();
    stream(import_source, &Part::whole(families), &mut ProgressReporter::passing("compared"), |chunk| {
        let pairs = chunk.get_live_cells().zip(target.look_up(chunk)?);
        let count = pairs.filter(|((_, cell), held)| held.as_ref().is_some_and(|held| *held != cell.content)).count();
        *different.entry(full_name(&chunk.family)).or_default() += count as u64;
        Ok(())
    })?;
    ensure!(
        different.values().all(|&count| count == 0),
        "the target has counters with other totals than the files: {}. Nothing was written. Truncate those tables and \
         give all nodes' directories in one command, or pass --overwrite-counters",
        list(&different)
    );
    Ok(())
}

/// Finds whether the target has the import source's cells. `start_time` is the second at which their copying began.
/// After a `merge` the target may also have other cells, newer ones, and tombstones that hide the source's.
pub fn verify(
    import_source: &mut dyn ImportSource,
    target: &mut Target,
    families: &[Arc<ColumnFamilyDef>],
    start_time: i64,
    merge: bool,
) -> anyhow::Result<Verdict> {
    // An expiring cell can outlive its original, so only the others must be accounted for.
    let is_permanent = |content: &Content| content.ttl().is_none();
    let mut extra = if merge { Counts::new() } else { count_cells(target, families, is_permanent)? };
    let mut differences = 0;
    stream(import_source, &Part::whole(families), &mut ProgressReporter::new("verified"), |chunk| {
        let held = target.look_up(chunk)?;
        discount(&mut extra, &chunk.family, held.iter().flatten().filter(|held| is_permanent(held)).count());
        let now = SystemClock.second();
        for ((key, cell), held) in chunk.get_live_cells().zip(held) {
            let problem = match (&cell.content, held) {
                (expected, Some(held)) if held.reads_same_as(expected) => continue,
                (expected, None) if may_have_expired(expected, start_time, now) => continue,
                (Content::Value { timestamp, .. }, Some(Content::Value { timestamp: held, .. }))
                    if merge && held >= *timestamp =>
                {
                    continue;
                }
                (Content::Value { timestamp, .. }, None)
                    if merge && target.may_have_deleted(&chunk.family, key, cell, *timestamp)? =>
                {
                    continue;
                }
                (_, Some(_)) => "differs on",
                (_, None) => "is missing from",
            };
            differences += 1;
            if differences <= DIFFERENCES_SHOWN {
                eprintln!("{} {problem} the target", Printable(describe_cell(&chunk.family, key, cell)));
            }
        }
        Ok(())
    })?;
    Ok(Verdict { differences, extra })
}

fn may_have_expired(content: &Content, start_time: i64, now: i64) -> bool {
    match *content {
        Content::Value { expiry_time: Some(expiry_time), .. } => expiry_time <= now + MAX_CLOCK_SKEW_SECONDS,
        _ => content.ttl().is_some_and(|ttl| start_time + i64::from(ttl) <= now),
    }
}

#[must_use]
pub struct Verdict {
    differences: u64,
    extra: Counts,
}

impl Verdict {
    pub fn into_result(self) -> anyhow::Result<()> {
        let mut findings = Vec::new();
        if self.differences > 0 {
            findings.push(format!("{} of the source's cells are missing or different on the target", self.differences));
        }
        if self.extra.values().any(|&count| count > 0) {
            findings.push(format!("the target has cells that the source does not: {}", list(&self.extra)));
        }
        ensure!(findings.is_empty(), "verification failed: {}. Was either side written to?", findings.join(", and "));
        Ok(())
    }
}

fn count_cells(
    target: &mut Target,
    families: &[Arc<ColumnFamilyDef>],
    counts: impl Fn(&Content) -> bool,
) -> anyhow::Result<Counts> {
    let mut found = Counts::new();
    stream(
        &mut ExactScanner::new(&mut target.server, false),
        &Part::whole(families),
        &mut ProgressReporter::passing("counted on the target"),
        |chunk| {
            let cells = chunk.get_live_cells().filter(|(_, cell)| counts(&cell.content)).count();
            *found.entry(full_name(&chunk.family)).or_default() += cells as u64;
            Ok(())
        },
    )?;
    Ok(found)
}

fn discount(counts: &mut Counts, family: &ColumnFamilyDef, cells: usize) {
    if let Some(count) = counts.get_mut(&full_name(family)) {
        *count = count.saturating_sub(cells as u64);
    }
}

fn list(counts: &Counts) -> String {
    let items = counts.iter().filter(|(_, count)| **count > 0).map(|(family, count)| format!("{count} in {family}"));
    items.collect::<Vec<_>>().join(", ")
}
