//! Data directories with CQL's tables and users, written by earlier releases, open whole.
//!
//! Each was made by [`write_sample`], so that function must not change. For a new format, add a
//! fixture with `NEW_FIXTURE=tests/fixtures/cql-N cargo test write_a_cql_fixture -- --ignored`.

use std::path::Path;

use super::users::GUARDED;
use super::*;
use crate::fixture::verified_copies;

/// Leaves tables, and a log to replay.
fn write_sample(server: &Server) {
    let mut native = server.native_as(
        "cassandra",
        &[
            CREATE_KEYSPACE,
            "USE ks",
            "CREATE TABLE t (a int, b text, c varint, d text, v text, l list<text>, s set<int>, m map<double, blob>, \
         PRIMARY KEY ((a, b), c, d)) WITH CLUSTERING ORDER BY (c DESC)",
            "CREATE INDEX ON t (v)",
            "CREATE TABLE dense (k int, c int, d text, v text, PRIMARY KEY (k, c, d)) WITH COMPACT STORAGE",
            "CREATE USER ann WITH PASSWORD 'ann'",
            "GRANT SELECT ON KEYSPACE ks TO ann",
        ],
    );
    for n in 0..12 {
        let (a, c, v) = (n % 2, n % 5 - 2, n % 3);
        native.ok(&format!(
            "UPDATE t SET v = 'v{v}', l = l + ['{n}', ''], s = {{{c}, 300}}, m[{c}.5] = 0x00 \
             WHERE a = {a} AND b = 'b' AND c = {c} AND d = 'd'"
        ));
        native.ok(&format!("INSERT INTO dense (k, c, d, v) VALUES ({a}, {c}, '{n}', 'v')"));
        if n == 7 {
            native.ok("DELETE FROM t WHERE a = 0 AND b = 'b' AND c = 0");
            assert!(server.nodetool(&["-u", "cassandra", "--pw", "cassandra", "flush"]).0);
        }
    }
}

fn read_everything(server: &Server) -> [Vec<String>; 5] {
    let mut ann = server.native_as("ann", &["USE ks"]);
    let all = [
        "SELECT * FROM t",
        "SELECT * FROM t WHERE v = 'v1'",
        "SELECT l FROM t WHERE a = 1 AND b = 'b' AND c < 1",
        "SELECT k, c, d, v FROM dense",
        "LIST ALL OF ann",
    ];
    all.map(|query| Some(ann.ok(query)).filter(|rows| !rows.is_empty()).unwrap())
}

#[test]
fn every_format_opens_whole() {
    let fresh = Server::ephemeral(&GUARDED);
    write_sample(&fresh);
    for (fixture, copy) in verified_copies("cql-") {
        assert_eq!(
            read_everything(&Server::on(copy.path(), &GUARDED)),
            read_everything(&fresh),
            "{}",
            fixture.display()
        );
    }
}

#[test]
#[ignore = "writes a new fixture"]
fn write_a_cql_fixture() {
    if let Ok(path) = std::env::var("NEW_FIXTURE") {
        assert!(!Path::new(&path).exists());
        write_sample(&Server::on(Path::new(&path), &GUARDED));
    }
}
