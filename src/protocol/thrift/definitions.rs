//! Schema definitions to and from their Thrift structs, with the IDL's defaults, which generated
//! code does not apply.

use super::generated::{self, CfDef, IndexType, KsDef};
use super::table_options::{create_cf_def, get_options, set_options};
use crate::bail_invalid;
use crate::db::{self, DbError, Keyspace, KeyspaceRequest, Result};
use crate::model::schema::{ColumnDef, ColumnFamilyDef, Settings};
use crate::model::table_options::TABLE_OPTIONS;
use crate::model::types::Type;

pub fn from_ks_def(def: KsDef) -> Result<(KeyspaceRequest, Vec<ColumnFamilyDef>)> {
    let request = KeyspaceRequest {
        name: def.name,
        strategy_class: def.strategy_class,
        strategy_options: def.strategy_options.unwrap_or_default(),
        replication_factor: def.replication_factor,
        durable_writes: def.durable_writes.unwrap_or(true),
    };
    Ok((request, def.cf_defs.into_iter().map(from_cf_def).collect::<Result<_>>()?))
}

pub fn to_ks_def(Keyspace { def, families }: &Keyspace) -> KsDef {
    KsDef {
        name: def.name.clone(),
        strategy_class: def.strategy.class_name(),
        strategy_options: Some(def.strategy_options.clone()),
        // The bindings of 0.7 reject a definition without it.
        replication_factor: Some(db::replication_factor(def)),
        cf_defs: families
            .values()
            .filter(|family| family.is_described())
            .map(|family| to_cf_def(&family.def))
            .collect(),
        durable_writes: Some(def.durable_writes),
    }
}

fn parse_type(text: Option<&str>) -> Result<Type> {
    text.unwrap_or_default().parse().map_err(DbError::Invalid)
}

pub fn from_cf_def(def: CfDef) -> Result<ColumnFamilyDef> {
    if let Some(trigger) = def.triggers.iter().flatten().next() {
        bail_invalid!("ilion does not support triggers, and {:.100} has the trigger {:.100}", def.name, trigger.name);
    }
    let options = get_options(&def);
    let subcomparator = match def.column_type.as_deref() {
        Some("Super") => Some(parse_type(def.subcomparator_type.as_deref())?),
        Some("Standard") | None if def.subcomparator_type.is_none() => None,
        Some("Standard") | None => {
            bail_invalid!("the standard column family {:.100} cannot have a subcomparator", def.name)
        }
        Some(other) => bail_invalid!("the column type must be Standard or Super, not {other:.50}"),
    };
    let Ok(key_alias) = def.key_alias.map(String::from_utf8).transpose() else {
        bail_invalid!("the key alias must be UTF-8")
    };
    let mut family = ColumnFamilyDef {
        comparator: parse_type(def.comparator_type.as_deref())?,
        subcomparator,
        key_validator: parse_type(def.key_validation_class.as_deref())?,
        default_validator: parse_type(def.default_validation_class.as_deref())?,
        columns: def.column_metadata.into_iter().flatten().map(from_column_def).collect::<Result<_>>()?,
        settings: Settings { key_alias, ..Settings::default() },
        ..ColumnFamilyDef::new(&def.keyspace, &def.name)
    };
    for (option, value) in options {
        option.set_value(&mut family, value);
    }
    Ok(family)
}

pub fn to_cf_def(def: &ColumnFamilyDef) -> CfDef {
    let mut cf_def = CfDef {
        column_type: Some(def.column_type().into()),
        comparator_type: Some(def.comparator.to_string()),
        subcomparator_type: def.subcomparator.as_ref().map(Type::to_string),
        key_validation_class: Some(def.key_validator.to_string()),
        default_validation_class: Some(def.default_validator.to_string()),
        column_metadata: Some(def.columns.iter().map(to_column_def).collect()),
        key_alias: def.settings.key_alias.clone().map(String::into_bytes),
        ..create_cf_def(&def.keyspace, &def.name)
    };
    set_options(
        &mut cf_def,
        TABLE_OPTIONS.iter().filter_map(|option| Some((option, option.get_value_or_default(def)?))),
    );
    cf_def
}

fn from_column_def(def: generated::ColumnDef) -> Result<ColumnDef> {
    if def.index_type == Some(IndexType::CUSTOM) {
        bail_invalid!("ilion does not support custom indexes, such as SASI; only indexes of type KEYS are supported");
    }
    if def.index_type.is_some_and(|index| index != IndexType::KEYS) {
        bail_invalid!("only indexes of type KEYS are supported");
    }
    Ok(ColumnDef {
        name: def.name,
        validator: parse_type(Some(&def.validation_class))?,
        indexed: def.index_type.is_some(),
        index_name: def.index_name,
        index_options: def.index_options,
        is_static: false,
    })
}

fn to_column_def(def: &ColumnDef) -> generated::ColumnDef {
    generated::ColumnDef {
        name: def.name.clone(),
        validation_class: def.validator.to_string(),
        index_type: def.indexed.then_some(IndexType::KEYS),
        index_name: def.index_name.clone(),
        index_options: def.index_options.clone(),
    }
}
