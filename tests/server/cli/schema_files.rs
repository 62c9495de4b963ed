use clap::Parser;
use ilion::tools::serve;

use super::{USERS, file, path, succeed};
use crate::client::*;
use crate::process::{Server, ilion, run};

#[test]
fn scripts_run_in_order_on_a_new_directory_and_never_again() {
    let directory = tempfile::tempdir().unwrap();
    let schema =
        file(format!("connect nowhere.invalid/1; drop keyspace App; {USERS} drop column family Old; describe;"));
    let data = file("use App; set Users[k][c] = first;");
    let flags = ["--schema", path(&schema), "--schema", path(&data)];

    // The ready line must be the first on stdout.
    let server = Server::on(directory.path(), &flags);
    let command_output = succeed(&server, "use App; get Users[k]; set Users[k][c] = second;");
    assert_eq!(command_output.cells(), ["=> (name=c, value=first)"]);
    assert!(!server.log().contains("skipped"));
    drop(server);

    let server = Server::on(directory.path(), &flags);
    assert_eq!(succeed(&server, "use App; get Users[k];").cells(), ["=> (name=c, value=second)"]);
    assert!(server.log().contains("skipped the --schema scripts"));
}

#[test]
fn a_failing_script_stops_the_start_and_leaves_no_schema() {
    let directory = tempfile::tempdir().unwrap();
    let (good, bad) = (file(format!("{USERS} set Users[k][c] = v;")), file("create keyspace B;\nlist Nope;"));
    let data_dir = directory.path().to_str().unwrap();
    let (output, text) =
        run(&["serve", "--port", "0", "--data-dir", data_dir, "--schema", path(&good), "--schema", path(&bad)]);
    assert!(!output.status.success() && output.stdout.is_empty());
    assert!(text.contains(&format!("{}: line 2: Nope not found", path(&bad))), "{text}");

    let keyspaces = Server::on(directory.path(), &[]).connect().describe_keyspaces().unwrap();
    assert!(keyspaces.iter().all(|keyspace| keyspace.name.starts_with("system")));
}

#[test]
fn a_server_starts_in_this_process_with_its_schema() {
    let schema = file(USERS);
    let options = serve::ServeOptions::parse_from(["serve", "--ephemeral", "--port", "0", "--schema", path(&schema)]);
    let server = serve::start(&options).unwrap();
    let socket = std::net::TcpStream::connect(server.address()).unwrap();
    let keyspace = framed(socket.try_clone().unwrap(), socket).describe_keyspace("App".into()).unwrap();
    assert_eq!(keyspace.cf_defs[0].name, "Users");
    server.stop().unwrap();
}

#[test]
fn scripts_that_a_kill_interrupted_are_run_again_whole() {
    let directory = tempfile::tempdir().unwrap();
    let (data_directory, fifo) = (directory.path().join("data"), directory.path().join("second"));
    let first = directory.path().join("first.cql");
    let create_keyspace = "CREATE KEYSPACE one WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}";
    std::fs::write(&first, format!("{create_keyspace}; CREATE USER ann WITH PASSWORD 'secret';")).unwrap();
    let flags = ["--users", "--schema", first.to_str().unwrap(), "--schema", fifo.to_str().unwrap()];

    assert!(std::process::Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    let mut killed =
        ilion().args(["serve", "--port", "0", "--data-dir"]).arg(&data_directory).args(flags).spawn().unwrap();
    // This returns when the server, having run the first script, opens the second.
    let fifo_writer = std::fs::File::options().write(true).open(&fifo).unwrap();
    killed.kill().unwrap();
    killed.wait().unwrap();
    drop(fifo_writer);
    std::fs::remove_file(&fifo).unwrap();
    std::fs::write(&fifo, USERS).unwrap();

    let server = Server::on(&data_directory, &flags);
    let mut client = server.connect();
    let credentials = [("username".into(), "ann".into()), ("password".into(), "secret".into())];
    client.login(AuthenticationRequest::new(credentials.into())).unwrap();
    let names = client.describe_keyspaces().unwrap().into_iter().map(|keyspace| keyspace.name);
    assert_eq!(names.filter(|name| !name.starts_with("system")).collect::<Vec<_>>(), ["App", "one"]);
}

#[test]
fn an_error_in_the_first_statement_comes_from_the_grammar_that_it_resembles() {
    let directory = tempfile::tempdir().unwrap();
    for (name, script, expected) in [
        ("a.txt", "CREATE TABLE t (k int PRIMARY KEY, v text;", "line 1:41 expected )"),
        ("b.txt", "CREATE KEYSPACE k WITH replication = {'class' 'SimpleStrategy'};", "line 1:46 expected :"),
        ("c.txt", "CREATE MATERIALIZED VIEW v AS SELECT * FROM t;", "materialized views"),
        ("d.txt", "creat column family Users;", "Command not found"),
        ("e.cql", "create column family;", "Syntax error"),
    ] {
        let script_path = directory.path().join(name);
        std::fs::write(&script_path, script).unwrap();
        let (output, text) = run(&["serve", "--ephemeral", "--port", "0", "--schema", script_path.to_str().unwrap()]);
        assert!(!output.status.success() && text.contains(expected), "{name}: {text}");
    }
}
