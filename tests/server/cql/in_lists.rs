//! `k IN (…) AND c IN (…)` with long lists.

use std::collections::BTreeSet;

use super::tracing::traced;
use super::*;

fn join_numbers(numbers: impl IntoIterator<Item = i32>) -> String {
    numbers.into_iter().map(|number| number.to_string()).collect::<Vec<_>>().join(",")
}

#[test]
fn seeks_grow_with_the_keys_and_cells_and_not_with_the_product_of_the_lists() {
    let server = Server::ephemeral(&[]);
    let mut native = server.cql(&["CREATE TABLE t (k int, c int, v int, PRIMARY KEY (k, c))"]);
    native.ok(&format!("UPDATE t SET v = 1 WHERE k IN ({}) AND c = 500", join_numbers(0..10)));
    let list = join_numbers(0..1000);
    for ordering in ["", "ORDER BY c DESC"] {
        let text = format!("SELECT k, c FROM t WHERE k IN ({list}) AND c IN ({list}) {ordering}");
        assert_eq!(native.ok(&text).len(), 10);
        let trace_id = traced(&mut native, &text, &[]);
        let events = native.query("SELECT activity FROM system_traces.events WHERE session_id = ?", &[&trace_id]);
        let parse_count = |line: &String| line.strip_prefix("Made ")?.split(' ').next()?.parse::<usize>().ok();
        let seek_counts: Vec<_> = lines(&events.unwrap()).iter().filter_map(parse_count).collect();
        assert!(matches!(seek_counts[..], [1000..1500]), "{seek_counts:?}");
    }
}

#[test]
fn long_lists_match_a_model_in_every_order_and_page_size() {
    let (server, mut random) = (Server::ephemeral(&[]), fastrand::Rng::with_seed(1));
    for (table, storage) in [("sparse", ""), ("dense", "WITH COMPACT STORAGE")] {
        server.cql(&[&format!("CREATE TABLE {table} (k int, c int, v int, PRIMARY KEY (k, c)) {storage}")]);
        // Version 4 sorts the lists.
        let mut native = server.speak(3);
        native.ok("USE ks");
        let mut stored = BTreeSet::new();
        for step in 0..150 {
            // Row 0 is sparse, and the higher keys have more cells.
            let (key, clustering) = (random.i32(0..4).max(random.i32(0..4)), random.i32(1000..1200));
            if step % 50 == 25 {
                native.ok(&format!("DELETE FROM {table} WHERE k = {key}"));
                stored.retain(|&(stored_key, _)| stored_key != key);
                assert!(server.nodetool(&["flush"]).0);
            }
            native.ok(&format!("INSERT INTO {table} (k, c, v) VALUES ({key}, {clustering}, 0)"));
            stored.insert((key, clustering));
        }
        let (keys, mut values) = ([3, 7, 0, 2, 1], Vec::from_iter(900..1300));
        random.shuffle(&mut values);
        values.truncate(250);
        let text = format!(
            "SELECT k, c FROM {table} WHERE k IN ({}) AND c IN ({})",
            join_numbers(keys),
            join_numbers(values.clone())
        );
        if table == "sparse" {
            values.sort_unstable();
        }
        let pairs = keys.into_iter().flat_map(|key| values.iter().map(move |&value| (key, value)));
        let mut expected: Vec<_> = pairs.filter(|pair| stored.contains(pair)).collect();
        let format_rows = |pairs: &[(i32, i32)]| Vec::from_iter(pairs.iter().map(|(k, c)| format!("{k} {c}")));
        assert!(expected.len() > 20);
        for page_size in [1, 7, 1000] {
            assert_eq!(lines(&native.in_pages(&text, page_size).concat()), format_rows(&expected));
        }
        expected.sort_by_key(|&(_, value)| value);
        assert_eq!(native.ok(&format!("{text} ORDER BY c LIMIT 5")), format_rows(&expected[..5]));
        expected.reverse();
        assert_eq!(native.ok(&format!("{text} ORDER BY c DESC LIMIT 5")), format_rows(&expected[..5]));
    }
}
