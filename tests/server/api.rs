//! The core calls.

use crate::client::*;
use crate::process::Server;

#[test]
fn a_client_can_find_its_way() {
    let server = Server::ephemeral(&[]);
    let mut client = server.client();
    assert_eq!(client.describe_version().unwrap(), "19.36.2");
    assert_eq!(client.describe_cluster_name().unwrap(), "Test Cluster");
    assert_eq!(client.describe_partitioner().unwrap(), "org.apache.cassandra.dht.Murmur3Partitioner");
    let keyspaces: Vec<_> = client.describe_keyspaces().unwrap().into_iter().map(|def| def.name).collect();
    assert_eq!(keyspaces, ["Ks", "system", "system_traces"]);

    let version = client.system_add_column_family(family("New")).unwrap();
    assert_eq!(client.describe_schema_versions().unwrap(), [(version, vec!["127.0.0.1".to_owned()])].into());
    let ring = client.describe_ring("Ks".into()).unwrap();
    assert_eq!((ring.len(), &ring[0].start_token), (1, &ring[0].end_token));
    assert_has(&get_rejection(client.describe_ring("system".into())), "no ring");
}

#[test]
fn super_columns_are_sliced_in_text_order_and_deleted_by_timestamp() {
    let server = Server::ephemeral(&["--memtable-size", "4096"]);
    let mut client = server.client();
    for name in ["Map", "Other"] {
        let scores = (1..=1000).map(|number| column(&format!("Score_{number}"), number.to_string(), 10)).collect();
        let whole = ColumnOrSuperColumn::new(None, SuperColumn::new(name.into(), scores), None, None);
        client.batch([("Sup", "1".into(), Mutation::new(whole, None))]).unwrap();
    }
    let map = ColumnParent::new("Sup".into(), b"Map".to_vec());
    let found = client.get_slice(b"1".into(), map.clone(), slice("Score_1", "Score_1000", false, 100), ONE).unwrap();
    assert_eq!(names(&found), ["Score_1", "Score_10", "Score_100", "Score_1000"]);
    let found = client.get_slice(b"1".into(), parent("Sup"), slice("", "", true, 1), ONE).unwrap();
    assert_eq!((names(&found), found[0].super_column.as_ref().unwrap().columns.len()), (vec!["Other"], 1000));

    client.remove(b"1".into(), ColumnPath::new("Sup".into(), b"Map".to_vec(), None), 10, ONE).unwrap();
    client.insert(b"1".into(), map.clone(), column("late", "", 10), ONE).unwrap();
    client.insert(b"1".into(), map.clone(), column("newer", "", 11), ONE).unwrap();
    assert_eq!(names(&client.get_slice(b"1".into(), map, all(), ONE).unwrap()), ["newer"]);
    assert_eq!(client.get_count(b"1".into(), parent("Sup"), all(), ONE).unwrap(), 2);
}

#[test]
fn timestamps_are_compared_as_sent_and_mixed_units_are_logged() {
    let server = Server::ephemeral(&[]);
    let mut client = server.client();
    for (value, timestamp) in [("lowest", i64::MIN), ("micros", 1_700_000_000_000_000), ("millis", 1_800_000_000_000)] {
        client.set("Std", "k", column("c", value, timestamp)).unwrap();
    }
    let found = client.get(b"k".into(), path("Std", "c"), ONE).unwrap();
    assert_eq!(found.column, Some(column("c", "micros", 1_700_000_000_000_000)));
    assert_has(&server.log(), "Ks.Std has the timestamp 1800000000000, which looks like milliseconds");
}

#[test]
fn a_column_expires() {
    let server = Server::ephemeral(&[]);
    let mut client = server.client();
    for (name, ttl) in [("short", 1), ("longest", 630_720_000)] {
        client.set("Std", "k", Column { ttl: Some(ttl), ..column(name, "v", 1) }).unwrap();
    }
    std::thread::sleep(std::time::Duration::from_millis(1100));
    let found = client.get_slice(b"k".into(), parent("Std"), all(), ONE).unwrap();
    assert_eq!((names(&found), found[0].column.as_ref().unwrap().ttl), (vec!["longest"], Some(630_720_000)));
}

