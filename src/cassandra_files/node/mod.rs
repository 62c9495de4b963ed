//! What a node's system tables say: its schema, its identity, its ring and its users.

mod accounts;
mod avro;
mod avro_schema;
mod cql_schema;
mod ring;
mod schema_tables;
mod settings;
mod stored_schema;
mod system_table;
#[cfg(test)]
mod tests;
mod thrift_schema;

use std::collections::BTreeSet;
use std::path::Path;

pub use accounts::{StoredRole, StoredRoles, read_users};
pub use avro::decode_avro;
pub use ring::Ring;
pub use stored_schema::UnsupportedDefinition;
pub use system_table::SystemRow;

use self::schema_tables::read_schema;
use self::stored_schema::StoredSchema;
use self::system_table::{create_system_schema, group_rows};
use super::directory::NodeFiles;
use super::partition::ReplayPosition;
use super::table::TableSchema;
use super::{Error, Result};
use crate::model::schema::KeyspaceDef;

/// Cassandra's own keyspaces, whose tables are not converted.
pub const SYSTEM_KEYSPACES: [&str; 5] =
    ["system", "system_schema", "system_auth", "system_traces", "system_distributed"];

#[derive(Debug, Default)]
pub struct Node {
    pub cluster_name: Option<String>,
    /// The class name. `None` if only cassandra.yaml and the SSTables have it.
    pub partitioner: Option<String>,
    /// Without [`SYSTEM_KEYSPACES`].
    pub keyspaces: Vec<KeyspaceDef>,
    /// The tables of `keyspaces`, without those in `unsupported`.
    pub tables: Vec<TableSchema>,
    /// Every definition that ilion cannot represent.
    pub unsupported: Vec<UnsupportedDefinition>,
    /// Each names a setting, a grant or an index name that is not converted as it is. None concerns a cell.
    pub warnings: Vec<String>,
    pub ring: Ring,
    pub auth_keyspace: Option<KeyspaceDef>,
    pub users: StoredRoles,
}

pub fn read_node(files: &NodeFiles) -> Result<Node> {
    let mut reader = SystemTableReader::open(files)?;
    let mut node = Node::default();
    reader.read_identity_and_truncations(&mut node)?;
    node.users =
        read_users(&mut |table, count| replay_rows(&[&reader], "system_auth", table, count), &mut node.warnings)?;
    node.add_definitions(reader.schema);
    Ok(node)
}

/// Reconciles the replicas of `system_auth` in the files of several nodes, each of which has its schema.
pub fn read_merged_users(nodes: &[&NodeFiles]) -> Result<StoredRoles> {
    let mut readers = nodes.iter().map(|files| SystemTableReader::open(files)).collect::<Result<Vec<_>>>()?;
    readers.iter_mut().try_for_each(|reader| reader.read_identity_and_truncations(&mut Node::default()))?;
    let readers: Vec<_> = readers.iter().collect();
    read_users(&mut |table, count| replay_rows(&readers, "system_auth", table, count), &mut Vec::new())
}

/// Reads a table with its writes in the commit logs. Returns `None` if it is in none of the stored schemas.
fn replay_rows(
    readers: &[&SystemTableReader<'_>],
    keyspace: &str,
    table: &str,
    clustering_count: usize,
) -> Result<Option<Vec<SystemRow>>> {
    let definition = create_system_schema(keyspace, table, Some(clustering_count)).definition;
    let replicas: Vec<_> = (readers.iter())
        .filter_map(|reader| {
            let stored = reader.schema.find_table(keyspace, table)?;
            Some((reader.files, TableSchema { definition: definition.clone(), ..stored.clone() }))
        })
        .collect();
    let cells = (!replicas.is_empty()).then(|| NodeFiles::read_table(&replicas)).transpose()?;
    Ok(cells.map(|cells| group_rows(cells, Some(clustering_count))))
}

/// Reads the rows of a system table, given its keyspace, its name and its clustering column count, which a table of
/// Thrift's lacks. A table that does not exist has no rows.
pub type RowReader<'a, E> = dyn FnMut(&str, &str, Option<usize>) -> std::result::Result<Vec<SystemRow>, E> + 'a;

/// Returns a node that has only the definitions in the schema tables, wherever `read_rows` finds those.
pub fn read_definitions<E: From<Error>>(read_rows: &mut RowReader<'_, E>) -> std::result::Result<Node, E> {
    let mut node = Node::default();
    node.add_definitions(read_schema(read_rows)?);
    Ok(node)
}

/// Returns an argument for `map_err`. A system table's rows are merged from many files, so the error names none.
fn name_table(name: &str) -> impl FnOnce(String) -> Error {
    move |reason| Error::unsupported(Path::new(name), reason)
}

struct SystemTableReader<'a> {
    files: &'a NodeFiles,
    /// Empty while the schema itself is read.
    schema: StoredSchema,
}

