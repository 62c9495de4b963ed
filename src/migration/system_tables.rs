//! Reads the schema and the users of a running server with CQL 3, which needs Cassandra 1.2 or later.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow};

use super::cql;
use super::server::Server;
use super::users::convert_users;
use crate::cassandra_files::node::{self, Node, SystemRow};
use crate::client::CallError;
use crate::db::auth::Roles;
use crate::model::time_uuid;
use crate::model::types::{CollectionFormat, Type};
use crate::protocol::thrift::generated::{Column, ConsistencyLevel};

/// Early releases of 1.2 return 10,000 rows if a query has no limit.
const ROW_LIMIT: u32 = 1 << 30;
/// Early releases of 1.2 do not list these tables in themselves.
const BASE_TABLES: [&str; 3] = ["schema_keyspaces", "schema_columnfamilies", "schema_columns"];

pub struct SystemTables<'a> {
    server: &'a mut Server,
    pub major_version: u32,
    /// The keyspace and the name of every table that the server has.
    table_names: BTreeSet<(String, String)>,
}

impl<'a> SystemTables<'a> {
    /// Returns `None` for a server from before 1.2.
    pub fn open(server: &'a mut Server) -> Result<Option<Self>> {
        let Some(version) = server.read_release_version()? else { return Ok(None) };
        let mut tables = Self { server, major_version: version[0], table_names: BTreeSet::new() };
        let (columns, table) = if tables.major_version >= 3 {
            ("keyspace_name, table_name", "system_schema.tables")
        } else {
            tables.table_names.extend(BASE_TABLES.map(|name| ("system".into(), name.into())));
            ("keyspace_name, columnfamily_name", "system.schema_columnfamilies")
        };
        let rows = tables.select_rows(columns, table, 1, ConsistencyLevel::ONE)?;
        tables.table_names.extend(rows.iter().map(|row| (row.get_key_text(), row.get_clustering_text(0))));
        Ok(Some(tables))
    }

    pub fn read_definitions(&mut self) -> Result<Node> {
        node::read_definitions(&mut |keyspace, table, clustering_count| {
            let rows = self.read_table(keyspace, table, clustering_count.unwrap_or(0), ConsistencyLevel::ONE)?;
            Ok(rows.unwrap_or_default())
        })
    }

    /// Returns `None` if the table does not exist.
    fn read_table(
        &mut self,
        keyspace: &str,
        table: &str,
        clustering_count: usize,
        level: ConsistencyLevel,
    ) -> Result<Option<Vec<SystemRow>>> {
        let exists = self.table_names.contains(&(keyspace.into(), table.into()));
        exists.then(|| self.select_rows("*", &format!("{keyspace}.{table}"), clustering_count, level)).transpose()
    }

    /// `columns` must start with the partition key and `clustering_count` clustering columns, as `*` does.
    fn select_rows(
        &mut self,
        columns: &str,
        table: &str,
        clustering_count: usize,
        level: ConsistencyLevel,
    ) -> Result<Vec<SystemRow>> {
        let query = format!("SELECT {columns} FROM {table} LIMIT {ROW_LIMIT}");
        let result = cql::execute_query(self.server, &query, level).with_context(|| format!("reading {table}"))?;
        let collection_types: BTreeMap<_, _> = (result.schema.into_iter().flat_map(|schema| schema.value_types))
            .filter_map(|(name, class_name)| Some((name, class_name.parse().ok().filter(Type::is_collection)?)))
            .collect();
        let format = if self.major_version >= 3 { CollectionFormat::Long } else { CollectionFormat::Short };
        let rows = result.rows.unwrap_or_default().into_iter();
        rows.map(|row| convert_row(row.columns, clustering_count, &collection_types, format))
            .collect::<Result<_, _>>()
            .map_err(|cause| anyhow!("{table} has an invalid collection: {cause}"))
    }
}

fn convert_row(
    columns: Vec<Column>,
    clustering_count: usize,
    collection_types: &BTreeMap<Vec<u8>, Type>,
    format: CollectionFormat,
) -> Result<SystemRow, String> {
    let mut row = SystemRow::default();
    for (index, Column { name, value, .. }) in columns.into_iter().enumerate() {
        match (value, collection_types.get(&name)) {
            (value, _) if index == 0 => row.key = value.unwrap_or_default(),
            (value, _) if index <= clustering_count => row.clustering.push(value.unwrap_or_default()),
            (None, _) => {}
            (Some(value), None) => drop(row.columns.insert(name, value)),
            (Some(value), Some(data_type)) => {
                let items = format.unpack(data_type, &value)?;
                let convert_element = |(element, index): (&[&[u8]], _)| match data_type {
                    Type::List(_) => (time_uuid::numbered(0, index).into(), element.concat()),
                    _ => (element[0].into(), element[1..].concat()),
                };
                let elements = items.chunks(if matches!(data_type, Type::Map(..)) { 2 } else { 1 });
                row.collections.insert(name, elements.zip(0..).map(convert_element).collect());
            }
        }
    }
    Ok(row)
}

/// Reads `system_auth`. A login that may read only the data gets no users, and a warning.
pub fn read_cassandra_users(server: &mut Server) -> Result<Roles> {
    let level = server.consistency;
    let Some(mut tables) = SystemTables::open(server)? else { return Ok(Roles::new()) };
    let mut warnings = Vec::new();
    let mut read_table =
        |table: &str, clustering_count| tables.read_table("system_auth", table, clustering_count, level);
    match node::read_users(&mut read_table, &mut warnings) {
        Err(error) if matches!(error.downcast_ref(), Some(CallError::Refused(_))) => {
            log::warn!("the source's users are not copied: {error:#}");
            Ok(Roles::new())
        }
        result => {
            warnings.iter().for_each(|warning| log::warn!("{warning}"));
            Ok(convert_users(&result?))
        }
    }
}
