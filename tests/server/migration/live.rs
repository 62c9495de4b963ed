//! Imports from a running server.

use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::sleep;
use std::time::{Duration, Instant};

use ilion::protocol::thrift::wire::{Writer, kind};
use rcgen::generate_simple_self_signed;
use thrift::protocol::TSerializable;

use super::relay::{Relay, RelayAction};
use super::*;

#[test]
fn everything_is_copied_to_another_partitioner_by_reads_alone() {
    let (source, target) = (varied_source(&["--partitioner", "RandomPartitioner"]), Server::ephemeral(&[]));
    let relay = Relay::start_as_cassandra(&source, |_, _| RelayAction::Pass);
    let printed = import(&target, &["--from", &relay.address.to_string(), "--allow-other-partitioner"]);
    assert_has(&printed, "Ks.Idx: copied 120 rows, 120 cells");
    assert_has(&printed, "rows/s");
    assert_same(&source, &target);
    assert_eq!(target.client().in_city("Oslo").unwrap().len(), 60);
    for method in &*relay.methods.lock().unwrap() {
        let is_read = method.starts_with("describe_") || method.starts_with("get_");
        let is_query = method.ends_with("_cql3_query");
        assert!(is_read || is_query || ["set_keyspace", "ilion_is_gateway"].contains(&&**method), "{method}");
    }

    import(&target, &[&from(&source), "--allow-other-partitioner"]);
    assert_same(&source, &target);
}

#[test]
fn a_row_and_a_super_column_can_be_wider_than_a_frame() {
    let (source, target) = (Server::ephemeral(&[]), Server::ephemeral(&["--max-frame", "2MiB"]));
    let mut client = source.client();
    let cells = || (0..500).map(|index| column(&format!("c{index}"), [index as u8; 10_000], index));
    client.batch(cells().map(|cell| ("Std", "wide".into(), put(cell)))).unwrap();
    let supers = [put_super("a", cells().take(1)), put_super("b", cells()), put_super("c", cells().take(1))];
    client.batch(supers.map(|mutation| ("Sup", "wide".into(), mutation))).unwrap();
    assert_has(&import(&target, &[&from(&source)]), "Ks.Sup: copied 1 row, 502 cells");
    assert_same(&source, &target);
}

#[test]
fn pages_shrink_until_the_source_can_answer() {
    let source = varied_source(&[]);
    for action in [(|| RelayAction::HangUp) as fn() -> RelayAction, RelayAction::timed_out] {
        let is_large = |method: &str, size| method.starts_with("get_") && size > 3000;
        let relay =
            Relay::start_as_cassandra(
                &source,
                move |method, size| if is_large(method, size) { action() } else { RelayAction::Pass },
            );
        let target = Server::ephemeral(&[]);
        assert_has(&import(&target, &["--from", &relay.address.to_string()]), "asking for less");
        assert_same(&source, &target);
    }
}

#[test]
fn a_killed_import_resumes_and_counts_nothing_twice() {
    let (source, target) = (Server::ephemeral(&[]), Server::ephemeral(&[]));
    // Long names make several chunks of few counters, and the kill comes in the middle of a row.
    let name = |index: i64| format!("{index:01000}");
    let counters = (0..9000).map(|index| ("Ctr", format!("row{}", index % 2), increment(&name(index), index + 1)));
    source.client().batch(counters).unwrap();
    let (sent, is_stalling) = (AtomicUsize::new(0), Arc::new(AtomicBool::new(true)));
    let stalls = is_stalling.clone();
    let relay = Relay::start_as_cassandra(&source, move |_, size| {
        if sent.fetch_add(size, SeqCst) > 3_500_000 {
            while stalls.load(SeqCst) {
                sleep(Duration::from_millis(10));
            }
        }
        RelayAction::Pass
    });
    let arguments = ["--from", &relay.address.to_string()];

    let mut first = command("import", &target, &arguments).stderr(Stdio::null()).spawn().unwrap();
    let held = || {
        let has_family = describe(&target).is_some_and(|keyspace| keyspace.cf_defs.len() == 4);
        if has_family { rows(&target, "Ctr").values().map(Vec::len).sum() } else { 0 }
    };
    let deadline = Instant::now() + Duration::from_mins(1);
    while held() < 2500 && Instant::now() < deadline {
        sleep(Duration::from_millis(20));
    }
    first.kill().unwrap();
    first.wait().unwrap();
    assert!((2500..9000).contains(&held()));
    is_stalling.store(false, SeqCst);

    let printed = import(&target, &arguments);
    assert_has(&printed, "Ks.Ctr: resuming");
    assert!(!printed.contains("copied 2 rows, 9,000 cells"), "{printed}");
    assert_same(&source, &target);
}

