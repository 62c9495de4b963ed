//! A checkpoint holds on to the SSTables of some column family stores, for as long as the process runs.
//!
//! Unlike a snapshot it references the loaded SSTables, so a rollback reads no file and finds the
//! caches warm. A referenced SSTable is not unlinked by a compaction or a drop. The manifest no longer
//! lists it then, so after a crash the next start deletes it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::sstable::SsTable;
use super::{ColumnFamilyStore, Lsm};
use crate::store::{CatalogJson, Result};

pub struct Checkpoint {
    /// By the id that each column family store had.
    cf_stores: BTreeMap<u64, Vec<Arc<SsTable>>>,
}

impl Lsm {
    /// Keeps all that has been written to these column family stores so far.
    pub fn checkpoint(&self, cf_stores: &[Arc<ColumnFamilyStore>]) -> Result<Checkpoint> {
        self.flush()?;
        let _manifest_guard = self.engine.manifest.lock();
        Ok(Checkpoint {
            cf_stores: cf_stores
                .iter()
                .map(|cf_store| (cf_store.id(), cf_store.version.load().sstables.clone()))
                .collect(),
        })
    }

    /// A new column family store with what `cf_store` had at the checkpoint, for [`Self::commit_rollback`].
    pub fn get_checkpoint_cf_store(
        &self,
        checkpoint: &Checkpoint,
        cf_store: &ColumnFamilyStore,
    ) -> Arc<ColumnFamilyStore> {
        ColumnFamilyStore::new(self.engine.files.take_number(), checkpoint.cf_stores[&cf_store.id()].clone())
    }

    /// As [`Self::commit_cf_stores`], for column family stores from the checkpoint.
    pub fn commit_rollback(
        &self,
        checkpoint: &Checkpoint,
        catalog: CatalogJson,
        cf_stores: &[Arc<ColumnFamilyStore>],
    ) -> Result<()> {
        let mut manifest = self.engine.manifest.lock();
        self.check_writable()?;
        for sstable in checkpoint.cf_stores.values().flatten() {
            self.engine.files.file_cache.cancel_removal(sstable.number);
        }
        self.replace_cf_stores(&mut manifest, catalog, cf_stores)
    }
}
