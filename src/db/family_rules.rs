//! What a column family's definition may say, and how it may change.

use std::collections::{BTreeMap, BTreeSet};

use super::keyspace_rules::{check_name, is_word};
use super::names::{MAX_NAME_BYTES, check_column_name};
use super::{Catalog, DbError, Result};
use crate::model::layout::{ColumnKind, Layout};
use crate::model::schema::{ColumnDef, ColumnFamilyDef};
use crate::model::table_options::{OptionValue, TABLE_OPTIONS};
use crate::model::types::Type;
use crate::{bail_configuration, bail_invalid};

/// Checks a definition, and fills in what Cassandra would. `old` is the one that it replaces.
pub(super) fn check(
    mut def: ColumnFamilyDef,
    old: Option<&ColumnFamilyDef>,
    catalog: &Catalog,
) -> Result<ColumnFamilyDef> {
    check_name("column family", &def.name)?;
    if [&def.comparator, def.column_comparator(), &def.key_validator].contains(&&Type::Counter) {
        bail_invalid!("CounterColumnType is not a valid comparator or key validator");
    }
    check_types(&def)?;
    if let Some(old) = old {
        check_change(&def, old)?;
    }
    def.columns = check_columns(&def)?;
    check_indexed_key_columns(&mut def)?;
    name_indexes(&mut def, old, catalog)?;
    check_options(&mut def)?;
    Ok(def)
}

fn check_types(def: &ColumnFamilyDef) -> Result<()> {
    // Only a CQL 3 table has collections: as the types of its columns, and as the end of its names.
    let is_sparse = def.storage.is_sparse();
    let mut simple = vec![&def.key_validator, &def.default_validator];
    simple.extend(&def.subcomparator);
    match &def.comparator {
        Type::Composite(parts) if is_sparse => {
            simple.extend(parts.iter().take(1 + def.storage.get_prefix_component_count()))
        }
        whole => simple.push(whole),
    }
    for ColumnDef { validator, .. } in &def.columns {
        simple.extend(if is_sparse && validator.is_collection() { validator.parameters() } else { vec![validator] });
    }
    if simple.iter().any(|data_type| data_type.contains(Type::is_of_cql_tables)) {
        bail_invalid!("a collection can only be a column of a CQL 3 table, and holds only frozen collections");
    }
    let has_counter = |data_type: &Type| data_type.is_structured() && data_type.contains(|part| *part == Type::Counter);
    if simple.into_iter().any(has_counter) {
        bail_invalid!("a tuple, a user type or a frozen collection cannot hold a counter");
    }
    // They are stored as text, so one that CQL has put together must be within the limits for that.
    let mut all = [&def.comparator, &def.key_validator, &def.default_validator]
        .into_iter()
        .chain(def.columns.iter().map(|column| &column.validator));
    all.try_for_each(|data_type| data_type.to_string().parse::<Type>().map(drop)).map_err(DbError::Invalid)?;
    let mut aliases = def.key_aliases().iter().chain(&def.aliases.clustering);
    if def.aliases.key.iter().chain(&def.aliases.clustering).any(String::is_empty)
        || aliases.any(|name| name.len() > MAX_NAME_BYTES)
    {
        bail_invalid!("a column's name must have 1 to {MAX_NAME_BYTES} bytes");
    }
    Ok(())
}

fn check_change(new: &ColumnFamilyDef, old: &ColumnFamilyDef) -> Result<()> {
    if new.is_super() != old.is_super() {
        bail_configuration!("a column family cannot change between Standard and Super");
    }
    if new.is_counter() != old.is_counter() {
        bail_configuration!("a column family cannot change between counters and other values");
    }
    // The comparator does not list a dropped collection.
    let (mut old, kept_names): (_, BTreeSet<_>) =
        (old.clone(), new.columns.iter().map(|column| &column.name).collect());
    old.columns.retain(|column| kept_names.contains(&column.name));
    old.declare_collections();
    for (new, old) in [(&new.comparator, &old.comparator), (new.column_comparator(), old.column_comparator())] {
        if !new.is_compatible_with(old) {
            bail_configuration!("comparators do not match or are not compatible: {old} cannot become {new}");
        }
    }
    Ok(())
}

