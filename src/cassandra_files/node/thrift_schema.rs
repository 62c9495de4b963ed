//! The schema of 1.1 to 2.2: Thrift's definitions in `system.schema_columnfamilies` and `system.schema_columns`.

use super::stored_schema::{RowsByTable, StoredSchema, StoredTable};
use super::system_table::{SystemRow, derive_table_id};
use crate::cassandra_files::type_names::split_type_name;
use crate::model::kinds::TableStorage;
use crate::model::schema::OptionMap;
use crate::model::types::Type;

type Result<T> = std::result::Result<T, String>;

#[derive(Default)]
pub struct ThriftSchemaRows {
    pub keyspaces: Vec<SystemRow>,
    pub tables: Vec<SystemRow>,
    pub columns: RowsByTable,
    pub triggers: RowsByTable,
    pub user_types: Vec<SystemRow>,
}

pub fn read_thrift_schema(rows: &ThriftSchemaRows) -> Result<StoredSchema> {
    let mut schema = StoredSchema::default();
    for row in &rows.keyspaces {
        let (strategy_class, options) = (row.require_text("strategy_class")?, row.get_json("strategy_options")?);
        schema.add_keyspace(
            row.get_key_text(),
            &strategy_class,
            options,
            row.get_bool("durable_writes")?.unwrap_or(true),
        );
    }
    for row in &rows.user_types {
        let (keyspace, name) = (row.get_key_text(), row.get_clustering_text(0));
        let fields = row.get_text_list("field_names").into_iter().zip(row.get_text_list("field_types"));
        let fields: String = fields.map(|(name, class_name)| format!(",{}:{class_name}", hex::encode(name))).collect();
        let class_name = format!("UserType({keyspace},{}{fields})", hex::encode(&name));
        schema.add_user_type(&keyspace, name, &class_name);
    }
    // A drop in 1.1 deletes a row cell by cell, and can leave some of its settings.
    for row in rows.tables.iter().filter(|row| row.get_bytes("type").or(row.get_bytes("comparator")).is_some()) {
        let mut table = convert_table(row, rows.columns.get_rows(row))?;
        table.add_triggers(rows.triggers.get_rows(row));
        schema.tables.push(table);
    }
    Ok(schema)
}

struct StoredColumn<'a> {
    row: &'a SystemRow,
    /// The name as its comparator prints it.
    display_name: String,
    /// Before 2.0, only regular columns are stored.
    kind: String,
    component_index: Option<usize>,
}

fn convert_table(row: &SystemRow, column_rows: &[SystemRow]) -> Result<StoredTable> {
    let (keyspace, name) = (row.get_key_text(), row.get_clustering_text(0));
    let mut table = StoredTable::new(&keyspace, &name);
    table.schema.id = Some(row.get_uuid("cf_id")?.unwrap_or_else(|| derive_table_id(&keyspace, &name)));
    table.schema.legacy_id = row.get_i32("id")?;
    read_settings(&mut table, row)?;
    table.schema.definition.key_validator = table.parse_type("the key", &row.require_text("key_validator")?);
    table.schema.definition.default_validator =
        table.parse_type("the default validator", &row.require_text("default_validator")?);
    if row.require_text("type")? == "Super" {
        let subcomparator = table.parse_type("the subcomparator", &row.get_text("subcomparator").unwrap_or_default());
        table.schema.definition.subcomparator = Some(subcomparator);
    }

    let mut columns = Vec::new();
    for row in column_rows.iter().filter(|row| row.get_bytes("validator").is_some()) {
        let component_index = row.get_i32("component_index")?.and_then(|index| usize::try_from(index).ok());
        let kind = row.get_text("type").unwrap_or_else(|| "regular".into());
        columns.push(StoredColumn { row, display_name: row.get_clustering_text(1), kind, component_index });
    }
    let mut key_aliases = read_aliases(row, &columns, "key_aliases", "partition_key")?;
    if key_aliases.is_empty() {
        key_aliases.extend(row.get_text("key_alias"));
    }
    let clustering_aliases = read_aliases(row, &columns, "column_aliases", "clustering_key")?;

    let (comparator_class, is_dense) = (row.require_text("comparator")?, row.get_bool("is_dense")?);
    let is_sparse_by_aliases =
        |clustering_count| !key_aliases.is_empty() && clustering_aliases.len() == clustering_count;
    let clustering_classes = split_sparse_comparator(&comparator_class).filter(|classes| {
        let mut regular_indexes = columns
            .iter()
            .filter(|column| ["regular", "static"].contains(&column.kind.as_str()))
            .map(|column| column.component_index)
            .peekable();
        let is_sparse = match regular_indexes.peek() {
            // A column that Thrift declares is a whole name, and has no component index.
            Some(_) => regular_indexes.all(|index| index == Some(classes.len())),
            None => is_dense.map_or_else(|| is_sparse_by_aliases(classes.len()), |is_dense| !is_dense),
        };
        is_sparse && !table.schema.definition.is_super()
    });
    match &clustering_classes {
        Some(classes) => {
            table.schema.definition.storage = TableStorage::Sparse { clustering_column_count: classes.len() }
        }
        None => table.schema.definition.comparator = table.parse_type("the comparator", &comparator_class),
    }
    for column in &columns {
        add_column(&mut table, column)?;
    }
    if let Some(classes) = &clustering_classes {
        let clustering_types =
            classes.iter().map(|class_name| table.parse_type("a clustering column", class_name)).collect();
        table.set_sparse_comparator(clustering_types);
    }

    table.set_key_aliases(key_aliases);
    let definition = &mut table.schema.definition;
    if clustering_classes.is_some() || is_dense != Some(false) || definition.is_super() {
        definition.aliases.clustering = clustering_aliases;
    }
    if clustering_classes.is_none() && is_dense != Some(false) {
        let value_column = columns.iter().find(|column| column.kind == "compact_value");
        definition.aliases.value =
            value_column.map(|column| column.display_name.clone()).or(row.get_text("value_alias"));
    }
    for (name, drop_timestamp) in row.get_elements("dropped_columns") {
        let drop_timestamp = drop_timestamp.as_slice().try_into().map_err(|_| "a drop time does not have 8 bytes")?;
        table.add_dropped_column(name, i64::from_be_bytes(drop_timestamp));
    }
    Ok(table)
}

