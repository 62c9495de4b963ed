//! Users and grants come along with the data.

use super::*;

const ACCOUNT_FLAGS: [&str; 2] = ["--users", "--grants"];

pub fn log_in(server: &Server, username: &str, password: &str) -> Option<Client> {
    let (mut client, credentials) = (server.connect(), [("username", username), ("password", password)]);
    let request = AuthenticationRequest::new(credentials.map(|(key, value)| (key.into(), value.into())).into());
    client.login(request).ok().map(|()| client)
}

fn start_source() -> Server {
    let source = Server::ephemeral(&ACCOUNT_FLAGS);
    let mut client = log_in(&source, "cassandra", "cassandra").unwrap();
    use_schema(&mut client);
    for statement in [
        "CREATE USER ann WITH PASSWORD 'a'",
        "CREATE USER bob WITH PASSWORD 'b'",
        r#"GRANT SELECT ON "Std" TO ann"#,
        r#"GRANT SELECT ON KEYSPACE "Ks" TO bob"#,
        "ALTER USER cassandra WITH PASSWORD 'changed'",
    ] {
        execute_cql(&mut client, statement);
    }
    source
}

fn import_as(source: &Server, [username, password]: [&str; 2], target: &Server, flags: &[&str]) -> String {
    let logins =
        ["--from-username", username, "--from-password", password, "--username=cassandra", "--password=cassandra"];
    import(target, &[&[&*from(source)], &logins[..], flags].concat())
}

fn can_read(client: &mut Client, family: &str) -> bool {
    client.set_keyspace("Ks".into()).unwrap();
    client.get_slice("k".into(), parent(family), all(), ONE).is_ok()
}

#[test]
fn logins_and_grants_work_on_the_target_and_its_own_users_stay() {
    let (source, target) = (start_source(), Server::ephemeral(&ACCOUNT_FLAGS));
    execute_cql(&mut log_in(&target, "cassandra", "cassandra").unwrap(), "CREATE USER bob WITH PASSWORD 'own'");
    assert_has(&import_as(&source, ["cassandra", "changed"], &target, &[]), "role bob is left as it is");
    let mut ann = log_in(&target, "ann", "a").unwrap();
    assert!(can_read(&mut ann, "Std") && !can_read(&mut ann, "Idx"));
    assert!(!can_read(&mut log_in(&target, "bob", "own").unwrap(), "Std"));
    assert!(log_in(&target, "cassandra", "changed").is_some() && log_in(&target, "cassandra", "cassandra").is_none());
}

fn list_roles(server: &Server) -> [CqlResult; 3] {
    let mut client = log_in(server, "cassandra", "changed").unwrap();
    ["LIST ROLES", "LIST ROLES OF ann", "LIST ALL OF ann"].map(|query| execute_cql(&mut client, query))
}

fn start_source_with_roles() -> Server {
    let source = start_source();
    let mut client = log_in(&source, "cassandra", "changed").unwrap();
    for statement in [
        "CREATE ROLE readers",
        "CREATE ROLE staff WITH PASSWORD = 's'",
        r#"GRANT SELECT ON "Ks"."Idx" TO readers"#,
        "GRANT DESCRIBE ON ALL ROLES TO staff",
        "GRANT ALTER ON ROLE readers TO ann",
        "GRANT readers TO staff",
        "GRANT staff TO ann",
    ] {
        execute_cql(&mut client, statement);
    }
    source
}

#[test]
fn roles_survive_an_import_and_an_export() {
    let (source, directory) = (start_source_with_roles(), tempfile::tempdir().unwrap());
    let [live_target, file_target] = [(); 2].map(|()| Server::ephemeral(&ACCOUNT_FLAGS));
    import_as(&source, ["cassandra", "changed"], &live_target, &[]);

    let path = directory.path().join("export").display().to_string();
    ends(&mut command("export", &source, &[&path, "--username=cassandra", "--password=changed"]), true);
    let arguments = [&*path, "--username=cassandra", "--password=cassandra"];
    import(&file_target, &[&arguments[..], &["--skip=system_auth"]].concat());
    assert!(log_in(&file_target, "ann", "a").is_none());
    import(&file_target, &arguments);

    for target in [live_target, file_target] {
        assert_eq!(list_roles(&target), list_roles(&source));
        assert!(can_read(&mut log_in(&target, "ann", "a").unwrap(), "Idx") && log_in(&target, "staff", "s").is_none());
    }
    let printed = ends(&mut command("export", &source, &["-", "--username=bob", "--password=b"]), true);
    assert!(printed.contains("users are not copied") && !printed.contains("$2"), "{printed}");
}

#[test]
fn an_imported_member_does_not_get_another_role_of_the_same_name() {
    let (source, target) = (start_source_with_roles(), Server::ephemeral(&ACCOUNT_FLAGS));
    execute_cql(&mut log_in(&target, "cassandra", "cassandra").unwrap(), "CREATE ROLE readers WITH SUPERUSER = true");
    assert_has(&import_as(&source, ["cassandra", "changed"], &target, &[]), "role readers is left as it is");
    let mut ann = log_in(&target, "ann", "a").unwrap();
    assert!(can_read(&mut ann, "Std") && !can_read(&mut ann, "Idx"));
    assert_eq!(execute_cql(&mut ann, "LIST ALTER OF ann").rows, None);
}

#[test]
fn users_stay_behind_with_a_filter_or_without_a_superuser_login() {
    let (source, target) = (start_source(), Server::ephemeral(&ACCOUNT_FLAGS));
    assert_has(&import_as(&source, ["bob", "b"], &target, &[]), "users are not copied");
    import_as(&source, ["cassandra", "changed"], &target, &["--only=Ks"]);
    import_as(&source, ["cassandra", "changed"], &target, &["--skip=system_auth"]);
    assert!(log_in(&target, "ann", "a").is_none());
    import_as(&source, ["cassandra", "changed"], &target, &["--only=system_auth"]);
    assert!(log_in(&target, "ann", "a").is_some());
}

#[test]
fn a_target_without_logins_stores_the_users_but_not_the_stock_superuser() {
    let (source, directory) = (Server::ephemeral(&ACCOUNT_FLAGS), tempfile::tempdir().unwrap());
    execute_cql(&mut log_in(&source, "cassandra", "cassandra").unwrap(), "CREATE USER ann WITH PASSWORD 'a'");
    let printed = import_as(&source, ["cassandra"; 2], &Server::on(directory.path(), &[]), &[]);
    assert_has(&printed, "grants: 1. Logins are checked once");

    let password_file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&password_file, "first").unwrap();
    let target =
        Server::on(directory.path(), &["--users", "--superuser-password-file", password_file.path().to_str().unwrap()]);
    assert!(log_in(&target, "ann", "a").is_some() && log_in(&target, "cassandra", "first").is_some());
}
