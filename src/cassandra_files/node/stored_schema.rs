//! What the three encodings of the stored schema are read into.

use std::collections::BTreeMap;
use std::fmt;

use super::system_table::SystemRow;
use crate::cassandra_files::table::TableSchema;
use crate::cassandra_files::type_names::parse_class_name;
use crate::model::kinds::TableStorage;
use crate::model::schema::{ColumnDef, ColumnFamilyDef, KeyspaceDef, OptionMap, Strategy};
use crate::model::simple_class_name;
use crate::model::types::Type;

/// It includes Cassandra's own keyspaces, from 1.2.
#[derive(Default)]
pub struct StoredSchema {
    pub keyspaces: Vec<KeyspaceDef>,
    pub tables: Vec<StoredTable>,
    /// The keyspaces, views, types and functions that ilion cannot represent.
    pub unsupported: Vec<UnsupportedDefinition>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UnsupportedDefinition {
    /// Such as `table` or `materialized view`.
    pub kind: &'static str,
    pub keyspace: String,
    /// `None` for the keyspace itself.
    pub name: Option<String>,
    pub reasons: Vec<String>,
}

impl UnsupportedDefinition {
    pub fn for_table(table: &ColumnFamilyDef, reasons: Vec<String>) -> Self {
        Self { kind: "table", keyspace: table.keyspace.clone(), name: Some(table.name.clone()), reasons }
    }

    /// Returns `KEYSPACE` or `KEYSPACE.NAME`.
    pub fn get_qualified_name(&self) -> String {
        self.name.as_ref().map_or_else(|| self.keyspace.clone(), |name| format!("{}.{name}", self.keyspace))
    }
}

impl fmt::Display for UnsupportedDefinition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}: {}", self.kind, self.get_qualified_name(), self.reasons.join("; "))
    }
}

pub struct StoredTable {
    /// Incomplete if there are `unsupported_reasons`.
    pub schema: TableSchema,
    pub unsupported_reasons: Vec<String>,
    /// The settings that only tune Cassandra and that ilion would reject, such as a custom compaction strategy.
    pub omitted_settings: Vec<String>,
}

impl StoredSchema {
    pub fn add_keyspace(
        &mut self,
        name: String,
        strategy_class: &str,
        mut strategy_options: OptionMap,
        durable_writes: bool,
    ) {
        // 0.7 accepts the names of 0.6.
        let simple_name = simple_class_name(strategy_class, Strategy::PACKAGE)
            .replace("RackUnawareStrategy", "SimpleStrategy")
            .replace("RackAwareStrategy", "OldNetworkTopologyStrategy");
        let strategy = Strategy::ALL.into_iter().find(|strategy| strategy.simple_name() == simple_name);
        if strategy.is_none() {
            let reasons = vec![format!("it has the replication strategy {strategy_class}")];
            self.unsupported.push(UnsupportedDefinition {
                kind: "keyspace",
                keyspace: name.clone(),
                name: None,
                reasons,
            });
        }
        if strategy == Some(Strategy::NetworkTopology) {
            strategy_options.retain(|option, _| !option.trim().eq_ignore_ascii_case("replication_factor"));
        }
        let strategy = strategy.unwrap_or(Strategy::Simple);
        self.keyspaces.push(KeyspaceDef { name, strategy, strategy_options, durable_writes, user_types: [].into() });
    }

    /// Call it after the keyspaces are added.
    pub fn add_user_type(&mut self, keyspace: &str, name: String, class_name: &str) {
        match (parse_class_name(class_name), self.keyspaces.iter_mut().find(|definition| definition.name == keyspace)) {
            (Ok(user_type), Some(definition)) => _ = definition.user_types.insert(name, user_type),
            (Ok(_), None) => {}
            (Err(description), _) => self.unsupported.push(UnsupportedDefinition {
                kind: "user-defined type",
                keyspace: keyspace.into(),
                name: Some(name),
                reasons: vec![format!("a field has {description}")],
            }),
        }
    }

    pub fn find_table(&self, keyspace: &str, name: &str) -> Option<&TableSchema> {
        let mut schemas = self.tables.iter().map(|table| &table.schema);
        schemas.find(|schema| schema.definition.keyspace == keyspace && schema.definition.name == name)
    }
}

/// The rows of a schema table, by `KEYSPACE.TABLE`.
#[derive(Default)]
pub struct RowsByTable(BTreeMap<String, Vec<SystemRow>>);

