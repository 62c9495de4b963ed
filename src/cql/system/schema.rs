//! The catalog, in the tables of Cassandra 1.2 to 2.2.

use std::ops::RangeInclusive;

use serde_json::json;
use sha2::{Digest, Sha256};
use uuid::Builder;

use super::{Definition, Field, Filler, Release, fields, tables};
use crate::db::Result;
use crate::model::kinds::TableStorage;
use crate::model::layout::{ColumnKind, Layout, TableColumn, TableKind};
use crate::model::ordered::padded;
use crate::model::schema::{ColumnDef, ColumnFamilyDef};
use crate::model::table_options::{OptionType, OptionValue, TABLE_OPTIONS, TableOption};
use crate::model::types::Type;

pub(super) static TABLES: [Definition; 8] = [
    Definition {
        options: "WITH COMPACT STORAGE",
        ..Definition::new(
            "schema_keyspaces",
            "keyspace_name text PRIMARY KEY, durable_writes boolean, strategy_class text, strategy_options text",
            keyspaces,
        )
    },
    Definition {
        // The Java driver 4 takes any `id` for a uuid.
        early_columns: "id int",
        later_columns: "cf_id uuid, is_dense boolean",
        generate_columns: declare_option_columns,
        ..Definition::new(
            "schema_columnfamilies",
            "keyspace_name text, columnfamily_name text, type text, comparator text, subcomparator text, \
             default_validator text, key_validator text, key_alias text, key_aliases text, value_alias text, \
             column_aliases text, PRIMARY KEY (keyspace_name, columnfamily_name)",
            |filler| families(filler).try_for_each(|(def, layout)| family(filler, def, layout)),
        )
    },
    Definition::new(
        "schema_columns",
        "keyspace_name text, columnfamily_name text, column_name text, validator text, index_type text, \
             index_options text, index_name text, component_index int, type text, \
             PRIMARY KEY (keyspace_name, columnfamily_name, column_name)",
        |filler| families(filler).try_for_each(|(def, layout)| columns(filler, def, layout)),
    ),
    Definition::new(
        "schema_usertypes",
        "keyspace_name text, type_name text, field_names list<text>, field_types list<text>, \
         PRIMARY KEY (keyspace_name, type_name)",
        fill_user_types,
    ),
    Definition {
        options: "WITH COMPACT STORAGE",
        ..Definition::new(
            "IndexInfo",
            "table_name text, index_name text, PRIMARY KEY (table_name, index_name)",
            fill_built_indexes,
        )
    },
    // ilion has none of these, but drivers ask.
    empty(
        Release::V2_0Protocol1,
        "schema_triggers",
        "keyspace_name text, columnfamily_name text, trigger_name text, trigger_options map<text, text>, \
         PRIMARY KEY (keyspace_name, columnfamily_name, trigger_name)",
    ),
    empty(
        Release::V2_2,
        "schema_functions",
        "keyspace_name text, function_name text, PRIMARY KEY (keyspace_name, function_name)",
    ),
    empty(
        Release::V2_2,
        "schema_aggregates",
        "keyspace_name text, aggregate_name text, PRIMARY KEY (keyspace_name, aggregate_name)",
    ),
];

const fn empty(since: Release, name: &'static str, columns: &'static str) -> Definition {
    Definition { since, ..Definition::new(name, columns, |_| Ok(())) }
}

fn keyspaces(filler: &Filler<'_>) -> Result<()> {
    filler.catalog.keyspaces.values().try_for_each(|keyspace| {
        filler.add(fields! {
            keyspace_name: keyspace.def.name.as_str(),
            durable_writes: keyspace.def.durable_writes,
            strategy_class: keyspace.def.strategy.class_name(),
            strategy_options: json!(keyspace.def.strategy_options).to_string(),
        })
    })
}