#[test]
fn verification_names_what_differs() {
    let (source, target) = (small_source(), Server::ephemeral(&[]));
    import(&target, &[&from(&source)]);
    let verify = [&from(&source), "--verify-only"];
    import(&target, &verify);

    target.client().set("Std", "other", column("c", "v", 1)).unwrap();
    assert_has(&failed_import(&target, &verify), "cells that the source does not: 1 in Ks.Std");
    source
        .client()
        .batch([("Ctr", "k".into(), increment("n", 1)), ("Std", "k".into(), put(column("d", "", 1)))])
        .unwrap();
    let printed = failed_import(&target, &verify);
    assert_has(&printed, "Ks.Ctr[6b][6e] differs on the target");
    assert_has(&printed, "Ks.Std[6b][64] is missing from the target");
    assert_eq!(target.client().value("Std", "k", "d"), None);
}

#[test]
fn an_import_that_does_not_take_fails() {
    let (source, target) = (small_source(), Server::ephemeral(&[]));
    target.client().remove("k".into(), path("Std", "c"), 99, ONE).unwrap();
    assert_has(&failed_import(&target, &[&from(&source)]), "verification failed: 1 of the source's cells");
}

#[test]
fn an_expiring_cell_may_outlive_its_original() {
    let (source, target) = (small_source(), Server::ephemeral(&[]));
    source.client().set("Std", "k", Column { ttl: Some(5000), ..column("token", "v", 1) }).unwrap();
    import(&target, &[&from(&source)]);
    source.client().remove("k".into(), path("Std", "token"), 2, ONE).unwrap();
    assert_has(&import(&target, &[&from(&source), "--verify-only"]), "The target is verified");
}

#[test]
fn a_schema_of_0_7_is_brought_up_to_date() {
    let (source, target) = (small_source(), Server::ephemeral(&[]));
    let relay = Relay::start_as_cassandra(&source, |method, _| {
        let index = ColumnDef::new("c".into(), "BytesType".into(), IndexType::KEYS, Some("same".into()), None);
        let indexed = |name| CfDef { column_metadata: Some(vec![index.clone()]), ..family(name) };
        let old = KsDef::new("Ks".into(), "SimpleStrategy".into(), None, 2, ["Idx", "Std"].map(indexed).into(), None);
        let mut out = Writer::default();
        match method {
            "describe_version" => out.field(0, kind::BINARY).binary(b"19.4.0"),
            "describe_keyspaces" => {
                out.field(0, kind::LIST).list(kind::STRUCT, 1);
                old.write_to_out_protocol(&mut out).unwrap();
            }
            "execute_cql3_query" => return RelayAction::Fail,
            _ => return RelayAction::Pass,
        }
        RelayAction::Reply(out)
    });
    import(&target, &["--from", &relay.address.to_string()]);
    let copied = describe(&target).unwrap();
    assert_eq!(copied.strategy_options.unwrap()["replication_factor"], "2");
    let index_names = copied.cf_defs.into_iter().flat_map(|def| def.column_metadata.unwrap().remove(0).index_name);
    assert_eq!(index_names.collect::<Vec<_>>(), ["same", "Std_63_idx"]);
}

