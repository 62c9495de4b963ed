//! Roles. The compatibility tests compare their statements with Cassandra's at random.

use rustix::process::Signal;

use super::users::GUARDED;
use super::*;

const SETUP: [&str; 8] = [
    CREATE_KEYSPACE,
    "CREATE TABLE ks.t (k text PRIMARY KEY, v text) WITH COMPACT STORAGE",
    "CREATE ROLE ann WITH LOGIN = true AND PASSWORD = 'ann'",
    "CREATE ROLE readers",
    "CREATE ROLE Staff",
    "GRANT SELECT ON ks.t TO readers",
    "GRANT readers TO staff",
    "GRANT staff TO ann",
];
const SELECT: &str = "SELECT * FROM ks.t";
const NO_SELECT: &str = "User ann has no SELECT permission on <table ks.t> or any of its parents";

#[test]
fn grants_and_superuser_status_are_inherited_and_end_at_once() {
    let directory = tempfile::tempdir().unwrap();
    let mut server = Server::on(directory.path(), &GUARDED);
    server.native_as("cassandra", &SETUP);
    server.signal(Signal::KILL);

    let server = Server::on(directory.path(), &GUARDED);
    let mut root = server.thrift_as("cassandra");
    let connections: [&mut dyn Cql; _] = [&mut server.native_as("ann", &[]), &mut server.thrift_as("ann")];
    for ann in connections {
        ann.ok(SELECT);
        root.assert_rejects("GRANT ann TO readers", "ann is a member of readers");
        root.ok("REVOKE readers FROM staff");
        ann.assert_rejects(SELECT, NO_SELECT);
        root.ok("GRANT readers TO staff");

        ann.assert_rejects("TRUNCATE ks.t", "no MODIFY permission");
        root.ok("ALTER ROLE readers WITH SUPERUSER = true");
        ann.ok("TRUNCATE ks.t");
        assert!(server.nodetool(&["-u", "ann", "--pw", "ann", "flush"]).0);
        root.ok("ALTER ROLE readers WITH SUPERUSER = false");
    }
}

#[test]
fn a_new_role_gets_nothing_of_a_dropped_one_with_its_name() {
    let server = Server::ephemeral(&GUARDED);
    let mut root = server.native_as("cassandra", &SETUP);
    let recreate = ["GRANT ALTER ON ROLE staff TO ann", "DROP ROLE staff", "CREATE ROLE staff WITH SUPERUSER = true"];
    recreate.iter().for_each(|statement| _ = root.ok(statement));
    server.native_as("ann", &[]).assert_rejects(SELECT, NO_SELECT);
    assert!(root.ok("LIST ALL OF ann").is_empty());
    assert_eq!(root.ok("LIST ROLES OF staff"), ["staff 1 0 0"]);
}

#[test]
fn without_grants_only_a_superuser_manages_roles() {
    let server = Server::ephemeral(&["--users"]);
    server.native_as("cassandra", &SETUP[2..5]);
    let mut ann = server.native_as("ann", &["ALTER ROLE ann WITH PASSWORD = 'new'", "LIST ROLES"]);
    for statement in
        ["GRANT cassandra TO ann", "ALTER ROLE cassandra WITH PASSWORD = 'x'", "CREATE ROLE other", "DROP ROLE staff"]
    {
        ann.assert_rejects(statement, "does not have sufficient privileges");
    }
}

#[test]
fn the_last_superuser_keeps_its_login_and_a_disabled_one_stays_disabled() {
    let site = site_with_native("authenticator: PasswordAuthenticator");
    let server = site.start(&[]);
    let disable = "ALTER ROLE cassandra WITH LOGIN = false";
    server.native_as("cassandra", &SETUP[2..3]).assert_rejects(disable, "no superuser");
    server.native_as("cassandra", &["GRANT cassandra TO ann", disable]);
    server.native_as("ann", &[]).assert_rejects("REVOKE cassandra FROM ann", "no superuser");
    drop(server);

    let server = site.start(&[]);
    assert!(!server.log().contains("stock password"));
    assert_eq!(
        server.speak(4).log_in("cassandra", "cassandra").unwrap_err().why,
        "cassandra is not permitted to log in"
    );
}

#[test]
fn a_client_from_before_roles_gets_the_replies_of_its_release() {
    let server = Server::ephemeral(&GUARDED);
    let mut native = server.native_as("cassandra", &SETUP);
    let mut thrift = server.thrift_as("cassandra");
    for (statement, expected_by_thrift, expected_by_native) in [
        ("CREATE USER ann WITH PASSWORD 'a'", "User ann already exists", "ann already exists"),
        ("CREATE ROLE ann", "ann already exists", "ann already exists"),
        ("DROP USER bob", "User bob doesn't exist", "bob doesn't exist"),
        ("GRANT SELECT ON ks.t TO Bob", "User Bob doesn't exist", "Role bob doesn't exist"),
        ("LIST ALL OF bob", "User bob doesn't exist", "<role bob> doesn't exist"),
    ] {
        assert_eq!(thrift.run(statement).unwrap_err(), expected_by_thrift);
        assert_eq!(native.run(statement).unwrap_err(), expected_by_native);
    }
    assert_eq!(thrift.ok("LIST ALL OF ann"), ["readers <table ks.t> SELECT"]);
    assert_eq!(native.ok("LIST ALL OF ann"), ["readers readers <table ks.t> SELECT"]);

    native.ok("CREATE USER Bob WITH PASSWORD 'b'");
    native.ok("GRANT SELECT ON ks.t TO Bob");
    thrift.ok("GRANT SELECT ON ks.t TO Staff");
    assert_eq!(thrift.ok("LIST SELECT OF Bob"), ["Bob <table ks.t> SELECT"]);
    native.assert_rejects("GRANT EXECUTE ON ALL FUNCTIONS TO ann", "user-defined functions");
}

#[test]
fn a_table_of_the_system_keyspace_can_be_granted() {
    let server = Server::ephemeral(&GUARDED);
    let mut root = server.native_as("cassandra", &SETUP[2..3]);
    root.ok("GRANT SELECT ON system.size_estimates TO ann");
    assert_eq!(root.ok("LIST ALL OF ann"), ["ann ann <table system.size_estimates> SELECT"]);
}

#[test]
fn a_schema_script_creates_roles_and_skips_the_drop_of_an_absent_one() {
    let site = site_with_native("");
    site.write("schema.cql", format!("DROP ROLE readers; DROP USER ann; {}", SETUP.join(";\n")));
    site.start(&["--users", "--grants", "--schema=schema.cql"]).native_as("ann", &[SELECT]);
}
