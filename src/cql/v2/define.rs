//! The statements that change the schema.

use super::parse::named_type;
use super::{Alteration, Cql2Statement, Definition, Env};
use crate::bail_invalid;
use crate::cql::properties::{self, Named, Properties};
use crate::cql::v3;
use crate::db::{CreatorGrants, DbError, KeyspaceRequest, Result};
use crate::model::kinds::ColumnPart;
use crate::model::schema::{ColumnDef, ColumnFamilyDef, OptionMap};
use crate::model::table_options::TABLE_OPTIONS;
use crate::model::types::Type;

pub(super) async fn execute<'a>(env: Env<'a>, change: &'a Definition) -> Result<()> {
    let session = env.session;
    match change {
        Definition::CreateKeyspace(name, properties) => {
            session.add_keyspace(keyspace(name, properties)?, Vec::new(), CreatorGrants::None).await
        }
        Definition::DropKeyspace(name) => session.drop_keyspace(name).await,
        Definition::CreateTable(table, columns, properties) => {
            session
                .create_family(
                    family(ColumnFamilyDef::new(env.keyspace_of(table)?, &table.name), columns, properties)?,
                    CreatorGrants::None,
                )
                .await
        }
        Definition::AlterTable(table, alteration) => {
            session.alter_family(env.keyspace_of(table)?, &table.name, |def| alter(def, alteration)).await
        }
        Definition::DropTable(table) => session.drop_family(Some(env.keyspace_of(table)?), &table.name).await,
        Definition::CreateIndex { name, table, column } => {
            session
                .alter_family(env.keyspace_of(table)?, &table.name, |def| {
                    let declared = column_name(def, column)?;
                    if def.columns.iter().all(|other| other.name != declared) {
                        bail_invalid!("No column definition found for column {column:.100}");
                    }
                    v3::create_index(def, &declared, ColumnPart::Whole, name.as_deref())
                })
                .await
        }
        Definition::DropIndex(name) => v3::drop_index(session, session.keyspace_name()?, name).await,
    }
    .map(drop)
}

/// Fails if `statement` creates a keyspace or a table with properties that CQL 2 does not have.
pub fn check_properties(statement: &Cql2Statement) -> Result<()> {
    match statement {
        Cql2Statement::Define(Definition::CreateKeyspace(name, properties)) => keyspace(name, properties).map(drop),
        Cql2Statement::Define(Definition::CreateTable(table, columns, properties)) => {
            family(ColumnFamilyDef::new("", &table.name), columns, properties).map(drop)
        }
        _ => Ok(()),
    }
}

fn keyspace(name: &str, properties: &Properties) -> Result<KeyspaceRequest> {
    let named = |name| properties.get(name).map(|property| Named(name, property));
    let Some(class) = named("strategy_class") else { bail_invalid!("a keyspace needs a strategy_class") };
    Ok(KeyspaceRequest {
        name: name.into(),
        strategy_class: class.text()?.into(),
        strategy_options: named("strategy_options").map_or(Ok(OptionMap::new()), Named::map)?,
        replication_factor: None,
        durable_writes: true,
    })
}

fn family(
    mut def: ColumnFamilyDef,
    columns: &[(String, Type, bool)],
    properties: &Properties,
) -> Result<ColumnFamilyDef> {
    let (keys, others): (Vec<_>, Vec<_>) = columns.iter().partition(|(.., is_key)| *is_key);
    let [(key_name, key_type, _)] = &keys[..] else { bail_invalid!("a table needs exactly one PRIMARY KEY") };
    (def.comparator, def.default_validator, def.key_validator) = (Type::Utf8, Type::Utf8, key_type.clone());
    def.settings.key_alias = Some(key_name.clone()).filter(|name| !name.eq_ignore_ascii_case("KEY"));
    apply_properties(&mut def, properties)?;
    let declared =
        others.iter().map(|(name, data_type, _)| Ok(ColumnDef::new(&column_name(&def, name)?, data_type.clone())));
    def.columns = declared.collect::<Result<_>>()?;
    Ok(def)
}

fn alter(def: &mut ColumnFamilyDef, alteration: &Alteration) -> Result<()> {
    if def.storage.is_sparse() {
        bail_invalid!("{} is a CQL 3 table, which only CQL 3 can alter", def.name);
    }
    let text = match alteration {
        Alteration::Add(text, _) | Alteration::Retype(text, _) | Alteration::Drop(text) => text,
        Alteration::With(properties) => return apply_properties(def, properties),
    };
    let name = column_name(def, text);
    let position = def.columns.iter().position(|column| name.as_ref().is_ok_and(|name| column.name == *name));
    match (alteration, position) {
        (Alteration::Retype(_, data_type), None) if text.eq_ignore_ascii_case(super::key_name(def)) => {
            def.key_validator = data_type.clone()
        }
        (Alteration::Add(_, data_type), None) => def.columns.push(ColumnDef::new(&name?, data_type.clone())),
        (Alteration::Add(_, data_type) | Alteration::Retype(_, data_type), Some(index)) => {
            def.columns[index].validator = data_type.clone()
        }
        (_, Some(index)) => _ = def.columns.remove(index),
        (_, None) => bail_invalid!("Column '{text:.100}' was not found in CF '{}'", def.name),
    }
    Ok(())
}

fn column_name(def: &ColumnFamilyDef, text: &str) -> Result<Vec<u8>> {
    def.declared_comparator().from_text(text).map_err(DbError::Invalid)
}

fn apply_properties(def: &mut ColumnFamilyDef, properties: &Properties) -> Result<()> {
    for (name, property) in properties {
        let property = Named(name, property);
        let parse_type = || named_type(property.text()?).map_err(DbError::Invalid);
        match name.as_str() {
            "comparator" => def.comparator = parse_type()?,
            "default_validation" => def.default_validator = parse_type()?,
            name if TABLE_OPTIONS.iter().any(|option| option.is_ignored_by_cql2 && option.name == name) => {}
            _ => properties::apply_to_table(def, property)?,
        }
    }
    Ok(())
}
