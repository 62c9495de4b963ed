//! The catalog as a store keeps it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Catalog, ColumnFamily, Index, Keyspace, SYSTEM, SYSTEM_KEYSPACES, SYSTEM_TRACES};
use crate::db::auth::Accounts;
use crate::db::index::ValueSource;
use crate::db::schema_load::SchemaLoad;
use crate::db::{DbError, Result};
use crate::model::ordered::SmallBytes;
use crate::model::partitioner::Partitioner;
use crate::model::schema::{ColumnFamilyDef, KeyspaceDef};
use crate::model::types::Type;
use crate::store::*;

impl Catalog {
    pub(in crate::db) fn create_first(partitioner: Partitioner) -> Self {
        let mut catalog = Self {
            partitioner,
            host_id: Uuid::new_v4(),
            version: Uuid::new_v4(),
            revision: 0,
            keyspaces: [].into(),
            accounts: Accounts::default(),
            schema_load: None,
            hidden_keyspaces: [].into(),
        };
        catalog.add_system_keyspace(SYSTEM);
        catalog.add_system_keyspace(SYSTEM_TRACES);
        catalog
    }

    /// Reads the store's catalog, or gives it a first one.
    pub(in crate::db) async fn load(store: &AnyStore, partitioner: Option<Partitioner>) -> Result<Self> {
        let stored = match store.load_catalog(0).await? {
            Some(stored) => stored,
            None => {
                let mut first = Self::create_first(partitioner.unwrap_or_default());
                match first.commit(store).await {
                    // Another server is starting too.
                    Err(conflict @ DbError::Store(StoreError::Conflict)) => {
                        store.load_catalog(0).await?.ok_or(conflict)?
                    }
                    result => return result.map(|()| first),
                }
            }
        };
        let mut catalog = Self::parse(&stored, |id, definition| store.open_table(id, definition))?;
        if let Some(requested) = partitioner.filter(|&requested| requested != catalog.partitioner) {
            let reason = format!("its rows are in the order of {}, not {requested}", catalog.partitioner);
            return Err(StoreError::DirectoryRejected { path: stored.origin, reason }.into());
        }
        let has_unfinished_index = catalog.families().flat_map(|family| &family.indexes).any(|index| !index.is_ready);
        if !store.is_shared() && (has_unfinished_index || catalog.schema_load.is_some()) {
            // A crash interrupted them. This drops their tables, or on a full disk a later commit does.
            catalog.remove_unfinished_indexes();
            catalog.discard_schema_load();
            match catalog.commit(store).await {
                Err(DbError::Store(error)) if error.is_out_of_space() => {}
                result => result?,
            }
        }
        Ok(catalog)
    }

    /// Stores it as the next revision, and drops every table that it does not have.
    pub(in crate::db) async fn commit(&mut self, store: &AnyStore) -> Result<()> {
        store.commit_catalog(self.to_change()).await?;
        self.revision += 1;
        Ok(())
    }

