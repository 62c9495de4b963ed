//! The tables that drivers and cqlsh read. Each is a view, filled for the query that reads it.

mod node;
mod schema;
mod traces;

use std::cell::RefCell;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::ops::Bound;
use std::sync::{Arc, LazyLock};

use uuid::Uuid;

use super::v3::family_of_statement;
use crate::db::{Catalog, DbError, Result, RowSet, Session, VirtualTable, VirtualTableBuilder};
use crate::model::layout::{ColumnKind, Layout, TableKind};
use crate::model::ordered::SmallBytes;
use crate::model::schema::ColumnFamilyDef;
use crate::model::time_uuid;
use crate::model::types::{Type, composite};

/// The Cassandra that the server passes for. Drivers choose the layout of the system tables by it,
/// and refuse a release that is too old for their protocol, so it goes by the client's protocol.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Release {
    /// What Thrift's clients see, unless they set a later CQL version.
    #[default]
    V1_2,
    /// 2.0 without `TimestampType`, on which the drivers for 1.2 fail.
    V2_0Protocol1,
    V2_0,
    V2_1,
    V2_2,
}

impl Release {
    /// Version 1 gets 2.0, which served it too. The tables of 1.2 leave a driver to guess the
    /// columns of a compact table, which it does with warnings, and not always right.
    /// The drivers that send their name are recent, and take `DateType` for a custom type.
    pub fn of_native_protocol(version: u8, has_driver_name: bool) -> Self {
        match version {
            ..=1 if !has_driver_name => Self::V2_0Protocol1,
            ..=2 => Self::V2_0,
            3 => Self::V2_1,
            _ => Self::V2_2,
        }
    }

    /// The first release that has `version`, such as `3.1.0`.
    pub fn from_cql_version(version: &str) -> Self {
        match version.strip_prefix("3.").and_then(|rest| rest.split('.').next()?.parse::<u32>().ok()) {
            None | Some(0) => Self::V1_2,
            Some(1) => Self::V2_0,
            Some(2) => Self::V2_1,
            Some(_) => Self::V2_2,
        }
    }

    /// From 2.0 on a `timestamp` is a TimestampType, and drivers take a DateType for a custom type.
    pub fn format_class_name(self, data_type: &Type) -> String {
        let name = data_type.to_string();
        // A dynamic composite is a custom type anyway, which drivers export under this very name.
        match self {
            _ if name.contains(".DynamicCompositeType") => name,
            Self::V1_2 => name,
            Self::V2_0Protocol1 => name.replace(".TimestampType", ".DateType"),
            _ => name.replace(".DateType", ".TimestampType"),
        }
    }

    fn version(self) -> &'static str {
        ["1.2.19", "2.0.17", "2.0.17", "2.1.21", "2.2.19"][self as usize]
    }

    fn get_cql_version(self) -> &'static str {
        [super::VERSION, "3.1.7", "3.1.7", "3.2.1", "3.3.1"][self as usize]
    }
}

struct Definition {
    keyspace: &'static str,
    name: &'static str,
    since: Release,
    /// Those of all releases with the primary key, those of 1.2 alone, and those of the later ones.
    columns: &'static str,
    early_columns: &'static str,
    later_columns: &'static str,
    /// Returns further columns of all releases, each followed by a comma.
    generate_columns: fn() -> String,
    options: &'static str,
    fill: fn(&Filler<'_>) -> Result<()>,
}

impl Definition {
    const fn new(name: &'static str, columns: &'static str, fill: fn(&Filler<'_>) -> Result<()>) -> Self {
        let (keyspace, since) = ("system", Release::V1_2);
        Self {
            keyspace,
            name,
            since,
            columns,
            early_columns: "",
            later_columns: "",
            generate_columns: String::new,
            options: "",
            fill,
        }
    }
}

pub struct SystemTable {
    pub layout: Arc<Layout>,
    def: ColumnFamilyDef,
    release: Release,
    fill: fn(&Filler<'_>) -> Result<()>,
}

fn tables(release: Release) -> &'static [SystemTable] {
    fn build(release: Release) -> Vec<SystemTable> {
        let all = node::TABLES.iter().chain(&schema::TABLES).chain(&traces::TABLES);
        let table = |definition: &Definition| {
            let Definition { keyspace, name, columns, early_columns, later_columns, options, fill, .. } = definition;
            let more = if release == Release::V1_2 { early_columns } else { later_columns };
            let generated = (definition.generate_columns)();
            let statement = format!("CREATE TABLE \"{name}\" ({generated}{columns}, {more}) {options}");
            let def = family_of_statement(keyspace, &statement).expect("the system tables are valid");
            SystemTable { layout: Layout::from_definition(&def).into(), def, release, fill: *fill }
        };
        all.filter(|definition| definition.since <= release).map(table).collect()
    }
    static TABLES: [LazyLock<Vec<SystemTable>>; 5] = [
        LazyLock::new(|| build(Release::V1_2)),
        LazyLock::new(|| build(Release::V2_0Protocol1)),
        LazyLock::new(|| build(Release::V2_0)),
        LazyLock::new(|| build(Release::V2_1)),
        LazyLock::new(|| build(Release::V2_2)),
    ];
    &TABLES[release as usize]
}

pub fn find(keyspace: &str, name: &str, release: Release) -> Option<&'static SystemTable> {
    let tables = if keyspace.starts_with("system") { tables(release) } else { &[] };
    tables.iter().find(|table| table.def.keyspace == keyspace && table.def.name == name)
}

/// Fills a table of the keyspace `system` for a Thrift read. `None` if there is no such table.
pub fn build_system_table(session: &Session, name: &str) -> Option<Result<VirtualTable>> {
    // Only later releases list their own address.
    let (address, rows) = ((Ipv4Addr::UNSPECIFIED, 0).into(), RowSet::Tokens(Bound::Unbounded, Bound::Unbounded));
    let table = find("system", name, Release::V1_2)?;
    Some(session.catalog().and_then(|catalog| table.virtual_table(session, &catalog, address, &rows)))
}

impl SystemTable {
    pub fn virtual_table(
        &self,
        session: &Session,
        catalog: &Catalog,
        address: SocketAddr,
        rows: &RowSet<'_>,
    ) -> Result<VirtualTable> {
        let filler = Filler {
            table: self,
            virtual_table: VirtualTableBuilder::new(self.def.clone()).into(),
            session,
            catalog,
            address,
            rows,
        };
        (self.fill)(&filler)?;
        Ok(filler.virtual_table.into_inner().build())
    }
}

struct Filler<'a> {
    table: &'a SystemTable,
    virtual_table: RefCell<VirtualTableBuilder>,
    session: &'a Session,
    catalog: &'a Catalog,
    address: SocketAddr,
    rows: &'a RowSet<'a>,
}

