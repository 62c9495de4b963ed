//! Checks every byte of a data directory that is not in use, and salvages what is intact.

use std::slice;
use std::sync::Arc;

use super::batch::LogRecord;
use super::files::Files;
use super::fs::{Directory, LockMode};
use super::lock::DirectoryLock;
use super::log::{self, Replay};
use super::manifest::{self, Manifest, SsTableFile};
use super::recovery::{self, Listing, Recovered};
use super::row_cursor::LsmRowCursor;
use super::sstable::{self, Access, SsTable};
use super::{ColumnFamilyStore, flush, format};
use crate::store::{Result, StoreError};

/// Nothing here reads a block twice.
const CACHE_BYTES: usize = 1 << 20;

#[derive(Debug, Default)]
pub struct VerifyReport {
    pub sstables: usize,
    pub sstable_bytes: u64,
    /// Calls in the log that are not yet in SSTables.
    pub log_records: u64,
    /// Each names its file.
    pub problems: Vec<StoreError>,
}

impl Replay for VerifyReport {
    fn record(&mut self, _: LogRecord<'_>) -> Result<()> {
        self.log_records += 1;
        Ok(())
    }

    fn report_corruption(&mut self, error: StoreError) -> Result<()> {
        self.problems.push(error);
        Ok(())
    }
}

/// Changes nothing. It fails only if the directory cannot be examined at all.
pub fn verify(directory: &Directory) -> Result<VerifyReport> {
    let _lock = DirectoryLock::acquire(directory, LockMode::Shared)?;
    let names = directory.list()?;
    if !names.iter().any(|name| name == manifest::NAME) {
        recovery::check_unused(directory, &names)?;
        return Err(directory.reject("it holds no data"));
    }
    let mut findings = VerifyReport::default();
    findings.problems.extend(Manifest::read(directory).err());
    let Ok(manifest) = Manifest::read_either_copy(directory) else { return Ok(findings) };

    let files = Files::new(directory.clone(), CACHE_BYTES, None, 0);
    for &sstable in manifest.cf_stores.values().flatten() {
        findings.sstables += 1;
        findings.sstable_bytes += sstable.size;
        findings.problems.extend(files.open_sstable(sstable).and_then(|sstable| read_whole(&sstable)).err());
    }
    if let Some(first) = manifest.first_segment {
        let unreadable = log::replay(directory, first, &Listing::from_names(&names).segments, &mut findings).err();
        findings.problems.extend(unreadable);
    }
    Ok(findings)
}

fn read_whole(sstable: &Arc<SsTable>) -> Result<()> {
    let mut rows = LsmRowCursor::new(slice::from_ref(sstable), &[], Access::Streaming, 0);
    rows.scan_from(&[])?;
    while rows.next_row()? {
        rows.merger.rewrite(|_| {}, |_| Ok(()))?;
    }
    Ok(())
}

/// Goes on past damage, which [`verify`] reports.
struct CorruptionTolerantReplay(Recovered);

impl Replay for CorruptionTolerantReplay {
    fn record(&mut self, record: LogRecord<'_>) -> Result<()> {
        self.0.record(record)
    }

    fn report_corruption(&mut self, _: StoreError) -> Result<()> {
        Ok(())
    }
}

/// Writes every intact block and log record of `from` to a new data directory.
pub fn salvage(from: &Directory, to: &Directory) -> Result<()> {
    to.make()?;
    let _source_lock = DirectoryLock::acquire(from, LockMode::Shared)?;
    let target_lock = DirectoryLock::acquire(to, LockMode::Exclusive)?;
    if !to.list()?.is_empty() {
        return Err(to.reject("it is not empty"));
    }
    let present = Listing::from_names(&from.list()?);
    let mut manifest = Manifest::read_either_copy(from)?;
    target_lock.ensure_file_locked()?;
    let files = Files::new(to.clone(), CACHE_BYTES, None, manifest.next_number);

    let mut recovered =
        CorruptionTolerantReplay(Recovered { cf_stores: [].into(), last_timestamp: manifest.last_timestamp });
    for (&id, sstables) in &manifest.cf_stores {
        let copy = |sstable: &SsTableFile| {
            let file = from.open(&format::sstable_name(sstable.number))?;
            files.new_sstable(|mut writer| {
                sstable::copy_intact(&file, &mut writer).and_then(|stats| writer.finish(stats))
            })
        };
        let copies = sstables.iter().filter(|sstable| present.sstables.contains(&sstable.number)).map(copy);
        recovered
            .0
            .cf_stores
            .insert(id, ColumnFamilyStore::new(id, copies.filter_map(Result::transpose).collect::<Result<_>>()?));
    }
    if let Some(first) = manifest.first_segment.take() {
        log::replay(from, first, &present.segments, &mut recovered)?;
    }
    let Recovered { cf_stores, last_timestamp } = recovered.0;
    flush::flush_alone(&files, cf_stores.values())?;
    to.sync()?;
    manifest.set_cf_stores(cf_stores.values());
    Manifest { next_number: files.next_number(), last_timestamp, ..manifest }.write(to).map(drop)
}
