//! Definitions of keyspaces and column families, as they are stored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::kinds::{ColumnPart, TableKind, TableStorage};
use super::ordered::SmallBytes;
pub use super::table_options::Settings;
use super::types::Type;

pub type OptionMap = BTreeMap<String, String>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KeyspaceDef {
    pub name: String,
    pub strategy: Strategy,
    pub strategy_options: OptionMap,
    /// Stored and echoed only: every write is logged.
    pub durable_writes: bool,
    /// Each is a [`Type::User`], under its name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub user_types: BTreeMap<String, Type>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Strategy {
    Simple,
    OldNetworkTopology,
    NetworkTopology,
    /// Only for the `system` keyspace.
    Local,
}

impl Strategy {
    pub const ALL: [Self; 4] = [Self::Simple, Self::OldNetworkTopology, Self::NetworkTopology, Self::Local];
    pub const PACKAGE: &str = "org.apache.cassandra.locator.";

    pub fn simple_name(self) -> String {
        format!("{self:?}Strategy")
    }

    pub fn class_name(self) -> String {
        format!("{}{}", Self::PACKAGE, self.simple_name())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ColumnFamilyDef {
    pub keyspace: String,
    pub name: String,
    pub comparator: Type,
    /// Set for super column families only.
    pub subcomparator: Option<Type>,
    pub key_validator: Type,
    pub default_validator: Type,
    pub columns: Vec<ColumnDef>,
    /// The columns of a CQL 3 table's primary key that have an index, under their aliases.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub indexed_key_columns: Vec<ColumnDef>,
    pub gc_grace_seconds: i32,
    pub replicate_on_write: bool,
    pub settings: Settings,
    #[serde(rename = "record_depth", default, skip_serializing_if = "TableStorage::is_compact")]
    pub storage: TableStorage,
    #[serde(default, skip_serializing_if = "Aliases::is_empty")]
    pub aliases: Aliases,
}

/// CQL 3's names for what Thrift has none for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Aliases {
    /// Of the parts of a composite key. A simple key's is `key_alias`, which Thrift sees too.
    pub key: Vec<String>,
    pub clustering: Vec<String>,
    /// Of a compact table's value. If it is empty, the table has no such column.
    pub value: Option<String>,
}

impl Aliases {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl ColumnFamilyDef {
    /// A standard family with Cassandra's defaults.
    pub fn new(keyspace: &str, name: &str) -> Self {
        Self {
            keyspace: keyspace.to_owned(),
            name: name.to_owned(),
            comparator: Type::Bytes,
            subcomparator: None,
            key_validator: Type::Bytes,
            default_validator: Type::Bytes,
            columns: Vec::new(),
            indexed_key_columns: Vec::new(),
            gc_grace_seconds: 864_000,
            replicate_on_write: true,
            settings: Settings::default(),
            storage: TableStorage::Compact,
            aliases: Aliases::default(),
        }
    }

    pub fn get_kind(&self) -> TableKind {
        let has_clustering_columns = self.is_super()
            || matches!(self.comparator, Type::Composite(_))
            || self.columns.is_empty()
            || !self.aliases.clustering.is_empty();
        match self.storage {
            TableStorage::Sparse { .. } => TableKind::Sparse,
            TableStorage::Compact if has_clustering_columns => TableKind::Dense,
            TableStorage::Compact => TableKind::StaticCompact,
        }
    }

    pub fn is_super(&self) -> bool {
        self.subcomparator.is_some()
    }

    pub fn column_type(&self) -> &'static str {
        if self.is_super() { "Super" } else { "Standard" }
    }

    pub fn is_counter(&self) -> bool {
        matches!(self.default_validator, Type::Counter)
    }

    /// The type of the names that have values: columns, or subcolumns.
    pub fn column_comparator(&self) -> &Type {
        self.subcomparator.as_ref().unwrap_or(&self.comparator)
    }

