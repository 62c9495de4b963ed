//! Creates one family on the target: over Thrift, and with CQL 3 for what Thrift cannot say.

use anyhow::Result;

use super::cql::{self, identifier, join_items, literal, table_name};
use super::server::Server;
use crate::client::calls;
use crate::model::kinds::ColumnPart;
use crate::model::layout::{ColumnKind, Layout, TableColumn, TableKind};
use crate::model::schema::{Aliases, ColumnFamilyDef};
use crate::model::table_options::{OptionValue, TABLE_OPTIONS, TableOption, get_cql_only_options};
use crate::model::types::{Type, UserType};
use crate::protocol::thrift::definitions::to_cf_def;

pub fn create(server: &mut Server, family: &ColumnFamilyDef) -> Result<()> {
    if family.storage.is_sparse() {
        let mut statements = [create_table(family)].into_iter().chain(create_indexes(family));
        return statements.try_for_each(|statement| cql::execute_statement(server, &statement));
    }
    create_compact_table(server, family)?;
    let properties = format_properties(family, get_cql_only_options());
    if !properties.is_empty() {
        cql::execute_statement(
            server,
            &format!("ALTER TABLE {} WITH {}", table_name(family), properties.join(" AND ")),
        )?;
    }
    Ok(())
}

pub fn create_user_type(server: &mut Server, user_type: &UserType) -> Result<()> {
    let fields = user_type.field_names.iter().zip(&user_type.field_types);
    let fields = join_items(fields, |(name, field_type)| format!("{} {}", identifier(name), literal(field_type)));
    let name = format!("{}.{}", identifier(&user_type.keyspace), identifier(&user_type.name));
    cql::execute_statement(server, &format!("CREATE TYPE IF NOT EXISTS {name} ({fields})"))
}

fn create_compact_table(server: &mut Server, family: &ColumnFamilyDef) -> Result<()> {
    let keyspace = Some(family.keyspace.as_str());
    if family.aliases.is_empty() {
        return server.send(keyspace, calls::system_add_column_family(&to_cf_def(family))).map(drop);
    }
    if family.aliases.value.as_deref() == Some("") {
        // No RENAME takes the value away.
        cql::execute_statement(server, &create_table(family))?;
    } else {
        // Declared columns would keep CQL from seeing the names of cells as a column.
        let unnamed = ColumnFamilyDef { aliases: Aliases::default(), columns: Vec::new(), ..family.clone() };
        server.send(keyspace, calls::system_add_column_family(&to_cf_def(&unnamed)))?;
        cql::execute_statement(server, &rename(&unnamed, family))?;
    }
    // This keeps the names.
    server.send(keyspace, calls::system_update_column_family(&to_cf_def(family))).map(drop)
}

fn create_table(family: &ColumnFamilyDef) -> String {
    let layout = Layout::from_definition(family);
    let declare = |column: &TableColumn| {
        let data_type = if matches!(column.kind, ColumnKind::Clustering(_)) {
            column.data_type.unwrap_reversed()
        } else {
            &column.data_type
        };
        let is_static = matches!(column.kind, ColumnKind::Regular(index) if layout.is_static(index));
        format!("{} {}{}", identifier(&column.name), literal(data_type), if is_static { " STATIC" } else { "" })
    };
    let name = |column: &TableColumn| identifier(&column.name);
    let order = |column: &TableColumn| name(column) + if column.is_descending() { " DESC" } else { " ASC" };

    let mut primary_key = format!("({})", join_items(layout.key(), name));
    let mut options = format_properties(family, TABLE_OPTIONS);
    if !layout.clustering().is_empty() {
        primary_key += &format!(", {}", join_items(layout.clustering(), name));
        options.push(format!("CLUSTERING ORDER BY ({})", join_items(layout.clustering(), order)));
    }
    if layout.table_kind != TableKind::Sparse {
        options.push("COMPACT STORAGE".into());
    }
    let (table, columns, options) = (table_name(family), join_items(&layout.columns, declare), options.join(" AND "));
    format!("CREATE TABLE {table} ({columns}, PRIMARY KEY ({primary_key})) WITH {options}")
}

/// ilion takes every value as a string, numbers too.
fn format_properties(family: &ColumnFamilyDef, options: impl IntoIterator<Item = &'static TableOption>) -> Vec<String> {
    let format_property = |option: &TableOption| {
        let value = match option.get_value(family)? {
            OptionValue::Map(map) => {
                format!("{{{}}}", join_items(map, |(name, value)| format!("{}: {}", literal(name), literal(value))))
            }
            value => literal(value),
        };
        Some(format!("{} = {value}", option.cql_name?))
    };
    options.into_iter().filter_map(format_property).collect()
}

fn create_indexes(family: &ColumnFamilyDef) -> impl Iterator<Item = String> {
    family.get_indexed_columns().map(|column| {
        let index = column.index_name.as_deref().map(identifier).unwrap_or_default();
        let name = identifier(&family.declared_comparator().text(&column.name));
        let target = match column.get_indexed_part() {
            Some(ColumnPart::Keys) => format!("KEYS({name})"),
            Some(ColumnPart::Values) => format!("VALUES({name})"),
            Some(ColumnPart::Entries) => format!("ENTRIES({name})"),
            _ if matches!(column.validator.unwrap_reversed(), Type::Frozen(_)) => format!("FULL({name})"),
            _ => name,
        };
        format!("CREATE INDEX {index} ON {} ({target})", table_name(family))
    })
}

/// Each column goes by way of a spare name, since its own may be another's default, such as `key`.
fn rename(unnamed: &ColumnFamilyDef, named: &ColumnFamilyDef) -> String {
    let has_alias = |column: &TableColumn| match column.kind {
        ColumnKind::PartitionKey(index) => index < named.key_aliases().len(),
        ColumnKind::Clustering(index) => index < named.aliases.clustering.len(),
        ColumnKind::Regular(_) => named.aliases.value.is_some(),
    };
    let pairs = Layout::from_definition(unnamed).columns.into_iter().zip(Layout::from_definition(named).columns);
    let (away, back): (Vec<_>, Vec<_>) = (pairs.filter(|(old, new)| old.kind == new.kind && has_alias(new)))
        .map(|(old, new)| {
            let [old, spare, new] = [old.name, format!("{:?}", old.kind), new.name].map(|name| identifier(&name));
            (format!("{old} TO {spare}"), format!("{spare} TO {new}"))
        })
        .unzip();
    format!("ALTER TABLE {} RENAME {}", table_name(named), [away, back].concat().join(" AND "))
}
