//! What a client and an operator see of a failed write, of damage, and of a foreign directory.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;

use crate::client::*;
use crate::lifecycle::get_start_error;
use crate::process::{Server, ilion, run};

/// Every file below a directory, and every directory as an empty file.
pub fn read_directory_tree(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let below = |path: PathBuf| match fs::read(&path) {
        Ok(bytes) => BTreeMap::from([(path, bytes)]),
        Err(_) => read_directory_tree(&path).into_iter().chain([(path, Vec::new())]).collect(),
    };
    paths.flat_map(below).collect()
}

#[test]
fn a_failed_log_write_is_an_internal_error_and_loses_nothing() {
    let directory = tempfile::tempdir().unwrap();
    // A limit on the size of files makes writes fail with EFBIG, which free space would not cure.
    let mut limited = Command::new("sh");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 200; exec \"$@\"", "sh"]).arg(ilion().get_program());
    let mut server = Server::start(limited.args(["serve", "--port", "0", "--data-dir"]).arg(directory.path()));
    let mut client = server.client();
    let mut write = |number: i32| client.set("Std", "k", column(&number.to_string(), [b'v'; 1000], 1));
    let acknowledged = (0..1000).find(|&number| write(number).is_err()).unwrap();
    assert_has(&internal_error(write(0)), ".log");

    assert_has(&internal_error(client.system_add_column_family(family("New"))), "until the server is restarted");
    assert!(client.value("Std", "k", "0").is_some());
    assert_eq!(server.signal(Signal::TERM).code(), Some(1));
    let count = Server::on(directory.path(), &[]).client().get_count(b"k".into(), parent("Std"), all(), ONE).unwrap();
    assert!((acknowledged..=acknowledged + 1).contains(&count) && acknowledged > 10, "{count} of {acknowledged}");
}

#[test]
fn damage_is_an_internal_error_and_the_rest_can_be_salvaged() {
    let (directory, rescue) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let [path, rescue_path] = [&directory, &rescue].map(|directory| directory.path().to_str().unwrap());
    let mut server = Server::on(directory.path(), &[]);
    let row = |row: u64| ("Idx", row.to_string(), put(column("city", "Oslo", fastrand::i64(..))));
    server.client().batch((0..5000).map(row)).unwrap();
    assert_has(&run(&["verify", path]).1, "another ilion is using it");
    server.signal(Signal::TERM);
    assert!(run(&["verify", path]).0.status.success());

    // The files are the index's table, the family's and the manifest.
    let (table, mut bytes) = read_directory_tree(directory.path()).into_iter().nth(1).unwrap();
    bytes[20_000] ^= 1;
    fs::write(&table, bytes).unwrap();
    let server = Server::on(directory.path(), &[]);
    let mut client = server.client();
    assert_has(
        &internal_error(client.get_range_slices(parent("Idx"), all(), all_keys(), ONE)),
        table.to_str().unwrap(),
    );
    assert_has(&server.nodetool(&["compact"]).1, "is damaged");
    client.set("Std", "k", column("c", "v", 1)).unwrap();
    drop(server);

    let (output, text) = run(&["verify", path]);
    assert_eq!(output.status.code(), Some(1));
    assert_has(&text, &format!("{} is damaged", table.display()));
    assert!(run(&["verify", path, "--salvage", rescue_path]).0.status.success());
    assert_has(&run(&["verify", path, "--salvage", rescue_path]).1, "not empty");

    let server = Server::on(rescue.path(), &[]);
    let mut client = server.client();
    let rows = client.get_range_slices(parent("Idx"), all(), all_keys(), ONE).unwrap();
    assert!((4800..5000).contains(&rows.len()) && client.in_city("Oslo").unwrap() == rows);
    assert_eq!(client.value("Std", "k", "c").unwrap(), "v");
}

#[test]
fn damage_to_the_last_write_is_not_taken_for_a_torn_tail() {
    let directory = tempfile::tempdir().unwrap();
    let server = Server::on(directory.path(), &[]);
    server.client().set("Std", "k", column("c", "the last write", 1)).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(500));
    drop(server);

    let (log, mut bytes) = read_directory_tree(directory.path()).into_iter().next().unwrap();
    let value = bytes.windows(4).position(|window| window == b"last").unwrap();
    bytes[value] ^= 1;
    fs::write(&log, bytes).unwrap();
    assert_has(&get_start_error(directory.path(), &[]), &format!("{} is damaged", log.display()));
}

#[test]
fn a_directory_that_is_not_ours_is_refused_and_left_untouched() {
    let cases: [(&str, &[u8], &str); 5] = [
        ("system/local/system-local-ic-1-Data.db", b"data", "Cassandra's own files"),
        ("commitlog/CommitLog-2-1.log", b"log", "Cassandra's own files"),
        ("Users-hc-1-Data.db", b"data", "Cassandra's own files"),
        ("notes.txt", b"text", "not an ilion data directory"),
        ("MANIFEST", b"ilionMAN\x02\0\0\0 of a later release", "its format is 2"),
    ];
    for (name, bytes, cause) in cases {
        let directory = tempfile::tempdir().unwrap();
        let file = directory.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(&file, bytes)).unwrap();
        let before = read_directory_tree(directory.path());
        assert_has(&get_start_error(directory.path(), &[]), cause);
        assert_eq!(read_directory_tree(directory.path()), before);
    }
}
