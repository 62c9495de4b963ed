//! What clients of Cassandra 1.1 and 1.2 rely on.

use super::*;

#[test]
fn errors_about_existing_and_missing_objects_have_cassandras_texts() {
    let server = Server::ephemeral(&[]);
    server.cql(&["CREATE TABLE t (k int PRIMARY KEY, v int)"]);
    for (text, expected) in [
        (CREATE_KEYSPACE, "Cannot add existing keyspace \"ks\""),
        ("CREATE TABLE t (k int PRIMARY KEY)", "Cannot add already existing column family \"t\" to keyspace \"ks\""),
        ("DROP TABLE absent", "unconfigured columnfamily absent"),
        ("DROP KEYSPACE absent", "Cannot drop non existing keyspace 'absent'."),
        ("ALTER TABLE t ADD v int", "Invalid column name v because it conflicts with an existing column"),
        ("SELECT w FROM t", "Undefined name w in selection clause"),
        ("SELECT * FROM absent.t", "Keyspace absent does not exist"),
        (
            "CREATE KEYSPACE other WITH replication = {'class': 'Absent'}",
            "Unable to find replication strategy class 'org.apache.cassandra.locator.Absent'",
        ),
    ] {
        assert_eq!(server.thrift_in_ks().run(text), Err(expected.into()));
    }
    let expected = "Unable to find abstract-type class 'org.example.Absent'";
    server.thrift_in_ks().assert_rejects("ALTER TABLE t ADD w 'org.example.Absent'", expected);
}

#[test]
fn the_cql_3_of_cassandra_1_1_is_accepted() {
    let server = Server::ephemeral(&[]);
    let mut client = Cql2(server.connect());
    client.0.set_cql_version("3.0.0".into()).unwrap();
    client.ok("CREATE KEYSPACE old WITH strategy_class = SimpleStrategy AND strategy_options:replication_factor = 1");
    client.ok("CREATE TABLE old.t (k int PRIMARY KEY, v text) WITH compression_parameters:sstable_compression = ''");
    client.ok("INSERT INTO old.t (k, v) VALUES (1, 'a') USING CONSISTENCY QUORUM AND TTL 100");
    assert_eq!(client.ok("SELECT v FROM old.t USING CONSISTENCY ALL WHERE k = 1"), ["a"]);
    client.assert_rejects("SELECT v FROM old.t USING CONSISTENCY ANY WHERE k = 1", "ANY");
}

#[test]
fn clients_of_1_2_may_use_the_untyped_constants_of_1_2_0() {
    const UUID: &str = "1690e8da-5bf8-49e8-9583-4dff8a570737";
    let server = Server::ephemeral(&[]);
    let mut version_4 = server.cql(&["CREATE TABLE t (k uuid PRIMARY KEY, n int, flag boolean, label text)"]);
    let mut version_1 = server.speak(1);
    version_1.ok("USE ks");
    let select = format!("SELECT n, flag, label FROM t WHERE k = '{UUID}'");
    for (client, label) in [(&mut server.thrift_in_ks() as &mut dyn Cql, "1.50"), (&mut version_1, UUID)] {
        client.ok(&format!("INSERT INTO t (k, n, flag, label) VALUES ('{UUID}', '7', 'true', {label})"));
        assert_eq!(client.ok(&select), [format!("7 1 {label}")]);
        client.assert_rejects(&format!("UPDATE t SET n = 'seven' WHERE k = {UUID}"), "cannot parse 'seven'");
        client.assert_rejects(&format!("UPDATE t SET n = '' WHERE k = {UUID}"), "is not a value for n");
    }
    version_4.assert_rejects(&select, "is not a value for k");
}

#[test]
fn what_cassandra_1_2_refuses_needs_a_later_cql_version_over_thrift() {
    let server = Server::ephemeral(&[]);
    server.cql(&["CREATE TABLE t (k int, c int, tags set<int>, PRIMARY KEY (k, c))"]);
    for text in ["DELETE FROM t WHERE k = 1 AND c > 1", "CREATE INDEX ON t (tags)"] {
        let mut client = server.thrift_in_ks();
        client.assert_rejects(text, "set_cql_version");
        client.set_cql_version("3.2.0".into()).unwrap();
        client.ok(text);
    }
}

#[test]
fn protocol_1_is_not_told_of_timestamp_type() {
    let server = Server::ephemeral(&[]);
    server.cql(&["CREATE TABLE t (k int PRIMARY KEY, at timestamp)"]);
    let query = "SELECT validator FROM system.schema_columns \
                 WHERE keyspace_name = 'ks' AND columnfamily_name = 't' AND column_name = 'at'";
    for (version, expected) in [(1, "DateType"), (2, "TimestampType")] {
        assert_eq!(server.speak(version).ok(query), [format!("org.apache.cassandra.db.marshal.{expected}")]);
    }
}

#[test]
fn thrift_reads_the_system_keyspace_and_cannot_write_it() {
    let server = Server::ephemeral(&[]);
    server.cql(&[]);
    let mut client = server.connect();
    client.set_keyspace("system".into()).unwrap();
    let cells = client.get_slice("ks".into(), parent("schema_keyspaces"), all(), ONE).unwrap();
    assert_eq!(names(&cells), ["durable_writes", "strategy_class", "strategy_options"]);
    let rows = client.get_range_slices(parent("local"), all(), all_keys(), ONE).unwrap();
    assert_eq!(rows.iter().map(|row| &row.key[..]).collect::<Vec<_>>(), [b"local"]);
    assert_has(&get_rejection(client.get_slice("ks".into(), parent("absent"), all(), ONE)), "unconfigured");
    let write = client.insert("ks".into(), parent("schema_keyspaces"), column("a", "b", 1), ONE);
    assert_has(&get_rejection(write), "unconfigured");
}
