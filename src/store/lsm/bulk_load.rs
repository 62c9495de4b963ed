//! Writes sorted rows straight to an SSTable, without the commit log or a memtable.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::{slice, thread};

use twox_hash::XxHash3_64;

use super::fs::Handle;
use super::manifest::SsTableFile;
use super::row_cursor::LsmRowCursor;
use super::sstable::{Access, SsTable, SsTableWriter};
use super::store::get_cf_store;
use super::{Lsm, format};
use crate::model::cell::{Cell, Stamp};
use crate::model::ordered::ByteRange;
use crate::store::encoding::encoded_row::{EncodedRowBuilder, Entry, EntryStats};
use crate::store::{Result, StoreError, TableHandle};

/// Restart intervals go to the writer thread in batches of about this size.
const BATCH_BYTES: usize = 256 << 10;
const QUEUED_BATCH_COUNT: usize = 32;
const BATCHES_PER_SYNC: usize = 128;
/// The SSTable is read back in parts of about this size, on so many threads.
const PART_BYTES: usize = 4 << 20;
const VERIFIER_THREAD_COUNT: usize = 4;

/// Takes rows in increasing order of their decorated keys, and each row's entries in increasing order of their names.
pub struct BulkWriter {
    /// The current restart interval.
    builder: EncodedRowBuilder,
    stats: EntryStats,
    batch: Batch,
    sender: SyncSender<Batch>,
    has_writer_failed: bool,
}

#[derive(Default)]
struct Batch {
    items: Vec<Item>,
    /// The byte strings of `items`, in order.
    bytes: Vec<u8>,
    /// Set in the last batch.
    stats: Option<EntryStats>,
}

/// Each has its length.
enum Item {
    DecoratedKey(usize),
    RestartInterval(usize),
}

impl BulkWriter {
    fn new(sender: SyncSender<Batch>) -> Self {
        let (builder, stats, batch) = Default::default();
        Self { builder, stats, batch, sender, has_writer_failed: false }
    }

    #[inline]
    pub fn start_row(&mut self, decorated_key: &[u8]) {
        self.end_restart_interval();
        self.batch.bytes.extend_from_slice(decorated_key);
        self.batch.items.push(Item::DecoratedKey(decorated_key.len()));
    }

    /// `range_tombstone` applies from `name` to the next entry's. An entry must have a cell that it
    /// does not delete, or else change the range tombstone.
    #[inline(always)]
    pub fn push_entry(&mut self, name: &[u8], cell: Option<Cell<'_>>, range_tombstone: Option<Stamp>) -> Result<()> {
        let entry = Entry { name, cell, range_tombstone };
        self.stats.count(&entry);
        self.builder.push(&entry);
        if self.builder.is_between_restart_intervals() {
            self.end_restart_interval();
        }
        if self.has_writer_failed { Err(StoreError::Closed) } else { Ok(()) }
    }

    fn end_restart_interval(&mut self) {
        if self.builder.size() > 0 {
            self.batch.items.push(Item::RestartInterval(self.builder.size()));
            self.builder.move_restart_interval(&mut self.batch.bytes);
        }
        if self.batch.bytes.len() + self.batch.items.len() * size_of::<Item>() >= BATCH_BYTES {
            self.send_batch();
        }
    }

    #[cold]
    fn send_batch(&mut self) {
        let next_batch = Batch {
            bytes: Vec::with_capacity(BATCH_BYTES),
            items: Vec::with_capacity(self.batch.items.len() + 16),
            stats: None,
        };
        let batch = std::mem::replace(&mut self.batch, next_batch);
        // Empty batches follow one with a large value, so that the queue is bounded in bytes.
        let padding = (1..batch.bytes.len() / BATCH_BYTES).map(|_| Batch::default());
        self.has_writer_failed = [batch].into_iter().chain(padding).any(|batch| self.sender.send(batch).is_err());
    }

