//! The `WHERE` clauses of Cassandra 2.2. Each expected result is that of 2.2.19.

use super::*;

fn create_grid(server: &Server, options: &str) -> Native {
    let mut native = server
        .cql(&[&format!("CREATE TABLE t (a int, b int, c int, d int, v int, PRIMARY KEY ((a, b), c, d)) {options}")]);
    for number in 0..16 {
        let [a, b, c, d] = [3, 2, 1, 0].map(|bit| number >> bit & 1);
        native.ok(&format!("INSERT INTO t (a, b, c, d, v) VALUES ({a}, {b}, {c}, {d}, {number})"));
    }
    native
}

#[test]
fn in_applies_to_every_primary_key_column_and_its_values_are_sorted() {
    for options in ["", "WITH COMPACT STORAGE"] {
        let server = Server::ephemeral(&[]);
        let mut native = create_grid(&server, options);
        for (clause, expected) in [
            ("a IN (1, 0, 1) AND b IN (1, 0) AND c = 0 AND d = 0", "0 4 8 12"),
            ("a = 0 AND b = 0 AND c = 1 AND d IN (1, 0, 1)", "2 3"),
            ("a = 0 AND b = 0 AND c IN (1, 0) AND d = 1", "1 3"),
            ("a = 0 AND b = 0 AND (c) IN ((1), (0)) AND d < 1", "0 2"),
            ("a = 0 AND b = 0 AND c IN (1, 0) AND d IN ()", ""),
            ("a = 0 AND b = 0 AND (c, d) > (0, 0) AND c < 1", "1"),
            ("a IN (0, 1) AND b = 1 AND d = 0 AND c IN (0, 1) ORDER BY c DESC LIMIT 3", "14 6 12"),
            ("a IN (0, 1) AND b = 0 AND c = 0 AND d = 0 AND token(a, b) = token(1, 0)", "8"),
        ] {
            assert_eq!(native.ok(&format!("SELECT v FROM t WHERE {clause}")).join(" "), expected, "{clause} {options}");
        }
        native.ok("DELETE FROM t WHERE a IN (0, 1) AND b = 0 AND c IN (0, 1) AND d > 0");
        assert_eq!(native.ok("SELECT count(*) FROM t"), ["12"]);
    }
}

#[test]
fn the_combinations_of_in_lists_are_limited() {
    let server = Server::ephemeral(&[]);
    let mut native = create_grid(&server, "");
    let list = (0..5000).map(|value| value.to_string()).collect::<Vec<_>>().join(", ");
    for clause in
        [format!("a IN ({list}) AND b IN ({list})"), format!("c IN ({list}) AND d IN ({list}) ALLOW FILTERING")]
    {
        native.assert_rejects(&format!("SELECT v FROM t WHERE {clause}"), "limit of");
    }
}

#[test]
fn contains_filters_frozen_collections_beside_an_index() {
    let server = Server::ephemeral(&[]);
    let mut native = server.cql(&[
        "CREATE TABLE t (k int, c frozen<list<int>>, v int, m frozen<map<text, int>>, PRIMARY KEY (k, c))",
        "CREATE INDEX ON t (v)",
        "CREATE INDEX ON t (FULL(m))",
        "INSERT INTO t (k, c, v, m) VALUES (1, [1, 2], 0, {'a': 5})",
        "INSERT INTO t (k, c, v, m) VALUES (2, [2, 3], 0, {'b': 5, 'c': 6})",
        "INSERT INTO t (k, c, v) VALUES (3, [], 0)",
    ]);
    for (relation, expected) in [
        ("c CONTAINS 2", "1 2"),
        ("c CONTAINS 3", "2"),
        ("m CONTAINS 6", "2"),
        ("m CONTAINS KEY 'a'", "1"),
        ("m CONTAINS 5 AND m CONTAINS KEY 'c' AND c CONTAINS 1", ""),
        ("m = {'c': 6, 'b': 5}", "2"),
    ] {
        let source = format!("FROM t WHERE v = 0 AND {relation}");
        let keys = native.ok(&format!("SELECT k {source} ALLOW FILTERING"));
        assert_eq!(keys.join(" "), expected, "{relation}");
        for count in ["count(*)", "count(k)"] {
            assert_eq!(native.ok(&format!("SELECT {count} {source} ALLOW FILTERING")), [keys.len().to_string()]);
        }
        native.assert_rejects(&format!("SELECT k {source}"), "ALLOW FILTERING");
    }
    assert_eq!(native.ok("SELECT k FROM t WHERE v = 0 AND m CONTAINS 6 LIMIT 1 ALLOW FILTERING"), ["2"]);
    native.assert_rejects("SELECT k FROM t WHERE m CONTAINS 5 ALLOW FILTERING", "No indexed columns");
    native.assert_rejects("SELECT k FROM t WHERE v = 0 AND m['a'] = 5 ALLOW FILTERING", "not frozen");
}

#[test]
fn allow_filtering_is_needed_and_sufficient_as_in_2_2() {
    let server = Server::ephemeral(&[]);
    let mut native = create_grid(&server, "");
    native.ok("CREATE INDEX ON t (v)");
    native.ok("CREATE TABLE users (k int PRIMARY KEY, age int) WITH COMPACT STORAGE");
    (1..4).for_each(|key| _ = native.ok(&format!("INSERT INTO users (k, age) VALUES ({key}, {key})")));
    for (query, expected) in
        [("SELECT v FROM t WHERE c = 1 AND v = 3", "3"), ("SELECT k FROM users WHERE age > 2", "3")]
    {
        native.assert_rejects(query, "ALLOW FILTERING");
        assert_eq!(native.ok(&format!("{query} ALLOW FILTERING")), [expected]);
    }
}

#[test]
fn distinct_over_all_partitions_needs_the_whole_key() {
    let server = Server::ephemeral(&[]);
    let mut native = create_grid(&server, "");
    native.assert_rejects("SELECT DISTINCT a FROM t", "must request all the partition key columns (missing b)");
    native.assert_rejects("SELECT DISTINCT a, b, c FROM t", "and/or static columns (not c)");
    assert_eq!(native.ok("SELECT DISTINCT a FROM t WHERE a = 1 AND b = 0"), ["1"]);
}
