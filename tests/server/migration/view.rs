//! An export is one moment's view of an embedded store.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Once};
use std::time::Instant;

use ilion::client::calls;
use ilion::client::codec::List;

use super::relay::{Relay, RelayAction};
use super::*;

/// Runs `change` once, before the first reply to `method` arrives. Returns the export.
fn export_during(source: &Arc<Server>, method: &'static str, change: fn(&Server)) -> String {
    // The relay's thread outlives the test, and must not keep the server running.
    let (changed, once) = (Arc::downgrade(source), Once::new());
    let relay = Relay::start(source, move |called, _| {
        if called == method {
            once.call_once(|| change(&changed.upgrade().unwrap()));
        }
        RelayAction::Pass
    });
    let output = ilion().args(["export", "-", "--port", &relay.address.port().to_string()]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn later_writes_compactions_and_drops_do_not_change_an_export() {
    let directory = tempfile::tempdir().unwrap();
    let source = Arc::new(Server::on(directory.path(), &[]));
    let cells = ["Std", "Idx"].map(|family| (family, "k".into(), put(column("city", "Oslo", 1))));
    source.client().batch(cells).unwrap();
    let expected_text = exported_text(&source);
    let exported = export_during(&source, "ilion_scan_exact", |server| {
        let mut client = server.client();
        client.set("Std", "k", column("city", "Lima", 2)).unwrap();
        assert!(server.nodetool(&["compact"]).0);
        client.system_drop_keyspace("Ks".into()).unwrap();
    });
    assert_eq!(exported, expected_text);
}

#[test]
fn the_schema_is_that_of_the_same_moment() {
    let source = Arc::new(small_source());
    let exported = export_during(&source, "describe_keyspaces", |server| {
        server.client().system_add_column_family(family("Added")).unwrap();
    });
    assert_eq!(exported, exported_text(&source));
}

#[test]
fn a_batch_over_two_tables_is_exported_whole_or_not_at_all() {
    let (source, is_done) = (small_source(), AtomicBool::new(false));
    let exports: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut client = source.client();
            for timestamp in (1..).take_while(|_| !is_done.load(SeqCst)) {
                client
                    .batch(["Idx", "Std"].map(|family| (family, "pair".into(), put(column("n", "", timestamp)))))
                    .unwrap();
            }
        });
        let exports = (0..10).map(|_| command("export", &source, &["-"]).output().unwrap().stdout).collect();
        is_done.store(true, SeqCst);
        exports
    });
    let mut pair_count = 0;
    for export in exports {
        let text = String::from_utf8(export).unwrap();
        let lines: Vec<_> = text.lines().filter(|line| line.contains(&hex::encode("pair"))).collect();
        assert!(lines.is_empty() || lines == [lines[0]; 2], "{lines:?}");
        pair_count += lines.len() / 2;
    }
    assert!(pair_count > 0);
}

#[test]
fn an_export_fails_when_its_connection_is_lost() {
    let (source, has_hung_up) = (small_source(), AtomicBool::new(false));
    let relay = Relay::start(&source, move |method, _| {
        if method == "ilion_scan_exact" && !has_hung_up.swap(true, SeqCst) {
            RelayAction::HangUp
        } else {
            RelayAction::Pass
        }
    });
    let printed = ends(ilion().args(["export", "-", "--port", &relay.address.port().to_string()]), false);
    assert_has(&printed, "the connection failed");
}

fn count_sstables(directory: &Path) -> usize {
    std::fs::read_dir(directory)
        .unwrap()
        .filter(|entry| entry.as_ref().unwrap().path().extension() == Some("table".as_ref()))
        .count()
}

#[test]
fn a_closed_connection_releases_the_files_of_its_view() {
    let directory = tempfile::tempdir().unwrap();
    let server = Server::on(directory.path(), &[]);
    server.client().set("Std", "k", column("c", "v", 1)).unwrap();
    let mut typed_client = connect_typed_client(&server);
    typed_client.send(calls::ilion_open_view(List(["Ks.Std"]))).unwrap();
    server.client().set("Std", "k", column("c", "v", 2)).unwrap();
    assert!(server.nodetool(&["compact"]).0);
    assert_eq!(count_sstables(directory.path()), 2);
    drop(typed_client);
    let deadline = Instant::now() + Duration::from_mins(1);
    while count_sstables(directory.path()) > 1 {
        assert!(Instant::now() < deadline, "the view's SSTable is not removed");
        std::thread::sleep(Duration::from_millis(10));
    }
}
