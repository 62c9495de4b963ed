//! From `CREATE TABLE` to the column family that Cassandra 1.2 would make of it.

use std::collections::{BTreeMap, HashSet};

use super::ast::{ColumnDeclaration, Cql3Statement, CreateTable, Definition};
use crate::bail_invalid;
use crate::cql::properties::{self, Named};
use crate::cql::syntax::Tokens;
use crate::db::Result;
use crate::model::kinds::TableStorage;
use crate::model::schema::{ColumnDef, ColumnFamilyDef};
use crate::model::types::Type;

/// For the tables that the server defines itself.
pub fn family_of_statement(keyspace: &str, text: &str) -> Result<ColumnFamilyDef> {
    match Tokens::parse_whole(text, super::parse)?.0 {
        Cql3Statement::Define { change: Definition::CreateTable(table), .. } => family(keyspace, &table),
        _ => bail_invalid!("this is not CREATE TABLE"),
    }
}

/// Fails if `statement` creates a keyspace or a table with properties that CQL 3 does not have.
pub fn check_properties(statement: &Cql3Statement) -> Result<()> {
    match statement {
        Cql3Statement::Define { change: Definition::CreateKeyspace(name, all), .. } => {
            properties::keyspace_request(name, all, None).map(drop)
        }
        Cql3Statement::Define { change: Definition::CreateTable(table), .. } => family("", table).map(drop),
        _ => Ok(()),
    }
}

/// Its user types are still references.
pub fn family(keyspace: &str, written: &CreateTable) -> Result<ColumnFamilyDef> {
    let mut regular = BTreeMap::new();
    for ColumnDeclaration { name, data_type, .. } in &written.columns {
        if regular.insert(name, data_type).is_some() {
            bail_invalid!("column {name:.100} is defined twice");
        }
    }
    let static_names: HashSet<_> =
        written.columns.iter().filter(|column| column.is_static).map(|column| &column.name).collect();
    if written.is_compact && !static_names.is_empty() {
        bail_invalid!("COMPACT STORAGE does not take static columns");
    }
    let [(key, clustering)] = &written.primary_keys[..] else { bail_invalid!("a table needs exactly one PRIMARY KEY") };
    let ordered = written.orderings.iter().map(|(name, _)| name);
    if !ordered.eq(clustering.iter().take(written.orderings.len())) {
        bail_invalid!("CLUSTERING ORDER BY takes the clustering columns, in their declared order");
    }
    let mut take = |name: &String| match regular.remove(name) {
        None => bail_invalid!("the PRIMARY KEY names {name:.100}, which is not a column, or names it twice"),
        Some(data_type) if data_type.is_collection() || *data_type == Type::Counter || static_names.contains(name) => {
            bail_invalid!("PRIMARY KEY part {name} cannot be static, a counter, or a collection that is not frozen")
        }
        Some(data_type) if written.orderings.contains(&(name.clone(), true)) => {
            Ok(Type::Reversed(data_type.clone().into()))
        }
        Some(data_type) => Ok(data_type.clone()),
    };
    let key_types = key.iter().map(&mut take).collect::<Result<_>>()?;
    let mut name_types: Vec<_> = clustering.iter().map(&mut take).collect::<Result<_>>()?;

    let mut def = ColumnFamilyDef::new(keyspace, &written.table.name);
    def.key_validator = one_or_composite(key_types);
    def.set_key_aliases(key.clone());
    def.aliases.clustering = clustering.clone();
    if written.is_compact && regular.values().any(|data_type| data_type.is_collection()) {
        bail_invalid!("COMPACT STORAGE does not take collections");
    }
    if written.is_compact && !clustering.is_empty() {
        let value = regular.pop_first();
        if !regular.is_empty() {
            bail_invalid!("with clustering columns, COMPACT STORAGE takes only one column outside the PRIMARY KEY");
        }
        def.comparator = one_or_composite(name_types);
        def.default_validator = value.map_or(Type::Bytes, |(_, data_type)| data_type.clone());
        def.aliases.value = Some(value.map(|(name, _)| name.clone()).unwrap_or_default());
    } else if written.is_compact {
        if regular.is_empty() {
            bail_invalid!("without clustering columns, COMPACT STORAGE needs a column outside the PRIMARY KEY");
        }
        def.comparator = Type::Utf8;
    } else {
        def.storage = TableStorage::Sparse { clustering_column_count: name_types.len() };
        name_types.push(Type::Utf8);
        def.comparator = Type::Composite(name_types);
    }
    if regular.values().any(|data_type| **data_type == Type::Counter) {
        def.default_validator = Type::Counter;
    }
    let declare = |(name, data_type): (&String, &Type)| ColumnDef {
        is_static: static_names.contains(name),
        ..ColumnDef::new(name.as_bytes(), data_type.clone())
    };
    def.columns = regular.into_iter().map(declare).collect();
    def.declare_collections();
    written.properties.iter().try_for_each(|(name, value)| properties::apply_to_table(&mut def, Named(name, value)))?;
    Ok(def)
}

fn one_or_composite(parts: Vec<Type>) -> Type {
    <[Type; 1]>::try_from(parts).map_or_else(Type::Composite, |[one]| one)
}