/// The orders are those that Cassandra 1.2.19 gives.
#[test]
fn rows_come_in_the_partitioners_order_and_deleted_ones_as_ghosts() {
    for (partitioner, order) in
        [("Murmur3Partitioner", "u3 u7 u5 u4 u2 u1 u6"), ("ByteOrderedPartitioner", "u1 u2 u3 u4 u5 u6 u7")]
    {
        let server = Server::ephemeral(&["--partitioner", partitioner]);
        let mut client = server.client();
        client.batch((1..=7).map(|row| ("Std", format!("u{row}"), put(column("c", "v", 1))))).unwrap();
        client.remove(b"u4".into(), ColumnPath::new("Std".into(), None, None), 1, ONE).unwrap();
        let rows = client.get_range_slices(parent("Std"), all(), all_keys(), ONE).unwrap();
        assert_eq!(rows.iter().map(|row| str::from_utf8(&row.key).unwrap()).collect::<Vec<_>>().join(" "), order);
        assert!(rows.iter().all(|row| row.columns.is_empty() == (row.key == b"u4")));

        let keys = ["u1", "u4", "absent", "u1"].map(|key| key.into()).to_vec();
        let counts = client.multiget_count(keys.clone(), parent("Std"), all(), ONE).unwrap();
        assert_eq!(counts, [(b"absent".into(), 0), (b"u1".into(), 1), (b"u4".into(), 0)].into());
        assert_eq!(names(&client.multiget_slice(keys, parent("Std"), all(), ONE).unwrap()[&b"u1"[..]]), ["c"]);
    }
}

#[test]
fn a_bad_request_names_its_cause_and_writes_nothing() {
    let server = Server::ephemeral(&[]);
    let mut client = server.client();
    let bad_mutations = [
        ("Missing", put(column("c", "v", 1)), "unconfigured columnfamily Missing"),
        ("Std", put(Column { ttl: Some(0), ..column("c", "v", 1) }), "ttl"),
        ("Std", put(column("", "v", 1)), "column name"),
        ("Sup", put(column("c", "v", 1)), "column cannot be specified without a super column"),
        ("Idx", put(column("city", [0xff], 1)), "UTF8Type"),
        ("Std", increment("c", 1), "has no counters"),
        ("Std", Mutation::new(None, None), "exactly one"),
    ];
    for (family, bad, cause) in bad_mutations {
        let good = [("Std", "a".into(), put(column("c", "v", 1))), ("Ctr", "a".into(), increment("c", 1))];
        assert_has(&get_rejection(client.batch(good.into_iter().chain([(family, "z".into(), bad)]))), cause);
        assert_eq!([client.value("Std", "a", "c"), client.value("Ctr", "a", "c")], [None, None]);
    }
}

#[test]
fn truncated_and_dropped_data_is_gone() {
    let server = Server::ephemeral(&[]);
    let mut client = server.client();
    let removals: [fn(&mut Client); 3] = [
        |client| client.truncate("Std".into()).unwrap(),
        |client| {
            client.system_drop_column_family("Std".into()).unwrap();
            client.system_add_column_family(family("Std")).unwrap();
        },
        |client| {
            client.system_drop_keyspace("Ks".into()).unwrap();
            use_schema(client);
        },
    ];
    for (older, remove) in (1..).zip(removals) {
        client.set("Std", "k", column("c", "v", -older)).unwrap();
        assert!(client.value("Std", "k", "c").is_some());
        remove(&mut client);
        assert_eq!(client.get_range_slices(parent("Std"), all(), all_keys(), ONE).unwrap(), []);
    }
}
