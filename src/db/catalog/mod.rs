//! The schema at one moment, tied to the tables that hold its data. It is never changed in place.

mod storage;

use std::collections::BTreeMap;
use std::sync::Arc;

use uuid::Uuid;

use super::Result;
use super::activity::Activity;
use super::auth::Accounts;
use super::index::ValueSource;
use super::schema_load::SchemaLoad;
use crate::bail_invalid;
use crate::model::kinds::TableStorage;
use crate::model::layout::Layout;
use crate::model::ordered::{SmallBytes, compare_names};
use crate::model::partitioner::Partitioner;
use crate::model::schema::{ColumnFamilyDef, KeyspaceDef, OptionMap, Strategy};
use crate::model::types::{Type, composite};
use crate::store::TableHandle;

pub const SYSTEM: &str = "system";
pub(super) const SYSTEM_AUTH: &str = "system_auth";
const SYSTEM_TRACES: &str = "system_traces";
/// They describe a cluster and its users, not the application.
pub const SYSTEM_KEYSPACES: [&str; 3] = [SYSTEM, SYSTEM_AUTH, SYSTEM_TRACES];

#[derive(Clone)]
pub struct Catalog {
    pub partitioner: Partitioner,
    pub host_id: Uuid,
    /// Changes with the schema.
    pub version: Uuid,
    /// Grows with each change, of any kind. Only a cluster stores it.
    pub(super) revision: i64,
    pub keyspaces: BTreeMap<String, Keyspace>,
    pub(super) accounts: Accounts,
    /// Set while `--schema` scripts run.
    pub(super) schema_load: Option<SchemaLoad>,
    /// The keyspaces that this server must not see until then.
    pub(super) hidden_keyspaces: BTreeMap<String, Keyspace>,
}

#[derive(Clone)]
pub struct Keyspace {
    pub def: Arc<KeyspaceDef>,
    pub families: BTreeMap<String, Arc<ColumnFamily>>,
}

#[derive(Clone)]
pub struct ColumnFamily {
    pub def: ColumnFamilyDef,
    pub layout: Arc<Layout>,
    pub table: TableHandle,
    /// Of the declared columns, sorted by stored name.
    validators: Vec<(SmallBytes, Type)>,
    pub(super) indexes: Vec<Index>,
    pub(super) activity: Arc<Activity>,
}

/// An index: a table with a row for each value, and in it a cell for each CQL row that has it.
#[derive(Clone)]
pub(super) struct Index {
    /// Its stored name, which follows `prefix_component_count` parts of a composite name.
    pub column: SmallBytes,
    pub prefix_component_count: usize,
    pub validator: Type,
    pub source: ValueSource,
    pub table: TableHandle,
    /// While it is being built, writes keep it up, but it is not queried.
    pub is_ready: bool,
}

impl ColumnFamily {
    pub(super) fn new(def: ColumnFamilyDef, table: TableHandle, indexes: Vec<Index>) -> Self {
        let declared = def.columns.iter();
        let validators = declared.filter_map(|column| Some((def.stored_name(&column.name)?, column.validator.clone())));
        let layout = Layout::from_definition(&def).into();
        Self {
            validators: BTreeMap::from_iter(validators).into_iter().collect(),
            def,
            layout,
            table,
            indexes,
            activity: Arc::default(),
        }
    }

    /// As in Cassandra 1.2, Thrift's clients are not told of tables that they would misread.
    pub fn is_described(&self) -> bool {
        self.def.storage.is_compact() || self.def.columns.is_empty()
    }

    /// The part of a cell's encoded name that a declared column would be known by.
    #[inline]
    fn column_of<'n>(&self, encoded_name: &'n [u8]) -> &'n [u8] {
        let TableStorage::Sparse { clustering_column_count } = self.def.storage else { return encoded_name };
        let rest = composite::split_encoded(encoded_name, clustering_column_count).unwrap_or_default().1;
        composite::split_encoded(rest, 1).unwrap_or_default().0
    }

    #[inline]
    pub fn declared_validator(&self, encoded_name: &[u8]) -> Option<&Type> {
        self.find_column_type(self.column_of(encoded_name)).map(Type::cell_type)
    }

    #[inline]
    fn find_column_type(&self, stored_name: &[u8]) -> Option<&Type> {
        let index = self.validators.binary_search_by(|(name, _)| compare_names(name, stored_name)).ok()?;
        Some(&self.validators[index].1)
    }

    #[inline]
    pub fn validator(&self, encoded_name: &[u8]) -> &Type {
        self.declared_validator(encoded_name).unwrap_or(&self.def.default_validator)
    }

    pub(super) fn is_indexed(&self, encoded_name: &[u8]) -> bool {
        self.indexes.iter().any(|index| index.column[..] == *self.column_of(encoded_name))
    }

    pub(super) fn has_index(&self, index: &Index) -> bool {
        self.indexes.iter().any(|own| own.table.get_id() == index.table.get_id())
    }

    /// Returns the table of its data, then those of its indexes.
    pub fn get_tables(&self) -> impl Iterator<Item = &TableHandle> {
        [&self.table].into_iter().chain(self.indexes.iter().map(|index| &index.table))
    }
}

