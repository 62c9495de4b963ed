//! Writes the engine's state to the manifest.
//!
//! A manifest write costs time in proportion to the number of column family stores. If each compaction had its own,
//! compacting every column family store would be quadratic, so small compactions share one. Until it is written,
//! the manifest on disk lists their inputs, which hold the same data and are kept.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Engine;
use super::manifest::Manifest;
use super::sstable::SsTable;
use crate::store::Result;

/// Compacting every column family store once writes the manifest about this many times.
const COMMITS_PER_COMPACTION_ROUND: usize = 16;
/// Limits the disk space that the inputs of pending compactions occupy.
const MAX_PENDING_INPUT_BYTES: u64 = 16 << 20;

/// Compactions whose outputs are in use, but not yet listed in the manifest.
#[derive(Default)]
pub(super) struct PendingCompactions {
    count: usize,
    input_bytes: u64,
    output_numbers: Vec<u64>,
}

impl Engine {
    /// Writes the manifest with `update` applied, then removes the SSTables that it no longer lists.
    pub(super) fn commit(&self, manifest: &mut Manifest, update: impl FnOnce(&mut Manifest)) -> Result<()> {
        self.log.check_not_failed()?;
        let mut pending = self.pending_compactions.lock();
        let mut next = manifest.clone();
        if pending.count > 0 {
            // Makes the directory entries of their outputs durable.
            self.log.stop_on_error(self.files.directory.sync())?;
            next.set_cf_stores(self.cf_stores.read().values());
        }
        update(&mut next);
        next.next_number = self.files.next_number();
        next.last_timestamp = self.last_timestamp.load(Ordering::SeqCst);
        let manifest_bytes = self.log.stop_on_error(next.write(&self.files.directory))?;
        let previous = std::mem::replace(manifest, next);
        let outputs = std::mem::take(&mut *pending).output_numbers;
        self.files.discard_unlisted(previous.sstable_numbers().chain(outputs), manifest);
        self.reserve.grow_for_manifest(manifest_bytes);
        Ok(())
    }

    /// Records that a column family store has replaced `inputs` with `outputs`, whose contents are synced. The
    /// manifest is written now, or by a later commit.
    pub(super) fn commit_compaction(
        &self,
        manifest: &mut Manifest,
        inputs: &[Arc<SsTable>],
        outputs: &[Arc<SsTable>],
    ) -> Result<()> {
        let mut pending = self.pending_compactions.lock();
        pending.count += 1;
        pending.input_bytes += inputs.iter().map(|sstable| sstable.size).sum::<u64>();
        pending.output_numbers.extend(outputs.iter().map(|sstable| sstable.number));
        let should_commit = pending.count >= manifest.cf_stores.len() / COMMITS_PER_COMPACTION_ROUND
            || pending.input_bytes >= MAX_PENDING_INPUT_BYTES;
        drop(pending);
        if should_commit { self.commit(manifest, |_| {}) } else { Ok(()) }
    }

    /// Writes the manifest if it lacks any compaction, which frees the space of the inputs.
    pub(super) fn commit_pending_compactions(&self) -> Result<()> {
        let mut manifest = self.manifest.lock();
        let has_pending = self.pending_compactions.lock().count > 0;
        if has_pending { self.commit(&mut manifest, |_| {}) } else { Ok(()) }
    }
}