fn fill_user_types(filler: &Filler<'_>) -> Result<()> {
    for data_type in filler.catalog.keyspaces.values().flat_map(|keyspace| keyspace.def.user_types.values()) {
        let Type::User(user_type) = data_type else { continue };
        // Cassandra lists a collection field as not frozen.
        let format_field_type = |field_type: &Type| match field_type {
            Type::Frozen(collection) => filler.table.release.format_class_name(collection),
            other => filler.table.release.format_class_name(other),
        };
        filler.add(fields! {
            keyspace_name: user_type.keyspace.as_str(),
            type_name: user_type.name.as_str(),
            field_names: Field::from_list(user_type.field_names.iter().cloned()),
            field_types: Field::from_list(user_type.field_types.iter().map(format_field_type)),
        })?;
    }
    Ok(())
}

/// Applications poll this table until an index is built. Its column `table_name` holds the keyspace.
fn fill_built_indexes(filler: &Filler<'_>) -> Result<()> {
    for (def, _) in families(filler) {
        for index_name in def.get_indexed_columns().filter_map(|column| column.index_name.as_deref()) {
            let cell = (format!("{}.{index_name}", def.name).into_bytes().into(), Vec::new());
            filler.virtual_table.borrow_mut().add_cells(filler.session, def.keyspace.as_bytes(), &[cell])?;
        }
    }
    Ok(())
}

/// The stored ones and the system's, as far as the query looks at them.
fn families<'a>(filler: &'a Filler<'_>) -> impl Iterator<Item = (&'a ColumnFamilyDef, &'a Layout)> {
    let stored = filler.catalog.families().map(|family| (&family.def, &*family.layout));
    let system = tables(filler.table.release).iter().map(|table| (&table.def, &*table.layout));
    stored.chain(system).filter(|(def, _)| filler.wants(def.keyspace.as_bytes()))
}

fn declare_option_columns() -> String {
    let declare = |option: &TableOption| {
        let type_name = match option.value_type {
            OptionType::Bool => "boolean",
            OptionType::Int => "int",
            OptionType::Double => "double",
            OptionType::Text | OptionType::Map => "text",
        };
        Some(format!("{} {type_name}, ", option.system_column?))
    };
    TABLE_OPTIONS.iter().filter_map(declare).collect()
}

/// The defaults of the options that 1.2 lacks, with the releases that have each option.
const LATER_OPTION_DEFAULTS: [(&str, &str, RangeInclusive<Release>); 6] = [
    ("default_time_to_live", "0", Release::V2_0Protocol1..=Release::V2_2),
    ("memtable_flush_period_in_ms", "0", Release::V2_0Protocol1..=Release::V2_2),
    ("speculative_retry", "99.0PERCENTILE", Release::V2_0Protocol1..=Release::V2_2),
    ("index_interval", "128", Release::V2_0Protocol1..=Release::V2_0),
    ("min_index_interval", "128", Release::V2_1..=Release::V2_2),
    ("max_index_interval", "2048", Release::V2_1..=Release::V2_2),
];

fn get_release_default(option: &TableOption, release: Release) -> Option<OptionValue> {
    let (_, text, _) =
        LATER_OPTION_DEFAULTS.iter().find(|(name, _, releases)| *name == option.name && releases.contains(&release))?;
    option.value_type.parse_value(text)
}

fn encode_option(option: &TableOption, def: &ColumnFamilyDef, release: Release) -> Field {
    match option.get_value_or_default(def).or_else(|| get_release_default(option, release)) {
        _ if option.name == "caching" && release >= Release::V2_1 => {
            // Cassandra puts a space after the comma. Neither value can contain a comma.
            json!(def.settings.get_caching_map()).to_string().replace(',', ", ").into()
        }
        Some(OptionValue::Bool(flag)) => flag.into(),
        Some(OptionValue::Int(number)) => number.into(),
        Some(OptionValue::Double(number)) => number.into(),
        Some(value @ (OptionValue::Text(_) | OptionValue::Map(_))) => value.to_string().into(),
        None if option.value_type == OptionType::Map => "{}".into(),
        None => Field::Null,
    }
}