impl RowsByTable {
    pub fn new(rows: Vec<SystemRow>) -> Self {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        rows.into_iter().for_each(|row| groups.entry(row.get_qualified_name()).or_default().push(row));
        Self(groups)
    }

    pub fn get_rows(&self, table_row: &SystemRow) -> &[SystemRow] {
        self.0.get(&table_row.get_qualified_name()).map_or(&[], Vec::as_slice)
    }
}

impl StoredTable {
    pub fn new(keyspace: &str, name: &str) -> Self {
        let schema = TableSchema::new(ColumnFamilyDef::new(keyspace, name));
        Self { schema, unsupported_reasons: Vec::new(), omitted_settings: Vec::new() }
    }

    /// Parses the type of `subject`. An unsupported type adds a reason, and `BytesType` replaces it.
    pub fn parse_type(&mut self, subject: &str, class_name: &str) -> Type {
        parse_class_name(class_name).unwrap_or_else(|description| {
            self.unsupported_reasons.push(format!("{subject} has {description}"));
            Type::Bytes
        })
    }

    pub fn add_column(&mut self, name: &[u8], display_name: &str, class_name: &str) -> &mut ColumnDef {
        let validator = self.parse_type(&format!("column {display_name}"), class_name);
        self.schema.definition.columns.push_mut(ColumnDef::new(name, validator))
    }

    /// `column_name` is `None` for a target that is neither a declared column nor in the primary key.
    pub fn add_index(
        &mut self,
        column_name: Option<&[u8]>,
        display_name: &str,
        kind: &str,
        index_name: Option<String>,
        options: Option<OptionMap>,
    ) {
        let definition = &mut self.schema.definition;
        let is_super = definition.is_super();
        let mut columns = definition.columns.iter_mut().chain(&mut definition.indexed_key_columns);
        let problem = match columns.find(|column| Some(column.name.as_slice()) == column_name) {
            _ if !matches!(kind, "KEYS" | "COMPOSITES") => "is a custom index",
            _ if is_super => "is in a super column family",
            None => "is on an unknown column",
            Some(column) if column.is_static => "is on a static column",
            Some(column) if column.indexed => "is the column's second index",
            Some(column) => {
                (column.indexed, column.index_name, column.index_options) = (true, index_name, options);
                // The other options of a composites index describe Cassandra's own layout.
                if let ("COMPOSITES", Some(part)) = (kind, column.get_indexed_part()) {
                    let index_name = column.index_name.take();
                    column.set_index(part, index_name);
                }
                return;
            }
        };
        self.unsupported_reasons.push(format!("the index on {display_name} {problem}"));
    }

    /// Prepares for [`Self::add_index`] on a column of the primary key.
    pub fn add_indexed_key_column(&mut self, name: &str, class_name: &str) {
        let column = ColumnDef::new(name.as_bytes(), parse_class_name(class_name).unwrap_or(Type::Bytes));
        self.schema.definition.indexed_key_columns.push(column);
    }

    pub fn add_triggers(&mut self, trigger_rows: &[SystemRow]) {
        let reasons = trigger_rows.iter().map(|row| format!("it has the trigger {}", row.get_clustering_text(1)));
        self.unsupported_reasons.extend(reasons);
    }

    /// Call it after the columns are added.
    pub fn add_dropped_column(&mut self, name: &[u8], drop_timestamp: i64) {
        let is_added_again = self.schema.definition.columns.iter().any(|column| column.name == name);
        self.schema.dropped_columns.insert(name.into(), if is_added_again { drop_timestamp } else { i64::MAX });
    }

    /// From 2.0, Cassandra stores the name `key` for a Thrift key that has no alias.
    pub fn set_key_aliases(&mut self, aliases: Vec<String>) {
        let definition = &mut self.schema.definition;
        if aliases != ["key"] || definition.storage.is_sparse() {
            definition.set_key_aliases(aliases);
        }
    }

    /// Sets the comparator of a CQL table that is not compact. Call it after the columns are added.
    pub fn set_sparse_comparator(&mut self, mut components: Vec<Type>) {
        let definition = &mut self.schema.definition;
        definition.storage = TableStorage::Sparse { clustering_column_count: components.len() };
        components.push(Type::Utf8);
        definition.comparator = Type::Composite(components);
        definition.declare_collections();
    }
}