impl<'a> SystemTableReader<'a> {
    fn open(files: &'a NodeFiles) -> Result<Self> {
        let mut reader = Self { files, schema: StoredSchema::default() };
        reader.schema = read_schema(&mut |keyspace, table, count| reader.read_rows(keyspace, table, count))?;
        Ok(reader)
    }

    /// Reads a table that Cassandra flushes after each write.
    fn read_rows(&self, keyspace: &str, table: &str, clustering_count: Option<usize>) -> Result<Vec<SystemRow>> {
        let schema = create_system_schema(keyspace, table, clustering_count);
        Ok(group_rows(self.files.read_flushed_table(&schema)?, clustering_count))
    }

    fn read_identity_and_truncations(&mut self, node: &mut Node) -> Result<()> {
        let local_row = self.read_identity(node)?;
        for table in &mut self.schema.tables {
            table.schema.truncation = find_truncation(&local_row, &table.schema).map_err(name_table("system.local"))?;
        }
        Ok(())
    }

    /// Sets the cluster name, the partitioner and the ring. Returns the row of `system.local`, empty before 1.2.
    fn read_identity(&self, node: &mut Node) -> Result<SystemRow> {
        if let Some(row) = self.read_rows("system", "local", Some(0))?.into_iter().find(|row| row.key == b"local") {
            (node.cluster_name, node.partitioner) = (row.get_text("cluster_name"), row.get_text("partitioner"));
            let peer_rows = match replay_rows(&[self], "system", "peers", 0)? {
                Some(rows) => rows,
                None => self.read_rows("system", "peers", Some(0))?,
            };
            node.ring = Ring::from_peers(&row, &peer_rows).map_err(name_table("system.peers"))?;
            return Ok(row);
        }
        let rows = self.read_rows("system", "LocationInfo", None)?;
        if let Some(row) = rows.iter().find(|row| row.key == b"L") {
            (node.cluster_name, node.partitioner) = (row.get_text("ClusterName"), row.get_text("Partioner"));
        }
        node.ring = Ring::from_location_info(&rows).map_err(name_table("system.LocationInfo"))?;
        Ok(SystemRow::default())
    }
}

fn find_truncation(local_row: &SystemRow, table: &TableSchema) -> std::result::Result<Option<ReplayPosition>, String> {
    let mut records = local_row.get_elements("truncated_at");
    let Some((_, record)) = records.find(|(id, _)| table.id.is_some_and(|table_id| table_id.as_bytes()[..] == id[..]))
    else {
        return Ok(None);
    };
    let parse_record = || {
        let (segment_id, tail) = record.split_first_chunk()?;
        let offset = tail.first_chunk()?;
        Some(ReplayPosition { segment_id: i64::from_be_bytes(*segment_id), offset: i32::from_be_bytes(*offset) })
    };
    parse_record().map(Some).ok_or_else(|| format!("the truncation record of {} is too short", table.definition.name))
}

impl Node {
    fn add_definitions(&mut self, schema: StoredSchema) {
        self.auth_keyspace = schema.keyspaces.iter().find(|keyspace| keyspace.name == "system_auth").cloned();
        self.keyspaces = schema.keyspaces;
        self.keyspaces.retain(|keyspace| !SYSTEM_KEYSPACES.contains(&keyspace.name.as_str()));
        self.unsupported = schema.unsupported;

        let mut index_names = BTreeSet::new();
        for mut table in schema.tables {
            let definition = &mut table.schema.definition;
            if !self.keyspaces.iter().any(|keyspace| keyspace.name == definition.keyspace) {
                continue;
            }
            let name = format!("table {}.{}", definition.keyspace, definition.name);
            if !table.unsupported_reasons.is_empty() {
                self.unsupported.push(UnsupportedDefinition::for_table(definition, table.unsupported_reasons));
                continue;
            }
            let keyspace = definition.keyspace.clone();
            // Later releases allow one index name in several keyspaces.
            for index_name in definition.get_indexed_columns_mut().filter_map(|column| column.index_name.as_mut()) {
                let stored_name = index_name.clone();
                while !index_names.insert(index_name.clone()) {
                    *index_name = format!("{keyspace}_{index_name}");
                }
                if *index_name != stored_name {
                    self.warnings.push(format!(
                        "{name}: index {stored_name} is renamed to {index_name}, because its name is in use"
                    ));
                }
            }
            table.normalize_settings();
            if !table.omitted_settings.is_empty() {
                let settings = table.omitted_settings.join(", ");
                self.warnings.push(format!("{name}: these settings only tune Cassandra and are not kept: {settings}"));
            }
            self.tables.push(table.schema);
        }
    }

    /// Returns the keyspaces of which this node is not a full replica. `system_auth` counts if `uses_accounts`.
    pub fn list_partial_keyspaces(&self, uses_accounts: bool) -> Vec<&str> {
        let keyspaces = self.keyspaces.iter().chain(self.auth_keyspace.iter().filter(|_| uses_accounts));
        keyspaces
            .filter(|keyspace| !self.ring.is_full_replica(keyspace))
            .map(|keyspace| keyspace.name.as_str())
            .collect()
    }
}
