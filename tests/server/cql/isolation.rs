//! All that one call writes to one row becomes visible at once.

use std::collections::BTreeSet;
use std::thread;

use super::*;

const RECORD_COUNT: usize = 300;

fn check_batches_are_isolated(condition: &str) {
    let server = Server::ephemeral(&[]);
    let mut writer = server.cql(&["CREATE TABLE t (k int, c int, v int, PRIMARY KEY (k, c))"]);
    let mut write_batch = |value: usize, condition: &str| {
        let create_update = |c| format!("UPDATE t SET v = {value} WHERE k = 1 AND c = {c} ");
        let updates: String = (0..RECORD_COUNT).map(create_update).collect();
        writer.ok(&format!("BEGIN BATCH {updates} {condition} APPLY BATCH"));
    };
    write_batch(0, "");
    let mut reader = server.cql(&[]);
    thread::scope(|scope| {
        let writing = scope.spawn(|| (1..150).for_each(|value| write_batch(value, condition)));
        while !writing.is_finished() {
            let values = BTreeSet::from_iter(reader.ok("SELECT v FROM t WHERE k = 1"));
            assert_eq!(values.len(), 1, "a read saw parts of two batches: {values:?}");
        }
    });
    assert_eq!(reader.ok("SELECT v FROM t WHERE k = 1"), vec!["149"; RECORD_COUNT]);
}

#[test]
fn a_batch_on_one_partition_is_never_seen_in_part() {
    check_batches_are_isolated("");
}

#[test]
fn a_conditional_batch_is_never_seen_in_part() {
    check_batches_are_isolated("IF v >= 0");
}
