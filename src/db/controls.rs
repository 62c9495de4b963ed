//! What tests may do with `--test-controls`: go back to a checkpoint, and move the clock.
//!
//! The moved clock only decides when a client sees a cell expire. Compaction, the upkeep of indexes
//! and the server's timestamps go by the real one. So nothing is discarded early, and no stamp from
//! the future hides a later write, when the offset is gone after a restart.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::{Catalog, Db, RequiredPermission, Result, Session};
use crate::bail_invalid;
use crate::store;

const MAX_NAME_BYTES: usize = 200;
/// With the longest TTL on top, this still fits the 32 bits of an index entry's TTL.
const MAX_OFFSET_YEARS: i64 = 100;
const MAX_OFFSET_SECONDS: i64 = MAX_OFFSET_YEARS * 366 * 24 * 3600;

#[derive(Default)]
pub(super) struct Controls {
    /// Held for the whole of each control, and taken after the schema lock.
    checkpoints: Mutex<BTreeMap<String, Checkpoint>>,
    offset_seconds: AtomicI64,
}

struct Checkpoint {
    catalog: Catalog,
    data: store::Checkpoint,
    offset_seconds: i64,
}

impl Db {
    /// The second by which clients' cells expire, when the real time is `micros`.
    #[inline]
    pub(super) fn client_second(&self, micros: i64) -> i64 {
        micros.div_euclid(1_000_000)
            + self.controls.as_ref().map_or(0, |controls| controls.offset_seconds.load(Relaxed))
    }
}

impl Session {
    /// Keeps all data, the schema and the clock's offset, in place of any checkpoint of that name.
    pub async fn checkpoint(&self, name: &str) -> Result<()> {
        let (db, controls) = (&*self.db, self.controls()?);
        if name.len() > MAX_NAME_BYTES {
            bail_invalid!("a checkpoint's name is up to {MAX_NAME_BYTES} bytes");
        }
        let _schema_lock = db.schema_lock.lock().await;
        let mut checkpoints = controls.checkpoints.lock();
        let mut catalog = Catalog::clone(&db.catalog.load());
        catalog.remove_unfinished_indexes();
        let data = db.get_local_admin()?.create_checkpoint(&catalog.get_tables())?;
        let offset_seconds = controls.offset_seconds.load(Relaxed);
        checkpoints.insert(name.to_owned(), Checkpoint { catalog, data, offset_seconds });
        Ok(())
    }

    /// Puts everything back as it was, in one durable step. The checkpoint stays.
    pub async fn rollback(&self, name: &str) -> Result<()> {
        let (db, controls) = (&*self.db, self.controls()?);
        let _schema_lock = db.schema_lock.lock().await;
        let checkpoints = controls.checkpoints.lock();
        let Some(checkpoint) = checkpoints.get(name) else { bail_invalid!("there is no checkpoint '{name:.200}'") };
        let (admin, mut catalog) = (db.get_local_admin()?, checkpoint.catalog.clone());
        catalog.replace_tables(|table| admin.restore_checkpoint_table(&checkpoint.data, table));
        catalog.revision = db.catalog.load().revision;
        admin.commit_rollback(&checkpoint.data, catalog.to_change())?;
        catalog.revision += 1;
        controls.offset_seconds.store(checkpoint.offset_seconds, Relaxed);
        db.install(catalog);
        // This frees the log of the writes that were undone.
        Ok(admin.flush()?)
    }

    pub fn advance_clock(&self, seconds: i64) -> Result<()> {
        let controls = self.controls()?;
        let _guard = controls.checkpoints.lock();
        if seconds < 0 {
            bail_invalid!("the clock only moves forward, not by {seconds} seconds; a rollback puts it back");
        }
        if seconds > MAX_OFFSET_SECONDS - controls.offset_seconds.load(Relaxed) {
            bail_invalid!("the clock moves by at most {MAX_OFFSET_YEARS} years in all, so not by {seconds} seconds");
        }
        controls.offset_seconds.fetch_add(seconds, Relaxed);
        Ok(())
    }

    fn controls(&self) -> Result<&Controls> {
        self.authorize(RequiredPermission::Administration)?;
        let Some(controls) = &self.db.controls else {
            bail_invalid!("checkpoints, rollbacks and the clock need a server started with --test-controls")
        };
        Ok(controls)
    }
}
