//! Counters, indexes, conditional writes and splits.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::client::*;
use crate::process::Server;

#[test]
fn a_deleted_counter_restarts_from_zero_also_within_a_batch() {
    let server = Server::ephemeral(&[]);
    let mut client = server.client();
    let delete = || Mutation::new(None, Deletion::new(None, None, None));
    let mut total_after = |mutations: Vec<Mutation>| {
        client.batch(mutations.into_iter().map(|mutation| ("Ctr", "k".into(), mutation))).unwrap();
        client.value("Ctr", "k", "c")
    };
    assert_eq!(total_after(vec![increment("c", 40), increment("c", 2)]).unwrap(), "42");
    assert_eq!(total_after(vec![delete()]), None);
    assert_eq!(total_after(vec![increment("c", 1)]).unwrap(), "1");
    assert_eq!(total_after(vec![increment("c", 5), delete(), increment("c", 7)]).unwrap(), "7");
}

#[test]
fn concurrent_cas_calls_each_count_once() {
    let server = Server::ephemeral(&[]);
    let swap = |client: &mut Client, mut expected: Vec<Column>, new: u32| {
        // Checking that many others are absent leaves time for a race between the check and the write.
        let absent = |name: usize| Column::new(name.to_string().into(), None, None, None);
        expected.extend((0..300 * expected.len()).map(absent));
        let updates = vec![column("n", new.to_string(), 0)];
        client.cas(b"k".into(), "Std".into(), expected, updates, ConsistencyLevel::SERIAL, ONE).unwrap()
    };
    assert!(swap(&mut server.client(), vec![], 0).success);
    thread::scope(|scope| {
        for mut client in [(); 4].map(|()| server.client()) {
            scope.spawn(move || {
                let (mut seen, mut won) = (0, 0);
                while won < 100 {
                    match swap(&mut client, vec![column("n", seen.to_string(), 0)], seen + 1).current_values {
                        None => (seen, won) = (seen + 1, won + 1),
                        Some(mut current) => {
                            seen = String::from_utf8(current.remove(0).value.unwrap()).unwrap().parse().unwrap()
                        }
                    }
                }
            });
        }
    });
    assert_eq!(server.client().value("Std", "k", "n").unwrap(), "400");
}

#[test]
fn an_index_that_is_added_under_writes_misses_nothing() {
    let server = Server::ephemeral(&["--memtable-size", "64KiB"]);
    let mut client = server.client();
    let indexed =
        client.describe_keyspace("Ks".into()).unwrap().cf_defs.into_iter().find(|def| def.name == "Idx").unwrap();
    client.system_update_column_family(family("Idx")).unwrap();
    client.batch((0..6000).map(|row| ("Idx", row.to_string(), put(column("city", "Oslo", 0))))).unwrap();
    assert_has(&get_rejection(client.in_city("Oslo")), "No indexed columns");

    let (is_built, mut mover) = (AtomicBool::new(false), server.client());
    thread::scope(|scope| {
        scope.spawn(|| {
            for timestamp in (1..).take_while(|_| !is_built.load(Ordering::Relaxed)) {
                let city = column("city", ["Bern", "Oslo"][fastrand::usize(..2)], timestamp);
                mover.batch((0..20).map(|_| ("Idx", fastrand::u32(..7000).to_string(), put(city.clone())))).unwrap();
            }
        });
        client.system_update_column_family(indexed).unwrap();
        is_built.store(true, Ordering::Relaxed);
    });
    for city in ["Oslo", "Bern"] {
        let mut scanned = client.get_range_slices(parent("Idx"), all(), all_keys(), ONE).unwrap();
        scanned.retain(|row| row.columns[0].column.as_ref().unwrap().value.as_deref() == Some(city.as_bytes()));
        assert!(client.in_city(city).unwrap() == scanned, "{city}");
    }
}

#[test]
fn splits_cover_the_ring_once() {
    for partitioner in
        ["Murmur3Partitioner", "RandomPartitioner", "ByteOrderedPartitioner", "OrderPreservingPartitioner"]
    {
        let server = Server::ephemeral(&["--partitioner", partitioner]);
        let mut client = server.client();
        let token = client.describe_ring("Ks".into()).unwrap().remove(0).start_token;
        let boundaries =
            |client: &mut Client| client.describe_splits("Std".into(), token.clone(), token.clone(), 30).unwrap();
        assert_eq!(boundaries(&mut client), [token.clone(), token.clone()]);

        client.batch((0..100).map(|row| ("Std", format!("{row:x}"), put(column("c", "v", 1))))).unwrap();
        assert_eq!(boundaries(&mut client).len(), 5);
        let mut keys = std::collections::BTreeSet::new();
        for split in client.describe_splits_ex("Std".into(), token.clone(), token.clone(), 30).unwrap() {
            let range = KeyRange::new(None, None, split.start_token, split.end_token, 1000, None);
            let rows = client.get_range_slices(parent("Std"), all(), range, ONE).unwrap();
            assert_eq!(rows.len() as i64, split.row_count, "{partitioner}");
            assert!(rows.into_iter().all(|row| keys.insert(row.key)));
        }
        assert_eq!(keys.len(), 100);
    }
}
