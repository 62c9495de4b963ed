//! Imports what Cassandra's sstable2json wrote, into a family that the target has.

mod cells;
mod counters;
mod parse;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use anyhow::{Context, bail, ensure};
use bytes::Bytes;

use self::cells::{Decoder, Entry, JsonDialect};
use self::counters::CounterMerger;
use self::parse::Item;
use super::chunk::{Chunk, Chunker, Content, full_name};
use super::compare::{reject_foreign_cells, verify};
use super::import_source::{ImportSource, Part, stream};
use super::input;
use super::progress::ProgressReporter;
use super::schema::Schema;
use super::target::Target;
use crate::model::clock::{Clock, SystemClock};
use crate::model::schema::ColumnFamilyDef;
use crate::model::types::Type;

pub fn import(paths: &[PathBuf], name: &str, mut target: Target, merge: bool) -> anyhow::Result<()> {
    let families = Schema::describe(&mut target.server)?.families;
    let Some(family) = families.into_iter().find(|family| full_name(family) == name) else {
        bail!(
            "the target has no family {name}. Create it first, with the types that it had, and name it as KEYSPACE.FAMILY"
        )
    };
    let mut files = Files::new(paths)?;
    if files.dialects_by_path.iter().any(|(_, dialect)| dialect.is_some_and(|dialect| dialect != JsonDialect::Hex))
        && has_dates(&family)
    {
        log::warn!(
            "sstable2json rounds dates down to seconds or minutes; an import with --from or --from-directory keeps them"
        );
    }
    let families = [family];
    let (parts, has_counters) = (Part::whole(&families), families[0].is_counter());
    // A bad file must not leave half of its rows behind.
    let mut has_tombstones = false;
    stream(&mut files, &parts, &mut ProgressReporter::passing("checked"), |chunk| {
        has_tombstones |= chunk.rows.iter().flat_map(|row| &row.cells).any(|cell| cell.content.is_tombstone());
        Ok(())
    })?;
    // Other cells merge by timestamp, as their files did. A total would replace what is there.
    if has_counters && !merge {
        reject_foreign_cells(&mut files, &mut target, &families)
            .context("all files of a counter family must be imported together")?;
    }
    let (mut progress, start_time) = (ProgressReporter::new("copied"), SystemClock.second());
    // A tombstone whose grace is over can be purged at once, so it must arrive after the values that it deletes.
    files.selects = |content| !content.is_tombstone();
    stream(&mut files, &parts, &mut progress, |chunk| target.write(chunk))?;
    if has_tombstones {
        files.selects = Content::is_tombstone;
        stream(&mut files, &parts, &mut progress, |chunk| target.write(chunk))?;
    }
    let copied = progress.into_total();
    if has_counters {
        verify(&mut files, &mut target, &families, start_time, merge)?.into_result()?;
    }
    println!("Imported {copied}.");
    Ok(())
}

fn has_dates(family: &ColumnFamilyDef) -> bool {
    let types = [&family.comparator, family.column_comparator(), &family.default_validator];
    let mut types = types.into_iter().chain(family.columns.iter().map(|column| &column.validator));
    types.any(|data_type| data_type.contains(|part| matches!(part, Type::Date | Type::Timestamp)))
}

struct Files<'a> {
    dialects_by_path: Vec<(&'a Path, Option<JsonDialect>)>,
    /// Fixed, so that every pass takes the same cells as expired.
    now: i64,
    /// Which cells a pass reads.
    selects: fn(&Content) -> bool,
}

impl<'a> Files<'a> {
    fn new(paths: &'a [PathBuf]) -> anyhow::Result<Self> {
        let (mut files, mut seen) = (Vec::new(), BTreeSet::new());
        for path in paths {
            let named = || path.display().to_string();
            // Its counters would count twice.
            ensure!(seen.insert(fs::canonicalize(path).with_context(named)?), "{} is given twice", path.display());
            files.push((path.as_path(), detect_dialect(path).with_context(named)?));
        }
        let any = files.iter().find_map(|(_, dialect)| *dialect);
        let dialects_by_path = files.into_iter().map(|(path, dialect)| (path, dialect.or(any))).collect();
        Ok(Self { dialects_by_path, now: SystemClock.second(), selects: |_| true })
    }

    fn for_each(
        &self,
        family: &ColumnFamilyDef,
        mut take: impl FnMut(Entry) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        self.dialects_by_path.iter().try_for_each(|&(path, dialect)| {
            let mut decoder = Decoder::new(family, dialect, self.now);
            let visit = &mut |item| decoder.decode(item)?.map_or(Ok(()), &mut take);
            let read = input::open(path).and_then(|input| Ok(parse::parse(input, visit)?));
            read.with_context(|| format!("reading {} as the output of sstable2json", path.display()))
        })
    }

    fn read_family(&self, family: &Arc<ColumnFamilyDef>, mut out: Chunker<'_>) -> anyhow::Result<()> {
        let (mut key, mut mergers) = (Bytes::new(), BTreeMap::<Bytes, CounterMerger>::new());
        let emit_totals = |mergers: &mut BTreeMap<Bytes, CounterMerger>, out: &mut Chunker<'_>| {
            std::mem::take(mergers)
                .into_iter()
                .try_for_each(|(key, merger)| merger.compute_totals(family).try_for_each(|cell| out.push(&key, cell)))
        };
        self.for_each(family, |entry| {
            match entry {
                Entry::Row(next) => {
                    // With more files, any row may come again.
                    if self.dialects_by_path.len() == 1 {
                        emit_totals(&mut mergers, &mut out)?;
                    }
                    key = next;
                }
                Entry::Counter { super_column, name, version } => {
                    mergers.entry(key.clone()).or_default().add(super_column, name, version);
                }
                Entry::Cell(cell) if family.is_counter() => mergers.entry(key.clone()).or_default().delete(cell),
                Entry::Cell(cell) if (self.selects)(&cell.content) => out.push(&key, cell)?,
                Entry::Cell(_) => {}
            }
            Ok(())
        })?;
        emit_totals(&mut mergers, &mut out)?;
        out.finish()
    }
}

impl ImportSource for Files<'_> {
    fn read(&mut self, parts: &[Part], out: &SyncSender<Chunk>) -> anyhow::Result<()> {
        parts.iter().try_for_each(|Part { family, .. }| self.read_family(family, Chunker::new(family, out)))
    }
}

/// Reads as far as the first cell.
fn detect_dialect(path: &Path) -> anyhow::Result<Option<JsonDialect>> {
    let mut found = None;
    let outcome = parse::parse(input::open(path)?, &mut |item| {
        found = Some(match item {
            Item::Cell(fields) => JsonDialect::detect(&fields),
            Item::TypedKeys => JsonDialect::TypedKeys,
            _ => return Ok(()),
        });
        bail!("that is enough")
    });
    if found.is_none() {
        outcome.context("it is not the output of sstable2json")?;
    }
    Ok(found)
}
