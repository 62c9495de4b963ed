//! CQL 3 statements as they were written. Names are already in their true case.

use std::fmt;

use crate::cql::properties::Properties;
use crate::cql::syntax::{Kind, OPERATORS, TableName};
use crate::cql::{BatchKind, type_names};
use crate::db::RoleOptions;
use crate::db::auth::Permission;
use crate::db::{Consistency, Operator};
use crate::model::kinds::ColumnPart;
use crate::model::types::Type;

#[derive(Debug)]
pub enum Cql3Statement {
    Select(Select),
    /// One modification, or a batch of them.
    Modify {
        batch: Option<(BatchKind, Using)>,
        parts: Vec<Modify>,
    },
    Use(String),
    Truncate(TableName),
    /// `has_existence_clause` is set by `IF EXISTS` or `IF NOT EXISTS`.
    Define {
        change: Definition,
        has_existence_clause: bool,
    },
    Account(Account),
}

impl Cql3Statement {
    /// The level of `USING CONSISTENCY`, which only Cassandra 1.1 has.
    pub fn get_consistency(&self) -> Option<Consistency> {
        match self {
            Self::Select(select) => select.consistency,
            Self::Modify { batch, parts } => {
                let clauses = batch.iter().map(|(_, using)| using).chain(parts.iter().map(|part| &part.using));
                { clauses }.find_map(|using| using.consistency)
            }
            _ => None,
        }
    }
}

#[derive(Debug, Clone)]
pub enum Term {
    /// `Kind::Word` is a boolean.
    Constant(Kind, String),
    Null,
    Marker {
        number: usize,
        name: Option<String>,
    },
    /// These three are only among a `SELECT`'s selectors.
    Column(String),
    Field(Box<Term>, String),
    /// `count(*)`.
    RowCount,
    Tuple(Vec<Term>),
    /// A user type's value.
    Fields(Vec<(String, Term)>),
    List(Vec<Term>),
    /// Also an empty map.
    Set(Vec<Term>),
    /// Keys and values alternate.
    Map(Vec<Term>),
    Call(String, Vec<Term>),
    Cast(Box<(Type, Term)>),
}

#[derive(Debug)]
pub struct Select {
    pub table: TableName,
    pub selection: Selection,
    pub is_distinct: bool,
    pub is_json: bool,
    pub consistency: Option<Consistency>,
    pub relations: Vec<Relation>,
    /// Each with whether it is descending.
    pub orderings: Vec<(String, bool)>,
    pub limit: Option<Term>,
    pub allows_filtering: bool,
}

#[derive(Debug)]
pub enum Selection {
    All,
    /// Each with its alias.
    Listed(Vec<(Term, Option<String>)>),
}

#[derive(Debug)]
pub enum Relation {
    Column(String, Test),
    /// Consecutive clustering columns, compared with tuples.
    Columns(Vec<String>, Test),
    /// `CONTAINS`, `CONTAINS KEY`, or `column[key] = value` with a tuple of the two.
    Contains(String, ColumnPart, Term),
    Token(Vec<String>, Operator, Term),
}

#[derive(Debug)]
pub enum Test {
    Compare(Operator, Term),
    /// Only in a condition.
    Differs(Term),
    /// A list, or a marker for one.
    In(Term),
}

#[derive(Debug, Default)]
pub struct Using {
    pub timestamp: Option<Term>,
    pub ttl: Option<Term>,
    pub consistency: Option<Consistency>,
}

#[derive(Debug)]
pub struct Modify {
    pub table: TableName,
    pub verb: Verb,
    pub using: Using,
    pub condition: Option<Condition>,
}

#[derive(Debug)]
pub enum Verb {
    Insert(Vec<String>, Vec<Term>),
    InsertJson(Term),
    Update(Vec<(Target, Operation)>, Vec<Relation>),
    Delete(Vec<Target>, Vec<Relation>),
}

/// A column, or one element of it.
#[derive(Debug)]
pub struct Target {
    pub column: String,
    pub element: Option<Term>,
}

#[derive(Debug)]
pub enum Operation {
    Set(Term),
    Add(Term),
    Subtract(Term),
    Prepend(Term),
}

#[derive(Debug)]
pub enum Condition {
    Exists(bool),
    Columns(Vec<(Target, Test)>),
}

