//! The schema of 3.0 to 3.11: CQL's definitions in the keyspace `system_schema`.

use std::collections::HashMap;

use super::stored_schema::{RowsByTable, StoredSchema, StoredTable};
use super::system_table::SystemRow;
use crate::cassandra_files::type_names::{CqlTypeNames, UserTypeFields, split_type_name, unquote_identifier};
use crate::cassandra_files::unfiltered::RowSchema;
use crate::model::kinds::ColumnPart;
use crate::model::types::Type;

type Result<T> = std::result::Result<T, String>;

#[derive(Default)]
pub struct CqlSchemaRows {
    pub keyspaces: Vec<SystemRow>,
    pub tables: Vec<SystemRow>,
    pub columns: RowsByTable,
    pub dropped_columns: RowsByTable,
    pub indexes: RowsByTable,
    pub triggers: RowsByTable,
    pub user_types: Vec<SystemRow>,
}

pub fn read_cql_schema(rows: &CqlSchemaRows) -> Result<StoredSchema> {
    let mut schema = StoredSchema::default();
    for row in &rows.keyspaces {
        let mut options = row.get_frozen_map("replication")?;
        let strategy_class = options.remove("class").unwrap_or_default();
        schema.add_keyspace(
            row.get_key_text(),
            &strategy_class,
            options,
            row.get_bool("durable_writes")?.unwrap_or(true),
        );
    }
    let (mut types_by_keyspace, no_types) = (HashMap::<_, UserTypeFields>::new(), UserTypeFields::new());
    for row in &rows.user_types {
        let fields = row.get_frozen_items("field_names")?.into_iter().zip(row.get_frozen_items("field_types")?);
        types_by_keyspace.entry(row.get_key_text()).or_default().insert(row.get_clustering_text(0), fields.collect());
    }
    for row in &rows.user_types {
        let (keyspace, name) = (&row.get_key_text(), row.get_clustering_text(0));
        let class_name = CqlTypeNames { keyspace, user_types: &types_by_keyspace[keyspace] }.convert_user_type(&name);
        schema.add_user_type(keyspace, name, &class_name);
    }
    for row in &rows.tables {
        let keyspace = &row.get_key_text();
        let type_names = CqlTypeNames { keyspace, user_types: types_by_keyspace.get(keyspace).unwrap_or(&no_types) };
        schema.tables.push(convert_table(row, rows, &type_names)?);
    }
    Ok(schema)
}

struct StoredColumn {
    name: Vec<u8>,
    display_name: String,
    kind: String,
    position: Option<i32>,
    class_name: String,
}

impl StoredColumn {
    fn read(row: &SystemRow, type_names: &CqlTypeNames<'_>) -> Result<Self> {
        let (display_name, mut class_name) =
            (row.get_clustering_text(1), type_names.convert_name(&row.require_text("type")?));
        if row.get_text("clustering_order").is_some_and(|order| order.eq_ignore_ascii_case("desc")) {
            class_name = format!("ReversedType({class_name})");
        }
        let name = row.get_bytes("column_name_bytes").unwrap_or(display_name.as_bytes()).into();
        Ok(Self {
            name,
            display_name,
            kind: row.get_text("kind").unwrap_or_default(),
            position: row.get_i32("position")?,
            class_name,
        })
    }

    fn parse_type(&self, table: &mut StoredTable) -> Type {
        table.parse_type(&format!("column {}", self.display_name), &self.class_name)
    }
}

fn list_display_names(columns: &[&StoredColumn]) -> Vec<String> {
    columns.iter().map(|column| column.display_name.clone()).collect()
}

/// A table's columns by kind, and its flags.
struct TableLayout<'a> {
    clustering_columns: Vec<&'a StoredColumn>,
    static_columns: Vec<&'a StoredColumn>,
    regular_columns: Vec<&'a StoredColumn>,
    is_dense: bool,
    is_compound: bool,
}

