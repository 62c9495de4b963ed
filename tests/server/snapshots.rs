use crate::client::*;
use crate::process::{Server, run};

fn snapshots(server: &Server) -> Vec<String> {
    server.nodetool(&["listsnapshots"]).1.lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}

fn write_everywhere(client: &mut Client, value: &str, timestamp: i64) {
    let cell = || put(column("city", value, timestamp));
    client
        .batch([("Std", "k".into(), cell()), ("Idx", "k".into(), cell()), ("Ctr", "k".into(), increment("c", 1))])
        .unwrap();
}

#[test]
fn a_truncate_or_a_drop_can_be_undone() {
    let directory = tempfile::tempdir().unwrap();
    let server = Server::on(directory.path(), &[]);
    let mut client = server.client();
    write_everywhere(&mut client, "Oslo", 1);
    client.truncate("Sup".into()).unwrap();
    client.truncate("Idx".into()).unwrap();
    client.set("Std", "k", column("city", "Bern", 2)).unwrap();
    let [truncated] = &snapshots(&server)[..] else { panic!("an empty family needs none") };
    assert!(truncated.ends_with("-truncated-Ks-Idx"), "{truncated}");

    assert!(server.nodetool(&["restoresnapshot", truncated]).0);
    assert_eq!((client.in_city("Oslo").unwrap().len(), client.value("Std", "k", "city").unwrap()), (1, "Bern".into()));

    client.system_drop_keyspace("Ks".into()).unwrap();
    let dropped = snapshots(&server).pop().unwrap();
    assert!(dropped.ends_with("-dropped-Ks") && server.nodetool(&["restoresnapshot", &dropped]).0);
    assert_eq!(server.nodetool(&["clearsnapshot"]).1.matches("Cleared").count(), 2);
    drop(server);

    let server = Server::on(directory.path(), &[]);
    let mut client = server.client();
    write_everywhere(&mut client, "older", 0);
    assert_eq!((client.in_city("Oslo").unwrap().len(), client.value("Ctr", "k", "c").unwrap()), (1, "2".into()));
    assert!(snapshots(&server).is_empty());
}

#[test]
fn a_snapshot_is_a_backup_that_a_server_can_start_on() {
    let directory = tempfile::tempdir().unwrap();
    let server = Server::on(directory.path(), &[]);
    let mut client = server.client();
    write_everywhere(&mut client, "Oslo", 1);
    let printed = "Requested creating snapshot for: all keyspaces \nSnapshot directory: monday\n";
    assert_eq!(server.nodetool(&["snapshot", "-t", "monday"]), (true, printed.into()));
    assert_has(&server.nodetool(&["snapshot", "-t", "monday"]).1, "already exists");
    write_everywhere(&mut client, "Bern", 2);
    assert!(server.nodetool(&["flush"]).0 && server.nodetool(&["compact", "Ks", "Std"]).0);

    let backup = directory.path().join("snapshots/monday");
    assert!(run(&["verify", backup.to_str().unwrap()]).0.status.success());
    assert!(server.nodetool(&["restoresnapshot", "monday"]).0);
    assert_eq!(client.value("Std", "k", "city").unwrap(), "Oslo");
    let [replaced, _] = &snapshots(&server)[..] else { panic!("what the restore replaced is kept too") };
    assert!(replaced.ends_with("-replaced-Ks"), "{replaced}");
    assert_eq!(Server::on(&backup, &[]).client().value("Ctr", "k", "c").unwrap(), "1");
}

#[test]
fn automatic_snapshots_are_off_when_asked_and_in_memory() {
    let directory = tempfile::tempdir().unwrap();
    for server in [Server::on(directory.path(), &["--auto-snapshot", "false"]), Server::ephemeral(&[])] {
        write_everywhere(&mut server.client(), "Oslo", 1);
        server.client().truncate("Std".into()).unwrap();
        assert!(snapshots(&server).is_empty());
    }
}

#[test]
fn a_name_cannot_reach_outside_the_data_directory() {
    let outer = tempfile::tempdir().unwrap();
    let server = Server::on(&outer.path().join("data"), &[]);
    write_everywhere(&mut server.client(), "Oslo", 1);
    assert!(server.nodetool(&["snapshot", "-t", "real"]).0);
    let absolute = outer.path().join("escaped");
    for name in ["..", "../../escaped", absolute.to_str().unwrap(), "real/..", ""] {
        for command in [&["snapshot", "-t", name][..], &["clearsnapshot", "-t", name], &["restoresnapshot", name]] {
            assert_has(&server.nodetool(command).1, "refused");
        }
        assert_has(
            &get_rejection(server.client().system_add_column_family(family(name))),
            "letters, digits or underscores",
        );
    }
    assert_eq!((snapshots(&server), outer.path().read_dir().unwrap().count()), (vec!["real".into()], 1));
}