impl Filler<'_> {
    /// Whether the query may look at this row. The others need not be filled.
    fn wants(&self, key: &[u8]) -> bool {
        if let RowSet::Keys(keys) = self.rows { keys.iter().any(|expected| **expected == *key) } else { true }
    }

    /// Adds a CQL row, whose primary key comes first. Columns that this release lacks are left out.
    fn add(&self, fields: impl IntoIterator<Item = (&'static str, Field)>) -> Result<()> {
        let layout = &*self.table.layout;
        let (mut key, mut clustering_prefix, mut cells) = (Vec::new(), SmallBytes::new(), Vec::new());
        let extended = |name: &SmallBytes, part: &[u8]| {
            let mut name = name.clone();
            composite::push(&mut name, part).map(|()| name).map_err(DbError::Invalid)
        };
        for (column, field) in fields.into_iter().filter_map(|(name, field)| Some((layout.column(name)?, field))) {
            match (column.kind, field) {
                (_, Field::Null) => {}
                (ColumnKind::PartitionKey(_), Field::Bytes(bytes)) => key = bytes,
                (ColumnKind::Clustering(_), Field::Bytes(bytes)) => {
                    clustering_prefix = extended(&clustering_prefix, &bytes)?
                }
                (_, Field::Bytes(bytes)) if layout.table_kind == TableKind::StaticCompact => {
                    cells.push((column.declared_name.clone().into(), bytes))
                }
                (_, Field::Bytes(bytes)) => cells.push((extended(&clustering_prefix, &column.declared_name)?, bytes)),
                (_, Field::Elements(elements)) => {
                    let name = extended(&clustering_prefix, &column.declared_name)?;
                    for (element, value) in elements {
                        cells.push((extended(&name, &element)?, value.into_bytes()));
                    }
                }
            }
        }
        self.virtual_table.borrow_mut().add_cells(self.session, &key, &cells)
    }
}

enum Field {
    Null,
    Bytes(Vec<u8>),
    /// The names and the texts of a collection's cells.
    Elements(Vec<(Vec<u8>, String)>),
}

impl Field {
    fn from_list(items: impl Iterator<Item = String>) -> Self {
        Self::Elements(items.zip(0..).map(|(item, index)| (time_uuid::numbered(0, index).into(), item)).collect())
    }
}

macro_rules! field_from {
    ($($data_type:ty => $bytes:expr),* $(,)?) => {
        $(impl From<$data_type> for Field {
            fn from(value: $data_type) -> Self {
                Self::Bytes(Vec::from($bytes(value)))
            }
        })*
    };
}

field_from! {
    &str => str::as_bytes,
    String => String::into_bytes,
    bool => |truth| [u8::from(truth)],
    i32 => i32::to_be_bytes,
    i64 => i64::to_be_bytes,
    f64 => f64::to_be_bytes,
    Uuid => Uuid::into_bytes,
    IpAddr => |address| match address {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    },
}

impl<T: Into<Field>> From<Option<T>> for Field {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// The argument of [`Filler::add`].
macro_rules! fields {
    ($($name:tt: $value:expr),* $(,)?) => {
        [$((stringify!($name), $crate::cql::system::Field::from($value))),*]
    };
}

use fields;
