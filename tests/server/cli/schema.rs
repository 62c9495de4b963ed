use super::{feed, succeed};
use crate::client::*;
use crate::process::Server;

const AWKWARD: &str = r#"
    create keyspace '1st' with placement_strategy = NetworkTopologyStrategy
      and strategy_options = [{datacenter1: 1, 'us east;': 2}] and durable_writes = false;
    create keyspace with; use with;
    create column family and with comment = 'it\'s -- "é" \\ /* ; \n\u0000\ud83d\ude00\ufffd' and compression_options = null;
    create column family '_old' with column_type = Super and subcomparator = DateType and rows_cached = 1e10
      and keys_cached = 0.00001 and row_cache_provider = SerializingCacheProvider and memtable_operations = 0.29
      and memtable_throughput = 255 and memtable_flush_after = 59 and row_cache_save_period = 0
      and key_cache_save_period = 3600 and row_cache_keys_to_save = 5 and key_alias = 'the key'
      and column_metadata = [{column_name: 1234567, validation_class: LongType}];
    create column family Parts with column_metadata = [
        {column_name: 'a\\:b\':-7', validation_class: CompositeType(LongType,UTF8Type), index_type: KEYS,
         index_options: {'a\'': 'b}', c: d}},
        {column_name: bytes('000161ff'), validation_class: 'DynamicCompositeType(a=>AsciiType)'}]
      and comparator = 'CompositeType(UTF8Type, Int32Type(reversed=true))'
      and compaction_strategy = LeveledCompactionStrategy and compaction_strategy_options = {'x\\': '\''}
      and bloom_filter_fp_chance = 0.0001 and caching = all and gc_grace = 0;
    create column family Loose with comparator = UTF8Type
      and column_metadata = [{column_name: bytes('c080'), validation_class: UTF8Type}, {column_name: ' \t', validation_class: UTF8Type}];
"#;

#[test]
fn the_output_of_show_schema_makes_the_same_schema() {
    let [first, second] = [(); 2].map(|()| Server::ephemeral(&[]));
    succeed(&first, AWKWARD);
    let shown = succeed(&first, "show schema;").out;
    let (connected, script) = shown.split_once('\n').unwrap();
    assert!(connected.starts_with("Connected to: \"Test Cluster\" on 127.0.0.1/"));
    succeed(&second, script);

    let keyspaces = first.connect().describe_keyspaces().unwrap();
    assert_eq!(second.connect().describe_keyspaces().unwrap(), keyspaces, "{script}");
    let families = &keyspaces.iter().find(|keyspace| keyspace.name == "with").unwrap().cf_defs;
    let comments: Vec<_> = families.iter().map(|family| family.comment.as_deref().unwrap()).collect();
    assert_eq!(comments, ["", "", "", "it's -- \"é\" \\ /* ; \n\0😀\u{fffd}"]);
}

#[test]
fn replication_is_given_as_in_any_version() {
    let server = Server::ephemeral(&["--datacenter", "east"]);
    let mut client = server.connect();
    for (statement, strategy, option, replicas) in [
        ("create keyspace a", "NetworkTopologyStrategy", "east", "1"),
        ("update keyspace a with replication_factor = 2", "NetworkTopologyStrategy", "east", "2"),
        (
            "update keyspace A with placement_strategy = SimpleStrategy and strategy_options = {replication_factor: 3}",
            "SimpleStrategy",
            "replication_factor",
            "3",
        ),
        ("update keyspace a with replication_factor = 4", "SimpleStrategy", "replication_factor", "4"),
        ("update keyspace a with durable_writes = false", "SimpleStrategy", "replication_factor", "4"),
        ("drop keyspace a; create keyspace a with replication_factor = 5", "SimpleStrategy", "replication_factor", "5"),
        (
            "drop keyspace a; create keyspace a with strategy_options = [{replication_factor:6}]",
            "SimpleStrategy",
            "replication_factor",
            "6",
        ),
    ] {
        succeed(&server, statement);
        let KsDef { strategy_class, strategy_options, .. } = client.describe_keyspace("a".into()).unwrap();
        assert!(strategy_class.ends_with(strategy), "{statement}");
        assert_eq!(strategy_options, Some([(option.into(), replicas.into())].into()), "{statement}");
    }
    let command_output = feed(
        &server,
        &[],
        "create keyspace b with strategy_options = {east: 1, west: 1}; update keyspace b with replication_factor = 3",
    );
    assert!(command_output.errors.contains("several data centres"), "{command_output:?}");
}

#[test]
fn an_assumption_does_not_reach_the_schema() {
    let server = Server::ephemeral(&[]);
    let mut client = server.client();
    let mut expected = client.describe_keyspace("Ks".into()).unwrap().cf_defs;
    succeed(
        &server,
        "use Ks; assume Idx validator as long; set Idx[01][02] = int(3); update column family Idx with gc_grace = 5;",
    );
    expected.iter_mut().find(|family| family.name == "Idx").unwrap().gc_grace_seconds = Some(5);
    assert_eq!(client.describe_keyspace("Ks".into()).unwrap().cf_defs, expected);
}