#[test]
fn a_declared_column_that_a_reply_repeats_is_counted_once() {
    let (source, target) = (small_source(), Server::ephemeral(&[]));
    let column_metadata = Some(vec![ColumnDef::new("n".into(), "CounterColumnType".into(), None, None, None)]);
    let default_validation_class = Some("CounterColumnType".into());
    let mut client = source.client();
    client.system_update_column_family(CfDef { column_metadata, default_validation_class, ..family("Ctr") }).unwrap();
    let (key, cells) = rows(&source, "Ctr").pop_first().unwrap();
    let row = KeySlice::new(key, [cells.clone(), cells].concat());
    let relay = Relay::start_as_cassandra(&source, move |method, _| {
        let mut out = Writer::default();
        out.field(0, kind::LIST).list(kind::STRUCT, 1);
        row.write_to_out_protocol(&mut out).unwrap();
        if method == "get_range_slices" { RelayAction::Reply(out) } else { RelayAction::Pass }
    });
    import(&target, &["--from", &relay.address.to_string(), "--only", "Ks.Ctr"]);
    assert_eq!(target.client().value("Ctr", "k", "n"), Some("5".into()));
}

#[test]
fn filters_choose_keyspaces_and_families() {
    let source = small_source();
    source.connect().system_add_keyspace(keyspace("Other", 3, Vec::new())).unwrap();
    for (filter, families, has_other) in [
        (&["--only", "Ks.Std,Ks.Ctr"][..], &["Ctr", "Std"][..], false),
        (&["--only", "Ks", "--skip", "Ks.Std"], &["Ctr", "Idx", "Sup"], false),
        (&["--skip", "Ks"], &[], true),
    ] {
        let target = Server::ephemeral(&[]);
        import(&target, &[&[&*from(&source)], filter].concat());
        let found = describe(&target).into_iter().flat_map(|keyspace| keyspace.cf_defs).map(|family| family.name);
        assert_eq!(found.collect::<Vec<_>>(), families);
        assert_eq!(target.connect().describe_keyspace("Other".into()).is_ok(), has_other);
    }
    let misspelt = failed_import(&Server::ephemeral(&[]), &[&from(&source), "--only", "Ks.std"]);
    assert_has(&misspelt, "no keyspace or family Ks.std");
}

#[test]
fn each_side_has_its_own_login_and_tls() {
    let directory = tempfile::tempdir().unwrap();
    let file = |name: String, contents: String| {
        let path = directory.path().join(name);
        std::fs::write(&path, contents).unwrap();
        path.to_str().unwrap().to_owned()
    };
    let secure = |user: &str| {
        let identity = generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let cert = file(format!("{user}.pem"), identity.cert.pem());
        let key = file(format!("{user}.key"), identity.signing_key.serialize_pem());
        let passwords = file(format!("{user}.properties"), format!("{user}={user}-secret"));
        (Server::ephemeral(&["--tls-cert", &cert, "--tls-key", &key, "--passwd-file", &passwords]), cert)
    };
    let (first, (second, second_cert), (third, third_cert)) = (small_source(), secure("ann"), secure("bob"));
    import(&second, &[&from(&first), "--tls-ca", &second_cert, "--username", "ann", "--password", "ann-secret"]);

    let source_flags = [&from(&second), "--from-tls-ca", &second_cert, "--from-username", "ann"];
    let mut onward = command("import", &third, &source_flags);
    onward.args(["--tls-ca", &third_cert, "--username", "bob"]).env("ILION_PASSWORD", "bob-secret");
    assert_has(&ends(&mut onward, false), "set ILION_FROM_PASSWORD");
    assert_has(&ends(onward.env("ILION_FROM_PASSWORD", "ann-secret"), true), "Imported 2 rows, 2 cells");
}
