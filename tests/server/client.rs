//! The `thrift` crate's stock client, which shares no codec with the server, and shorthands for it.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

pub use ilion::protocol::thrift::generated::*;
use thrift::protocol::{TBinaryInputProtocol, TBinaryOutputProtocol, TInputProtocol, TOutputProtocol};
use thrift::transport::{TFramedReadTransport, TFramedWriteTransport};

use crate::process::Server;

pub type Client = CassandraSyncClient<Box<dyn TInputProtocol + Send>, Box<dyn TOutputProtocol + Send>>;

pub const ONE: ConsistencyLevel = ConsistencyLevel::ONE;

pub fn framed(input: impl Read + Send + 'static, output: impl Write + Send + 'static) -> Client {
    Client::new(
        Box::new(TBinaryInputProtocol::new(TFramedReadTransport::new(input), true)),
        Box::new(TBinaryOutputProtocol::new(TFramedWriteTransport::new(output), true)),
    )
}

fn dial(address: SocketAddr) -> TcpStream {
    let socket = TcpStream::connect(address).unwrap();
    socket.set_nodelay(true).unwrap();
    socket.set_read_timeout(Some(std::time::Duration::from_mins(1))).unwrap();
    socket
}

impl Server {
    pub fn socket(&self) -> TcpStream {
        dial(self.address)
    }

    pub fn native_socket(&self) -> TcpStream {
        dial(self.native_address.unwrap())
    }

    pub fn connect(&self) -> Client {
        let socket = self.socket();
        framed(socket.try_clone().unwrap(), socket)
    }

    /// A client in keyspace `Ks`, which is created if it is missing.
    pub fn client(&self) -> Client {
        let mut client = self.connect();
        use_schema(&mut client);
        client
    }
}

/// `Ks` has the families `Std`, `Sup`, `Ctr` and `Idx`, whose column `city` is indexed.
pub fn use_schema(client: &mut Client) {
    if client.set_keyspace("Ks".into()).is_err() {
        let city = ColumnDef::new(b"city".into(), "UTF8Type".into(), IndexType::KEYS, None, None);
        let families = vec![
            family("Std"),
            CfDef { column_type: Some("Super".into()), ..family("Sup") },
            CfDef { default_validation_class: Some("CounterColumnType".into()), ..family("Ctr") },
            CfDef { column_metadata: Some(vec![city]), ..family("Idx") },
        ];
        client.system_add_keyspace(keyspace("Ks", 1, families)).unwrap();
        client.set_keyspace("Ks".into()).unwrap();
    }
}

pub fn keyspace(name: &str, replicas: i32, families: Vec<CfDef>) -> KsDef {
    let options = BTreeMap::from([("replication_factor".into(), replicas.to_string())]);
    KsDef::new(name.into(), "SimpleStrategy".into(), options, None, families, None)
}

pub fn family(name: &str) -> CfDef {
    ilion::protocol::thrift::table_options::create_cf_def("Ks", name)
}

pub fn column(name: &str, value: impl AsRef<[u8]>, timestamp: i64) -> Column {
    Column::new(name.into(), value.as_ref().to_vec(), timestamp, None)
}

pub fn parent(family: &str) -> ColumnParent {
    ColumnParent::new(family.into(), None)
}

pub fn path(family: &str, name: &str) -> ColumnPath {
    ColumnPath::new(family.into(), None, name.as_bytes().to_vec())
}

pub fn slice(start: &str, finish: &str, reversed: bool, count: i32) -> SlicePredicate {
    SlicePredicate::new(None, SliceRange::new(start.into(), finish.into(), reversed, count))
}

pub fn all() -> SlicePredicate {
    slice("", "", false, i32::MAX)
}

pub fn all_keys() -> KeyRange {
    KeyRange::new(Vec::new(), Vec::new(), None, None, i32::MAX, None)
}

pub fn put(column: Column) -> Mutation {
    Mutation::new(ColumnOrSuperColumn::new(column, None, None, None), None)
}

pub fn increment(name: &str, amount: i64) -> Mutation {
    Mutation::new(ColumnOrSuperColumn::new(None, None, CounterColumn::new(name.into(), amount), None), None)
}

/// Each name, as text.
pub fn names(found: &[ColumnOrSuperColumn]) -> Vec<&str> {
    found
        .iter()
        .map(|item| {
            item.column.as_ref().map_or_else(|| &item.super_column.as_ref().unwrap().name, |column| &column.name)
        })
        .map(|name| str::from_utf8(name).unwrap())
        .collect()
}

pub trait Shorthands: TCassandraSyncClient {
    fn set(&mut self, family: &str, key: &str, column: Column) -> thrift::Result<()> {
        self.insert(key.into(), parent(family), column, ONE)
    }

    /// Each mutation with its family and key.
    fn batch(&mut self, mutations: impl IntoIterator<Item = (&'static str, String, Mutation)>) -> thrift::Result<()> {
        let mut map = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for (family, key, mutation) in mutations {
            map.entry(key.into_bytes()).or_default().entry(family.to_owned()).or_default().push(mutation);
        }
        self.batch_mutate(map, ONE)
    }

    /// A column's value as text, or a counter's total.
    fn value(&mut self, family: &str, key: &str, name: &str) -> Option<String> {
        match self.get(key.into(), path(family, name), ONE) {
            Ok(ColumnOrSuperColumn { counter_column: Some(counter), .. }) => Some(counter.value.to_string()),
            Ok(found) => Some(String::from_utf8(found.column?.value?).unwrap()),
            Err(thrift::Error::User(error)) if error.is::<NotFoundException>() => None,
            Err(error) => panic!("{error:?}"),
        }
    }

    /// The keys of `Idx` whose city is this, by the index.
    fn in_city(&mut self, city: &str) -> thrift::Result<Vec<KeySlice>> {
        let expression = IndexExpression::new(b"city".into(), IndexOperator::EQ, city.into());
        self.get_indexed_slices(parent("Idx"), IndexClause::new(vec![expression], Vec::new(), i32::MAX), all(), ONE)
    }
}

impl Shorthands for Client {}

/// The exception that a call must have thrown.
#[track_caller]
pub fn thrown<E: std::error::Error + 'static>(result: thrift::Result<impl std::fmt::Debug>) -> E {
    match result {
        Err(thrift::Error::User(error)) => *error.downcast().unwrap(),
        other => panic!("expected an exception, got {other:?}"),
    }
}

/// The cause given by the `InvalidRequestException` that a call must have thrown.
#[track_caller]
pub fn get_rejection(result: thrift::Result<impl std::fmt::Debug>) -> String {
    thrown::<InvalidRequestException>(result).why
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

/// The text of the INTERNAL_ERROR that a call must have failed with.
#[track_caller]
pub fn internal_error(result: thrift::Result<impl std::fmt::Debug>) -> String {
    match result {
        Err(thrift::Error::Application(error)) if error.kind == thrift::ApplicationErrorKind::InternalError => {
            error.message
        }
        other => panic!("expected an internal error, got {:.300}", format!("{other:?}")),
    }
}
