//! CQL 2, which is Thrift's data model in text: a row has any columns, and each is named by a term.

mod define;
mod modify;
mod parse;
mod select;

pub use self::define::check_properties;
pub use self::parse::statement as parse;
pub use self::select::{CellRow, CellRows, ResultCell};
use super::properties::Properties;
use super::syntax::TableName;
use super::v3::DroppedObject;
use super::{Answer, Caller, Outcome, Value};
use crate::bail_invalid;
use crate::db::{Catalog, ColumnFamily, Consistency, DbError, Operator, Result, Session};
use crate::model::schema::ColumnFamilyDef;
use crate::model::types::Type;

pub enum Cql2Statement {
    Select(Select),
    /// One modification has its clause to itself; those of a batch share the batch's.
    Modify {
        batch: Option<Using>,
        parts: Vec<Modify>,
    },
    Use(String),
    Truncate(TableName),
    Define(Definition),
}

pub enum Term {
    Text(String),
    Marker(usize),
}

pub struct Select {
    table: TableName,
    columns: Columns,
    is_count: bool,
    first: Option<i32>,
    reversed: bool,
    consistency: Consistency,
    filter: Where,
    limit: Option<i32>,
}

pub enum Columns {
    All,
    Range(Term, Term),
    Named(Vec<Term>),
}

pub enum Where {
    Relations(Vec<(Term, Operator, Term)>),
    KeyIn(Term, Vec<Term>),
}

#[derive(Default)]
pub struct Using {
    consistency: Option<Consistency>,
    timestamp: Option<i64>,
    ttl: Option<i32>,
}

pub struct Modify {
    table: TableName,
    using: Using,
    key_name: Term,
    keys: Vec<Term>,
    /// None deletes the rows.
    changes: Vec<(Term, ColumnChange)>,
}

pub enum ColumnChange {
    Set(Term),
    Add { amount: Term, is_negated: bool },
    Remove,
}

pub enum Definition {
    CreateKeyspace(String, Properties),
    DropKeyspace(String),
    /// Each column with whether it is the key.
    CreateTable(TableName, Vec<(String, Type, bool)>, Properties),
    AlterTable(TableName, Alteration),
    DropTable(TableName),
    CreateIndex {
        name: Option<String>,
        table: TableName,
        column: String,
    },
    DropIndex(String),
}

pub enum Alteration {
    Add(String, Type),
    Retype(String, Type),
    Drop(String),
    With(Properties),
}

/// What one execution has to hand.
#[derive(Clone, Copy)]
struct Env<'a> {
    session: &'a Session,
    catalog: &'a Catalog,
    values: &'a [Value<'a>],
}

impl<'a> Env<'a> {
    fn keyspace_of(&self, table: &'a TableName) -> Result<&'a str> {
        table.keyspace_or(self.session.keyspace_name().ok())
    }

    fn family(&self, table: &'a TableName) -> Result<&'a ColumnFamily> {
        let family = self.catalog.keyspace(self.keyspace_of(table)?)?.family(&table.name)?;
        if family.def.is_super() {
            bail_invalid!("CQL 2 does not take super column families, as {} is; CQL 3 does", table.name);
        }
        Ok(family)
    }

    fn bytes(&self, term: &Term, data_type: &Type) -> Result<Vec<u8>> {
        match term {
            Term::Text(text) => data_type.from_text(text).map_err(DbError::Invalid),
            Term::Marker(number) if let Value::Bytes(bytes) = self.values[*number] => Ok(bytes.to_vec()),
            Term::Marker(_) => bail_invalid!("CQL 2 has no null"),
        }
    }
}

impl Cql2Statement {
    pub fn get_dropped_object(&self) -> Option<DroppedObject<'_>> {
        Some(match self {
            Self::Define(Definition::DropKeyspace(name)) => DroppedObject::Keyspace(name),
            Self::Define(Definition::DropTable(table)) => DroppedObject::Table(table),
            Self::Define(Definition::DropIndex(name)) => {
                DroppedObject::Index(TableName { keyspace: None, name: name.clone() })
            }
            _ => return None,
        })
    }
}

impl Term {
    fn is(&self, word: &str) -> bool {
        matches!(self, Self::Text(text) if text.eq_ignore_ascii_case(word))
    }
}

fn key_name(def: &ColumnFamilyDef) -> &str {
    def.settings.key_alias.as_deref().unwrap_or("KEY")
}

fn check_key_name(def: &ColumnFamilyDef, given: &Term) -> Result<()> {
    if given.is(key_name(def)) { Ok(()) } else { bail_invalid!("the key of {} is called {}", def.name, key_name(def)) }
}

/// The type of the values of the column with this name.
fn validator<'a>(family: &'a ColumnFamily, name: &[u8]) -> &'a Type {
    family.validator(&family.def.comparator.sort_key(name).unwrap_or_default())
}

pub async fn execute(
    statement: &Cql2Statement,
    caller: &mut Caller<'_>,
    catalog: &Catalog,
    values: &[Value<'_>],
) -> Result<Answer> {
    let env = Env { session: caller.session, catalog, values };
    match statement {
        Cql2Statement::Select(select) => {
            return Ok(Outcome::CellRows(select.execute(env, caller.reserve_reply_bytes).await?).into());
        }
        Cql2Statement::Modify { batch, parts } => return modify::execute(env, batch.as_ref(), parts).await,
        Cql2Statement::Truncate(table) => env.session.truncate(Some(env.keyspace_of(table)?), &table.name).await?,
        Cql2Statement::Define(change) => define::execute(env, change).await?,
        Cql2Statement::Use(name) => caller.session.set_keyspace(name)?,
    }
    Ok(Outcome::Void.into())
}