    fn finish(mut self) {
        self.end_restart_interval();
        self.batch.stats = Some(self.stats);
        self.send_batch();
    }
}

/// Calls [`write_batches`] while another thread syncs the file, so that writing never waits for the disk.
fn write_and_sync(mut writer: SsTableWriter, batches: Receiver<Batch>, parts: &mut Vec<Part>) -> Result<Option<u64>> {
    let (file, (sync_requests, receiver)) = (writer.delegate_periodic_syncs(), sync_channel(1));
    thread::scope(|scope| {
        let sync_thread =
            scope.spawn(|| receiver.into_iter().try_for_each(|()| file.as_deref().map_or(Ok(()), Handle::sync)));
        let mut batches = batches.into_iter().zip(1_usize..).map(move |(batch, number)| {
            if number.is_multiple_of(BATCHES_PER_SYNC) {
                // If the channel is full, that request covers this one.
                _ = sync_requests.try_send(());
            }
            batch
        });
        let size = write_batches(writer, &mut batches, parts);
        drop(batches);
        sync_thread.join().unwrap_or(Err(StoreError::Panicked("sync"))).and(size)
    })
}

/// Returns what [`SsTableWriter::finish`] does, or `None` if the last batch never comes.
fn write_batches(
    mut writer: SsTableWriter,
    batches: &mut dyn Iterator<Item = Batch>,
    parts: &mut Vec<Part>,
) -> Result<Option<u64>> {
    let mut part = Part::default();
    for Batch { items, bytes, stats } in batches {
        let mut unread_bytes = &bytes[..];
        for item in items {
            let (Item::DecoratedKey(length) | Item::RestartInterval(length)) = item;
            let item_bytes;
            (item_bytes, unread_bytes) = unread_bytes.split_at(length);
            if let Item::DecoratedKey(_) = item {
                if part.digest.byte_count >= PART_BYTES {
                    let next_part = Part { keys: ByteRange { start: item_bytes.into(), end: None }, ..Part::default() };
                    part.keys.end = Some(item_bytes.into());
                    parts.push(std::mem::replace(&mut part, next_part));
                }
                part.digest.start_row(item_bytes);
                writer.start_row(item_bytes);
            } else {
                part.digest.add_restart_interval(item_bytes);
                writer.push_restart_interval(item_bytes)?;
            }
        }
        if let Some(stats) = stats {
            parts.push(part);
            return writer.finish(stats);
        }
    }
    Ok(None)
}

/// Consecutive rows of an SSTable.
#[derive(Default)]
struct Part {
    keys: ByteRange,
    digest: Digest,
}

/// A hash of encoded entries, with their rows and their order.
#[derive(Default)]
struct Digest {
    hash: u64,
    row_hash: u64,
    byte_count: usize,
}

impl Digest {
    fn start_row(&mut self, decorated_key: &[u8]) {
        self.row_hash = XxHash3_64::oneshot(decorated_key);
    }

    fn add_restart_interval(&mut self, restart_interval: &[u8]) {
        self.byte_count += restart_interval.len();
        let words = [self.hash, self.row_hash, XxHash3_64::oneshot(restart_interval)];
        self.hash = XxHash3_64::oneshot(words.map(u64::to_le_bytes).as_flattened());
    }
}

