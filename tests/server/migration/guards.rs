//! What an import refuses, before it writes anything.

use ilion::protocol::thrift::wire::{Writer, kind};
use thrift::protocol::TSerializable;

use super::relay::{Relay, RelayAction};
use super::*;

#[test]
fn the_target_must_be_an_ilion_other_than_the_source() {
    let source = small_source();
    let alias = Relay::start(&source, |_, _| RelayAction::Pass);
    assert_has(&failed_import(&source, &["--from", &alias.address.to_string()]), "is the source");

    let target = Server::ephemeral(&[]);
    let cassandra = Relay::start_as_cassandra(&target, |_, _| RelayAction::Pass);
    let port = cassandra.address.port().to_string();
    assert_has(&ends(ilion().args(["import", &from(&source), "--port", &port]), false), "is not ilion");
    assert_eq!(describe(&target), None);
}

#[test]
fn other_data_is_merged_into_only_when_asked() {
    let (source, target) = (small_source(), Server::ephemeral(&[]));
    let mut client = target.client();
    client
        .batch([("Ctr", "k".into(), increment("n", 100)), ("Std", "own".into(), put(column("c", "mine", 1)))])
        .unwrap();
    assert_has(&failed_import(&target, &[&from(&source)]), "1 in Ks.Ctr, 1 in Ks.Std");
    assert_eq!((client.value("Ctr", "k", "n"), client.value("Std", "k", "c")), (Some("100".into()), None));

    client.set("Std", "k", column("c", "newer", 11)).unwrap();
    import(&target, &[&from(&source), "--merge"]);
    let values = [("Ctr", "k", "n"), ("Std", "k", "c"), ("Std", "own", "c")];
    assert_eq!(values.map(|(family, key, name)| client.value(family, key, name).unwrap()), ["5", "newer", "mine"]);
}

#[test]
fn a_family_with_another_definition_is_refused() {
    let source = small_source();
    let target_with = |family| {
        let target = Server::ephemeral(&[]);
        target.connect().system_add_keyspace(keyspace("Ks", 1, vec![family])).unwrap();
        target
    };
    let target = target_with(CfDef { comparator_type: Some("UTF8Type".into()), ..family("Std") });
    assert_has(&failed_import(&target, &[&from(&source), "--merge"]), "Ks.Std exists on the target with another");
    assert_eq!(describe(&target).unwrap().cf_defs.len(), 1);

    let target = target_with(CfDef { default_validation_class: Some("UTF8Type".into()), ..family("Std") });
    assert_has(&failed_import(&target, &[&from(&source)]), "other validators or indexes");
    import(&target, &[&from(&source), "--merge"]);
    assert_eq!(rows(&target, "Std"), rows(&source, "Std"));
}

#[test]
fn another_partitioner_is_refused_before_anything_is_written() {
    let (source, target) = (small_source(), Server::ephemeral(&["--partitioner", "ByteOrderedPartitioner"]));
    let printed = failed_import(&target, &[&from(&source)]);
    assert_has(&printed, "the source has Murmur3Partitioner and the target has ByteOrderedPartitioner");
    assert_eq!(describe(&target), None);
    import(&target, &[&from(&source), "--allow-other-partitioner"]);
    import(&target, &[&from(&source), "--verify-only"]);
}

#[test]
fn every_table_with_an_unknown_type_is_named_and_must_be_skipped() {
    let (source, target) = (small_source(), Server::ephemeral(&[]));
    let mut described = describe(&source).unwrap();
    let create_custom_family = |name| CfDef { comparator_type: Some("com.shop.Order".into()), ..family(name) };
    described.cf_defs.extend(["events", "orders"].map(create_custom_family));
    let relay = Relay::start(&source, move |method, _| {
        let mut out = Writer::default();
        match method {
            "describe_version" => out.field(0, kind::BINARY).binary(b"19.33.0"),
            "describe_keyspaces" => {
                out.field(0, kind::LIST).list(kind::STRUCT, 1);
                described.write_to_out_protocol(&mut out).unwrap();
            }
            _ => return RelayAction::Pass,
        }
        RelayAction::Reply(out)
    });
    let from = format!("--from={}", relay.address);
    let printed = failed_import(&target, &[&from]);
    for part in ["1. table Ks.events: ", "com.shop.Order", "pass --skip Ks.events --skip Ks.orders\n"] {
        assert_has(&printed, part);
    }
    assert_eq!(describe(&target), None);
    import(&target, &[&from, "--skip", "Ks.events,Ks.orders"]);
    assert_same(&source, &target);
}

#[test]
fn the_source_is_read_at_the_level_asked_for() {
    let (source, target) = (Server::ephemeral(&[]), Server::ephemeral(&[]));
    source.connect().system_add_keyspace(keyspace("Ks", 3, vec![family("Std")])).unwrap();
    assert_has(&failed_import(&target, &[&from(&source), "--consistency", "QUORUM"]), "lower --consistency");
    import(&target, &[&from(&source)]);

    // With more nodes the default is ALL, which this one cannot meet.
    let cluster = Relay::start(&source, |method, _| {
        let mut out = Writer::default();
        out.field(0, kind::MAP).map(kind::BINARY, kind::LIST, 1);
        out.binary(b"version");
        out.list(kind::BINARY, 2);
        [b"a", b"b"].iter().for_each(|node| out.binary(*node));
        if method == "describe_schema_versions" { RelayAction::Reply(out) } else { RelayAction::Pass }
    });
    assert_has(&failed_import(&target, &["--from", &cluster.address.to_string()]), "lower --consistency");
}
