//! What a statement says, before any name in it is looked up.

use crate::protocol::thrift::generated::IndexOperator;

#[derive(Debug, PartialEq)]
pub enum CliStatement {
    Connect {
        host: String,
        port: u16,
        login: Option<Login>,
    },
    Use {
        keyspace: String,
        login: Option<Login>,
    },
    ConsistencyLevel(String),
    Assume {
        family: String,
        part: String,
        type_name: String,
    },
    TraceNextQuery,
    Help(String),
    Exit,

    ShowClusterName,
    ShowApiVersion,
    ShowKeyspaces,
    ShowSchema(Option<String>),
    DescribeCluster,
    /// A keyspace or a column family.
    Describe(Option<String>),

    CreateKeyspace(Definition),
    UpdateKeyspace(Definition),
    DropKeyspace(String),
    CreateFamily(Definition),
    UpdateFamily(Definition),
    DropFamily(String),
    DropIndex {
        family: String,
        column: Term,
    },
    Truncate(String),

    Get {
        path: Path,
        shown_as: Option<String>,
        limit: Option<i32>,
    },
    GetWhere {
        family: String,
        conditions: Vec<Condition>,
        limit: Option<i32>,
    },
    Count(Path),
    List(Listing),
    Set {
        path: Path,
        value: Term,
        ttl: Option<i32>,
    },
    Delete(Path),
    Increment {
        path: Path,
        by: i64,
    },
    Decrement {
        path: Path,
        by: i64,
    },
}

impl CliStatement {
    pub fn has_password(&self) -> bool {
        matches!(self, Self::Connect { login: Some(_), .. } | Self::Use { login: Some(_), .. })
    }
}

#[derive(Debug, PartialEq)]
pub struct Login {
    pub user: String,
    pub password: String,
}

/// A key, a name or a value.
#[derive(Debug, PartialEq)]
pub enum Term {
    /// Text, whose type depends on where it stands.
    Literal(String),
    /// Such as `long(1)`, or `timeuuid()` with an empty argument.
    Call { function: String, argument: String },
}

/// `family[key][name][name]`, with up to two names.
#[derive(Debug, PartialEq)]
pub struct Path {
    pub family: String,
    pub key: Term,
    pub names: Vec<Term>,
}

#[derive(Debug, PartialEq)]
pub struct Condition {
    pub column: Term,
    pub operator: IndexOperator,
    pub value: Term,
}

#[derive(Debug, Default, PartialEq)]
pub struct Listing {
    pub family: String,
    pub start: Option<Term>,
    pub end: Option<Term>,
    pub rows: Option<i32>,
    pub columns: Option<i32>,
    pub reversed: bool,
}

#[derive(Debug, PartialEq)]
pub struct Definition {
    pub name: String,
    pub attributes: Vec<(String, Setting)>,
}

/// The value of an attribute.
#[derive(Debug, PartialEq)]
pub enum Setting {
    Term(Term),
    Map(Vec<(String, Setting)>),
    List(Vec<Setting>),
}
