use super::*;

#[test]
fn a_syntax_error_names_its_line_and_column() {
    let server = Server::ephemeral(&[]);
    let mut native = server.cql(&[]);
    for (text, cause) in [
        ("SELECT * FORM t", "line 1:9 expected FROM, but found 'FORM'"),
        ("-- é\r\nSELECT *\r\n /* é */ FROM t WHERE k = 'open", "line 3:26 expected a"),
        ("SELECT * FROM t\nWHERE k = ‘a’", "line 2:10 expected a"),
        ("SELECT * FROM t; SELECT", "line 1:17 expected the end"),
        ("", "line 1:0 expected a statement, but found the end"),
    ] {
        native.assert_rejects(text, cause);
        assert_eq!(native.query(text, &[]).unwrap_err().code, 0x2000);
        server.thrift_in_ks().assert_rejects(text, cause);
        Cql2(server.thrift_in_ks()).assert_rejects(text, cause);
    }
    native.assert_rejects("CREATE TABLE t (k int PRIMARY KEY, \"\" int)", "line 1:35 expected a name");
}

#[test]
fn token_ranges_split_a_table_under_every_partitioner() {
    for partitioner in ["Murmur3", "Random", "ByteOrdered", "OrderPreserving"] {
        let server = Server::ephemeral(&["--partitioner", &format!("{partitioner}Partitioner")]);
        let mut native = server.cql(&["CREATE TABLE t (k text PRIMARY KEY, v int)"]);
        // Some keys start with others.
        (0..20).for_each(|key| _ = native.ok(&format!("INSERT INTO t (k, v) VALUES ('{key}', 1)")));
        let scanned = server.thrift_in_ks().get_range_slices(parent("t"), all(), all_keys(), ONE).unwrap();
        let keys: Vec<_> = scanned.into_iter().map(|row| String::from_utf8(row.key).unwrap()).collect();
        let tokens = native.run("SELECT token(k) FROM t").unwrap();
        assert_eq!((keys.len(), tokens.len()), (20, 20));

        for (index, (key, token)) in keys.iter().zip(&tokens).enumerate() {
            let ranges = [
                ("<", 0..index),
                ("<=", 0..index + 1),
                ("=", index..index + 1),
                (">=", index..20),
                (">", index + 1..20),
            ];
            for (operator, range) in ranges {
                let text = format!("SELECT k FROM t WHERE token(k) {operator}");
                let by_key = native.in_pages(&format!("{text} token('{key}')"), 7).concat();
                let by_token = native.query(&format!("{text} ?"), &[token[0].as_ref().unwrap()]).unwrap();
                assert_eq!(lines(&by_key), keys[range], "{partitioner}: {operator} {key}");
                assert_eq!(by_token, by_key);
            }
        }
        let between = |low: usize, high: usize| {
            format!("SELECT k FROM t WHERE token(k) > token('{}') AND token(k) <= token('{}')", keys[low], keys[high])
        };
        assert_eq!(native.ok(&between(3, 9)), keys[4..=9]);
        assert!(native.ok(&between(9, 3)).is_empty());
    }
}

#[test]
fn thrift_and_cql_see_the_same_cells() {
    let server = Server::ephemeral(&[]);
    let mut native = server.cql(&[
        "CREATE TABLE note (key text, user text, name text, PRIMARY KEY (key, user))",
        "INSERT INTO note (key, user, name) VALUES ('k', 'user1', 'Ann')",
    ]);
    let mut thrift = server.thrift_in_ks();
    let cells = thrift.get_slice("k".into(), parent("note"), all(), ONE).unwrap();
    assert_eq!(names(&cells), ["\0\x05user1\0\0\0\0", "\0\x05user1\0\0\x04name\0"]);
    thrift.set("note", "k", column("\0\x05user2\0\0\x04name\0", "Bob", 1)).unwrap();
    assert_eq!(native.ok("SELECT * FROM note"), ["k user1 Ann", "k user2 Bob"]);
    native.assert_rejects("SELECT * FROM note WHERE user = 'user1'", "ALLOW FILTERING");
}