fn convert_table(row: &SystemRow, rows: &CqlSchemaRows, type_names: &CqlTypeNames<'_>) -> Result<StoredTable> {
    let mut table = StoredTable::new(&row.get_key_text(), &row.get_clustering_text(0));
    let describe_missing = |part: &str| format!("table {} has no {part}", row.get_qualified_name());
    table.schema.id = Some(row.get_uuid("id")?.ok_or_else(|| describe_missing("id"))?);
    read_settings(&mut table, row)?;

    let mut columns =
        rows.columns.get_rows(row).iter().map(|row| StoredColumn::read(row, type_names)).collect::<Result<Vec<_>>>()?;
    columns.sort_by_key(|column| column.position);
    let select_columns = |kind: &str| columns.iter().filter(|column| column.kind == kind).collect::<Vec<_>>();
    let flags = row.get_frozen_items("flags")?;
    let has_flag = |name: &str| flags.iter().any(|flag| flag.eq_ignore_ascii_case(name));
    let mut layout = TableLayout {
        clustering_columns: select_columns("clustering"),
        static_columns: select_columns("static"),
        regular_columns: select_columns("regular"),
        is_dense: has_flag("dense"),
        is_compound: has_flag("compound"),
    };
    let key_columns = select_columns("partition_key");
    let mut key_types: Vec<_> = key_columns.iter().map(|column| column.parse_type(&mut table)).collect();
    table.schema.definition.key_validator = match key_types.len() {
        0 => return Err(describe_missing("partition key")),
        1 => key_types.remove(0),
        _ => Type::Composite(key_types),
    };
    if has_flag("super") {
        layout.convert_super(&mut table).ok_or_else(|| describe_missing("super column name or subcolumn map"))?;
        // The second clustering column only names the subcolumn for CQL.
        layout.clustering_columns.truncate(1);
    } else if layout.is_dense || !layout.is_compound {
        layout
            .convert_compact(&mut table)
            .ok_or_else(|| describe_missing("single value column or clustering column"))?;
    } else {
        layout.convert_sparse(&mut table);
    }
    if has_flag("counter") {
        table.schema.definition.default_validator = Type::Counter;
    }
    table.set_key_aliases(list_display_names(&key_columns));

    let mut row_schema = RowSchema { is_compound: layout.is_compound, ..RowSchema::default() };
    row_schema.clustering_classes.extend(layout.clustering_columns.iter().map(|column| column.class_name.clone()));
    for dropped_row in rows.dropped_columns.get_rows(row) {
        let column = StoredColumn::read(dropped_row, type_names)?;
        let drop_millis =
            dropped_row.get_i64("dropped_time")?.ok_or_else(|| describe_missing("time for a dropped column"))?;
        table.add_dropped_column(&column.name, drop_millis.saturating_mul(1000));
        row_schema.column_classes.insert(column.name, column.class_name);
    }
    let value_columns = layout.static_columns.iter().chain(&layout.regular_columns);
    row_schema.column_classes.extend(value_columns.map(|column| (column.name.clone(), column.class_name.clone())));
    table.schema.row_schema = Some(row_schema);

    for index_row in rows.indexes.get_rows(row) {
        add_index(&mut table, index_row, &columns)?;
    }
    table.add_triggers(rows.triggers.get_rows(row));
    Ok(table)
}