    pub(in crate::db) fn to_change(&self) -> CatalogChange<'_> {
        let is_builtin = |keyspace: &Keyspace| SYSTEM_KEYSPACES.contains(&&*keyspace.def.name);
        let keyspaces =
            self.keyspaces.values().filter(|keyspace| !is_builtin(keyspace) || !keyspace.families.is_empty());
        let tables = self.families().flat_map(|family| {
            let get_definition = |position| TableDefinition { family: &family.def, is_index: position > 0 };
            family.get_tables().enumerate().map(move |(position, table)| (table, get_definition(position)))
        });
        CatalogChange {
            json: self.to_json(),
            base_revision: self.revision,
            keyspaces: keyspaces.map(|keyspace| &*keyspace.def).collect(),
            tables: tables.collect(),
        }
    }

    pub(in crate::db) fn to_json(&self) -> CatalogJson {
        let families = self.families().map(|family| StoredColumnFamily {
            def: &family.def,
            table_id: family.table.get_id(),
            indexes: (family.indexes.iter().filter(|index| index.is_ready))
                .map(|index| (hex::encode(&index.column), index.table.get_id()))
                .collect(),
            building: (family.indexes.iter().filter(|index| !index.is_ready))
                .map(|index| (hex::encode(&index.column), index.validator.clone(), index.table.get_id()))
                .collect(),
            sources: (family.indexes.iter().filter(|index| index.source != ValueSource::Cell))
                .map(|index| (index.table.get_id(), index.source))
                .collect(),
        });
        let stored = Stored {
            partitioner: self.partitioner,
            host_id: self.host_id,
            version: self.version,
            keyspaces: self.keyspaces.values().map(|keyspace| keyspace.def.clone()).collect(),
            families: families.collect(),
            accounts: self.accounts.clone(),
            schema_load: self.schema_load.clone(),
        };
        serde_json::value::to_raw_value(&stored).expect("every map in the catalog has text keys")
    }

    pub(in crate::db) fn parse(
        stored: &StoredCatalog,
        open_table: impl Fn(TableId, TableDefinition<'_>) -> Option<TableHandle>,
    ) -> Result<Self> {
        let catalog = Self::from_json(&stored.json, &open_table)
            .map_err(|detail| StoreError::Corruption { path: stored.origin.clone(), detail })?;
        Ok(Self { revision: stored.revision, ..catalog })
    }

    fn from_json(
        json: &CatalogJson,
        open_table: &dyn Fn(TableId, TableDefinition<'_>) -> Option<TableHandle>,
    ) -> std::result::Result<Self, String> {
        let Stored { partitioner, host_id, version, keyspaces, families, accounts, schema_load } =
            serde_json::from_str::<Stored<ColumnFamilyDef>>(json.get()).map_err(|error| error.to_string())?;
        let keyspaces = keyspaces.into_iter().map(|def| (def.name.clone(), Keyspace { def, families: [].into() }));
        let (keyspaces, hidden_keyspaces) = (keyspaces.collect(), [].into());
        let mut catalog =
            Self { partitioner, host_id, version, revision: 0, keyspaces, accounts, schema_load, hidden_keyspaces };
        let open_table = |id, family: &ColumnFamilyDef, is_index| {
            open_table(id, TableDefinition { family, is_index }).ok_or_else(|| format!("it lists no tree {id}"))
        };
        for stored in families {
            let table = open_table(stored.table_id, &stored.def, false)?;
            let mut family = ColumnFamily::new(stored.def, table, Vec::new());
            let ready = stored.indexes.into_iter().map(|(column, id)| (column, None, id));
            for (column, building, id) in
                ready.chain(stored.building.into_iter().map(|(name, data_type, id)| (name, Some(data_type), id)))
            {
                let column = SmallBytes::from(hex::decode(column).map_err(|error| error.to_string())?);
                let (is_ready, prefix_component_count) =
                    (building.is_none(), family.def.storage.get_prefix_component_count());
                let find_key_type = || {
                    let key_column = family.layout.primary_key().iter().find(|other| other.stored_name == column)?;
                    Some(&key_column.data_type)
                };
                let validator = building.or_else(|| family.find_column_type(&column).or_else(find_key_type).cloned());
                let validator = validator.ok_or("it has an index on no column")?;
                let table = open_table(id, &family.def, true)?;
                let source = stored.sources.get(&id).copied().unwrap_or_default();
                family.indexes.push(Index { column, prefix_component_count, validator, source, table, is_ready });
            }
            catalog.put(family);
        }
        Ok(catalog)
    }
}

#[derive(Serialize, Deserialize)]
struct Stored<Def> {
    partitioner: Partitioner,
    host_id: Uuid,
    version: Uuid,
    keyspaces: Vec<Arc<KeyspaceDef>>,
    families: Vec<StoredColumnFamily<Def>>,
    #[serde(default, skip_serializing_if = "Accounts::is_empty")]
    accounts: Accounts,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    schema_load: Option<SchemaLoad>,
}

#[derive(Serialize, Deserialize)]
struct StoredColumnFamily<Def> {
    def: Def,
    #[serde(rename = "tree")]
    table_id: u64,
    /// The table of each index, by its column's encoded name in hex.
    indexes: BTreeMap<String, u64>,
    /// The column, type and table of each index that is being built, so that other gateways keep it up.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    building: Vec<(String, Type, u64)>,
    /// By table, for the indexes on collections and on primary key columns.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    sources: BTreeMap<u64, ValueSource>,
}
