//! Makes the `--schema` scripts take effect whole or not at all.
//!
//! While they run, the catalog records what they have made, and other servers do not see those keyspaces. One catalog
//! change then reveals them. If the server is killed before that, a later start discards them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::auth::Role;
use super::{Catalog, Db, DbError, Result, SYSTEM_KEYSPACES};
use crate::bail_invalid;
use crate::store::Store;

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);
/// A load with no heartbeat for this long is taken over.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(15);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct SchemaLoad {
    /// The process that runs the scripts.
    owner: Uuid,
    /// Grows with each of the owner's catalog changes.
    heartbeat: u64,
    keyspaces: BTreeSet<String>,
    /// Each role that the scripts have changed, as it was before. `None` if they created it.
    previous_users: BTreeMap<String, Option<Role>>,
}

pub enum SchemaLoadStart {
    Started,
    /// Scripts may drop and overwrite, so they never run where there could be data.
    Skipped {
        existing_keyspace: String,
    },
}

fn is_user_keyspace(name: &str) -> bool {
    !SYSTEM_KEYSPACES.contains(&name)
}

impl Catalog {
    fn find_user_keyspace(&self) -> Option<&String> {
        self.keyspaces.keys().find(|name| is_user_keyspace(name))
    }

    fn is_loaded_by(&self, instance_id: Uuid) -> bool {
        self.schema_load.as_ref().is_some_and(|load| load.owner == instance_id)
    }

    fn get_heartbeat(&self) -> Option<(Uuid, u64)> {
        self.schema_load.as_ref().map(|load| (load.owner, load.heartbeat))
    }

    /// The owner of a load sees only the keyspaces of its scripts, and other servers see only the rest.
    pub(super) fn hide_keyspaces_from(&mut self, instance_id: Uuid) {
        if let Some(load) = &self.schema_load {
            let is_hidden = |name: &String| load.keyspaces.contains(name) != (load.owner == instance_id);
            self.hidden_keyspaces
                .extend(self.keyspaces.extract_if(.., |name, _| is_user_keyspace(name) && is_hidden(name)));
        }
    }

    /// Prepares a changed copy of `old` for storage.
    pub(super) fn merge_hidden_keyspaces(&mut self, old: &Self, instance_id: Uuid) -> Result<()> {
        if let Some(load) = self.schema_load.as_mut().filter(|load| load.owner == instance_id) {
            load.heartbeat += 1;
            load.keyspaces = self.keyspaces.keys().filter(|name| is_user_keyspace(name)).cloned().collect();
            let (old_users, users) = (old.accounts.get_roles(), self.accounts.get_roles());
            // The change that starts a load may have undone another's.
            let names = old_users.keys().chain(users.keys()).filter(|_| old.is_loaded_by(instance_id));
            for name in names.filter(|name| old_users.get(*name) != users.get(*name)) {
                load.previous_users.entry(name.clone()).or_insert_with(|| old_users.get(name).cloned());
            }
        }
        for (name, keyspace) in std::mem::take(&mut self.hidden_keyspaces) {
            if self.keyspaces.keys().any(|other| other.eq_ignore_ascii_case(&name)) {
                bail_invalid!(
                    "keyspace {name} was created through another gateway, and --schema scripts have not finished"
                );
            }
            self.keyspaces.insert(name, keyspace);
        }
        Ok(())
    }

    /// Undoes the catalog changes of an unfinished load.
    pub(super) fn discard_schema_load(&mut self) {
        let Some(load) = self.schema_load.take() else { return };
        for keyspaces in [&mut self.keyspaces, &mut self.hidden_keyspaces] {
            keyspaces.retain(|name, _| !load.keyspaces.contains(name));
        }
        let mut users = self.accounts.get_roles().clone();
        users.retain(|name, _| !load.previous_users.contains_key(name));
        users.extend(load.previous_users.into_iter().filter_map(|(name, user)| Some((name, user?))));
        self.accounts.set_roles(users);
        self.revoke_grants_on_dropped();
    }
}

/// A server calls these before it accepts clients, so every catalog change that it makes meanwhile is a script's.
impl Db {
    /// Waits while another server is running its scripts.
    pub async fn begin_schema_load(&self) -> Result<SchemaLoadStart> {
        let (mut heartbeat, mut heartbeat_time) = (None, Instant::now());
        loop {
            self.refresh_catalog().await;
            let catalog = self.catalog.load_full();
            if catalog.is_loaded_by(self.instance_id) {
                self.is_loading_schema.store(true, Relaxed);
                return Ok(SchemaLoadStart::Started);
            }
            if let (None, Some(name)) = (&catalog.schema_load, catalog.find_user_keyspace()) {
                return Ok(SchemaLoadStart::Skipped { existing_keyspace: name.clone() });
            }
            if catalog.get_heartbeat() != heartbeat {
                if heartbeat.is_none() {
                    log::info!("waiting for the --schema scripts of another gateway");
                }
                (heartbeat, heartbeat_time) = (catalog.get_heartbeat(), Instant::now());
            }
            if heartbeat.is_some() && heartbeat_time.elapsed() < HEARTBEAT_TIMEOUT {
                tokio::time::sleep(POLL_INTERVAL).await;
                continue;
            }
            let mut take_ownership = |catalog: &mut Catalog| {
                if catalog.get_heartbeat() == heartbeat {
                    catalog.discard_schema_load();
                    let load = SchemaLoad { owner: self.instance_id, ..SchemaLoad::default() };
                    catalog.schema_load = catalog.find_user_keyspace().is_none().then_some(load);
                }
                Ok(())
            };
            self.change_catalog("dropped", &mut take_ownership).await?;
        }
    }

    /// Shows other servers that the scripts are still running, until the future is dropped.
    pub async fn send_schema_load_heartbeats(&self) {
        while self.store.is_shared() {
            tokio::time::sleep(HEARTBEAT_INTERVAL).await;
            if let Err(error) = self.change_catalog("dropped", &mut |_| Ok(())).await {
                log::warn!("cannot record the progress of the --schema scripts: {error}");
            }
        }
    }

    pub async fn commit_schema_load(&self) -> Result<()> {
        self.store.sync_commit_log()?;
        self.end_schema_load(|catalog| catalog.schema_load = None).await
    }

    pub async fn abort_schema_load(&self) -> Result<()> {
        self.end_schema_load(Catalog::discard_schema_load).await
    }

    async fn end_schema_load(&self, end: fn(&mut Catalog)) -> Result<()> {
        self.change_schema(|catalog| {
            end(catalog);
            Ok(())
        })
        .await?;
        self.is_loading_schema.store(false, Relaxed);
        Ok(())
    }

    /// Fences off an owner whose load has been taken over.
    pub(super) fn check_schema_load_owner(&self, catalog: &Catalog) -> Result<()> {
        if self.is_loading_schema.load(Relaxed) && !catalog.is_loaded_by(self.instance_id) {
            let seconds = HEARTBEAT_TIMEOUT.as_secs();
            let why = format!("this gateway stalled for {seconds} s, so another has taken over the --schema scripts");
            return Err(DbError::TimedOut(why));
        }
        Ok(())
    }
}
