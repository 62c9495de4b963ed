//! Users and `GRANT`.

use rustix::process::Signal;

use super::*;
use crate::access::log_in;

pub const GUARDED: [&str; 2] = ["--users", "--grants"];
const TABLE: &str = "CREATE TABLE ks.t (k text PRIMARY KEY, v text) WITH COMPACT STORAGE";
const CREATE_ANN: &str = "CREATE USER ann WITH PASSWORD 'ann'";

impl Server {
    /// Each user's password is its name.
    pub(super) fn native_as(&self, user: &str, statements: &[&str]) -> Native {
        let mut native = self.speak(4);
        native.log_in(user, user).unwrap();
        statements.iter().for_each(|statement| _ = native.ok(statement));
        native
    }

    pub(super) fn thrift_as(&self, user: &str) -> Client {
        let mut client = self.thrift_in_ks();
        log_in(&mut client, user, user).unwrap();
        client
    }
}

/// Each statement with the permissions that it needs, in an order in which all succeed.
const THREE: [(&str, &str); 17] = [
    ("SELECT * FROM ks.t", "SELECT"),
    ("SELECT count(*) FROM ks.t WHERE k = 'k'", "SELECT"),
    ("INSERT INTO ks.t (k, v) VALUES ('k', 'v')", "MODIFY"),
    ("UPDATE ks.t SET v = 'w' WHERE k = 'k'", "MODIFY"),
    ("UPDATE ks.t SET v = 'w' WHERE k = 'k' IF v = 'v'", "MODIFY SELECT"),
    ("BEGIN BATCH DELETE FROM ks.t WHERE k = 'k' APPLY BATCH", "MODIFY"),
    ("TRUNCATE ks.t", "MODIFY"),
    ("CREATE KEYSPACE new WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}", "CREATE"),
    ("ALTER KEYSPACE new WITH durable_writes = false", "ALTER"),
    ("CREATE TABLE new.t (k int PRIMARY KEY)", "CREATE"),
    ("ALTER TABLE new.t ADD v int", "ALTER"),
    ("CREATE INDEX i ON new.t (v)", "ALTER"),
    ("DROP INDEX new.i", "ALTER"),
    ("GRANT DROP ON new.t TO cassandra", "AUTHORIZE DROP"),
    ("REVOKE DROP ON new.t FROM cassandra", "AUTHORIZE DROP"),
    ("DROP TABLE IF EXISTS new.t", "DROP"),
    ("DROP KEYSPACE new", "DROP"),
];

const TWO: [(&str, &str); 11] = [
    ("SELECT * FROM t", "SELECT"),
    ("INSERT INTO t (k, v) VALUES (k, v)", "MODIFY"),
    ("BEGIN BATCH DELETE FROM t WHERE k = k APPLY BATCH", "MODIFY"),
    ("TRUNCATE t", "MODIFY"),
    ("CREATE KEYSPACE new WITH strategy_class = SimpleStrategy AND strategy_options:replication_factor = 1", "CREATE"),
    ("CREATE TABLE u (KEY int PRIMARY KEY)", "CREATE"),
    ("ALTER TABLE u ADD v int", "ALTER"),
    ("CREATE INDEX i ON u (v)", "ALTER"),
    ("DROP INDEX i", "ALTER"),
    ("DROP TABLE u", "DROP"),
    ("DROP KEYSPACE new", "DROP"),
];

#[test]
fn every_statement_needs_its_permissions_and_no_others() {
    let server = Server::ephemeral(&GUARDED);
    let mut root = server.native_as("cassandra", &[CREATE_KEYSPACE, TABLE, CREATE_ANN]);
    let ways: [(&mut dyn Cql, &mut dyn Cql, &[_]); _] = [
        (&mut server.speak(4), &mut server.native_as("ann", &[]), &THREE),
        (&mut server.thrift_in_ks(), &mut server.thrift_as("ann"), &THREE),
        (&mut Cql2(server.thrift_in_ks()), &mut Cql2(server.thrift_as("ann")), &TWO),
    ];
    for (anonymous_client, ann, statements) in ways {
        for (statement, needed) in statements {
            anonymous_client.assert_rejects(statement, "not logged in");
            // The creator of a keyspace or table is granted everything on it.
            for resource in ["KEYSPACE new", "new.t"] {
                let _may_be_absent = root.run(&format!("REVOKE ALL ON {resource} FROM ann"));
            }
            for lacking in needed.split(' ') {
                root.ok("GRANT ALL ON ALL KEYSPACES TO ann");
                root.ok(&format!("REVOKE {lacking} ON ALL KEYSPACES FROM ann"));
                ann.assert_rejects(statement, &format!("has no {lacking} permission"));
            }
            root.ok("REVOKE ALL ON ALL KEYSPACES FROM ann");
            needed.split(' ').for_each(|one| _ = root.ok(&format!("GRANT {one} ON ALL KEYSPACES TO ann")));
            ann.ok(statement);
        }
    }
}