#[test]
fn cql_2_shows_missing_columns_only_beside_a_cell_or_a_tombstone() {
    let server = Server::ephemeral(&[]);
    server.cql(&[]);
    let mut two = Cql2(server.thrift_in_ks());
    two.ok("CREATE TABLE t (KEY text PRIMARY KEY)");
    two.ok("UPDATE t SET a = x, c = x, e = x WHERE KEY IN (live, cut, gone)");
    two.ok("BEGIN BATCH DELETE c FROM t WHERE KEY = cut DELETE FROM t WHERE KEY = gone APPLY BATCH");
    for _in_memory_then_in_a_file in 0..2 {
        let mut select =
            |columns| two.ok(&format!("SELECT KEY, {columns} FROM t WHERE KEY IN (live, cut, gone, never)"));
        assert_eq!(select("b, f"), ["live", "cut", "gone null null", "never"]);
        assert_eq!(select("c, f"), ["live x null", "cut null null", "gone null null", "never"]);
        assert!(server.nodetool(&["flush"]).0);
    }
}

#[test]
fn odd_statements_do_what_they_do_in_cassandra() {
    let server = Server::ephemeral(&[]);
    let mut native = server.cql(&[
        "CREATE TABLE t (k int PRIMARY KEY, i inet, w timestamp)",
        "INSERT INTO t (k, i, w) VALUES (1, '::ffff:0.0.1.2', '1970-1-1 1:0:2+0100')",
        "CREATE TABLE n (k int PRIMARY KEY, x counter)",
        "UPDATE n SET x = x + 1 WHERE k = 1",
        "BEGIN BATCH DELETE FROM n WHERE k = 1 APPLY BATCH",
    ]);
    assert_eq!(native.ok("SELECT i, w FROM t"), ["258 2000"]);
    assert!(native.ok("SELECT * FROM n").is_empty());
    native.assert_rejects("UPDATE t SET w = 1, w = 2 WHERE k = 1", "no other assignment");

    let mut two = Cql2(server.thrift_in_ks());
    two.ok("CREATE TABLE u (KEY text PRIMARY KEY)");
    two.ok("UPDATE u SET a = 2, b = 3, a = 1 WHERE KEY = k");
    assert_eq!(two.ok("SELECT REVERSED * FROM u WHERE KEY = k AND KEY = k"), ["3 1 k"]);
    assert!(two.ok("SELECT * FROM u LIMIT 0").is_empty());
}

#[test]
fn bound_values_never_become_text() {
    const VALUE: &[u8] = b"x'); DELETE FROM t WHERE k = 'kept' -- ? :v \" /*";
    const INSERT: &str = "INSERT INTO t (k, v) VALUES (?, ?)";
    let server = Server::ephemeral(&[]);
    let mut native = server.cql(&[
        "CREATE TABLE t (k text PRIMARY KEY, v text) WITH COMPACT STORAGE",
        "INSERT INTO t (k, v) VALUES ('kept', '?')",
    ]);
    let mut thrift = server.thrift_in_ks();
    native.query(INSERT, &[VALUE, VALUE]).unwrap();
    let id = native.prepare(INSERT).unwrap();
    native.execute(&id, &[b"native", VALUE]).unwrap();
    let id = thrift.prepare_cql_query(INSERT.into(), Compression::NONE).unwrap().item_id;
    thrift.execute_prepared_cql_query(id, vec![b"two".into(), VALUE.into()]).unwrap();
    let id = thrift.prepare_cql3_query(INSERT.into(), Compression::NONE).unwrap().item_id;
    thrift.execute_prepared_cql3_query(id, vec![b"three".into(), VALUE.into()], ONE).unwrap();

    let mut read = |key: &[u8]| native.query("SELECT v FROM t WHERE k = ?", &[key]).unwrap();
    for key in [VALUE, b"native", b"two", b"three"] {
        assert_eq!(read(key), [[Some(VALUE.into())]]);
    }
    assert_eq!(lines(&read(b"kept")), ["?"]);
    assert!(read(b"kept' --").is_empty());
}
