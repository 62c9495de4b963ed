//! Schema changes and truncation. Each is one durable step, and waits for the disk.
//!
//! Dropping a family drops its tables, and truncating it gives it new ones. A write that raced with
//! either goes to the old tables, as if it had come first.
//!
//! Clients compare the texts of the errors about an existing or a missing object, so those are Cassandra 1.2's.

use uuid::Uuid;

use super::auth::Permission;
use super::backoff::ConflictBackoff;
use super::catalog::SYSTEM;
use super::{
    AccessLevel, Catalog, ColumnFamily, CreatorGrants, Db, DbError, Keyspace, KeyspaceRequest, RequiredPermission,
    Result, Session, family_rules,
};
use crate::model::schema::ColumnFamilyDef;
use crate::model::table_options::get_cql_only_options;
use crate::store::{Store, TableId};
use crate::{bail_configuration, bail_invalid};

/// The methods that change the schema return its new version.
impl Session {
    pub async fn add_keyspace(
        &self,
        request: KeyspaceRequest,
        families: Vec<ColumnFamilyDef>,
        creator_grants: CreatorGrants,
    ) -> Result<String> {
        self.check_keyspace_change(&request.name, Permission::Create)?;
        self.db
            .change_schema(|catalog| {
                if let Some(other) = catalog.keyspaces.keys().find(|other| other.eq_ignore_ascii_case(&request.name)) {
                    let why = format!(
                        "Keyspace names must be case-insensitively unique (\"{}\" conflicts with \"{other}\")",
                        request.name
                    );
                    if *other != request.name {
                        bail_invalid!("{why}");
                    }
                    return Err(DbError::AlreadyExists {
                        why,
                        subject: Some([request.name.clone(), String::new()].into()),
                    });
                }
                let def = request.clone().check(None)?;
                if let Some(stray) = families.iter().find(|family| family.keyspace != def.name) {
                    bail_invalid!("column family {:.100} names another keyspace than {}", stray.name, def.name);
                }
                catalog.keyspaces.insert(def.name.clone(), Keyspace::empty(def));
                self.grant_to_creator(catalog, &[&request.name], creator_grants);
                families.iter().try_for_each(|family| self.db.put_new_family(catalog, family.clone()))
            })
            .await
    }

    pub async fn update_keyspace(&self, request: KeyspaceRequest, families: &[ColumnFamilyDef]) -> Result<String> {
        self.check_keyspace_change(&request.name, Permission::Alter)?;
        if !families.is_empty() {
            bail_invalid!("a keyspace update must not contain any column family definitions");
        }
        self.db
            .change_schema(|catalog| {
                let mut keyspace = catalog.keyspace(&request.name)?.clone();
                keyspace.def = request.clone().check(Some(&keyspace.def))?.into();
                catalog.keyspaces.insert(keyspace.def.name.clone(), keyspace);
                Ok(())
            })
            .await
    }

    pub async fn drop_keyspace(&self, name: &str) -> Result<String> {
        self.check_keyspace_change(name, Permission::Drop)?;
        self.db
            .change_schema(|catalog| {
                if catalog.keyspaces.remove(name).is_none() {
                    bail_configuration!("Cannot drop non existing keyspace '{name:.100}'.");
                }
                Ok(())
            })
            .await
    }

    /// As in Cassandra, the session needs a keyspace, yet the definition says which one is meant.
    pub async fn add_family(&self, def: ColumnFamilyDef) -> Result<String> {
        self.keyspace_name()?;
        self.create_family(def, CreatorGrants::None).await
    }

    pub async fn create_family(&self, def: ColumnFamilyDef, creator_grants: CreatorGrants) -> Result<String> {
        self.check_family_change(&def.keyspace, &def.name, Permission::Create)?;
        self.db
            .change_schema(|catalog| {
                let ColumnFamilyDef { keyspace, name, .. } = &def;
                let Some(Keyspace { families, .. }) = catalog.keyspaces.get(keyspace) else {
                    bail_configuration!(
                        "Cannot add column family '{name:.100}' to non existing keyspace '{keyspace:.100}'."
                    )
                };
                if families.contains_key(name) {
                    let why =
                        format!("Cannot add already existing column family \"{name}\" to keyspace \"{keyspace}\"");
                    return Err(DbError::AlreadyExists {
                        why,
                        subject: Some([def.keyspace.clone(), def.name.clone()].into()),
                    });
                }
                self.grant_to_creator(catalog, &[keyspace, name], creator_grants);
                self.db.put_new_family(catalog, def.clone())
            })
            .await
    }

