//! CQL, over Thrift and the native protocol.

mod conditions;
mod errors;
mod fixture;
mod in_lists;
mod isolation;
mod language;
mod later_releases;
mod limits;
mod model;
pub mod native;
mod old_clients;
mod prepared;
mod protocol;
mod restrictions;
mod roles;
mod serving;
mod system_tables;
mod tracing;
mod users;

use self::native::Native;
use crate::client::*;
use crate::config::Site;
use crate::process::Server;

const CREATE_KEYSPACE: &str =
    "CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}";

type Row = Vec<Option<Vec<u8>>>;

/// A connection of either protocol.
trait Cql: Send {
    fn run(&mut self, text: &str) -> Result<Vec<Row>, String>;

    #[track_caller]
    fn ok(&mut self, text: &str) -> Vec<String> {
        match self.run(text) {
            Ok(rows) => lines(&rows),
            Err(why) => panic!("{text:.200}: {why}"),
        }
    }

    #[track_caller]
    fn assert_rejects(&mut self, text: &str, cause: &str) {
        match self.run(text) {
            Ok(_) => panic!("{text:.200} was accepted"),
            Err(why) => assert!(why.contains(cause), "{text:.200}: {why}"),
        }
    }
}

impl Cql for Native {
    fn run(&mut self, text: &str) -> Result<Vec<Row>, String> {
        self.query(text, &[]).map_err(|error| error.why)
    }
}

impl Cql for Client {
    fn run(&mut self, text: &str) -> Result<Vec<Row>, String> {
        rows_of(self.execute_cql3_query(text.into(), Compression::NONE, ONE))
    }
}

struct Cql2(Client);

impl Cql for Cql2 {
    fn run(&mut self, text: &str) -> Result<Vec<Row>, String> {
        rows_of(self.0.execute_cql_query(text.into(), Compression::NONE))
    }
}

fn rows_of(result: thrift::Result<CqlResult>) -> Result<Vec<Row>, String> {
    let values = |row: CqlRow| row.columns.into_iter().map(|column| column.value).collect();
    match result {
        Ok(result) => Ok(result.rows.into_iter().flatten().map(values).collect()),
        failed => Err(get_rejection(failed)),
    }
}

/// Each row with spaces between its values, which show as text, or else as a number, or else in hex.
fn lines(rows: &[Row]) -> Vec<String> {
    let show = |value: &Option<Vec<u8>>| match value.as_deref() {
        None => "null".into(),
        Some(text) if text.iter().all(|byte| (b' '..=b'~').contains(byte)) => String::from_utf8_lossy(text).into(),
        Some(number @ [_] | number @ [_, _, _, _] | number @ [_, _, _, _, _, _, _, _]) => {
            num_bigint::BigInt::from_signed_bytes_be(number).to_string()
        }
        Some(other) => hex::encode(other),
    };
    rows.iter().map(|row| row.iter().map(show).collect::<Vec<_>>().join(" ")).collect()
}

impl Server {
    /// A native connection in keyspace `ks`, which is created if it is missing, after these statements.
    fn cql(&self, statements: &[&str]) -> Native {
        let mut native = self.speak(4);
        if native.run("USE ks").is_err() {
            native.ok(CREATE_KEYSPACE);
            native.ok("USE ks");
        }
        statements.iter().for_each(|statement| _ = native.ok(statement));
        native
    }

    fn thrift_in_ks(&self) -> Client {
        let mut client = self.connect();
        client.set_keyspace("ks".into()).unwrap();
        client
    }

    fn speak(&self, version: u8) -> Native {
        let mut native = Native::over(self.native_socket(), version);
        native.start(&[]).unwrap();
        native
    }
}

/// A session of an in-memory database in this process.
fn create_session() -> ilion::db::Session {
    let options: ilion::server::ServerOptions = clap::Parser::parse_from(["serve", "--ephemeral"]);
    let store = ilion::store::lsm::EmbeddedStore::open(options.directory(), options.get_store_options().unwrap());
    let db = ilion::db::Db::open(store.unwrap().into(), options.db_config().unwrap());
    ilion::db::Session::new(futures::executor::block_on(db).unwrap())
}

/// A file that names no native setting leaves that protocol off.
fn site_with_native(changes: &str) -> Site {
    Site::new(&format!("start_native_transport: true\n{changes}"))
}