    /// The type of the names of the declared columns.
    pub fn declared_comparator(&self) -> &Type {
        if self.storage.is_compact() { self.column_comparator() } else { &Type::Utf8 }
    }

    /// What a declared column's cells have in their stored names, after the CQL row's part.
    pub fn stored_name(&self, declared: &[u8]) -> Option<SmallBytes> {
        if self.storage.is_compact() {
            return self.column_comparator().sort_key(declared);
        }
        let mut stored = SmallBytes::new();
        Type::Utf8.encode_component(declared, &mut stored);
        Some(stored)
    }

    pub fn has_static_columns(&self) -> bool {
        self.columns.iter().any(|column| column.is_static)
    }

    pub fn get_types_mut(&mut self) -> impl Iterator<Item = &mut Type> {
        let own_types = [&mut self.comparator, &mut self.key_validator, &mut self.default_validator];
        own_types
            .into_iter()
            .chain(&mut self.subcomparator)
            .chain(self.columns.iter_mut().chain(&mut self.indexed_key_columns).map(|column| &mut column.validator))
    }

    pub fn get_indexed_columns(&self) -> impl Iterator<Item = &ColumnDef> {
        self.columns.iter().chain(&self.indexed_key_columns).filter(|column| column.indexed)
    }

    pub fn get_indexed_columns_mut(&mut self) -> impl Iterator<Item = &mut ColumnDef> {
        self.columns.iter_mut().chain(&mut self.indexed_key_columns).filter(|column| column.indexed)
    }

    /// Gives a CQL 3 table's comparator a last part for the elements of its collections, if it has any.
    pub fn declare_collections(&mut self) {
        let collections = self.columns.iter().filter(|column| column.validator.is_collection());
        let collections: BTreeMap<_, _> =
            collections.map(|column| (column.name.clone(), column.validator.clone())).collect();
        if let (TableStorage::Sparse { clustering_column_count }, Type::Composite(parts)) =
            (self.storage, &mut self.comparator)
        {
            parts.truncate(clustering_column_count + 1);
            parts.extend((!collections.is_empty()).then_some(Type::Elements(collections)));
        }
    }

    pub fn key_aliases(&self) -> &[String] {
        if self.aliases.key.is_empty() { self.settings.key_alias.as_slice() } else { &self.aliases.key }
    }

    pub fn set_key_aliases(&mut self, mut names: Vec<String>) {
        self.settings.key_alias = if names.len() == 1 { names.pop() } else { None };
        self.aliases.key = names;
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ColumnDef {
    #[serde(with = "hex")]
    pub name: Vec<u8>,
    pub validator: Type,
    /// Whether it has a KEYS index.
    pub indexed: bool,
    /// In a request, `None` asks for the default name.
    pub index_name: Option<String>,
    pub index_options: Option<OptionMap>,
    /// Whether all CQL rows of a partition share one value.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_static: bool,
}

impl ColumnDef {
    pub fn new(name: &[u8], validator: Type) -> Self {
        Self { name: name.into(), validator, indexed: false, index_name: None, index_options: None, is_static: false }
    }

    pub fn get_indexed_part(&self) -> Option<ColumnPart> {
        let has_option = |part: &ColumnPart| {
            self.index_options.as_ref().zip(part.get_option_name()).is_some_and(|(all, name)| all.contains_key(name))
        };
        let named_part = [ColumnPart::Keys, ColumnPart::Entries].into_iter().find(has_option);
        self.indexed.then_some(match self.validator {
            Type::Map(..) => named_part.unwrap_or(ColumnPart::Values),
            Type::List(_) | Type::Set(_) => ColumnPart::Values,
            _ => ColumnPart::Whole,
        })
    }

    pub fn set_index(&mut self, part: ColumnPart, name: Option<String>) {
        let options = part.get_option_name().map(|option| (option.into(), String::new()));
        (self.indexed, self.index_name, self.index_options) = (true, name, Some(options.into_iter().collect()));
    }
}