impl TableLayout<'_> {
    fn convert_sparse(&self, table: &mut StoredTable) {
        add_columns(table, &self.static_columns);
        table.schema.definition.columns.iter_mut().for_each(|column| column.is_static = true);
        add_columns(table, &self.regular_columns);
        let clustering_types = self.clustering_columns.iter().map(|column| column.parse_type(table)).collect();
        table.set_sparse_comparator(clustering_types);
        table.schema.definition.aliases.clustering = list_display_names(&self.clustering_columns);
    }

    /// The static columns are the declared ones, and the one regular column is the value of all others.
    fn convert_compact(&self, table: &mut StoredTable) -> Option<()> {
        let ([value_column], [_, ..]) = (&self.regular_columns[..], &self.clustering_columns[..]) else { return None };
        let mut clustering_types: Vec<_> =
            self.clustering_columns.iter().map(|column| column.parse_type(table)).collect();
        table.schema.definition.comparator =
            if self.is_compound { Type::Composite(clustering_types) } else { clustering_types.remove(0) };
        let has_value = split_type_name(&value_column.class_name).0 != "EmptyType";
        if has_value {
            table.schema.definition.default_validator = value_column.parse_type(table);
        }
        if self.is_dense {
            let aliases = &mut table.schema.definition.aliases;
            aliases.clustering = list_display_names(&self.clustering_columns);
            aliases.value = Some(if has_value { value_column.display_name.clone() } else { String::new() });
        }
        add_columns(table, &self.static_columns);
        Some(())
    }

    /// The undeclared subcolumns are a map with an empty name.
    fn convert_super(&self, table: &mut StoredTable) -> Option<()> {
        let (map_columns, named_columns): (Vec<&StoredColumn>, _) =
            self.regular_columns.iter().partition(|column| column.name.is_empty());
        let [subcomparator_class, validator_class] =
            split_type_name(&map_columns.first()?.class_name).1.try_into().ok()?;
        table.schema.definition.comparator = self.clustering_columns.first()?.parse_type(table);
        table.schema.definition.subcomparator = Some(table.parse_type("the subcomparator", subcomparator_class));
        table.schema.definition.default_validator = table.parse_type("the default validator", validator_class);
        let aliases = &mut table.schema.definition.aliases;
        aliases.clustering = list_display_names(&self.clustering_columns);
        if self.is_dense {
            aliases.value = named_columns.first().map(|column| column.display_name.clone());
        } else {
            add_columns(table, &named_columns);
        }
        Some(())
    }
}

fn add_columns(table: &mut StoredTable, columns: &[&StoredColumn]) {
    columns.iter().for_each(|column| _ = table.add_column(&column.name, &column.display_name, &column.class_name));
}

fn add_index(table: &mut StoredTable, row: &SystemRow, columns: &[StoredColumn]) -> Result<()> {
    let mut options = row.get_frozen_map("options")?;
    let target = options.remove("target").unwrap_or_default();
    let find_column = |identifier: &str| {
        let display_name = unquote_identifier(identifier);
        columns.iter().find(|column| column.display_name == display_name)
    };
    // The target in a collection has the form `values(COLUMN)`.
    let column = find_column(&target).or_else(|| find_column(target.strip_suffix(')')?.split_once('(')?.1));
    let column_name = column.map(|column| column.name.as_slice());
    if let Some(column) = column.filter(|column| ["partition_key", "clustering"].contains(&column.kind.as_str())) {
        table.add_indexed_key_column(&column.display_name, &column.class_name);
    }
    for (prefix, part) in [("keys(", ColumnPart::Keys), ("entries(", ColumnPart::Entries)] {
        options.extend(
            part.get_option_name().filter(|_| target.starts_with(prefix)).map(|name| (name.into(), String::new())),
        );
    }
    let options = Some(options).filter(|options| !options.is_empty());
    table.add_index(column_name, &target, &row.require_text("kind")?, Some(row.get_clustering_text(1)), options);
    Ok(())
}

fn read_settings(table: &mut StoredTable, row: &SystemRow) -> Result<()> {
    table.read_common_settings(row)?;
    if row.get_bool("cdc")? == Some(true) {
        table.unsupported_reasons.push("it has change data capture enabled".into());
    }
    table
        .omitted_settings
        .extend(row.get_frozen_map("extensions")?.into_keys().map(|name| format!("extension {name}")));

    let settings = &mut table.schema.definition.settings;
    settings.dclocal_read_repair_chance = row.get_f64("dclocal_read_repair_chance")?;
    settings.set_caching(&row.get_frozen_map("caching")?);
    settings.compression_options = Some(row.get_frozen_map("compression")?);
    let mut compaction = row.get_frozen_map("compaction")?;
    settings.compaction_strategy = compaction.remove("class");
    settings.min_compaction_threshold = compaction.remove("min_threshold").and_then(|text| text.parse().ok());
    settings.max_compaction_threshold = compaction.remove("max_threshold").and_then(|text| text.parse().ok());
    settings.compaction_strategy_options = Some(compaction);
    Ok(())
}
