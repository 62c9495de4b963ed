//! `ilion import` and `ilion export`, with ilion as the source.

mod exact;
mod expiry;
mod export;
mod guards;
mod live;
mod relay;
mod sstable2json;
mod tables;
mod timeouts;
mod users;
mod view;

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

use ilion::client::Endpoint;

use crate::client::*;
use crate::process::{Server, ilion};

fn command(verb: &str, server: &Server, arguments: &[&str]) -> Command {
    let mut command = ilion();
    command.args([verb, "--port", &server.address.port().to_string()]).args(arguments);
    command
}

/// Returns what the command printed.
#[track_caller]
fn ends(command: &mut Command, in_success: bool) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
    assert_eq!(output.status.code(), Some(if in_success { 0 } else { 1 }), "{text}");
    text
}

#[track_caller]
fn import(target: &Server, arguments: &[&str]) -> String {
    ends(&mut command("import", target, arguments), true)
}

#[track_caller]
fn failed_import(target: &Server, arguments: &[&str]) -> String {
    ends(&mut command("import", target, arguments), false)
}

#[track_caller]
fn exported_text(server: &Server) -> String {
    let output = command("export", server, &["-"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The project's own client, which has ilion's calls.
fn connect_typed_client(server: &Server) -> ilion::client::Client {
    let (host, port, timeout) = ("127.0.0.1".into(), server.address.port(), Duration::from_mins(1));
    let endpoint = Endpoint { host, port, username: None, password: None, timeout, tls: Default::default() };
    ilion::client::Client::connect(&endpoint).unwrap()
}

fn execute_cql(client: &mut Client, statement: &str) -> CqlResult {
    client.execute_cql3_query(statement.into(), Compression::NONE, ONE).unwrap()
}

fn from(source: &Server) -> String {
    format!("--from={}", source.address)
}

type KeyedRows = BTreeMap<Vec<u8>, Vec<ColumnOrSuperColumn>>;

/// The rows of a family of `Ks` that have cells.
fn rows(server: &Server, family: &str) -> KeyedRows {
    let mut client = server.connect();
    client.set_keyspace("Ks".into()).unwrap();
    let rows = client.get_range_slices(parent(family), all(), all_keys(), ONE).unwrap();
    rows.into_iter().filter(|row| !row.columns.is_empty()).map(|row| (row.key, row.columns)).collect()
}

fn describe(server: &Server) -> Option<KsDef> {
    server.connect().describe_keyspace("Ks".into()).ok()
}

/// The two have the same `Ks`, as the stock client reads it.
#[track_caller]
fn assert_same(source: &Server, target: &Server) {
    let keyspace = describe(source).unwrap();
    assert_eq!(describe(target).as_ref(), Some(&keyspace));
    for family in &keyspace.cf_defs {
        assert!(rows(source, &family.name) == rows(target, &family.name), "{} differs", family.name);
    }
}

fn put_super(name: &str, columns: impl IntoIterator<Item = Column>) -> Mutation {
    let super_column = SuperColumn::new(name.into(), columns.into_iter().collect());
    Mutation::new(ColumnOrSuperColumn::new(None, super_column, None, None), None)
}

fn super_counters(name: &str) -> CfDef {
    let counters = Some("CounterColumnType".into());
    CfDef { column_type: Some("Super".into()), default_validation_class: counters, ..family(name) }
}

/// A server with rows of many widths in every kind of family.
fn varied_source(flags: &[&str]) -> Server {
    let server = Server::ephemeral(flags);
    let mut client = server.client();
    client.system_add_column_family(CfDef { comment: Some("by day".into()), ..super_counters("SupCtr") }).unwrap();
    client.system_add_column_family(family("Empty")).unwrap();
    for row in 0..120_i64 {
        let (key, width) = (format!("row{row}"), if row % 40 == 7 { 700 } else { row % 9 });
        let cell = |index: i64| Column {
            ttl: (index % 3 == 1).then_some(5000 + index as i32),
            ..column(&format!("c{index}"), "v".repeat(index as usize % 20), row * 1000 + index - 50)
        };
        let day = |index: i64| {
            let counters = ["a", "b"].map(|name| CounterColumn::new(name.into(), row - index));
            let day = CounterSuperColumn::new(format!("d{index}").into(), counters.into());
            Mutation::new(ColumnOrSuperColumn::new(None, None, None, day), None)
        };
        let mutations = (0..width).flat_map(|index| {
            [
                ("Std", put(cell(index))),
                ("Sup", put_super(&format!("s{index}"), (0..=index % 4).map(cell))),
                ("Ctr", increment(&format!("n{index}"), [0, i64::MIN, row, i64::MAX][index as usize % 4])),
                ("SupCtr", day(index)),
            ]
        });
        let city = ("Idx", put(column("city", ["Oslo", "Lima"][row as usize % 2], 1)));
        client.batch(mutations.chain([city]).map(|(family, mutation)| (family, key.clone(), mutation))).unwrap();
        if row % 5 == 0 {
            client.remove(key.into(), ColumnPath::new("Std".into(), None, None), i64::MAX, ONE).unwrap();
        }
    }
    server
}

/// A server with one cell in `Std` and one counter in `Ctr`.
fn small_source() -> Server {
    let server = Server::ephemeral(&[]);
    let cells = [("Std", "k".into(), put(column("c", "v", 10))), ("Ctr", "k".into(), increment("n", 5))];
    server.client().batch(cells).unwrap();
    server
}