#[derive(Debug)]
pub enum Definition {
    CreateKeyspace(String, Properties),
    AlterKeyspace(String, Properties),
    DropKeyspace(String),
    CreateTable(CreateTable),
    AlterTable(TableName, Alteration),
    DropTable(TableName),
    CreateIndex { name: Option<String>, table: TableName, column: String, part: Option<ColumnPart> },
    DropColumn(TableName, String),
    DropIndex(TableName),
    CreateType(TableName, Vec<(String, Type)>),
    AlterType(TableName, TypeAlteration),
    DropType(TableName),
}

#[derive(Debug)]
pub struct CreateTable {
    pub table: TableName,
    pub columns: Vec<ColumnDeclaration>,
    /// Each `PRIMARY KEY` that was given: the key's columns, and the clustering columns.
    pub primary_keys: Vec<(Vec<String>, Vec<String>)>,
    pub orderings: Vec<(String, bool)>,
    pub is_compact: bool,
    pub properties: Properties,
}

/// A user type in `data_type` is a reference, as in every statement.
#[derive(Debug)]
pub struct ColumnDeclaration {
    pub name: String,
    pub data_type: Type,
    pub is_static: bool,
}

#[derive(Debug)]
pub enum TypeAlteration {
    Add(String, Type),
    Retype(String, Type),
    Rename(Vec<(String, String)>),
}

#[derive(Debug)]
pub enum Alteration {
    Add(ColumnDeclaration),
    Retype(String, Type),
    Rename(Vec<(String, String)>),
    With(Properties),
}

/// `is_user` is set if the statement has `USER` in place of `ROLE`.
#[derive(Debug)]
pub enum Account {
    Create { name: String, options: RoleOptions, if_not_exists: bool, is_user: bool },
    Alter { name: String, options: RoleOptions, is_user: bool },
    Drop { name: String, if_exists: bool, is_user: bool },
    GrantRole { role: String, member: String, is_granted: bool },
    Grant { permissions: Vec<Permission>, on: Scope, grantee: RoleName, is_granted: bool },
    ListUsers,
    ListRoles { member: Option<String>, is_recursive: bool },
    ListPermissions { permissions: Vec<Permission>, on: Option<Scope>, grantee: Option<RoleName>, is_recursive: bool },
}

#[derive(Debug)]
pub struct RoleName {
    pub written: String,
    /// In lower case, unless it is quoted.
    pub folded: String,
}

#[derive(Debug)]
pub enum Scope {
    AllKeyspaces,
    Keyspace(String),
    Table(TableName),
    AllRoles,
    Role(String),
}

/// As Cassandra quotes it in an error, after the column's name.
impl fmt::Display for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Compare(operator, term) => {
                let symbol = OPERATORS.iter().find(|(_, known)| known == operator).map_or("", |(symbol, _)| symbol);
                write!(f, "{symbol} {term}")
            }
            Self::Differs(term) => write!(f, "!= {term}"),
            Self::In(term) => write!(f, "IN {term}"),
        }
    }
}

/// As Cassandra heads a selector's column.
impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |terms: &[Term]| terms.iter().map(Self::to_string).collect::<Vec<_>>().join(", ");
        match self {
            Self::Constant(Kind::Text, text) => write!(f, "'{text}'"),
            Self::Constant(_, text) | Self::Column(text) => write!(f, "{text}"),
            Self::Field(value, name) => write!(f, "{value}.{name}"),
            Self::RowCount => write!(f, "count"),
            Self::Tuple(items) => write!(f, "({})", list(items)),
            Self::Fields(fields) => {
                let fields: Vec<_> = fields.iter().map(|(name, value)| format!("{name}: {value}")).collect();
                write!(f, "{{{}}}", fields.join(", "))
            }
            Self::Null => write!(f, "null"),
            Self::Marker { .. } => write!(f, "?"),
            Self::List(items) => write!(f, "[{}]", list(items)),
            Self::Set(items) | Self::Map(items) => write!(f, "{{{}}}", list(items)),
            Self::Call(name, arguments) => write!(f, "{name}({})", list(arguments)),
            Self::Cast(cast) => write!(f, "({}){}", type_names::name(&cast.0), cast.1),
        }
    }
}
