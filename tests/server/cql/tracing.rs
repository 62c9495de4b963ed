use super::native::QUERY;
use super::*;

const TABLE: &str = "CREATE TABLE t (k text PRIMARY KEY, v text)";
const TRACING: u8 = 2;

/// Returns the id of its trace.
pub fn traced(native: &mut Native, text: &str, values: &[&[u8]]) -> Vec<u8> {
    let response = native.request(TRACING, QUERY, &native.query_body(text, values)).unwrap();
    assert_eq!(response.header[1], TRACING);
    response.body[..16].into()
}

/// All that the user can read of traces, as one text.
fn all_traces(native: &mut Native) -> String {
    let rows = ["sessions", "events"].map(|table| native.run(&format!("SELECT * FROM system_traces.{table}")).unwrap());
    String::from_utf8_lossy(&rows.concat().concat().into_iter().flatten().flatten().collect::<Vec<_>>()).into()
}

#[test]
fn only_the_request_that_asks_is_traced() {
    let server = Server::ephemeral(&[]);
    let (mut native, mut thrift) = (server.cql(&[TABLE, "INSERT INTO t (k) VALUES ('k')"]), server.thrift_in_ks());
    let by_thrift = thrift.trace_next_query().unwrap();
    (0..2).for_each(|_| _ = thrift.ok("SELECT * FROM t"));
    let by_native = traced(&mut native, "SELECT * FROM t", &[]);
    native.ok("SELECT * FROM t");

    assert_eq!(native.ok("SELECT count(*) FROM system_traces.sessions"), ["2"]);
    for id in [by_thrift, by_native] {
        let events = native.query("SELECT activity FROM system_traces.events WHERE session_id = ?", &[&id]).unwrap();
        assert_has(&lines(&events).join("\n"), "Read 1 rows of ks.t");
    }
}

#[test]
fn traces_show_neither_passwords_nor_other_users() {
    let server = Server::ephemeral(&["--users"]);
    let mut root =
        server.native_as("cassandra", &[CREATE_KEYSPACE, "USE ks", TABLE, "CREATE USER ann WITH PASSWORD 'ann'"]);
    let (mut ann, mut thrift) = (server.native_as("ann", &["USE ks"]), server.thrift_as("cassandra"));
    traced(&mut root, "SELECT * FROM t WHERE k = 'by root'", &[]);
    traced(&mut ann, "UPDATE t SET v = ? WHERE k = 'by ann'", &[b"hunter2"]);
    traced(&mut root, "CREATE USER bob WITH PASSWORD 'hunter2'", &[]);
    for statement in ["ALTER USER bob WITH PASSWORD 'hunter2'", "ALTER USER bob PASSWORD 'hunter2'"] {
        thrift.trace_next_query().unwrap();
        _ = thrift.run(statement);
    }
    thrift.trace_next_query().unwrap();
    crate::access::log_in(&mut thrift, "bob", "hunter2").unwrap();

    let shown = [&mut root, &mut ann]
        .map(all_traces)
        .map(|text| ["by root", "by ann", "hunter2"].map(|part| text.contains(part)));
    assert_eq!(shown, [[true, true, false], [false, true, false]]);
    assert!(!server.log().contains("hunter2"));
}
