//! Runs the statements that change the schema.

use super::ast::{Account, Cql3Statement, Definition};
use super::planner::{Clause, find_column};
use super::{alter, create, user_types};
use crate::bail_invalid;
use crate::cql::properties::keyspace_request;
use crate::cql::syntax::TableName;
use crate::cql::{Outcome, Release, type_names};
use crate::db::{CreatorGrants, DbError, Result, RoleManager, SchemaChangeType, SchemaEvent, SchemaTarget, Session};
use crate::model::kinds::ColumnPart;
use crate::model::layout::{ColumnKind, Layout, TableColumn};
use crate::model::schema::{ColumnDef, ColumnFamilyDef};
use crate::model::types::{Type, UserType};

/// What a `DROP` of either dialect names.
pub enum DroppedObject<'a> {
    Keyspace(&'a str),
    Table(&'a TableName),
    Index(TableName),
    UserType(&'a TableName),
    Role(&'a str),
}

impl DroppedObject<'_> {
    pub fn is_absent(&self, session: &Session, implied: Option<&str>) -> Result<bool> {
        let catalog = session.catalog()?;
        Ok(match self {
            Self::Keyspace(name) => !catalog.keyspaces.contains_key(*name),
            Self::Table(table) => {
                catalog.keyspace(table.keyspace_or(implied)?).and_then(|keyspace| keyspace.family(&table.name)).is_err()
            }
            Self::Index(index) => indexed_table(session, index.keyspace_or(implied)?, &index.name).is_err(),
            Self::UserType(name) => catalog.find_user_type(name.keyspace_or(implied)?, &name.name).is_none(),
            Self::Role(name) => !RoleManager::new(session, false).is_ok_and(|manager| manager.has_role(name)),
        })
    }
}

impl Definition {
    fn get_dropped_object(&self) -> Option<DroppedObject<'_>> {
        Some(match self {
            Self::DropKeyspace(name) => DroppedObject::Keyspace(name),
            Self::DropTable(table) => DroppedObject::Table(table),
            Self::DropIndex(index) => DroppedObject::Index(index.clone()),
            Self::DropType(name) => DroppedObject::UserType(name),
            _ => return None,
        })
    }
}

impl Cql3Statement {
    pub fn get_dropped_object(&self) -> Option<DroppedObject<'_>> {
        match self {
            Self::Define { change, .. } => change.get_dropped_object(),
            Self::Account(Account::Drop { name, .. }) => Some(DroppedObject::Role(name)),
            _ => None,
        }
    }
}

pub async fn execute(
    session: &Session,
    implied: Option<&str>,
    change: &Definition,
    has_existence_clause: bool,
    release: Release,
) -> Result<Outcome> {
    let is_absent = || change.get_dropped_object().map_or(Ok(false), |object| object.is_absent(session, implied));
    match (apply(session, implied, change).await, change) {
        (Err(DbError::AlreadyExists { .. }), _) if has_existence_clause => Ok(Outcome::Void),
        (Err(DbError::Invalid(_) | DbError::Configuration(_)), _) if has_existence_clause && is_absent()? => {
            Ok(Outcome::Void)
        }
        (Err(DbError::Invalid(why)), Definition::DropTable(_)) if release < Release::V2_2 && is_absent()? => {
            Err(DbError::Configuration(why))
        }
        (Err(DbError::AlreadyExists { subject, .. }), Definition::CreateKeyspace(name, _)) => {
            Err(DbError::AlreadyExists { why: format!("Cannot add existing keyspace \"{name}\""), subject })
        }
        (outcome, _) => outcome.map(Outcome::Schema),
    }
}