impl Lsm {
    /// Adds one SSTable to `table`, which the stored catalog must list, in one durable step. Another thread writes
    /// it. It is then read back and compared with what `write_rows` wrote. After an error nothing is added.
    pub fn bulk_load<E: From<StoreError>>(
        &self,
        table: &TableHandle,
        write_rows: impl FnOnce(&mut BulkWriter) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let (engine, files, cf_store) = (&*self.engine, &self.engine.files, get_cf_store(table));
        self.check_writable()?;
        let (mut parts, (sender, batches)) = (Vec::new(), sync_channel(QUEUED_BATCH_COUNT));
        let sstable = thread::scope(|scope| {
            let writer_thread = scope.spawn(|| files.new_sstable(|writer| write_and_sync(writer, batches, &mut parts)));
            let mut writer = BulkWriter::new(sender);
            let result = write_rows(&mut writer).map(move |()| writer.finish());
            let sstable = writer_thread.join().map_err(|_| StoreError::Panicked("bulk load"))??;
            result.map(|()| sstable)
        })?;
        let Some(sstable) = sstable else { return Ok(()) };
        let verify_and_sync = || {
            if !verify_parts(&sstable, &parts)? {
                let name = format::sstable_name(sstable.number);
                return Err(files.directory.corruption_error(&name, "it does not read back as it was written"));
            }
            files.directory.sync()
        };
        verify_and_sync().inspect_err(|_| files.file_cache.remove_when_unused(sstable.number))?;
        let mut manifest = engine.manifest.lock();
        engine.commit(&mut manifest, |next| {
            let listed = next.cf_stores.entry(cf_store.id()).or_default();
            listed.push(SsTableFile { number: sstable.number, size: sstable.size });
        })?;
        cf_store.update(|version| version.sstables.push(sstable.clone()));
        Ok(())
    }
}

/// Returns whether each of `parts` reads back with its digest.
fn verify_parts(sstable: &Arc<SsTable>, parts: &[Part]) -> Result<bool> {
    let verify_each = |parts: &[Part]| {
        parts
            .iter()
            .try_fold(true, |is_equal, part| Ok(is_equal && read_hash(sstable, &part.keys)? == part.digest.hash))
    };
    thread::scope(|scope| {
        let chunks = parts.chunks(parts.len().div_ceil(VERIFIER_THREAD_COUNT));
        let threads: Vec<_> = chunks.map(|parts| scope.spawn(move || verify_each(parts))).collect();
        let results = threads.into_iter().map(|thread| thread.join().unwrap_or(Err(StoreError::Panicked("verifier"))));
        Ok(!results.collect::<Result<Vec<_>>>()?.contains(&false))
    })
}

fn read_hash(sstable: &Arc<SsTable>, keys: &ByteRange) -> Result<u64> {
    let mut rows = LsmRowCursor::new(slice::from_ref(sstable), &[], Access::Streaming, 0);
    let mut digest = Digest::default();
    rows.scan_from(&keys.start)?;
    while rows.next_row()? && keys.ends_after(rows.id()) {
        digest.start_row(rows.id());
        rows.merger.sources[0].for_each_restart_interval(|restart_interval| {
            digest.add_restart_interval(restart_interval);
            Ok(())
        })?;
    }
    Ok(digest.hash)
}

#[cfg(test)]
mod tests {
    use super::super::files::Files;
    use super::super::fs::{Directory, Memory};
    use super::*;

    #[test]
    fn every_part_is_verified() {
        let directory = Directory::new(Arc::new(Memory::default()), "data");
        directory.make().unwrap();
        let ((sender, batches), mut parts) = (sync_channel(1000), Vec::new());
        let (mut writer, value) = (BulkWriter::new(sender), vec![7; PART_BYTES / 3]);
        for key in 0..8 {
            writer.start_row(&[key]);
            let cell = Cell { value: Some(&value), ..Cell::tombstone(Stamp::default()) };
            writer.push_entry(b"name", Some(cell), None).unwrap();
        }
        writer.finish();
        let files = Files::new(directory, 1 << 20, Some(8), 1);
        let sstable = files.new_sstable(|writer| write_and_sync(writer, batches, &mut parts)).unwrap().unwrap();
        assert_eq!(parts.len(), 3);
        assert!(verify_parts(&sstable, &parts).unwrap());
        for index in 0..parts.len() {
            parts[index].digest.hash ^= 1;
            assert!(!verify_parts(&sstable, &parts).unwrap());
            parts[index].digest.hash ^= 1;
        }
    }
}
