//! Selects the encoding of the stored schema, and reads its tables.

use super::avro_schema::read_avro_schema;
use super::cql_schema::{CqlSchemaRows, read_cql_schema};
use super::stored_schema::{RowsByTable, StoredSchema, UnsupportedDefinition};
use super::thrift_schema::{ThriftSchemaRows, read_thrift_schema};
use super::{RowReader, name_table};
use crate::cassandra_files::Error;

/// The schema tables whose rows ilion cannot represent: keyspace, table, clustering column count, and kind of row.
const UNSUPPORTED_KINDS: [(&str, &str, usize, &str); 5] = [
    ("system", "schema_functions", 2, "function"),
    ("system", "schema_aggregates", 2, "aggregate"),
    ("system_schema", "functions", 2, "function"),
    ("system_schema", "aggregates", 2, "aggregate"),
    ("system_schema", "views", 1, "materialized view"),
];

/// Reads the newest encoding that has a keyspace. An upgrade can leave the files of an older one.
pub fn read_schema<E: From<Error>>(read_rows: &mut RowReader<'_, E>) -> Result<StoredSchema, E> {
    let (mut schema, schema_keyspace);
    if let keyspaces = read_rows("system_schema", "keyspaces", Some(0))?
        && !keyspaces.is_empty()
    {
        schema_keyspace = "system_schema";
        let rows = CqlSchemaRows {
            keyspaces,
            tables: read_rows(schema_keyspace, "tables", Some(1))?,
            columns: RowsByTable::new(read_rows(schema_keyspace, "columns", Some(2))?),
            dropped_columns: RowsByTable::new(read_rows(schema_keyspace, "dropped_columns", Some(2))?),
            indexes: RowsByTable::new(read_rows(schema_keyspace, "indexes", Some(2))?),
            triggers: RowsByTable::new(read_rows(schema_keyspace, "triggers", Some(2))?),
            user_types: read_rows(schema_keyspace, "types", Some(1))?,
        };
        schema = read_cql_schema(&rows).map_err(name_table(schema_keyspace))?;
    } else if let keyspaces = read_rows("system", "schema_keyspaces", None)?
        && !keyspaces.is_empty()
    {
        schema_keyspace = "system";
        let rows = ThriftSchemaRows {
            keyspaces,
            tables: read_rows(schema_keyspace, "schema_columnfamilies", Some(1))?,
            columns: RowsByTable::new(read_rows(schema_keyspace, "schema_columns", Some(2))?),
            triggers: RowsByTable::new(read_rows(schema_keyspace, "schema_triggers", Some(2))?),
            user_types: read_rows(schema_keyspace, "schema_usertypes", Some(1))?,
        };
        schema = read_thrift_schema(&rows).map_err(name_table("system.schema_columnfamilies"))?;
    } else {
        return Ok(read_avro_schema(&read_rows("system", "Schema", None)?).map_err(name_table("system.Schema"))?);
    }
    for (keyspace, table, clustering_count, kind) in
        UNSUPPORTED_KINDS.into_iter().filter(|entry| entry.0 == schema_keyspace)
    {
        for row in read_rows(keyspace, table, Some(clustering_count))? {
            schema.unsupported.push(UnsupportedDefinition {
                kind,
                keyspace: row.get_key_text(),
                name: Some(row.get_clustering_text(0)),
                reasons: vec![format!("ilion has no {kind}s")],
            });
        }
    }
    Ok(schema)
}