    /// Replaces the definition with one from Thrift, which cannot say all that CQL can.
    pub async fn update_family(&self, new: ColumnFamilyDef) -> Result<String> {
        if self.catalog()?.keyspace(&new.keyspace).and_then(|keyspace| keyspace.family(&new.name)).is_err() {
            bail_invalid!("Could not find column family definition to modify.");
        }
        self.alter_family(&new.keyspace, &new.name, |def| {
            if def.storage.is_sparse() {
                bail_invalid!("{} is a CQL 3 table, which only CQL 3 can alter", def.name);
            }
            let old = std::mem::replace(def, new.clone());
            for option in get_cql_only_options() {
                if let Some(value) = option.get_value(&old) {
                    option.set_value(def, value);
                }
            }
            def.settings.key_alias = def.settings.key_alias.take().or(old.settings.key_alias);
            def.aliases = old.aliases;
            Ok(())
        })
        .await
    }

    /// A new index is complete when this returns.
    pub async fn alter_family(
        &self,
        keyspace: &str,
        name: &str,
        change: impl Fn(&mut ColumnFamilyDef) -> Result<()> + Send + Sync,
    ) -> Result<String> {
        self.check_family_change(keyspace, name, Permission::Alter)?;
        self.db.alter_family(keyspace, name, &change).await
    }

    /// Without a keyspace, it is the session's.
    pub async fn drop_family(&self, keyspace: Option<&str>, name: &str) -> Result<String> {
        let keyspace = keyspace.map_or_else(|| self.keyspace_name(), Ok)?;
        self.check_family_change(keyspace, name, Permission::Drop)?;
        self.db
            .change_schema(|catalog| {
                catalog.keyspace(keyspace)?.family(name)?;
                catalog.keyspaces.get_mut(keyspace).and_then(|keyspace| keyspace.families.remove(name));
                Ok(())
            })
            .await
    }

    pub async fn truncate(&self, keyspace: Option<&str>, name: &str) -> Result<()> {
        self.db
            .change_catalog("truncated", &mut |catalog| {
                let (_, family) = self.family(catalog, keyspace, name, AccessLevel::Write)?;
                catalog.put(self.db.empty_family(family.def.clone()));
                Ok(())
            })
            .await
    }

    pub(super) fn check_keyspace_change(&self, keyspace: &str, permission: Permission) -> Result<()> {
        self.check_modifiable(keyspace, RequiredPermission::Keyspaces { keyspace, permission })
    }

    pub(super) fn check_family_change(&self, keyspace: &str, family: &str, permission: Permission) -> Result<()> {
        self.check_modifiable(keyspace, RequiredPermission::Schema { keyspace, family, permission })
    }

    fn check_modifiable(&self, keyspace: &str, required_permission: RequiredPermission<'_>) -> Result<()> {
        self.authorize(required_permission)?;
        if keyspace.eq_ignore_ascii_case(SYSTEM) {
            bail_invalid!("system keyspace is not user-modifiable");
        }
        Ok(())
    }
}

type ColumnFamilyChange<'a> = dyn Fn(&mut ColumnFamilyDef) -> Result<()> + Sync + 'a;

impl Db {
    pub(super) async fn change_schema(
        &self,
        change: impl Fn(&mut Catalog) -> Result<()> + Send + Sync,
    ) -> Result<String> {
        let version = Uuid::new_v4();
        self.change_catalog("dropped", &mut |catalog| change(catalog).map(|()| catalog.version = version)).await?;
        Ok(version.to_string())
    }

