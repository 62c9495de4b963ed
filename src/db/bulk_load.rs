//! What a loader that writes a store's files itself needs from the catalog. No client may be connected.

use std::sync::Arc;

use super::auth::Roles;
use super::{Catalog, ColumnFamily, Db, Keyspace, Result, SYSTEM_KEYSPACES, family_rules};
use crate::model::partitioner::Partitioner;
use crate::model::schema::{ColumnFamilyDef, KeyspaceDef};

/// Checks the rules for a new family that do not depend on other families.
pub fn check_family_definition(def: &ColumnFamilyDef) -> Result<()> {
    family_rules::check(def.clone(), None, &Catalog::create_first(Partitioner::default())).map(drop)
}

impl Db {
    /// Replaces all keyspaces and roles in one catalog change. The families and their indexes start empty.
    pub async fn replace_catalog(
        &self,
        keyspaces: &[KeyspaceDef],
        families: &[ColumnFamilyDef],
        roles: &Roles,
    ) -> Result<()> {
        let result = self.change_schema(|catalog| {
            catalog.keyspaces.retain(|name, _| SYSTEM_KEYSPACES.contains(&name.as_str()));
            catalog.keyspaces.extend(keyspaces.iter().map(|def| (def.name.clone(), Keyspace::empty(def.clone()))));
            families.iter().try_for_each(|def| self.put_new_family(catalog, def.clone()))?;
            catalog.accounts.set_roles(roles.clone());
            Ok(())
        });
        result.await.map(drop)
    }

    pub fn get_family(&self, keyspace: &str, name: &str) -> Result<Arc<ColumnFamily>> {
        self.catalog.load().keyspace(keyspace)?.family(name).cloned()
    }
}