#[test]
fn only_a_superuser_manages_other_users() {
    let server = Server::ephemeral(&GUARDED);
    let mut root = server.native_as("cassandra", &[CREATE_KEYSPACE, CREATE_ANN, "GRANT ALL ON ALL KEYSPACES TO ann"]);
    let mut ways: [&mut dyn Cql; _] = [&mut server.native_as("ann", &[]), &mut server.thrift_as("ann")];
    for ann in &mut ways {
        for statement in
            ["CREATE USER bob WITH PASSWORD 'b'", "ALTER USER cassandra WITH PASSWORD 'b'", "DROP USER cassandra"]
        {
            ann.assert_rejects(statement, "does not have sufficient privileges");
        }
        ann.assert_rejects("LIST ALL", "not authorized to view everyone's permissions");
        ann.assert_rejects("ALTER USER ann SUPERUSER", "your own superuser status");
        assert_eq!(ann.ok("LIST USERS"), ["ann 0", "cassandra 1"]);
    }
    root.assert_rejects("DROP USER cassandra", "Cannot DROP primary role");
    root.ok("DROP USER ann");
    ways.into_iter().for_each(|ann| ann.assert_rejects("SELECT * FROM system.local", "no permission"));
}

#[test]
fn a_grant_covers_only_its_table_and_ends_with_it() {
    let server = Server::ephemeral(&GUARDED);
    let other = TABLE.replace("ks.t", "ks.other");
    let mut root =
        server.native_as("cassandra", &[CREATE_KEYSPACE, TABLE, &other, CREATE_ANN, "GRANT ALL ON ks.t TO ann"]);
    let mut ann = server.native_as("ann", &["SELECT * FROM ks.t"]);
    let by_root = root.prepare("SELECT * FROM ks.other").unwrap();
    assert_eq!(ann.execute(&by_root, &[]).unwrap_err().code, 0x2100);
    let insert = |table| format!("INSERT INTO ks.{table} (k, v) VALUES ('k', 'v')");
    ann.assert_rejects(&format!("BEGIN BATCH {} {} APPLY BATCH", insert("t"), insert("other")), "no MODIFY permission");
    ann.assert_rejects("GRANT SELECT ON KEYSPACE ks TO ann", "permission");
    assert!(ann.ok("SELECT * FROM ks.t").is_empty());

    root.ok("GRANT MODIFY ON KEYSPACE ks TO ann");
    root.ok("DROP TABLE ks.t");
    root.ok(TABLE);
    ann.assert_rejects("SELECT * FROM ks.t", "no SELECT permission");
    assert_eq!(ann.ok("LIST ALL OF ann"), ["ann ann <keyspace ks> MODIFY"]);
    root.ok("DROP KEYSPACE ks");
    assert!(root.ok("LIST ALL OF ann").is_empty());
}

#[test]
fn users_of_cassandra_yaml_survive_a_kill() {
    let site = site_with_native(
        "authenticator: org.apache.cassandra.auth.PasswordAuthenticator\nauthorizer: CassandraAuthorizer",
    );
    let mut server = site.start(&[]);
    server.native_as("cassandra", &[CREATE_KEYSPACE, TABLE, CREATE_ANN, "GRANT SELECT ON ks.t TO ann"]);
    server.native_as("ann", &["ALTER USER ann WITH PASSWORD 'new'"]);
    server.signal(Signal::KILL);

    let server = site.start(&[]);
    for version in 1..=4 {
        let mut ann = server.speak(version);
        assert_eq!(ann.log_in("ann", "ann").unwrap_err().code, 0x0100);
        ann.assert_rejects("SELECT * FROM ks.t", "not logged in");
        ann.log_in("ann", "new").unwrap();
        ann.ok("SELECT * FROM ks.t");
        ann.assert_rejects("TRUNCATE ks.t", "no MODIFY permission");
    }
}

#[test]
fn the_stock_password_serves_only_loopback() {
    let site = site_with_native("authenticator: PasswordAuthenticator");
    assert_has(&site.get_start_error(&["--listen=0.0.0.0"]), "stock password on a network");
    assert_has(&site.start(&[]).log(), "has its stock password");
    assert_has(&site.get_start_error(&["--listen=0.0.0.0"]), "stock password on a network");

    // The file gives only the first password.
    for password in ["first\r\n", "second"] {
        site.write("password", password);
        let server = site.start(&["--superuser-password-file=password"]);
        let accepted = ["cassandra", "first", "second"].map(|one| server.speak(4).log_in("cassandra", one).is_ok());
        assert_eq!(accepted, [false, true, false]);
    }
}
