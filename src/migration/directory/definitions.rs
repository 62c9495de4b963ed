//! Finds the definition of every table that the directories have, and checks that the nodes agree on it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;

use super::discovery::DiscoveredNode;
use crate::cassandra_files::directory::NodeFiles;
use crate::cassandra_files::node::{Node, SYSTEM_KEYSPACES, UnsupportedDefinition, read_node};
use crate::cassandra_files::table::TableSchema;
use crate::cassandra_files::unfiltered::RowSchema;
use crate::migration::chunk::full_name;
use crate::migration::schema::Schema;
use crate::model::schema::ColumnFamilyDef;
use crate::model::types::Type;

/// The table that lists the keyspaces, in each encoding of the schema.
const KEYSPACE_TABLES: [(&str, &str); 3] =
    [("system", "Schema"), ("system", "schema_keyspaces"), ("system_schema", "keyspaces")];

pub struct DescribedNode {
    pub name: String,
    pub discovered: DiscoveredNode,
    /// From its own system tables, or else from those of its enclosing data directory.
    pub stored: Option<Node>,
    /// Whether `stored` describes the moment of its files, so that all the tables there are its own.
    pub has_own_schema: bool,
}

fn has_schema(files: &NodeFiles) -> bool {
    files.list_tables().any(|table| KEYSPACE_TABLES.contains(&table))
}

impl DescribedNode {
    pub fn read(name: String, discovered: DiscoveredNode) -> Result<Self> {
        // Backups alone can lack the schema changes from before they were enabled.
        let enclosing_files = NodeFiles::scan(&discovered.enclosing_directories, Path::new(""))?;
        let has_own_schema =
            has_schema(&discovered.files) && !(discovered.has_only_backups && has_schema(&enclosing_files));
        let schema_files = if has_own_schema { &discovered.files } else { &enclosing_files };
        let stored = has_schema(schema_files).then(|| read_node(schema_files)).transpose()?;
        Ok(Self { name, discovered, stored, has_own_schema })
    }

    /// The tables of `stored` if that is its own schema, and otherwise those that it has SSTables of.
    fn list_tables(&self) -> BTreeSet<(String, String)> {
        match self.stored.as_ref().filter(|_| self.has_own_schema) {
            Some(node) => node.tables.iter().map(|table| get_table_key(&table.definition)).collect(),
            None => (self.discovered.files.list_tables())
                .filter(|(keyspace, _)| !SYSTEM_KEYSPACES.contains(keyspace))
                .map(|(keyspace, table)| (keyspace.into(), table.into()))
                .collect(),
        }
    }
}

fn get_table_key(definition: &ColumnFamilyDef) -> (String, String) {
    (definition.keyspace.clone(), definition.name.clone())
}

/// What decides how a table's cells are read. Nodes may differ in the rest, and the first one's is taken.
fn get_data_layout(definition: &ColumnFamilyDef) -> impl PartialEq {
    let columns: BTreeMap<_, _> = definition.columns.iter().map(|column| (&column.name, &column.validator)).collect();
    (&definition.comparator, &definition.subcomparator, definition.storage, &definition.default_validator, columns)
}

/// For SSTables whose definition only the target has. Those of 3.0 and later list their own columns.
fn create_table_schema(definition: &ColumnFamilyDef) -> TableSchema {
    let is_compound = matches!(definition.comparator, Type::Composite(_));
    TableSchema {
        row_schema: Some(RowSchema { is_compound, ..RowSchema::default() }),
        ..TableSchema::new(definition.clone())
    }
}

fn push_distinct<T: PartialEq + Clone>(items: &mut Vec<T>, item: &T) {
    if !items.contains(item) {
        items.push(item.clone());
    }
}

/// Returns the definitions of all nodes as one node's, and the tables to read from each. A definition comes from
/// the node itself, or else from another node, or else from the target.
pub fn merge_definitions(nodes: &[DescribedNode], target_schema: &Schema) -> (Node, Vec<Vec<TableSchema>>) {
    let (mut merged, mut tables_by_node) = (Node::default(), Vec::new());
    let all_stored = || nodes.iter().filter_map(|node| node.stored.as_ref());
    for node in nodes {
        let mut tables = Vec::new();
        for (keyspace, name) in node.list_tables() {
            let is_same_table =
                |definition: &ColumnFamilyDef| definition.keyspace == keyspace && definition.name == name;
            let mut stored_tables = node.stored.iter().chain(all_stored()).flat_map(|stored| &stored.tables);
            let target_definition = target_schema.families.iter().find(|definition| is_same_table(definition));
            let table = stored_tables.find(|table| is_same_table(&table.definition)).cloned();
            let unsupported_table = all_stored()
                .flat_map(|stored| &stored.unsupported)
                .find(|definition| definition.keyspace == keyspace && definition.name.as_ref() == Some(&name));
            match (table, unsupported_table, target_definition) {
                (Some(table), ..) => tables.push(table),
                (None, Some(definition), _) => push_distinct(&mut merged.unsupported, definition),
                (None, None, Some(definition)) => tables.push(create_table_schema(definition)),
                (None, None, None) => {
                    let reason = "neither the directories nor the target have its definition; create it on the target";
                    let name_only = ColumnFamilyDef::new(&keyspace, &name);
                    push_distinct(
                        &mut merged.unsupported,
                        &UnsupportedDefinition::for_table(&name_only, vec![reason.into()]),
                    );
                }
            }
        }
        add_tables(&mut merged, &tables, &node.name);
        tables_by_node.push(tables);
    }
    for (node, stored) in nodes.iter().filter_map(|node| Some((node, node.stored.as_ref()?))) {
        let has_keyspace = |keyspace: &str| {
            node.has_own_schema || node.discovered.files.list_tables().any(|(listed, _)| listed == keyspace)
        };
        for keyspace in stored.keyspaces.iter().filter(|keyspace| has_keyspace(&keyspace.name)) {
            if merged.keyspaces.iter().all(|known| known.name != keyspace.name) {
                merged.keyspaces.push(keyspace.clone());
            }
        }
        let applies = |definition: &&UnsupportedDefinition| {
            node.has_own_schema || definition.name.is_none() && has_keyspace(&definition.keyspace)
        };
        stored
            .unsupported
            .iter()
            .filter(applies)
            .for_each(|definition| push_distinct(&mut merged.unsupported, definition));
        let is_relevant = |warning: &&String| {
            let names_table =
                |table: &TableSchema| warning.starts_with(&format!("table {}:", full_name(&table.definition)));
            node.has_own_schema || merged.tables.iter().any(names_table)
        };
        let warnings: Vec<_> = stored.warnings.iter().filter(is_relevant).collect();
        warnings.into_iter().for_each(|warning| push_distinct(&mut merged.warnings, warning));
    }
    (merged, tables_by_node)
}

fn add_tables(merged: &mut Node, tables: &[TableSchema], node_name: &str) {
    for table in tables {
        let definition = &table.definition;
        match merged.tables.iter().find(|known| get_table_key(&known.definition) == get_table_key(definition)) {
            None => merged.tables.push(table.clone()),
            Some(known) if get_data_layout(&known.definition) == get_data_layout(definition) => {}
            Some(_) => {
                let reason = format!("{node_name} has other columns or types for it than an earlier directory");
                merged.unsupported.push(UnsupportedDefinition::for_table(definition, vec![reason]));
            }
        }
    }
}
