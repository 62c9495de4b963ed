//! Makes, opens and removes the SSTables of a directory.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::descriptors::get_sstable_descriptor_budget;
use super::format;
use super::fs::Directory;
use super::manifest::{Manifest, SsTableFile};
use super::row_cursor::LsmRowCursor;
use super::sstable::{Caches, FileCache, SsTable, SsTableWriter};
use crate::store::Result;
use crate::store::encoding::encoded_row::{Entry, EntryStats};

pub struct Files {
    pub directory: Directory,
    pub file_cache: Arc<FileCache>,
    caches: Arc<Caches>,
    next_number: AtomicU64,
}

/// How the rows on their way into an SSTable are treated.
pub trait CompactionFilter {
    /// The statistics of the input, if no entry can need filtering. Rows that have a single source
    /// are then copied without being decoded.
    fn get_unfiltered_stats(&self) -> Option<EntryStats>;
    /// Called before each row. Returns false to give up.
    fn start_row(&mut self, row: &[u8]) -> bool;
    fn filter_entry(&mut self, entry: &mut Entry<'_>);
}

/// Keeps everything.
impl CompactionFilter for EntryStats {
    fn get_unfiltered_stats(&self) -> Option<EntryStats> {
        Some(*self)
    }

    fn start_row(&mut self, _: &[u8]) -> bool {
        true
    }

    fn filter_entry(&mut self, _: &mut Entry<'_>) {}
}

impl Files {
    /// See [`super::LsmOptions::max_open_sstables`].
    pub fn new(directory: Directory, cache_bytes: usize, max_open_sstables: Option<usize>, next_number: u64) -> Self {
        let file_cache =
            FileCache::new(directory.clone(), max_open_sstables.unwrap_or_else(get_sstable_descriptor_budget));
        Self { directory, file_cache, caches: Arc::new(Caches::new(cache_bytes)), next_number: next_number.into() }
    }

    pub fn next_number(&self) -> u64 {
        self.next_number.load(Ordering::Relaxed)
    }

    /// A number for an SSTable or a column family store.
    pub fn take_number(&self) -> u64 {
        self.next_number.fetch_add(1, Ordering::Relaxed)
    }

    pub fn open_sstable(&self, SsTableFile { number, size }: SsTableFile) -> Result<Arc<SsTable>> {
        SsTable::open(self.file_cache.register_file(number), number, size, self.caches.clone()).map(Arc::new)
    }

    /// Writes all the rows to a new, synced SSTable, whose directory entry is still to be synced.
    /// There is none if nothing is left of them, or if the compaction filter aborts.
    pub fn write_sstable(
        &self,
        rows: LsmRowCursor<'_>,
        compaction_filter: &mut impl CompactionFilter,
    ) -> Result<Option<Arc<SsTable>>> {
        self.new_sstable(|writer| copy_rows(rows, compaction_filter, writer))
    }

    /// `write` returns what [`SsTableWriter::finish`] does.
    pub fn new_sstable(
        &self,
        write: impl FnOnce(SsTableWriter) -> Result<Option<u64>>,
    ) -> Result<Option<Arc<SsTable>>> {
        let number = self.take_number();
        let name = format::sstable_name(number);
        let permit = self.file_cache.acquire_output_permit();
        let size = write(SsTableWriter::new(self.directory.create(&name)?));
        drop(permit);
        let sstable =
            size.and_then(|size| size.map(|size| self.open_sstable(SsTableFile { number, size })).transpose());
        if !matches!(sstable, Ok(Some(_))) {
            self.directory.discard(&name);
        }
        sstable
    }

    /// Unlinks each of `sstables` that `manifest` does not list, once no read or checkpoint references it.
    pub fn discard_unlisted(&self, sstables: impl IntoIterator<Item = u64>, manifest: &Manifest) {
        let listed: BTreeSet<u64> = manifest.sstable_numbers().collect();
        for number in sstables.into_iter().filter(|number| !listed.contains(number)) {
            self.file_cache.remove_when_unused(number);
        }
    }
}

pub fn copy_rows(
    mut rows: LsmRowCursor<'_>,
    compaction_filter: &mut impl CompactionFilter,
    mut writer: SsTableWriter,
) -> Result<Option<u64>> {
    let unfiltered_stats = compaction_filter.get_unfiltered_stats();
    let (mut rewritten, mut any_copied) = (EntryStats::default(), false);
    rows.scan_from(&[])?;
    while rows.next_row()? {
        if !compaction_filter.start_row(rows.id()) {
            return Ok(None);
        }
        writer.start_row(rows.id());
        match rows.merger.members[..] {
            [only] if unfiltered_stats.is_some() => {
                any_copied = true;
                rows.merger.sources[only]
                    .for_each_restart_interval(|restart_interval| writer.push_restart_interval(restart_interval))?;
            }
            _ => rows.merger.rewrite(
                |entry| compaction_filter.filter_entry(entry),
                |entry| {
                    rewritten.count(entry);
                    writer.push(entry)
                },
            )?,
        }
    }
    writer.finish(unfiltered_stats.filter(|_| any_copied).unwrap_or(rewritten))
}
