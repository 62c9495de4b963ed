//! What CQL gained from 2.0 to 3.0. compat-tests compares its replies with Cassandra's; these cover the rest.

use super::*;

const CARTS: [&str; 2] = [
    "CREATE TYPE address (street text, zip int)",
    "CREATE TABLE carts (shop text, id int, line int, owner text static, labels set<text> static, item text, \
     sizes map<text, int>, steps list<int>, home frozen<address>, PRIMARY KEY ((shop, id), line))",
];

fn insert_cart(native: &mut Native) {
    native.ok("INSERT INTO carts (shop, id, line, owner, item, sizes, home) \
               VALUES ('east', 1, 2, 'ann', 'pen', {'s': 5}, {street: 'Elm'})");
}

#[test]
fn types_static_columns_and_indexes_survive_a_kill() {
    let directory = tempfile::tempdir().unwrap();
    let server = Server::on(directory.path(), &[]);
    let mut native = server.cql(&CARTS);
    insert_cart(&mut native);
    for target in ["shop", "line", "KEYS(sizes)", "home"] {
        native.ok(&format!("CREATE INDEX ON carts ({target})"));
    }
    native.ok("ALTER TYPE address ADD city text");
    drop(server);

    let server = Server::on(directory.path(), &[]);
    let mut native = server.cql(&["INSERT INTO carts (shop, id, line, sizes) VALUES ('west', 1, 3, {'m': 5})"]);
    for relation in ["shop = 'east'", "line = 2", "sizes CONTAINS KEY 's'", "home = {street: 'Elm'}"] {
        let rows = native.ok(&format!("SELECT owner, home.street, home.city FROM carts WHERE {relation}"));
        assert_eq!(rows, ["ann Elm null"], "{relation}");
    }
    assert_eq!(native.ok("SELECT shop FROM carts WHERE sizes CONTAINS KEY 'm'"), ["west"]);
}

#[test]
fn a_change_that_would_orphan_data_or_an_index_is_rejected() {
    let server = Server::ephemeral(&[]);
    let mut native = server.cql(&CARTS);
    native.ok("CREATE INDEX by_line ON carts (line)");
    for (text, cause) in [
        ("DROP TYPE address", "still used by table ks.carts"),
        ("ALTER TYPE address ALTER zip TYPE text", "would not keep their order"),
        ("ALTER TYPE address ADD next frozen<address>", "cannot contain itself"),
        ("ALTER TABLE carts RENAME line TO position", "secondary indexed"),
        ("ALTER TABLE carts DROP line", "Cannot drop PRIMARY KEY part line"),
        ("CREATE INDEX ON carts (owner)", "cannot be indexed"),
        ("CREATE INDEX ON carts (KEYS(steps))", "does not apply to steps"),
        ("INSERT INTO carts JSON '{\"shop\": \"a\", \"id\": 1, \"line\": 1, \"itme\": \"x\"}'", "unknown key itme"),
        ("INSERT INTO carts JSON '{\"shop\": \"a\", \"id\": 1, \"line\": 1, \"steps\": [null]}'", "cannot hold null"),
        ("INSERT INTO carts JSON '{\"shop\": \"a\", \"id\": 1'", "invalid JSON"),
    ] {
        native.assert_rejects(text, cause);
    }
    assert!(native.ok("SELECT id FROM carts").is_empty());
    native.ok("DROP INDEX by_line");
    native.ok("ALTER TABLE carts RENAME line TO position");
}

