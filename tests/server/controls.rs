//! Checkpoints, rollbacks and the clock, behind `--test-controls`.

use std::path::Path;
use std::sync::Arc;

use futures::executor::block_on;
use ilion::db::{Db, Session};
use ilion::server::{self, ServerOptions};
use rustix::process::Signal;

use crate::client::*;
use crate::get_iteration_count;
use crate::process::{Server, run};

const FLAG: &[&str] = &["--test-controls"];

#[track_caller]
fn control(server: &Server, arguments: &[&str]) {
    assert_eq!(server.nodetool(arguments), (true, String::new()));
}

fn write_everywhere(client: &mut Client, city: &str, timestamp: i64) {
    let cell = || put(column("city", city, timestamp));
    client
        .batch([("Std", "k".into(), cell()), ("Idx", "k".into(), cell()), ("Ctr", "k".into(), increment("c", 1))])
        .unwrap();
}

#[track_caller]
fn assert_holds(client: &mut Client, city: &str, total: &str) {
    assert_eq!(client.value("Std", "k", "city").as_deref(), Some(city));
    assert_eq!(client.value("Ctr", "k", "c").as_deref(), Some(total));
    assert_eq!(client.in_city(city).unwrap().len(), 1);
}

fn expiring(city: &str, ttl: i32) -> Column {
    Column { ttl: Some(ttl), ..column("city", city, 1) }
}

fn table_count(directory: &Path) -> usize {
    directory
        .read_dir()
        .unwrap()
        .filter(|file| file.as_ref().unwrap().path().extension() == Some("table".as_ref()))
        .count()
}

#[test]
fn a_rollback_undoes_writes_and_schema_changes_as_often_as_asked() {
    let server = Server::ephemeral(FLAG);
    let mut client = server.client();
    write_everywhere(&mut client, "Oslo", 5);
    let schema =
        |client: &mut Client| (client.describe_keyspaces().unwrap(), client.describe_schema_versions().unwrap());
    let before = schema(&mut client);
    control(&server, &["checkpoint", "seeded"]);

    for _ in 0..3 {
        write_everywhere(&mut client, "Bern", 6);
        client.set("Std", "other", column("city", "Bern", 6)).unwrap();
        control(&server, &["flush"]);
        control(&server, &["compact"]);
        client.truncate("Idx".into()).unwrap();
        client.system_drop_column_family("Ctr".into()).unwrap();
        client.system_add_column_family(family("Later")).unwrap();
        client.system_add_keyspace(keyspace("Later", 1, vec![])).unwrap();

        control(&server, &["rollback", "seeded"]);
        assert_holds(&mut client, "Oslo", "1");
        assert_eq!((client.value("Std", "other", "city"), schema(&mut client)), (None, before.clone()));
    }
}

#[test]
fn checkpoints_are_kept_apart_and_replaced_by_name() {
    let server = Server::ephemeral(FLAG);
    let mut client = server.client();
    for (timestamp, (city, name)) in (1..).zip([("Oslo", "a"), ("Bern", "../b"), ("Rome", "a")]) {
        write_everywhere(&mut client, city, timestamp);
        control(&server, &["checkpoint", name]);
    }
    control(&server, &["rollback", "../b"]);
    assert_holds(&mut client, "Bern", "2");
    control(&server, &["rollback", "a"]);
    assert_has(&server.nodetool(&["rollback", "c"]).1, "there is no checkpoint 'c'");
    assert_has(&server.nodetool(&["checkpoint", &"n".repeat(201)]).1, "up to 200 bytes");
    assert_holds(&mut client, "Rome", "3");
}

#[test]
fn the_clock_expires_cells_and_goes_back_with_a_rollback() {
    let server = Server::ephemeral(FLAG);
    let mut client = server.client();
    let seen =
        |client: &mut Client| (client.value("Idx", "k", "city").is_some(), client.in_city("Oslo").unwrap().len());
    control(&server, &["advanceclock", "1000000"]);
    client.set("Idx", "k", expiring("Oslo", 7200)).unwrap();
    control(&server, &["advanceclock", "3600"]);
    control(&server, &["checkpoint", "alive"]);
    assert_eq!(seen(&mut client), (true, 1));
    for _ in 0..2 {
        control(&server, &["advanceclock", "3600"]);
        assert_eq!(seen(&mut client), (false, 0));
        control(&server, &["rollback", "alive"]);
        assert_eq!(seen(&mut client), (true, 1));
    }
    assert_has(&server.nodetool(&["advanceclock", "-1"]).1, "only moves forward");
    assert_has(&server.nodetool(&["advanceclock", &i64::MAX.to_string()]).1, "at most 100 years");
    assert_eq!(seen(&mut client), (true, 1));
}