/// Returns the clustering classes if `class_name` has the form of the comparator of a CQL table that is not compact.
fn split_sparse_comparator(class_name: &str) -> Option<Vec<&str>> {
    let ("CompositeType", mut components) = split_type_name(class_name) else { return None };
    components.pop_if(|component| split_type_name(component).0 == "ColumnToCollectionType");
    components.pop_if(|component| split_type_name(component).0 == "UTF8Type")?;
    Some(components)
}

/// Merges the JSON list in `list_column` with the columns of `kind`, which 2.0 and later store.
fn read_aliases(row: &SystemRow, columns: &[StoredColumn<'_>], list_column: &str, kind: &str) -> Result<Vec<String>> {
    let listed_aliases = row.get_json::<Vec<Option<String>>>(list_column)?.into_iter().enumerate();
    let mut aliases: std::collections::BTreeMap<_, _> = listed_aliases.collect();
    for column in columns.iter().filter(|column| column.kind == kind) {
        aliases.insert(column.component_index.unwrap_or(0), Some(column.display_name.clone()));
    }
    let create_default = |index: usize| match (kind, index) {
        ("partition_key", 0) => "key".into(),
        ("partition_key", _) => format!("key{}", index + 1),
        _ => format!("column{}", index + 1),
    };
    let alias_count = aliases.keys().last().map_or(0, |&last_index| last_index.min(u16::MAX.into()) + 1);
    Ok((0..alias_count)
        .map(|index| aliases.remove(&index).flatten().unwrap_or_else(|| create_default(index)))
        .collect())
}

fn add_column(table: &mut StoredTable, column: &StoredColumn<'_>) -> Result<()> {
    let StoredColumn { row, display_name, kind, component_index } = column;
    let definition = &table.schema.definition;
    let is_name_component =
        component_index.is_some() && matches!(definition.comparator, Type::Composite(_)) && !definition.is_super();
    let mut name = None;
    match (kind.as_str(), definition.declared_comparator().from_text(display_name)) {
        ("partition_key" | "clustering_key", _) if row.get_text("index_type").is_some() => {
            table.add_indexed_key_column(display_name, &row.require_text("validator")?);
            name = Some(display_name.as_bytes().into());
        }
        ("partition_key" | "clustering_key" | "compact_value", _) => {}
        ("regular", _) if is_name_component => {
            table.unsupported_reasons.push(format!("column {display_name} names one component of a Thrift comparator"));
        }
        ("regular" | "static", Ok(parsed_name)) => {
            table.add_column(name.insert(parsed_name), display_name, &row.require_text("validator")?).is_static =
                kind == "static";
        }
        ("regular", Err(cause)) => {
            table.unsupported_reasons.push(format!("the name of column {display_name} is invalid: {cause}"))
        }
        (kind, _) => table.unsupported_reasons.push(format!("column {display_name} is {kind}")),
    }
    if let Some(index_kind) = row.get_text("index_type") {
        table.add_index(
            name.as_deref(),
            display_name,
            &index_kind,
            row.get_text("index_name"),
            row.get_json("index_options")?,
        );
    }
    Ok(())
}

fn read_settings(table: &mut StoredTable, row: &SystemRow) -> Result<()> {
    table.read_common_settings(row)?;
    let definition = &mut table.schema.definition;
    definition.replicate_on_write = row.get_bool("replicate_on_write")?.unwrap_or(true);
    let settings = &mut definition.settings;
    settings.dclocal_read_repair_chance = row.get_f64("local_read_repair_chance")?;
    settings.min_compaction_threshold = row.get_i32("min_compaction_threshold")?;
    settings.max_compaction_threshold = row.get_i32("max_compaction_threshold")?;
    settings.compaction_strategy = row.get_text("compaction_strategy_class");
    settings.compaction_strategy_options = Some(row.get_json("compaction_strategy_options")?);
    settings.compression_options = Some(row.get_json("compression_parameters")?);
    // Only ilion's own system table has these two.
    settings.cdc = row.get_bool("cdc")?;
    settings.extensions = Some(row.get_json("extensions")?).filter(|map: &OptionMap| !map.is_empty());
    settings.populate_io_cache_on_flush = row.get_bool("populate_io_cache_on_flush")?;
    if let Some(text) = row.get_text("caching") {
        settings.set_caching_text(&text);
    }
    Ok(())
}