#[test]
fn a_dropped_column_loses_its_cells() {
    let server = Server::ephemeral(&[]);
    let mut native = server.cql(&["CREATE TABLE t (k int, c int, v text, tags set<int>, PRIMARY KEY (k, c))"]);
    let elements = (0..3000).map(|element| element.to_string()).collect::<Vec<_>>().join(", ");
    native.ok(&format!("UPDATE t SET tags = {{{elements}}} WHERE k = 1 AND c = 1"));
    native.ok("UPDATE t SET v = 'kept', tags = {1} WHERE k = 2 AND c = 1");
    native.ok("ALTER TABLE t DROP tags");
    assert_eq!(native.ok("SELECT * FROM t"), ["2 1 kept"]);
    assert_eq!(server.thrift_in_ks().get_count(1_i32.to_be_bytes().into(), parent("t"), all(), ONE).unwrap(), 0);
    native.ok("ALTER TABLE t ADD tags text");
    assert_eq!(native.ok("SELECT tags, v FROM t"), ["null kept"]);

    native.ok("CREATE TABLE hits (k int PRIMARY KEY, a counter, b counter)");
    native.ok("UPDATE hits SET a = a + 1, b = b + 2 WHERE k = 1");
    native.ok("ALTER TABLE hits DROP a");
    native.ok("ALTER TABLE hits ADD a counter");
    assert_eq!(native.ok("SELECT a, b FROM hits"), ["null 2"]);
}

