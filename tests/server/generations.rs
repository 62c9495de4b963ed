//! Clients of every generation on one port, and the ring and consistency levels that they meet.

use std::net::TcpStream;

use thrift::protocol::{TBinaryInputProtocol, TBinaryOutputProtocol};
use thrift::transport::{TBufferedWriteTransport, TFramedReadTransport, TFramedWriteTransport};

use crate::client::*;
use crate::process::Server;

#[test]
fn every_transport_and_header_is_served() {
    let server = Server::ephemeral(&[]);
    for (timestamp, (is_framed, is_versioned)) in (1..).zip([(true, false), (false, true), (false, false)]) {
        let output = server.socket();
        let input = output.try_clone().unwrap();
        let mut client = if is_framed {
            Client::new(
                Box::new(TBinaryInputProtocol::new(TFramedReadTransport::new(input), true)),
                Box::new(TBinaryOutputProtocol::new(TFramedWriteTransport::new(output), is_versioned)),
            )
        } else {
            Client::new(
                Box::new(TBinaryInputProtocol::new(input, true)),
                Box::new(TBinaryOutputProtocol::new(TBufferedWriteTransport::new(output), is_versioned)),
            )
        };
        use_schema(&mut client);
        let value = timestamp.to_string().repeat(100);
        client
            .batch((0..5000).map(|name| ("Std", "k".into(), put(column(&name.to_string(), &value, timestamp)))))
            .unwrap();
        assert_eq!(client.value("Std", "k", "4999"), Some(value));
    }
}

#[test]
fn the_replication_factor_has_two_forms() {
    let server = Server::ephemeral(&[]);
    let mut client = server.connect();
    let of_0_7 = KsDef::new("Old".into(), "org.apache.cassandra.locator.SimpleStrategy".into(), None, 2, vec![], None);
    client.system_add_keyspace(of_0_7).unwrap();
    let mut edit = |change: fn(&mut KsDef)| {
        let mut def = client.describe_keyspace("Old".into()).unwrap();
        change(&mut def);
        client.system_update_keyspace(def).unwrap();
        let def = client.describe_keyspace("Old".into()).unwrap();
        (
            def.replication_factor.unwrap(),
            def.strategy_options.unwrap()["replication_factor"].clone(),
            def.durable_writes,
        )
    };
    assert_eq!(edit(|_| {}), (2, "2".into(), Some(true)));
    assert_eq!(edit(|def| def.replication_factor = Some(3)), (3, "3".into(), Some(true)));
    assert_eq!(
        edit(|def| def.strategy_options = keyspace("", 1, vec![]).strategy_options),
        (1, "1".into(), Some(true))
    );
    assert_eq!(edit(|def| def.durable_writes = Some(false)), (1, "1".into(), Some(false)));
    assert!(client.describe_keyspaces().unwrap().iter().all(|def| def.replication_factor.is_some()));
}

#[test]
fn old_family_settings_are_stored_and_echoed() {
    let directory = tempfile::tempdir().unwrap();
    let old = CfDef {
        id: Some(7),
        row_cache_size: Some(0.1f64.exp().into()),
        memtable_flush_after_mins: Some(59),
        ..family("Old")
    };
    Server::on(directory.path(), &[]).client().system_add_column_family(old.clone()).unwrap();

    let families = Server::on(directory.path(), &[]).client().describe_keyspace("Ks".into()).unwrap().cf_defs;
    let echoed = families.iter().find(|def| def.name == "Old").unwrap();
    assert_eq!(
        (echoed.id, echoed.row_cache_size, echoed.memtable_flush_after_mins),
        (None, old.row_cache_size, Some(59))
    );
    assert!(families.iter().all(|def| def.row_cache_provider.is_some()));
}

#[test]
fn the_ring_has_an_address_that_the_client_can_dial() {
    let ring_host = |server: &Server, host: &str| {
        let socket = TcpStream::connect((host, server.address.port())).unwrap();
        let mut client = framed(socket.try_clone().unwrap(), socket);
        let range = client.describe_local_ring("system_traces".into()).unwrap().remove(0);
        assert_eq!(client.describe_token_map().unwrap(), [(range.end_token, range.endpoints[0].clone())].into());
        assert_eq!(range.rpc_endpoints.as_ref(), Some(&range.endpoints));
        range.endpoint_details.unwrap().remove(0).host.unwrap()
    };
    let server = Server::ephemeral(&["--listen", "0.0.0.0"]);
    assert_eq!([ring_host(&server, "127.0.0.1"), ring_host(&server, "127.0.0.2")], ["127.0.0.1", "127.0.0.2"]);
    assert_eq!(ring_host(&Server::ephemeral(&["--broadcast-address", "127.0.0.9"]), "127.0.0.1"), "127.0.0.9");
}

#[test]
fn a_level_needs_its_replicas_unless_one_node_stands_in() {
    use ConsistencyLevel as Level;
    let levels = [Level::ANY, ONE, Level::LOCAL_QUORUM, Level::QUORUM, Level::EACH_QUORUM, Level::ALL, Level::TWO];
    // Each with how many of the levels, from the first, one node meets.
    let layouts: [(&[(&str, &str)], usize); 4] = [
        (&[("datacenter1", "1")], 6),
        (&[("datacenter1", "1"), ("west", "2")], 3),
        (&[("datacenter1", "3")], 2),
        (&[("west", "1")], 1),
    ];
    for (layout, met) in layouts {
        for (flags, met) in [(&[][..], met), (&["--stand-in-for-cluster"], levels.len())] {
            let server = Server::ephemeral(flags);
            let mut client = server.client();
            let options = layout.iter().map(|&(datacenter, replicas)| (datacenter.into(), replicas.into())).collect();
            let def = KsDef::new("Ks".into(), "NetworkTopologyStrategy".into(), Some(options), None, vec![], None);
            client.system_update_keyspace(def).unwrap();
            for (index, level) in levels.into_iter().enumerate() {
                let outcome = client.insert(b"k".into(), parent("Std"), column("c", "v", 1), level);
                if index < met { outcome.unwrap() } else { _ = thrown::<UnavailableException>(outcome) }
            }
        }
    }
}

#[test]
fn hadoop_can_read_the_comparators() {
    let server = Server::ephemeral(&[]);
    let mut client = server.client();
    let mut query = |text: &str| client.execute_cql3_query(text.into(), Compression::NONE, ONE);
    for (family, has_subcomparator) in [("Std", false), ("Sup", true)] {
        let rows = query(&format!(
            "SELECT comparator,       subcomparator FROM system.schema_columnfamilies \
             WHERE keyspace_name = 'Ks'   AND columnfamily_name = '{family}' "
        ));
        let rows = rows.unwrap().rows.unwrap();
        let bytes_type = b"org.apache.cassandra.db.marshal.BytesType".to_vec();
        let values: Vec<_> = rows.iter().flat_map(|row| &row.columns).map(|column| column.value.clone()).collect();
        assert_eq!(values, [Some(bytes_type.clone()), has_subcomparator.then_some(bytes_type)]);
    }
}
