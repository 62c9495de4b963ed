//! The system tables as each release's clients read them.

use super::*;

fn select_table_columns(client: &mut impl Cql, columns: &str) -> Vec<String> {
    client.ok(&format!(
        "SELECT {columns} FROM system.schema_columnfamilies WHERE keyspace_name = 'ks' AND columnfamily_name = 't'"
    ))
}

/// Its DESCRIBE and COPY take a table's columns from `schema_columns` alone.
#[test]
fn the_cqlsh_of_2_0_finds_every_column_and_option_over_thrift() {
    let server = Server::ephemeral(&[]);
    server.cql(&[
        "CREATE TABLE t (a int, b text, c timestamp, s text static, v text, PRIMARY KEY ((a, b), c))",
        "CREATE INDEX by_v ON t (v)",
        "CREATE TABLE dense (k text, c int, v blob, PRIMARY KEY (k, c)) WITH COMPACT STORAGE",
    ]);
    let mut client = server.connect();
    client.set_cql_version("3.1.1".into()).unwrap();
    assert_eq!(client.ok("SELECT release_version, cql_version FROM system.local"), ["2.0.17 3.1.7"]);
    let columns = client.ok("SELECT columnfamily_name, column_name, type, component_index, index_name \
                             FROM system.schema_columns WHERE keyspace_name = 'ks'");
    let expected_columns = [
        "dense c clustering_key null null",
        "dense k partition_key null null",
        "dense v compact_value null null",
        "t a partition_key 0 null",
        "t b partition_key 1 null",
        "t c clustering_key 0 null",
        "t s static 1 null",
        "t v regular 1 by_v",
    ];
    assert_eq!(columns, expected_columns);
    let options = "default_time_to_live, memtable_flush_period_in_ms, index_interval, speculative_retry, caching";
    assert_eq!(select_table_columns(&mut client, options), ["0 0 128 99.0PERCENTILE KEYS_ONLY"]);
}

#[test]
fn unset_options_read_back_as_the_defaults_of_the_release() {
    let server = Server::ephemeral(&[]);
    let mut native = server.cql(&["CREATE TABLE t (k int PRIMARY KEY) WITH max_index_interval = 512"]);
    let options = "default_time_to_live, index_interval, min_index_interval, max_index_interval, caching";
    assert_eq!(
        select_table_columns(&mut native, options),
        [r#"0 null 128 512 {"keys":"ALL", "rows_per_partition":"NONE"}"#]
    );
    assert_eq!(select_table_columns(&mut server.connect(), options), ["null null null 512 KEYS_ONLY"]);
}

#[test]
fn index_info_lists_an_index_from_its_creation_to_its_drop() {
    let server = Server::ephemeral(&[]);
    let mut native = server.cql(&[
        "CREATE TABLE t (k int, c int, v text, PRIMARY KEY (k, c))",
        "CREATE INDEX by_v ON t (v)",
        "CREATE INDEX ON t (c)",
    ]);
    let query = r#"SELECT * FROM system."IndexInfo""#;
    assert_eq!(native.ok(query), ["ks t.by_v", "ks t.t_c_idx"]);
    assert_eq!(native.ok(&format!("{query} WHERE table_name = 'ks' AND index_name = 't.by_v'")), ["ks t.by_v"]);
    native.ok("DROP INDEX by_v");
    assert_eq!(server.connect().ok(query), ["ks t.t_c_idx"]);
}