#[test]
fn a_moved_clock_costs_a_data_directory_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let mut server = Server::on(directory.path(), FLAG);
    let mut client = server.client();
    let indexed = client.describe_keyspace("Ks".into()).unwrap().cf_defs.into_iter().find(|def| def.name == "Idx");
    client.system_update_column_family(family("Idx")).unwrap();
    client.set("Idx", "k", expiring("Oslo", 3600)).unwrap();

    control(&server, &["advanceclock", "100000000"]);
    client.system_update_column_family(indexed.unwrap()).unwrap();
    let update = vec![column("city", "Bern", 0)];
    assert!(client.cas(b"k".into(), "Std".into(), vec![], update, ConsistencyLevel::SERIAL, ONE).unwrap().success);
    control(&server, &["flush"]);
    control(&server, &["compact"]);
    assert_eq!(client.value("Idx", "k", "city"), None);
    assert!(server.signal(Signal::TERM).success());

    let server = Server::on(directory.path(), &[]);
    let mut client = server.client();
    client.set("Std", "k", column("city", "Rome", jiff::Timestamp::now().as_microsecond())).unwrap();
    assert_eq!(client.value("Std", "k", "city").unwrap(), "Rome");
    assert_eq!((client.value("Idx", "k", "city").unwrap(), client.in_city("Oslo").unwrap().len()), ("Oslo".into(), 1));
}

#[test]
fn a_rollback_survives_a_kill_and_a_checkpoint_leaves_no_files() {
    let directory = tempfile::tempdir().unwrap();
    let server = Server::on(directory.path(), FLAG);
    let mut client = server.client();
    write_everywhere(&mut client, "Oslo", 1);
    control(&server, &["checkpoint", "seeded"]);
    write_everywhere(&mut client, "Bern", 2);
    control(&server, &["flush"]);
    control(&server, &["compact"]);
    control(&server, &["rollback", "seeded"]);
    drop(server);
    assert!(run(&["verify", directory.path().to_str().unwrap()]).0.status.success());

    let mut server = Server::on(directory.path(), FLAG);
    assert_holds(&mut server.client(), "Oslo", "1");
    assert_has(&server.nodetool(&["rollback", "seeded"]).1, "there is no checkpoint");
    control(&server, &["checkpoint", "again"]);
    assert!(server.signal(Signal::TERM).success());
    assert_eq!(table_count(directory.path()), 4, "one for each family with data, and one for the index");
}

#[test]
fn repeated_rollbacks_leave_nothing_behind() {
    let options =
        <ServerOptions as clap::Parser>::parse_from(["serve", "--ephemeral", "--port", "0", "--test-controls"]);
    let server = server::Server::start(&options, |_, _| Ok(())).unwrap();
    let socket = std::net::TcpStream::connect(server.address()).unwrap();
    socket.set_nodelay(true).unwrap();
    let mut client = framed(socket.try_clone().unwrap(), socket);
    use_schema(&mut client);
    write_everywhere(&mut client, "Oslo", 1);
    let session = Session::new(server.db().clone());
    block_on(session.checkpoint("seeded")).unwrap();
    let files = |db: &Db| {
        let directory = db.store().get_lsm().unwrap().directory();
        let sizes = directory.list().unwrap().into_iter().map(|name| directory.open(&name).unwrap().size().unwrap());
        sizes.fold((0, 0), |(count, bytes), size| (count + 1, bytes + size))
    };
    block_on(session.rollback("seeded")).unwrap();
    let (count, bytes) = files(server.db());
    let undone = Arc::downgrade(&server.db().store().get_lsm().unwrap().cf_stores().pop_first().unwrap().1);

    for round in 0..get_iteration_count("ILION_ROLLBACKS", 200) {
        write_everywhere(&mut client, "Bern", 2);
        if round % 2 == 0 {
            block_on(session.checkpoint("changed")).unwrap();
        }
        block_on(session.rollback("seeded")).unwrap();
        block_on(session.checkpoint("changed")).unwrap();
        assert_holds(&mut client, "Oslo", "1");
    }
    assert_eq!(undone.strong_count(), 0);
    let (count_after, bytes_after) = files(server.db());
    assert_eq!(count_after, count, "a checkpoint of the current tables adds no file");
    assert!(bytes_after < 2 * bytes, "{bytes} bytes became {bytes_after}");
}

#[test]
fn without_the_flag_they_are_refused() {
    let server = Server::ephemeral(&[]);
    for command in [["checkpoint", "a"], ["rollback", "a"], ["advanceclock", "1"]] {
        let (succeeded, text) = server.nodetool(&command);
        assert!(!succeeded);
        assert_has(&text, "--test-controls");
    }
}