fn family(filler: &Filler<'_>, def: &ColumnFamilyDef, layout: &Layout) -> Result<()> {
    let release = filler.table.release;
    // Later drivers find a table's columns by these, so they must agree with schema_columns.
    let (comparator, key_aliases) = if release == Release::V1_2 {
        (def.comparator.clone(), def.key_aliases().iter().collect::<Vec<_>>())
    } else {
        let both = def.subcomparator.clone().map(|inner| Type::Composite(vec![def.comparator.clone(), inner]));
        (both.unwrap_or_else(|| def.comparator.clone()), layout.key().iter().map(|column| &column.name).collect())
    };
    let given_id = def.settings.table_id.as_ref().and_then(|id| id.parse().ok());
    let id = Sha256::new().chain_update(&def.keyspace).chain_update(".").chain_update(&def.name).finalize();
    let fields = fields! {
        keyspace_name: def.keyspace.as_str(),
        columnfamily_name: def.name.as_str(),
        type: def.column_type(),
        comparator: release.format_class_name(&comparator),
        subcomparator: def.subcomparator.as_ref().map(|data_type| release.format_class_name(data_type)),
        key_validator: release.format_class_name(&def.key_validator),
        default_validator: release.format_class_name(&def.default_validator),
        key_aliases: json!(key_aliases).to_string(),
        column_aliases: json!(def.aliases.clustering).to_string(),
        value_alias: def.aliases.value.as_deref(),
        cf_id: given_id.unwrap_or_else(|| Builder::from_custom_bytes(padded(&id)).into_uuid()),
        is_dense: layout.table_kind == TableKind::Dense,
    };
    let options =
        TABLE_OPTIONS.iter().filter_map(|option| Some((option.system_column?, encode_option(option, def, release))));
    filler.add(fields.into_iter().chain(options))
}

fn columns(filler: &Filler<'_>, def: &ColumnFamilyDef, layout: &Layout) -> Result<()> {
    let add = |name: String, kind: &str, data_type: &Type, position: Option<usize>, index: Option<&ColumnDef>| {
        let index_options = |index: &ColumnDef| match def.storage {
            TableStorage::Sparse { clustering_column_count }
                if filler.table.release == Release::V1_2 && !index.validator.is_collection() =>
            {
                json!({ "prefix_size": clustering_column_count.to_string() })
            }
            _ => json!(index.index_options),
        };
        filler.add(fields! {
            keyspace_name: def.keyspace.as_str(),
            columnfamily_name: def.name.as_str(),
            column_name: name,
            type: kind,
            validator: filler.table.release.format_class_name(data_type),
            component_index: position.map(|position| position as i32),
            index_type: index.map(|_| if def.storage.is_sparse() { "COMPOSITES" } else { "KEYS" }),
            index_name: index.and_then(|index| index.index_name.as_deref()),
            index_options: index.map_or(Field::Null, |index| index_options(index).to_string().into()),
        })
    };
    // 1.2 lists only the declared columns. Later releases list what CQL sees.
    let is_later = filler.table.release > Release::V1_2;
    for column in def.columns.iter().filter(|_| !(is_later && layout.table_kind == TableKind::Dense)) {
        let name = def.declared_comparator().text(&column.name);
        let component_index = def.storage.is_sparse().then(|| def.storage.get_prefix_component_count());
        add(
            name,
            if column.is_static { "static" } else { "regular" },
            &column.validator,
            component_index,
            column.indexed.then_some(column),
        )?;
    }
    for TableColumn { name, data_type, kind, .. } in &layout.columns {
        let index = def.indexed_key_columns.iter().find(|column| column.name == name.as_bytes());
        if !is_later && index.is_none() {
            continue;
        }
        let (kind_name, position) = match *kind {
            ColumnKind::PartitionKey(column_index) => {
                ("partition_key", layout.has_composite_key.then_some(column_index))
            }
            ColumnKind::Clustering(column_index) => (
                "clustering_key",
                (layout.clustering().len() > 1 || layout.has_composite_names).then_some(column_index),
            ),
            ColumnKind::Regular(_) if layout.table_kind == TableKind::Dense => ("compact_value", None),
            ColumnKind::Regular(_) => continue,
        };
        add(name.clone(), kind_name, data_type, position, index)?;
    }
    Ok(())
}
