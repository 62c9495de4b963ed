//! Starting, stopping and restarting on a data directory.

use std::fs;
use std::process::Command;

use rustix::process::Signal;

use crate::client::*;
use crate::faults::read_directory_tree;
use crate::process::{Server, ilion, run};

pub fn get_start_error(directory: &std::path::Path, flags: &[&str]) -> String {
    let (output, text) = run(&[&["serve", "--port", "0", "--data-dir", directory.to_str().unwrap()], flags].concat());
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0), "{text}");
    text
}

#[test]
fn data_outlives_a_kill_and_a_clean_stop_in_both_sync_modes() {
    for mode in ["batch", "periodic"] {
        let directory = tempfile::tempdir().unwrap();
        for (round, signal) in (1..).zip([Signal::KILL, Signal::TERM, Signal::KILL, Signal::INT]) {
            let mut server = Server::on(directory.path(), &["--commitlog-sync", mode]);
            let mut client = server.client();
            client
                .batch([
                    ("Std", "k".into(), put(column(&round.to_string(), "v", 1))),
                    ("Ctr", "k".into(), increment("c", 1)),
                ])
                .unwrap();
            assert_eq!(client.get_count(b"k".into(), parent("Std"), all(), ONE).unwrap(), round);
            assert_eq!(client.value("Ctr", "k", "c"), Some(round.to_string()));

            let is_clean = signal != Signal::KILL;
            assert_eq!(server.signal(signal).code(), is_clean.then_some(0));
            let has_log = fs::read_dir(directory.path())
                .unwrap()
                .any(|entry| entry.unwrap().path().extension() == Some("log".as_ref()));
            assert_eq!(has_log, !is_clean);
        }
    }
}

#[test]
fn a_directory_is_locked_and_remembers_its_partitioner() {
    let directory = tempfile::tempdir().unwrap();
    let server = Server::on(directory.path(), &["--partitioner", "org.apache.cassandra.dht.RandomPartitioner"]);
    assert_has(&get_start_error(directory.path(), &[]), "another ilion is using it");
    drop(server);
    assert_has(&get_start_error(directory.path(), &["--partitioner", "Murmur3Partitioner"]), "RandomPartitioner");
    assert_has(&Server::on(directory.path(), &[]).connect().describe_partitioner().unwrap(), "RandomPartitioner");
}

/// NFS shares a lock on a file between hosts, but not one on a directory.
#[test]
fn a_lock_on_either_the_lock_file_or_the_directory_refuses_a_start_and_verify() {
    let directory = tempfile::tempdir().unwrap();
    let (path, lock_path) = (directory.path().to_str().unwrap(), directory.path().join("LOCK"));
    let server = Server::on(directory.path(), &[]);
    assert!(matches!(fs::File::open(&lock_path).unwrap().try_lock_shared(), Err(fs::TryLockError::WouldBlock)));
    drop(server);

    let expected = read_directory_tree(directory.path());
    for locked_path in [&lock_path, directory.path()] {
        let locked_file = fs::File::open(locked_path).unwrap();
        locked_file.lock().unwrap();
        assert_has(&get_start_error(directory.path(), &[]), "another ilion is using it");
        assert_has(&run(&["verify", path]).1, "another ilion is using it");
    }
    assert!(read_directory_tree(directory.path()) == expected);

    // A backup may be read-only, so verify does not create the file.
    fs::remove_file(&lock_path).unwrap();
    assert!(run(&["verify", path]).0.status.success() && !lock_path.exists());
}

#[test]
fn more_tables_than_the_descriptor_limit_are_written_read_and_reopened() {
    const FAMILY_COUNT: usize = 400;
    let directory = tempfile::tempdir().unwrap();
    let start_server = || {
        let mut limited = Command::new("sh");
        limited.args(["-c", "ulimit -n 1024; exec \"$@\"", "sh"]).arg(ilion().get_program());
        Server::start(limited.args(["serve", "--port", "0", "--data-dir"]).arg(directory.path()))
    };
    let names: Vec<&str> = (0..FAMILY_COUNT).map(|index| &*format!("Family{index}").leak()).collect();
    let server = start_server();
    let mut client = server.client();
    let mut keyspace = client.describe_keyspace("Ks".into()).unwrap();
    keyspace.cf_defs = names.iter().map(|name| family(name)).collect();
    client.system_drop_keyspace("Ks".into()).unwrap();
    client.system_add_keyspace(keyspace).unwrap();
    for column_name in ["a", "b", "c"] {
        client.batch(names.iter().map(|&name| (name, "k".into(), put(column(column_name, "v", 1))))).unwrap();
        assert!(server.nodetool(&["flush"]).0);
    }
    assert!(server.nodetool(&["snapshot"]).0);
    drop(server);

    let server = start_server();
    let mut client = server.client();
    for name in &names {
        assert_eq!(client.get_count(b"k".into(), parent(name), all(), ONE).unwrap(), 3);
    }
    #[cfg(target_os = "linux")]
    {
        use procfs::process::FDTarget;

        let targets = server.get_process().fd().unwrap().flatten().map(|descriptor| descriptor.target);
        let storage_descriptor_count = targets
            .filter(|target| matches!(target, FDTarget::Path(path) if path.starts_with(directory.path())))
            .count();
        assert!((200..=256).contains(&storage_descriptor_count), "{storage_descriptor_count}");
    }
}
