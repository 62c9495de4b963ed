//! The schema of 0.7 to 1.0: Avro records in `system.Schema`.

use serde::Deserialize;
use uuid::Uuid;

use super::avro::decode_avro;
use super::stored_schema::{StoredSchema, StoredTable};
use super::system_table::{SystemRow, decode_text};
use crate::model::schema::{OptionMap, Settings};

/// Both the key of the row that names the current version, and its column.
const LAST_MIGRATION: &str = "Last Migration";
const WRITER_SCHEMA_COLUMN: &str = "Avro/Schema";

#[derive(Deserialize)]
struct KeyspaceRecord {
    name: String,
    strategy_class: String,
    strategy_options: Option<OptionMap>,
    replication_factor: Option<i32>,
    durable_writes: Option<bool>,
    cf_defs: Vec<TableRecord>,
}

#[derive(Deserialize)]
struct TableRecord {
    name: String,
    id: Option<i32>,
    column_type: Option<String>,
    comparator_type: Option<String>,
    subcomparator_type: Option<String>,
    default_validation_class: Option<String>,
    key_validation_class: Option<String>,
    gc_grace_seconds: Option<i32>,
    replicate_on_write: Option<bool>,
    column_metadata: Option<Vec<ColumnRecord>>,
    /// The other fields have the names that `Settings` has. `key_alias` is in hex.
    #[serde(flatten)]
    settings: Settings,
}

#[derive(Deserialize)]
struct ColumnRecord {
    #[serde(with = "hex")]
    name: Vec<u8>,
    validation_class: String,
    index_type: Option<String>,
    index_name: Option<String>,
    index_options: Option<OptionMap>,
}

pub fn read_avro_schema(rows: &[SystemRow]) -> Result<StoredSchema, String> {
    let find_row = |key: &str| rows.iter().find(|row| row.key == key.as_bytes());
    let mut schema = StoredSchema::default();
    let Some(version) = find_row(LAST_MIGRATION).map(|row| row.get_uuid(LAST_MIGRATION)).transpose()?.flatten() else {
        return Ok(schema);
    };
    let row = find_row(&Uuid::to_string(&version)).ok_or_else(|| format!("schema version {version} has no row"))?;
    let writer_schema = row.get_json(WRITER_SCHEMA_COLUMN)?;
    for (name, encoded) in row.columns.iter().filter(|(name, _)| *name != WRITER_SCHEMA_COLUMN.as_bytes()) {
        let keyspace: KeyspaceRecord = decode_avro(&writer_schema, encoded)
            .and_then(|record| serde_json::from_value(record).map_err(|cause| cause.to_string()))
            .map_err(|cause| format!("keyspace {}: {cause}", decode_text(name)))?;
        let mut options = keyspace.strategy_options.unwrap_or_default();
        options.extend(keyspace.replication_factor.map(|factor| ("replication_factor".into(), factor.to_string())));
        schema.tables.extend(keyspace.cf_defs.into_iter().map(|record| convert_table(&keyspace.name, record)));
        schema.add_keyspace(keyspace.name, &keyspace.strategy_class, options, keyspace.durable_writes.unwrap_or(true));
    }
    Ok(schema)
}

fn convert_table(keyspace: &str, record: TableRecord) -> StoredTable {
    let mut table = StoredTable::new(keyspace, &record.name);
    let mut parse_type =
        |subject, class_name: Option<String>| table.parse_type(subject, &class_name.unwrap_or_default());
    let comparator = parse_type("the comparator", record.comparator_type);
    let is_super = record.column_type.as_deref() == Some("Super");
    let subcomparator = is_super.then(|| parse_type("the subcomparator", record.subcomparator_type));
    let key_validator = parse_type("the key", record.key_validation_class);
    let default_validator = parse_type("the default validator", record.default_validation_class);

    table.schema.legacy_id = record.id;
    let definition = &mut table.schema.definition;
    (definition.comparator, definition.subcomparator) = (comparator, subcomparator);
    (definition.key_validator, definition.default_validator) = (key_validator, default_validator);
    definition.gc_grace_seconds = record.gc_grace_seconds.unwrap_or(definition.gc_grace_seconds);
    definition.replicate_on_write = record.replicate_on_write.unwrap_or(definition.replicate_on_write);
    let key_alias = record.settings.key_alias.as_ref().and_then(|alias| hex::decode(alias).ok());
    definition.settings = Settings { key_alias: key_alias.as_deref().map(decode_text), ..record.settings };

    for column in record.column_metadata.into_iter().flatten() {
        let display_name = table.schema.definition.column_comparator().text(&column.name);
        table.add_column(&column.name, &display_name, &column.validation_class);
        if let Some(kind) = column.index_type {
            let options = column.index_options.filter(|options| !options.is_empty());
            table.add_index(Some(&column.name), &display_name, &kind, column.index_name, options);
        }
    }
    table
}