impl Keyspace {
    pub(super) fn empty(def: KeyspaceDef) -> Self {
        Self { def: def.into(), families: BTreeMap::new() }
    }

    #[inline]
    pub fn family(&self, name: &str) -> Result<&Arc<ColumnFamily>> {
        // Clients look for these words.
        self.families.get(name).map_or_else(|| bail_invalid!("unconfigured columnfamily {name:.100}"), Ok)
    }
}

impl Catalog {
    #[inline]
    pub fn keyspace(&self, name: &str) -> Result<&Keyspace> {
        self.keyspaces.get(name).map_or_else(|| bail_invalid!("Keyspace {name:.100} does not exist"), Ok)
    }

    pub fn families(&self) -> impl Iterator<Item = &Arc<ColumnFamily>> {
        self.keyspaces.values().flat_map(|keyspace| keyspace.families.values())
    }

    /// Adds a family to its keyspace, in place of any of that name, whose counts it takes over.
    pub(super) fn put(&mut self, mut family: ColumnFamily) {
        if let Some(keyspace) = self.keyspaces.get_mut(&family.def.keyspace) {
            if let Some(old) = keyspace.families.get(&family.def.name) {
                family.activity = old.activity.clone();
            }
            keyspace.families.insert(family.def.name.clone(), family.into());
        }
    }

    pub(super) fn add_system_keyspace(&mut self, name: &str) {
        let (strategy, strategy_options) = match name {
            SYSTEM => (Strategy::Local, OptionMap::new()),
            _ => (Strategy::Simple, OptionMap::from([("replication_factor".into(), "1".into())])),
        };
        let def =
            KeyspaceDef { name: name.into(), strategy, strategy_options, durable_writes: true, user_types: [].into() };
        self.keyspaces.entry(name.into()).or_insert_with(|| Keyspace::empty(def));
    }

    /// Returns this catalog's version of a family from another, unless it has been dropped or truncated.
    pub(super) fn find_current_family(&self, old: &ColumnFamily) -> Option<&ColumnFamily> {
        let current = self.keyspaces.get(&old.def.keyspace)?.families.get(&old.def.name)?;
        (current.table.get_id() == old.table.get_id()).then_some(current)
    }

    pub(super) fn get_tables(&self) -> Vec<&TableHandle> {
        self.families().flat_map(|family| family.get_tables()).collect()
    }

    fn get_families_mut(&mut self) -> impl Iterator<Item = &mut Arc<ColumnFamily>> {
        self.keyspaces.values_mut().flat_map(|keyspace| keyspace.families.values_mut())
    }

    pub(super) fn replace_tables(&mut self, replace: impl Fn(&TableHandle) -> TableHandle) {
        for family in self.get_families_mut().map(Arc::make_mut) {
            family.table = replace(&family.table);
            family.indexes.iter_mut().for_each(|index| index.table = replace(&index.table));
        }
    }

    pub(super) fn remove_indexes(&mut self, should_remove: impl Fn(&Index) -> bool) {
        for family in self.get_families_mut().filter(|family| family.indexes.iter().any(&should_remove)) {
            Arc::make_mut(family).indexes.retain(|index| !should_remove(index));
        }
    }

    pub(super) fn remove_unfinished_indexes(&mut self) {
        self.remove_indexes(|index| !index.is_ready);
    }

    /// The counts of each family are this server's own, and outlast a catalog that is read anew.
    pub(super) fn inherit_activity(&mut self, old: &Self) {
        for family in self.get_families_mut() {
            if let Ok(old) = old.keyspace(&family.def.keyspace).and_then(|keyspace| keyspace.family(&family.def.name)) {
                Arc::make_mut(family).activity = old.activity.clone();
            }
        }
    }
}