/// Returns them in comparator order. Of two with the same name, the last counts.
fn check_columns(def: &ColumnFamilyDef) -> Result<Vec<ColumnDef>> {
    let comparator = def.declared_comparator();
    let mut columns = BTreeMap::new();
    for column in &def.columns {
        check_column_name(comparator, &column.name)?;
        let name = || comparator.text(&column.name);
        if (column.validator == Type::Counter) != def.is_counter() {
            bail_configuration!(
                "counters and other values cannot mix in one column family, as column {:.100} would",
                name()
            );
        }
        if def.settings.key_alias.as_ref().is_some_and(|alias| alias.as_bytes() == column.name) {
            bail_invalid!("the key alias cannot be the name of column {:.100}", name());
        }
        if column.is_static && (def.storage.get_prefix_component_count() == 0 || column.indexed) {
            bail_invalid!(
                "static column {:.100} needs a table with clustering columns and without COMPACT STORAGE, and cannot be indexed",
                name()
            );
        }
        if column.indexed && def.is_super() {
            bail_configuration!("Secondary indexes are not supported on super column families");
        }
        if !column.indexed && column.index_name.is_some() {
            bail_configuration!("an index name cannot be set without an index type, as on column {:.100}", name());
        }
        columns.insert(comparator.sort_key(&column.name), column.clone());
    }
    Ok(columns.into_values().collect())
}

/// Also gives each the current type of its column.
fn check_indexed_key_columns(def: &mut ColumnFamilyDef) -> Result<()> {
    if def.is_counter() && def.storage.is_sparse() && def.get_indexed_columns().next().is_some() {
        bail_invalid!("Secondary indexes are not supported on counter tables");
    }
    def.indexed_key_columns.retain(|column| column.indexed);
    if def.indexed_key_columns.is_empty() {
        return Ok(());
    }
    if def.storage.is_compact() {
        bail_invalid!("Secondary indexes are not supported on PRIMARY KEY columns in COMPACT STORAGE tables");
    }
    let layout = Layout::from_definition(def);
    for column in &mut def.indexed_key_columns {
        let name = String::from_utf8_lossy(&column.name);
        match layout.primary_key().iter().find(|key_column| key_column.name == name) {
            None => bail_invalid!("Cannot rename column {name:.100} because it is secondary indexed"),
            Some(found) if found.kind == ColumnKind::PartitionKey(0) && !layout.has_composite_key => {
                bail_invalid!("Cannot create secondary index on partition key column {name}")
            }
            Some(found) => column.validator = found.data_type.clone(),
        }
    }
    def.indexed_key_columns.sort_by(|left, right| left.name.cmp(&right.name));
    Ok(())
}

/// Gives each index a name that is unique across all keyspaces. An existing index keeps its own.
fn name_indexes(def: &mut ColumnFamilyDef, old: Option<&ColumnFamilyDef>, catalog: &Catalog) -> Result<()> {
    if def.get_indexed_columns().next().is_none() {
        return Ok(());
    }
    let others =
        catalog.families().filter(|other| (&other.def.keyspace, &other.def.name) != (&def.keyspace, &def.name));
    let mut taken: BTreeSet<String> = others
        .flat_map(|other| other.def.get_indexed_columns())
        .filter_map(|column| column.index_name.clone())
        .collect();
    let old_names: BTreeMap<_, _> = (old.iter().flat_map(|old| old.get_indexed_columns()))
        .filter_map(|column| Some((&column.name, column.index_name.as_ref()?)))
        .collect();

    for column in def.get_indexed_columns_mut() {
        if let Some(&kept) = old_names.get(&column.name)
            && column.index_name.get_or_insert_with(|| kept.clone()) != kept
        {
            bail_configuration!("the name of index {kept} cannot be changed");
        }
        match &column.index_name {
            Some(name) if !is_word(name) => {
                bail_configuration!("an index name takes only letters, digits and underscores")
            }
            Some(name) if !taken.insert(name.clone()) => bail_configuration!("Duplicate index name {name:.100}"),
            _ => {}
        }
    }
    let (table_name, comparator) = (def.name.clone(), def.declared_comparator().clone());
    for column in def.get_indexed_columns_mut().filter(|column| column.index_name.is_none()) {
        let mut base = format!("{table_name}_{}_idx", comparator.text(&column.name));
        base.retain(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        let mut candidates = [base.clone()].into_iter().chain((1..).map(|suffix| format!("{base}_{suffix}")));
        column.index_name = candidates.find(|name| taken.insert(name.clone()));
    }
    Ok(())
}

fn check_options(def: &mut ColumnFamilyDef) -> Result<()> {
    for option in TABLE_OPTIONS {
        // The catalog is JSON, which has no NaN or infinity.
        if let Some(OptionValue::Double(number)) = option.get_value(def)
            && !number.is_finite()
        {
            bail_invalid!("a column family setting cannot be {number}");
        }
        if let Err(message) = option.validate(def) {
            bail_configuration!("{message}");
        }
    }
    Ok(())
}
