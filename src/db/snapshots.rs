//! Snapshots of column families with their definitions: on request, and before data is discarded.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::admin::Scope;
use super::{Catalog, Db, Keyspace, Result};
use crate::bail_invalid;
use crate::store::{LocalAdmin, Store};

const MAX_NAME_BYTES: usize = 200;

#[derive(Debug, Serialize, Deserialize)]
pub struct SnapshotSummary {
    pub name: String,
    /// Each with its keyspace.
    pub families: Vec<(String, String)>,
    pub bytes: u64,
    /// Why it cannot be read, if so.
    pub fault: Option<String>,
}

impl Db {
    pub(super) async fn take_snapshot(&self, name: Option<String>, scope: &Scope) -> Result<SnapshotSummary> {
        let name = name.unwrap_or_else(|| (self.unique_clock.next_micros() / 1000).to_string());
        check_name(&name)?;
        let _schema_lock = self.schema_lock.lock().await;
        if self.get_local_admin()?.list_snapshots()?.contains(&name) {
            bail_invalid!("snapshot {name} already exists");
        }
        let mut part = scope.select_from(&self.catalog.load())?;
        part.remove_unfinished_indexes();
        self.get_local_admin()?.take_snapshot(&name, part.to_json(), &part.get_tables())?;
        Ok(self.summarize(name))
    }

    /// Keeps the families of `old` whose data `new` no longer has. Empty ones need no snapshot.
    pub(super) fn snapshot_discarded(&self, old: &Catalog, new: &Catalog, reason: &str) -> Result<()> {
        if !self.auto_snapshot {
            return Ok(());
        }
        let kept: BTreeSet<u64> = new.families().map(|family| family.table.get_id()).collect();
        let mut lost = Catalog { schema_load: None, ..old.clone() };
        lost.remove_unfinished_indexes();
        lost.keyspaces.retain(|_, keyspace| {
            keyspace.families.retain(|_, family| !kept.contains(&family.table.get_id()));
            !keyspace.families.is_empty()
        });
        let Some(first) = lost.families().find(|family| self.get_table_stats(&family.table).rows > 0) else {
            return Ok(());
        };
        // Only a restore puts other data in the place of a family that stays.
        let stays = new.keyspace(&first.def.keyspace).is_ok_and(|keyspace| keyspace.family(&first.def.name).is_ok());
        let reason = if stays && reason == "dropped" { "replaced" } else { reason };
        let mut name = format!("{}-{reason}-{}", self.unique_clock.next_micros(), first.def.keyspace);
        if lost.families().count() == 1 {
            name = format!("{name}-{}", first.def.name);
        }
        self.get_local_admin()?.take_snapshot_before_drop(&name, lost.to_json(), &lost.get_tables())?;
        log::info!("took snapshot {name}; `ilion nodetool clearsnapshot` frees its space");
        Ok(())
    }

    pub(super) async fn list_snapshots(&self) -> Result<Vec<SnapshotSummary>> {
        let _schema_lock = self.schema_lock.lock().await;
        Ok(self.get_local_admin()?.list_snapshots()?.into_iter().map(|name| self.summarize(name)).collect())
    }

    fn summarize(&self, name: String) -> SnapshotSummary {
        let read = |admin: &dyn LocalAdmin| {
            let (snapshot, placeholder) = (admin.read_snapshot(&name)?, self.store.create_table());
            let catalog = Catalog::parse(&snapshot.catalog, |_, _| Some(placeholder.clone()))?;
            let families = catalog.families().map(|family| (family.def.keyspace.clone(), family.def.name.clone()));
            Ok((families.collect(), snapshot.size_bytes))
        };
        match self.get_local_admin().and_then(read) {
            Ok((families, bytes)) => SnapshotSummary { name, families, bytes, fault: None },
            Err(error) => SnapshotSummary { name, families: Vec::new(), bytes: 0, fault: Some(error.to_string()) },
        }
    }

    /// Only a name that the directory lists ever becomes a path.
    fn check_exists(&self, name: &str) -> Result<()> {
        if !self.get_local_admin()?.list_snapshots()?.iter().any(|known| known == name) {
            bail_invalid!("there is no snapshot {name:.200}");
        }
        Ok(())
    }

    /// Puts the snapshot's families in place of those of the same names, or adds them. Other
    /// families, and the replication of keyspaces that exist, stay as they are.
    pub(super) async fn restore_snapshot(&self, name: &str) -> Result<SnapshotSummary> {
        self.change_schema(|catalog| {
            self.check_exists(name)?;
            let admin = self.get_local_admin()?;
            let (snapshot, tables) = (admin.read_snapshot(name)?, admin.restore_snapshot_tables(name)?);
            let restored = Catalog::parse(&snapshot.catalog, |id, _| tables.get(&id).cloned())?;
            if restored.partitioner != catalog.partitioner {
                bail_invalid!(
                    "snapshot {name} is in the order of {}, not {}",
                    restored.partitioner,
                    catalog.partitioner
                );
            }
            for (name, Keyspace { def, families }) in restored.keyspaces {
                catalog
                    .keyspaces
                    .entry(name)
                    .or_insert_with(|| Keyspace { def, families: [].into() })
                    .families
                    .extend(families);
            }
            Ok(())
        })
        .await?;
        Ok(self.summarize(name.to_owned()))
    }

    pub(super) async fn clear_snapshots(
        &self,
        name: Option<&str>,
        keyspaces: &[String],
    ) -> Result<Vec<SnapshotSummary>> {
        let _guard = self.schema_lock.lock().await;
        // Backup scripts clear a name before they use it, so one that is not in use is no error.
        name.map(|name| self.check_exists(name).or_else(|_| check_name(name))).transpose()?;
        let named =
            self.get_local_admin()?.list_snapshots()?.into_iter().filter(|known| name.is_none_or(|name| name == known));
        let is_inside = |snapshot: &SnapshotSummary| {
            snapshot.fault.is_none() && snapshot.families.iter().all(|(keyspace, _)| keyspaces.contains(keyspace))
        };
        let to_delete =
            named.map(|name| self.summarize(name)).filter(|snapshot| keyspaces.is_empty() || is_inside(snapshot));
        to_delete
            .map(|snapshot| Ok(self.get_local_admin()?.clear_snapshot(&snapshot.name).map(|()| snapshot)?))
            .collect()
    }
}

fn check_name(name: &str) -> Result<()> {
    let is_plain = |letter: u8| letter.is_ascii_alphanumeric() || b"_-.:+@".contains(&letter);
    if name.is_empty() || name.len() > MAX_NAME_BYTES || name.starts_with('.') || !name.bytes().all(is_plain) {
        bail_invalid!("a snapshot's name is up to {MAX_NAME_BYTES} letters, digits and _-.:+@, and starts with no dot");
    }
    Ok(())
}