#[test]
fn the_output_of_sstable2json_2_1_is_imported_into_cql_tables() {
    let server = Server::ephemeral(&[]);
    let mut native = server.cql(&CARTS);
    native.ok("CREATE TABLE hits (page text, day int, total counter, PRIMARY KEY (page, day))");
    native.ok("INSERT INTO carts (shop, id, line) VALUES ('a:b', 1, 3) USING TIMESTAMP 15");
    native.ok("INSERT INTO carts (shop, id, line) VALUES ('gone', 2, 1) USING TIMESTAMP 15");
    native.ok(&format!("ALTER TABLE carts WITH gc_grace_seconds = {}", i32::MAX));
    for table in ["carts", "hits"] {
        let path = format!("{}/tests/fixtures/sstable2json/{table}-2.1.json", env!("CARGO_MANIFEST_DIR"));
        let port = server.address.port().to_string();
        let (output, text) = crate::process::run(&["import", "--port", &port, "--into", &format!("ks.{table}"), &path]);
        assert!(output.status.success(), "{text}");
    }
    assert_eq!(
        native
            .ok("SELECT shop, line, owner, toJson(labels), item, toJson(sizes), toJson(steps), home.street FROM carts"),
        [r#"a:b 1 ann ["new"] pen {"s": 5} [7, 8] Elm: 1"#, r#"a:b 2 ann ["new"] ink null null null"#]
    );
    assert_eq!(native.ok("SELECT * FROM hits"), ["home 1 5"]);
}

#[test]
fn limit_caps_a_count_only_before_protocol_4() {
    let server = Server::ephemeral(&[]);
    let mut native = server.cql(&["CREATE TABLE t (k int PRIMARY KEY)"]);
    (0..3).for_each(|key| _ = native.ok(&format!("INSERT INTO t (k) VALUES ({key})")));
    let counts = [3, 4].map(|version| server.speak(version).ok("SELECT count(*) FROM ks.t LIMIT 2"));
    assert_eq!(counts, [["2"], ["3"]]);
}

#[test]
fn each_unsupported_feature_is_named() {
    let server = Server::ephemeral(&[]);
    for (text, feature) in [
        ("CREATE MATERIALIZED VIEW v AS SELECT * FROM t", "materialized views"),
        ("CREATE CUSTOM INDEX ON t (v) USING 'org.apache.cassandra.index.sasi.SASIIndex'", "SASI"),
        ("CREATE INDEX ON t (v) USING 'org.apache.cassandra.index.sasi.SASIIndex'", "SASI"),
        ("SELECT ks.f(v) FROM t", "user-defined functions"),
        ("CREATE TRIGGER audit ON t USING 'Audit'", "triggers"),
        ("CREATE OR REPLACE FUNCTION f (x int) RETURNS int", "user-defined functions"),
    ] {
        server.cql(&[]).assert_rejects(text, feature);
    }
}

#[test]
fn the_cql_version_selects_the_release_over_thrift() {
    let server = Server::ephemeral(&[]);
    server
        .cql(&["CREATE TABLE t (k int PRIMARY KEY, at timestamp)", "INSERT INTO t (k) VALUES (1)"])
        .ok("INSERT INTO t (k) VALUES (2)");
    for (version, release, keys, time_type) in [
        ("3.0.0", "1.2.19", "2 1 2", "DateType"),
        ("3.1.1", "2.0.17", "2 1 2", "TimestampType"),
        ("3.3.1", "2.2.19", "1 2", "TimestampType"),
    ] {
        let mut client = server.thrift_in_ks();
        client.set_cql_version(version.into()).unwrap();
        assert_eq!(client.ok("SELECT release_version FROM system.local"), [release]);
        assert_eq!(client.ok("SELECT k FROM t WHERE k IN (2, 1, 2)").join(" "), keys, "{version}");
        let result = client.execute_cql3_query("SELECT at FROM t".into(), Compression::NONE, ONE).unwrap();
        assert!(result.schema.unwrap().value_types[&b"at"[..]].ends_with(time_type), "{version}");
    }
}

#[test]
fn a_timestamp_before_1970_sorts_first_from_2_0() {
    let server = Server::ephemeral(&[]);
    let mut native = server.cql(&["CREATE TABLE t (k int, at timestamp, PRIMARY KEY (k, at))"]);
    for at in ["5", "-5", "'1960-01-01+0000'"] {
        native.ok(&format!("INSERT INTO t (k, at) VALUES (1, {at})"));
    }
    assert_eq!(native.ok("SELECT at FROM t WHERE k = 1 AND at < 6"), ["-315619200000", "-5", "5"]);
}

#[test]
fn conditions_test_elements_of_frozen_collections() {
    let server = Server::ephemeral(&[]);
    let mut native = server.cql(&[
        "CREATE TABLE t (k int PRIMARY KEY, v int, l frozen<list<int>>, m frozen<map<int, text>>, s set<int>)",
        "INSERT INTO t (k, l, m) VALUES (1, [4, 5], {1: 'a', 2: 'b'})",
    ]);
    for (condition, expected) in [
        ("l[1] = 5", true),
        ("l[1] < 5", false),
        ("l[2] = null", true),
        ("m[2] IN (null, 'b')", true),
        ("m[1] != 'a'", false),
        ("s < {1}", true),
    ] {
        let reply = native.ok(&format!("UPDATE t SET v = 1 WHERE k = 1 IF {condition}"));
        assert_eq!(reply == ["1"], expected, "{condition}");
    }
    native.assert_rejects("UPDATE t SET v = 1 WHERE k = 2 IF l[-1] = 1", "negative");
    native.assert_rejects("UPDATE t SET l[0] = 1 WHERE k = 1", "frozen");
}

#[test]
fn a_deletion_keeps_writes_of_its_timestamp_only_in_a_conditional_batch_or_an_overwrite() {
    let server = Server::ephemeral(&[]);
    let mut native = server.cql(&["CREATE TABLE t (k int PRIMARY KEY, v int, s set<int>)"]);
    for (deletion, expected) in [
        ("DELETE FROM t WHERE k = 1", &[][..]),
        ("DELETE FROM t WHERE k = 1 IF EXISTS", &["[2]"]),
        ("DELETE s FROM t WHERE k = 1", &["null"]),
        ("UPDATE t SET s = null WHERE k = 1", &["[2]"]),
    ] {
        native.ok("INSERT INTO t (k, s) VALUES (1, {1})");
        native.ok(&format!("BEGIN BATCH {deletion}; UPDATE t SET v = 1, s = s + {{2}} WHERE k = 1 APPLY BATCH"));
        assert_eq!(native.ok("SELECT toJson(s) FROM t"), expected, "{deletion}");
    }
}

#[test]
fn literals_and_function_names_have_the_forms_of_2_2() {
    let server = Server::ephemeral(&[]);
    let mut native = server.cql(&[
        "CREATE TABLE t (k int PRIMARY KEY, v text, a ascii, f float, d double)",
        "INSERT INTO t (k, v, f, d) VALUES (system.blobAsInt(0x00000001), $$it's$$, 98712312.1222, -NaN)",
    ]);
    assert_eq!(
        native.ok("SELECT system.toJson(k), v, toJson(f), d FROM t"),
        ["1 it's 9.8712312E7 9221120237041090560"]
    );
    native.assert_rejects("INSERT INTO t (k, a) VALUES (1, 'é')", "Invalid ASCII character in string literal");
    native.assert_rejects("INSERT INTO t JSON '{\"v\": \"a\"}'", "Invalid null value in condition for column k");
}

#[test]
fn errors_that_2_2_added_or_changed_depend_on_the_release() {
    let server = Server::ephemeral(&[]);
    let mut native = server.cql(&["CREATE TABLE hits (k int PRIMARY KEY, n counter)"]);
    for text in [
        "UPDATE hits USING TIMESTAMP 1 SET n = n + 1 WHERE k = 1",
        "BEGIN COUNTER BATCH USING TIMESTAMP 1 UPDATE hits SET n = n + 1 WHERE k = 1 APPLY BATCH",
    ] {
        native.assert_rejects(text, "Cannot provide custom timestamp for counter");
        server.thrift_in_ks().ok(text);
    }
    let codes = [3, 4].map(|version| server.speak(version).query("DROP TABLE ks.absent", &[]).unwrap_err().code);
    assert_eq!(codes, [0x2300, 0x2200]);
}

#[test]
fn functions_take_aggregates_and_an_average_of_decimals_is_exact() {
    let server = Server::ephemeral(&[]);
    let mut native = server.cql(&[
        "CREATE TABLE t (k int, c int, d decimal, PRIMARY KEY (k, c))",
        "INSERT INTO t (k, c, d) VALUES (7, 1, 3)",
        "INSERT INTO t (k, c, d) VALUES (7, 2, -0.5)",
    ]);
    let query = "SELECT k, toJson(avg(d)), blobAsBigint(bigintAsBlob(count(*))), toJson(max(c)) FROM t WHERE k = ?";
    assert_eq!(lines(&native.query(query, &[&7_i32.to_be_bytes()]).unwrap()), ["7 1.25 2 2"]);
    native.ok("INSERT INTO t (k, c, d) VALUES (7, 3, 0)");
    assert_eq!(native.ok("SELECT toJson(avg(d)) FROM t"), ["0.8"]);
    native.assert_rejects("SELECT max(max(c)) FROM t", "inside another aggregate");
    native.assert_rejects("SELECT c FROM t WHERE k = max(1)", "only be in a selector");
}

#[test]
fn a_column_changes_to_each_type_that_reads_its_values() {
    let server = Server::ephemeral(&[]);
    let mut native = server.cql(&[
        "CREATE TABLE t (k int PRIMARY KEY, a int, b bigint, c timestamp, l frozen<list<int>>, p tuple<int, text>)",
        "INSERT INTO t (k, a, b, c, l, p) VALUES (1, -2147483648, 1, 2, [3], '4:x')",
    ]);
    for change in
        ["a TYPE date", "b TYPE time", "c TYPE varint", "l TYPE frozen<list<blob>>", "p TYPE tuple<varint, text, int>"]
    {
        native.ok(&format!("ALTER TABLE t ALTER {change}"));
    }
    let expected = r#"{"a": "1970-01-01", "b": "00:00:00.000000001", "c": 2, "l": ["0x00000003"]}"#;
    assert_eq!(native.ok("SELECT JSON a, b, c, l FROM t"), [expected]);
    native.assert_rejects("ALTER TABLE t ALTER l TYPE frozen<set<blob>>", "would not fit");
}