async fn apply(session: &Session, implied: Option<&str>, change: &Definition) -> Result<SchemaEvent> {
    let catalog = session.catalog()?;
    let (change_type, keyspace, target) = match change {
        Definition::CreateKeyspace(name, properties) => {
            session.add_keyspace(keyspace_request(name, properties, None)?, Vec::new(), CreatorGrants::All).await?;
            (SchemaChangeType::Created, name.as_str(), SchemaTarget::Keyspace)
        }
        Definition::AlterKeyspace(name, properties) => {
            let Some(old) = catalog.keyspaces.get(name) else { bail_invalid!("Unknown keyspace {name:.100}") };
            let request = keyspace_request(name, properties, Some(&old.def))?;
            session.update_keyspace(request, &[]).await?;
            (SchemaChangeType::Updated, name.as_str(), SchemaTarget::Keyspace)
        }
        Definition::DropKeyspace(name) => {
            session.drop_keyspace(name).await?;
            (SchemaChangeType::Dropped, name.as_str(), SchemaTarget::Keyspace)
        }
        Definition::CreateTable(written) => {
            let keyspace = written.table.keyspace_or(implied)?;
            let mut def = create::family(keyspace, written)?;
            for data_type in def.get_types_mut() {
                *data_type = catalog.resolve_user_types(keyspace, data_type)?;
            }
            session.create_family(def, CreatorGrants::All).await?;
            (SchemaChangeType::Created, keyspace, SchemaTarget::Table(written.table.name.clone()))
        }
        Definition::AlterTable(table, alteration) => {
            let keyspace = table.keyspace_or(implied)?;
            session.alter_family(keyspace, &table.name, |def| alter::apply(&catalog, def, alteration)).await?;
            (SchemaChangeType::Updated, keyspace, SchemaTarget::Table(table.name.clone()))
        }
        Definition::DropTable(table) => {
            let keyspace = table.keyspace_or(implied)?;
            session.drop_family(Some(keyspace), &table.name).await?;
            (SchemaChangeType::Dropped, keyspace, SchemaTarget::Table(table.name.clone()))
        }
        Definition::DropColumn(table, name) => {
            let keyspace = table.keyspace_or(implied)?;
            let layout = &catalog.keyspace(keyspace)?.family(&table.name)?.layout;
            if layout.primary_key().iter().any(|column| column.name == *name) {
                bail_invalid!("Cannot drop PRIMARY KEY part {name}");
            }
            Box::pin(session.drop_column(keyspace, &table.name, name)).await?;
            (SchemaChangeType::Updated, keyspace, SchemaTarget::Table(table.name.clone()))
        }
        Definition::CreateIndex { name, table, column, part } => {
            let keyspace = table.keyspace_or(implied)?;
            let add_index = |def: &mut ColumnFamilyDef| {
                let layout = Layout::from_definition(def);
                let column = find_column(&layout, column, Clause::CreateIndex)?;
                let part = resolve_indexed_part(column, *part)?;
                if matches!(column.kind, ColumnKind::Regular(_)) {
                    return create_index(def, &column.declared_name, part, name.as_deref());
                }
                if column.indexed_part.is_none() {
                    def.indexed_key_columns.push(ColumnDef::new(column.name.as_bytes(), column.data_type.clone()));
                }
                create_index(def, column.name.as_bytes(), part, name.as_deref())
            };
            session.alter_family(keyspace, &table.name, add_index).await?;
            (SchemaChangeType::Updated, keyspace, SchemaTarget::Table(table.name.clone()))
        }
        Definition::CreateType(name, fields) => {
            let (keyspace, (field_names, field_types)): (_, (_, Vec<Type>)) =
                (name.keyspace_or(implied)?, fields.iter().cloned().unzip());
            session
                .create_user_type(&UserType {
                    keyspace: keyspace.into(),
                    name: name.name.clone(),
                    field_names,
                    field_types,
                })
                .await?;
            (SchemaChangeType::Created, keyspace, SchemaTarget::UserType(name.name.clone()))
        }
        Definition::AlterType(name, alteration) => {
            let keyspace = name.keyspace_or(implied)?;
            session
                .alter_user_type(keyspace, &name.name, &|catalog, user_type| {
                    user_types::alter_type(catalog, user_type, alteration)
                })
                .await?;
            (SchemaChangeType::Updated, keyspace, SchemaTarget::UserType(name.name.clone()))
        }
        Definition::DropType(name) => {
            let keyspace = name.keyspace_or(implied)?;
            session.drop_user_type(keyspace, &name.name).await?;
            (SchemaChangeType::Dropped, keyspace, SchemaTarget::UserType(name.name.clone()))
        }
        Definition::DropIndex(index) => {
            let keyspace = index.keyspace_or(implied)?;
            (
                SchemaChangeType::Updated,
                keyspace,
                SchemaTarget::Table(drop_index(session, keyspace, &index.name).await?),
            )
        }
    };
    Ok(SchemaEvent { change_type, keyspace: keyspace.into(), target })
}

fn resolve_indexed_part(column: &TableColumn, written: Option<ColumnPart>) -> Result<ColumnPart> {
    Ok(match (column.data_type.unwrap_reversed(), written) {
        (Type::Frozen(_), Some(ColumnPart::Whole)) => ColumnPart::Whole,
        (Type::Frozen(_), _) => bail_invalid!("an index on the frozen collection {0} takes FULL({0})", column.name),
        (Type::List(_) | Type::Set(_) | Type::Map(..), None | Some(ColumnPart::Values)) => ColumnPart::Values,
        (Type::Map(..), Some(part @ (ColumnPart::Keys | ColumnPart::Entries))) => part,
        (_, None) => ColumnPart::Whole,
        (data_type, Some(_)) => {
            bail_invalid!(
                "this kind of index does not apply to {}, which is {}",
                column.name,
                type_names::name(data_type)
            )
        }
    })
}

pub fn create_index(def: &mut ColumnFamilyDef, column: &[u8], part: ColumnPart, name: Option<&str>) -> Result<()> {
    let mut columns = def.columns.iter_mut().chain(&mut def.indexed_key_columns);
    let Some(declared) = columns.find(|declared| declared.name == column) else {
        bail_invalid!("the value of a compact table with clustering columns cannot be indexed")
    };
    match declared.get_indexed_part() {
        None => declared.set_index(part, name.map(str::to_owned)),
        Some(old) if old != part => bail_invalid!("a map can have only one index: on its keys, values or entries"),
        Some(_) => return Err(DbError::AlreadyExists { why: "Index already exists".into(), subject: None }),
    }
    Ok(())
}

/// Returns the name of its table.
pub async fn drop_index(session: &Session, keyspace: &str, index: &str) -> Result<String> {
    let table = indexed_table(session, keyspace, index)?;
    session
        .alter_family(keyspace, &table, |def| {
            for column in def.get_indexed_columns_mut().filter(|column| column.index_name.as_deref() == Some(index)) {
                (column.indexed, column.index_name, column.index_options) = (false, None, None);
            }
            Ok(())
        })
        .await?;
    Ok(table)
}

fn indexed_table(session: &Session, keyspace: &str, index: &str) -> Result<String> {
    let catalog = session.catalog()?;
    let has_index =
        |def: &&ColumnFamilyDef| def.get_indexed_columns().any(|column| column.index_name.as_deref() == Some(index));
    match catalog.keyspace(keyspace)?.families.values().map(|family| &family.def).find(has_index) {
        Some(def) => Ok(def.name.clone()),
        None => bail_invalid!(
            "Index '{index:.100}' could not be found in any of the column families of keyspace '{keyspace}'"
        ),
    }
}
