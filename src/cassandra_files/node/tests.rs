use super::cql_schema::{CqlSchemaRows, read_cql_schema};
use super::stored_schema::RowsByTable;
use super::thrift_schema::{ThriftSchemaRows, read_thrift_schema};
use super::*;
use crate::model::types::Type;

fn create_node(schema: StoredSchema) -> Node {
    let mut node = Node::default();
    node.add_definitions(schema);
    node
}

fn list_unsupported(node: &Node) -> Vec<String> {
    node.unsupported.iter().map(ToString::to_string).collect()
}

/// Returns the rows of `system_schema` for a table `orders` in each of `keyspaces`.
/// A column is a name, a kind and a type.
fn create_cql_rows(keyspaces: &[&str], flags: &[&str], columns: &[[&str; 3]], index_targets: &[&str]) -> CqlSchemaRows {
    let (mut rows, mut column_rows, mut index_rows) = (CqlSchemaRows::default(), Vec::new(), Vec::new());
    for &keyspace in keyspaces {
        rows.keyspaces
            .push(SystemRow::new(keyspace, &[]).with_frozen_items("replication", &["class", "SimpleStrategy"]));
        rows.tables.push(SystemRow::new(keyspace, &["orders"]).with("id", [1; 16]).with_frozen_items("flags", flags));
        for &[name, kind, cql_type] in [["id", "partition_key", "int"]].iter().chain(columns) {
            column_rows.push(SystemRow::new(keyspace, &["orders", name]).with("kind", kind).with("type", cql_type));
        }
        for &target in index_targets {
            let row = SystemRow::new(keyspace, &["orders", "by_value"]).with("kind", "COMPOSITES");
            index_rows.push(row.with_frozen_items("options", &["target", target]));
        }
    }
    (rows.columns, rows.indexes) = (RowsByTable::new(column_rows), RowsByTable::new(index_rows));
    rows
}

fn read_thrift_table(table_row: SystemRow, column_rows: Vec<SystemRow>) -> Node {
    let rows = ThriftSchemaRows {
        keyspaces: vec![SystemRow::new("shop", &[]).with("strategy_class", "SimpleStrategy")],
        tables: vec![table_row.with("type", "Standard").with("key_validator", "").with("default_validator", "")],
        columns: RowsByTable::new(column_rows),
        ..ThriftSchemaRows::default()
    };
    create_node(read_thrift_schema(&rows).unwrap())
}

#[test]
fn every_unsupported_table_is_listed_with_all_its_reasons() {
    let columns = [
        ["line", "clustering", "int"],
        ["owner", "static", "text"],
        ["period", "regular", "duration"],
        ["tags", "regular", "set<text>"],
    ];
    let rows =
        create_cql_rows(&["east", "system", "west"], &["compound"], &columns, &["values(tags)", "line", "owner"]);
    let node = create_node(read_cql_schema(&rows).unwrap());
    let reasons = "column period has the type duration; the index on owner is on a static column";
    assert_eq!(list_unsupported(&node), ["east", "west"].map(|keyspace| format!("table {keyspace}.orders: {reasons}")));
    assert_eq!(node.tables, []);
}

#[test]
fn an_index_name_that_two_keyspaces_use_is_renamed_with_a_warning() {
    let rows = create_cql_rows(&["east", "west"], &["compound"], &[["Total", "regular", "int"]], &["\"Total\""]);
    let node = create_node(read_cql_schema(&rows).unwrap());
    let index_names: Vec<_> =
        node.tables.iter().map(|table| table.definition.columns[0].index_name.as_deref()).collect();
    assert_eq!(index_names, [Some("by_value"), Some("west_by_value")]);
    assert_eq!(node.warnings.len(), 1);
}

#[test]
fn a_compact_table_without_a_value_column_has_an_empty_value_alias() {
    let columns = [["line", "clustering", "int"], ["value", "regular", "empty"]];
    let node = create_node(read_cql_schema(&create_cql_rows(&["shop"], &["dense"], &columns, &[])).unwrap());
    let definition = &node.tables[0].definition;
    assert_eq!((&definition.comparator, definition.aliases.value.as_deref()), (&Type::Int32, Some("")));
}

#[test]
fn a_component_index_distinguishes_a_cql_table_from_a_composite_column_family() {
    let table_row = SystemRow::new("shop", &["orders"]).with("comparator", "CompositeType(Int32Type,UTF8Type)");
    let column_row = SystemRow::new("shop", &["orders", "1:a"]).with("validator", "LongType");
    let thrift_table = read_thrift_table(table_row.clone(), vec![column_row.clone()]).tables.remove(0).definition;
    assert_eq!(
        (thrift_table.storage.into(), &thrift_table.columns[0].name[..]),
        (None::<usize>, &b"\0\x04\0\0\0\x01\0\0\x01a\0"[..])
    );

    let column_row = column_row.with("component_index", 1_i32.to_be_bytes());
    let cql_table = read_thrift_table(table_row, vec![column_row]).tables.remove(0).definition;
    assert_eq!((cql_table.storage.into(), &cql_table.columns[0].name[..]), (Some(1), &b"1:a"[..]));
}

#[test]
fn a_dropped_collection_is_removed_from_the_comparator() {
    let table_row = SystemRow::new("shop", &["orders"])
        .with(
            "comparator",
            "CompositeType(UTF8Type,ColumnToCollectionType(61:SetType(FrozenType(ListType(Int32Type)))))",
        )
        .with("is_dense", [0])
        .with_element("dropped_columns", "a", 5_i64.to_be_bytes());
    let table = read_thrift_table(table_row, Vec::new()).tables.remove(0);
    assert_eq!(table.definition.comparator, Type::Composite(vec![Type::Utf8]));
    assert!(table.is_dropped(b"\0\x01a\0\0\x01e\0", 6));
}

#[test]
fn tuning_settings_are_kept_and_a_custom_strategy_is_named_in_a_warning() {
    let read_table = |compaction_strategy: &str| {
        let table_row = SystemRow::new("shop", &["orders"])
            .with("comparator", "UTF8Type")
            .with("caching", r#"{"keys":"NONE", "rows_per_partition":"10"}"#)
            .with("compaction_strategy_class", compaction_strategy)
            .with("min_index_interval", 64_i32.to_be_bytes())
            .with("speculative_retry", "ALWAYS");
        read_thrift_table(table_row, Vec::new())
    };
    let node = read_table("TimeWindowCompactionStrategy");
    let settings = &node.tables[0].definition.settings;
    assert_eq!(
        [
            &settings.caching,
            &settings.cells_per_row_to_cache,
            &settings.speculative_retry,
            &settings.compaction_strategy
        ]
        .map(Option::as_deref),
        ["ROWS_ONLY", "10", "ALWAYS", "TimeWindowCompactionStrategy"].map(Some)
    );
    assert_eq!((settings.min_index_interval, node.warnings.len()), (Some(64), 0));
    assert!(read_table("com.example.Custom").warnings[0].ends_with(": compaction strategy com.example.Custom"));
}
