//! A snapshot is a directory of hard links to SSTables, with a manifest of its own. The
//! manifest is written last, so one without it was never finished.
//!
//! If a full disk prevents the flush before a drop, the snapshot also has hard links to the log's
//! segments, which are never written again.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::fs::Directory;
use super::manifest::{self, Manifest, SsTableFile};
use super::recovery::{Listing, Recovered};
use super::{ColumnFamilyStore, Lsm, flush, format, log};
use crate::store::{CatalogJson, Result, SnapshotInfo, StoredCatalog};

const SNAPSHOTS: &str = "snapshots";

pub struct Snapshot {
    directory: Directory,
    manifest: Manifest,
}

impl Snapshot {
    pub fn get_info(self) -> Result<SnapshotInfo> {
        let size_bytes = self.manifest.cf_stores.values().flatten().map(|sstable| sstable.size).sum();
        let json = self
            .manifest
            .catalog
            .ok_or_else(|| self.directory.corruption_error(manifest::NAME, "it has no catalog"))?;
        let catalog = StoredCatalog { revision: 0, json, origin: self.directory.path().join(manifest::NAME) };
        Ok(SnapshotInfo { catalog, size_bytes })
    }
}

/// The finished snapshots of a data directory, by name.
pub fn snapshots_in(data: &Directory) -> Result<BTreeMap<String, Directory>> {
    let mut finished = BTreeMap::new();
    for name in names_in(data)? {
        let directory = data.child(SNAPSHOTS).child(&name);
        if directory.list().is_ok_and(|files| files.iter().any(|file| file == manifest::NAME)) {
            finished.insert(name, directory);
        }
    }
    Ok(finished)
}

fn names_in(data: &Directory) -> Result<Vec<String>> {
    if data.list()?.iter().any(|name| name == SNAPSHOTS) { data.child(SNAPSHOTS).list() } else { Ok(Vec::new()) }
}

/// The caller sees to it that a name is a plain file name, and makes one call at a time.
impl Lsm {
    /// Keeps all that has been written to these column family stores so far. No snapshot may have the name yet.
    pub fn take_snapshot(&self, name: &str, catalog: CatalogJson, cf_stores: &[Arc<ColumnFamilyStore>]) -> Result<()> {
        self.flush()?;
        self.write_snapshot(name, catalog, cf_stores, None)
    }

    /// As [`Self::take_snapshot`], for column family stores that are about to be dropped. It works on a full disk.
    pub fn take_snapshot_before_drop(
        &self,
        name: &str,
        catalog: CatalogJson,
        cf_stores: &[Arc<ColumnFamilyStore>],
    ) -> Result<()> {
        match self.take_snapshot(name, catalog.clone(), cf_stores) {
            Err(error) if error.is_out_of_space() => self.engine.run_with_reserve(&error, || {
                let has_unflushed_rows = cf_stores.iter().any(|cf_store| cf_store.has_unflushed_rows());
                let first_segment = self.engine.manifest.lock().first_segment.filter(|_| has_unflushed_rows);
                // If this fails, the snapshot is as durable as the log itself.
                _ = self.engine.log.sync_acknowledged();
                self.write_snapshot(name, catalog, cf_stores, first_segment)
            }),
            result => result,
        }
    }

    /// Links the column family stores' SSTables, and the log from `first_segment` on. After an error it removes the
    /// links.
    fn write_snapshot(
        &self,
        name: &str,
        catalog: CatalogJson,
        cf_stores: &[Arc<ColumnFamilyStore>],
        first_segment: Option<u64>,
    ) -> Result<()> {
        if names_in(self.directory())?.iter().any(|unfinished| unfinished == name) {
            self.delete_snapshot_directory(name)?;
        }
        let target = self.directory().child(SNAPSHOTS).child(name);
        target.make()?;
        let link_files = || {
            // While this is held, no SSTable is added or removed.
            let current = self.engine.manifest.lock();
            let mut manifest = Manifest { first_segment, catalog: Some(catalog), ..current.clone() };
            manifest.set_cf_stores(cf_stores);
            let segments = if first_segment.is_some() { self.engine.list_segments()? } else { Vec::new() };
            for file in
                manifest.sstable_numbers().map(format::sstable_name).chain(segments.into_iter().map(format::log_name))
            {
                self.directory().hard_link(&file, &target, &file)?;
            }
            Ok(manifest)
        };
        let result = link_files().and_then(|manifest| target.sync().and_then(|()| manifest.write(&target)));
        result.map(drop).inspect_err(|_| {
            if let Err(error) = self.delete_snapshot_directory(name) {
                ::log::warn!("could not remove the unfinished snapshot {name}: {error}");
            }
        })
    }

    pub fn snapshot_names(&self) -> Result<Vec<String>> {
        Ok(snapshots_in(self.directory())?.into_keys().collect())
    }

    pub fn open_snapshot(&self, name: &str) -> Result<Snapshot> {
        let directory = self.directory().child(SNAPSHOTS).child(name);
        Ok(Snapshot { manifest: Manifest::read(&directory)?, directory })
    }

    /// New column family stores with the snapshot's data, by the ids that its catalog knows them by. They count
    /// once [`Self::commit_cf_stores`] is given them.
    pub fn restore_cf_stores(&self, snapshot: &Snapshot) -> Result<BTreeMap<u64, Arc<ColumnFamilyStore>>> {
        self.check_writable()?;
        let files = &self.engine.files;
        let adopt = |sstable: &SsTableFile| {
            let number = files.take_number();
            snapshot.directory.hard_link(
                &format::sstable_name(sstable.number),
                &files.directory,
                &format::sstable_name(number),
            )?;
            files.open_sstable(SsTableFile { number, size: sstable.size })
        };
        let mut recovered = Recovered { cf_stores: BTreeMap::new(), last_timestamp: snapshot.manifest.last_timestamp };
        for (&id, sstables) in &snapshot.manifest.cf_stores {
            let cf_store =
                ColumnFamilyStore::new(files.take_number(), sstables.iter().map(adopt).collect::<Result<_>>()?);
            recovered.cf_stores.insert(id, cf_store);
        }
        if let Some(first) = snapshot.manifest.first_segment {
            let segments = Listing::from_names(&snapshot.directory.list()?).segments;
            log::replay(&snapshot.directory, first, &segments, &mut recovered)?;
            self.engine.log.stop_on_error(flush::flush_alone(files, recovered.cf_stores.values()))?;
        }
        self.engine.last_timestamp.fetch_max(recovered.last_timestamp, Ordering::SeqCst);
        self.engine.log.stop_on_error(files.directory.sync()).map(|()| recovered.cf_stores)
    }

    pub fn clear_snapshot(&self, name: &str) -> Result<()> {
        self.delete_snapshot_directory(name)?;
        if self.engine.log.is_suspended() {
            // Fails if the freed space is not enough, and then writes stay suspended.
            _ = self.engine.resume_writes();
        }
        Ok(())
    }

    fn delete_snapshot_directory(&self, name: &str) -> Result<()> {
        let directory = self.directory().child(SNAPSHOTS).child(name);
        let (manifest, rest): (Vec<_>, Vec<_>) = directory.list()?.into_iter().partition(|file| file == manifest::NAME);
        // The manifest goes first, so that a crash cannot leave a snapshot that lacks SSTables.
        for files in [manifest, rest] {
            files.iter().try_for_each(|file| directory.remove(file))?;
            directory.sync()?;
        }
        directory.remove_child()
    }
}
