//! Expiry times from a source that has only Cassandra's calls.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Duration;

use super::relay::{Relay, RelayAction};
use super::*;

/// Returns a server whose expiring cells are at least a second old, so that a TTL that starts again ends later.
fn create_source() -> Server {
    let source = Server::ephemeral(&[]);
    let mut client = source.client();
    let create_cell = |index: i32| Column { ttl: Some(5000 + index), ..column(&format!("c{index}"), "v", 1) };
    let narrow_rows = (0..40).map(|index| ("Std", format!("row{index}"), put(create_cell(index))));
    let wide_row = (0..300).map(|index| ("Std", "wide".into(), put(create_cell(index))));
    client.batch(narrow_rows.chain(wide_row)).unwrap();

    let mut execute = |statement: String| client.execute_cql3_query(statement.into(), Compression::NONE, ONE).unwrap();
    execute(
        "CREATE TABLE events (a int, b int, c int, d int, v int, tags set<int>, PRIMARY KEY ((a, b), c, d)) \
         WITH CLUSTERING ORDER BY (c DESC, d ASC)"
            .into(),
    );
    for index in 0..90 {
        let tags: Vec<_> = (0..if index == 40 { 200 } else { 2 }).map(|tag| tag.to_string()).collect();
        let values = format!("1, {}, {}, {index}, 0, {{{}}}", index.max(80), index % 7, tags.join(", "));
        execute(format!("INSERT INTO events (a, b, c, d, v, tags) VALUES ({values}) USING TTL {}", 5000 + index));
    }
    sleep(Duration::from_secs(1));
    source
}

/// Returns the exported form of each cell, which has its expiry time.
fn export_cells(server: &Server) -> Vec<serde_json::Value> {
    let output = command("export", server, &["-"]).output().unwrap().stdout;
    let lines = serde_json::Deserializer::from_slice(&output).into_iter::<serde_json::Value>();
    lines.flat_map(|line| line.unwrap()["row"]["cells"].as_array().cloned().unwrap_or_default()).collect()
}

fn import_through(relay: &Relay) -> (Server, String) {
    let target = Server::ephemeral(&[]);
    let printed = import(&target, &["--from", &relay.address.to_string()]);
    (target, printed)
}

#[test]
fn expiry_times_are_exact_when_queries_are_slow_or_time_out() {
    let source = create_source();
    let expected_cells = export_cells(&source);
    assert!(expected_cells.len() > 800);
    let slow_count = AtomicUsize::new(0);
    let relay = Relay::start_as_cassandra(&source, move |method, size| {
        match (method, size) {
            ("execute_prepared_cql3_query", 3000..) => return RelayAction::timed_out(),
            ("execute_prepared_cql3_query", 500..) if slow_count.fetch_add(1, SeqCst) < 2 => {
                sleep(Duration::from_secs(1))
            }
            _ => {}
        }
        RelayAction::Pass
    });
    let (target, printed) = import_through(&relay);
    assert!(export_cells(&target) == expected_cells, "{printed}");
    assert!(!printed.contains("cannot report"), "{printed}");
}

#[test]
fn a_cell_that_vanishes_before_its_ttl_is_read_is_not_copied() {
    let source = small_source();
    source.client().set("Std", "k", Column { ttl: Some(5000), ..column("token", "v", 1) }).unwrap();
    let client = Mutex::new(source.client());
    let relay = Relay::start_as_cassandra(&source, move |method, _| {
        if method == "prepare_cql3_query" {
            client.lock().unwrap().remove("k".into(), path("Std", "token"), 2, ONE).unwrap();
        }
        RelayAction::Pass
    });
    assert_same(&source, &import_through(&relay).0);
    assert_eq!(source.client().value("Std", "k", "token"), None);
}

#[test]
fn a_ttl_that_starts_again_is_reported_once() {
    let source = small_source();
    // The timestamp is not a time of day, so the two cells may come from different writes.
    let cells = ["city", "undeclared"].map(|name| Column { ttl: Some(5000), ..column(name, "v", 1) });
    source.client().batch(cells.map(|cell| ("Idx", "k".into(), put(cell)))).unwrap();
    let (_, printed) = import_through(&Relay::start_as_cassandra(&source, |_, _| RelayAction::Pass));
    assert_eq!(printed.matches("cannot report").count(), 1, "{printed}");
    assert_has(&printed, "Ks.Idx: the source cannot report the expiry time of 1 of its cells");
}