    /// `change` runs again if another server commits first. `reason` names the snapshot of any data that it discards.
    pub(super) async fn change_catalog(
        &self,
        reason: &str,
        change: &mut (dyn FnMut(&mut Catalog) -> Result<()> + Send),
    ) -> Result<()> {
        let (_lock, mut backoff) = (self.schema_lock.lock().await, ConflictBackoff::default());
        loop {
            self.refresh_catalog().await;
            let old = self.catalog.load_full();
            self.check_schema_load_owner(&old)?;
            let mut catalog = Catalog::clone(&old);
            change(&mut catalog)?;
            catalog.merge_hidden_keyspaces(&old, self.instance_id)?;
            catalog.revoke_grants_on_dropped();
            self.snapshot_discarded(&old, &catalog, reason)?;
            match catalog.commit(&self.store).await {
                Err(error) if backoff.should_retry(&error).await => {}
                result => return result.map(|()| self.install(catalog)),
            }
        }
    }

    async fn alter_family(&self, keyspace: &str, name: &str, change: &ColumnFamilyChange<'_>) -> Result<String> {
        let mut started = Vec::new();
        let result = self.build_indexes_and_alter(keyspace, name, change, &mut started).await;
        if result.is_err() && !started.is_empty() {
            let mut remove_unfinished = |catalog: &mut Catalog| {
                catalog.remove_indexes(|index| !index.is_ready && started.contains(&index.table.get_id()));
                Ok(())
            };
            if let Err(error) = self.change_catalog("dropped", &mut remove_unfinished).await {
                log::warn!("cannot drop the unfinished index of {keyspace}.{name}: {error}");
            }
        }
        result
    }

    /// A change that needs new indexes first commits only those, as unfinished, and builds them without the schema
    /// lock. It is then derived again from the latest catalog. `started` receives those indexes' ids.
    async fn build_indexes_and_alter(
        &self,
        keyspace: &str,
        name: &str,
        change: &ColumnFamilyChange<'_>,
        started: &mut Vec<TableId>,
    ) -> Result<String> {
        let (version, mut built) = (Uuid::new_v4(), Vec::new());
        loop {
            let mut pending = None;
            let mut alter = |catalog: &mut Catalog| {
                let mut family = ColumnFamily::clone(catalog.keyspace(keyspace)?.family(name)?);
                let mut def = family.def.clone();
                change(&mut def)?;
                let def = family_rules::check(def, Some(&family.def), catalog)?;
                let mut indexes = self.indexes_for(&def, &family.indexes);
                indexes.iter_mut().for_each(|index| index.is_ready |= built.contains(&index.table.get_id()));
                let unfinished: Vec<_> = indexes.iter().filter(|index| !index.is_ready).cloned().collect();
                if unfinished.is_empty() {
                    (pending, catalog.version) = (None, version);
                    catalog.put(ColumnFamily::new(def, family.table, indexes));
                } else {
                    let added: Vec<_> = unfinished.iter().filter(|index| !family.has_index(index)).cloned().collect();
                    family.indexes.extend(added);
                    started.extend(unfinished.iter().map(|index| index.table.get_id()));
                    pending = Some((family.clone(), unfinished));
                    catalog.put(family);
                }
                Ok(())
            };
            self.change_catalog("dropped", &mut alter).await?;
            let Some((family, indexes)) = pending else { return Ok(version.to_string()) };
            if Box::pin(self.build_indexes(&family, &indexes)).await? {
                built.extend(indexes.iter().map(|index| index.table.get_id()));
            }
        }
    }

    /// Replaces every index with one that is built from the data.
    pub async fn rebuild_indexes(&self) -> Result<()> {
        let old = self.catalog.load_full();
        let mut remove_all = |catalog: &mut Catalog| {
            catalog.remove_indexes(|_| true);
            Ok(())
        };
        self.change_catalog("dropped", &mut remove_all).await?;
        for family in old.families().filter(|family| !family.indexes.is_empty()) {
            self.alter_family(&family.def.keyspace, &family.def.name, &|_| Ok(())).await?;
        }
        Ok(())
    }

    pub(super) fn put_new_family(&self, catalog: &mut Catalog, def: ColumnFamilyDef) -> Result<()> {
        let def = family_rules::check(def, None, catalog)?;
        catalog.put(self.empty_family(def));
        Ok(())
    }

    fn empty_family(&self, def: ColumnFamilyDef) -> ColumnFamily {
        let mut indexes = self.indexes_for(&def, &[]);
        indexes.iter_mut().for_each(|index| index.is_ready = true);
        ColumnFamily::new(def, self.store.create_table(), indexes)
    }
}
