//! CQL 3 tables, and CQL's names for the parts of compact ones.

use ilion::protocol::thrift::wire::{Writer, kind};
use thrift::protocol::TSerializable;

use super::relay::{Relay, RelayAction};
use super::*;

/// Every name and option that needs quoting has something that would end it early.
const STATEMENTS: &str = r#"
    CREATE KEYSPACE "Ks" WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};
    CREATE TABLE "Events" (site text, day int, at bigint, "it's ""odd""" text, city text, tags set<text>,
        steps list<int>, sizes map<text, double>, PRIMARY KEY ((site, day), at, "it's ""odd"""))
        WITH CLUSTERING ORDER BY (at DESC) AND comment = 'it''s; "here"' AND gc_grace_seconds = 77 AND caching = 'ALL'
        AND compaction = {'class': 'LeveledCompactionStrategy', 'sstable_size_in_mb': 9}
        AND compression = {'sstable_compression': ''} AND bloom_filter_fp_chance = 0.25 AND read_repair_chance = 0.5
        AND dclocal_read_repair_chance = 0.125 AND populate_io_cache_on_flush = 'true' AND replicate_on_write = 'false';
    CREATE INDEX by_city ON "Events" (city);
    INSERT INTO "Events" (site, day, at, "it's ""odd""", city, tags, steps, sizes)
        VALUES ('a', 1, 10, 'x', 'Oslo', {'p', 'q'}, [3, 1, 3], {'w': 1.5});
    INSERT INTO "Events" (site, day, at, "it's ""odd""", city) VALUES ('a', 1, 20, 'y', 'Lima') USING TTL 5000;
    INSERT INTO "Events" (site, day, at, "it's ""odd""") VALUES ('b', 2, 30, 'z');
    CREATE TABLE hits (page text, day int, seen counter, liked counter, PRIMARY KEY (page, day))
        WITH compaction = {'class': 'SizeTieredCompactionStrategy', 'min_threshold': 3, 'max_threshold': 9};
    UPDATE hits SET seen = seen + 7, liked = liked - 2 WHERE page = 'p' AND day = 1;
    CREATE TABLE edges (a int, b text, PRIMARY KEY (a, b));
    INSERT INTO edges (a, b) VALUES (1, 'b');
    CREATE TABLE ids (id int PRIMARY KEY);
    INSERT INTO ids (id) VALUES (1);
    CREATE TABLE swapped (value int, key text, column1 int, "k""2" text, PRIMARY KEY (value, key, column1))
        WITH COMPACT STORAGE;
    INSERT INTO swapped (value, key, column1, "k""2") VALUES (1, 'k', 2, 'v');
    CREATE TABLE valueless (a int, b int, PRIMARY KEY (a, b)) WITH COMPACT STORAGE AND CLUSTERING ORDER BY (b DESC);
    INSERT INTO valueless (a, b) VALUES (1, 2);
    CREATE TABLE fixed (a int, b int, key text, PRIMARY KEY ((a, b))) WITH COMPACT STORAGE;
    CREATE INDEX ON fixed (key);
    INSERT INTO fixed (a, b, key) VALUES (1, 2, 'k')"#;

const QUERIES: &str = r#"
    SELECT * FROM "Events";
    SELECT at, WRITETIME(city) FROM "Events" WHERE city = 'Oslo';
    SELECT * FROM hits;
    SELECT * FROM edges;
    SELECT * FROM ids;
    SELECT * FROM swapped;
    SELECT * FROM valueless;
    SELECT * FROM fixed WHERE key = 'k';
    SELECT * FROM system.schema_columnfamilies WHERE keyspace_name = 'Ks';
    SELECT * FROM system.schema_columns WHERE keyspace_name = 'Ks'"#;

fn run_all(server: &Server, statements: &str) -> Vec<CqlResult> {
    let mut client = server.connect();
    let run = |statement: &str| {
        let _not_there_yet = client.set_keyspace("Ks".into());
        client.execute_cql3_query(statement.into(), Compression::NONE, ONE).expect(statement)
    };
    statements.split(";\n").map(run).collect()
}

fn source() -> Server {
    let server = Server::ephemeral(&[]);
    run_all(&server, STATEMENTS);
    server
}

#[track_caller]
fn assert_same_tables(source: &Server, target: &Server) {
    for (ours, theirs) in run_all(source, QUERIES).into_iter().zip(run_all(target, QUERIES)) {
        assert!(ours.rows.as_ref().is_some_and(|rows| !rows.is_empty()));
        assert_eq!(ours, theirs);
    }
}

#[test]
fn tables_are_imported_with_their_names_indexes_and_options() {
    let (source, target) = (source(), Server::ephemeral(&[]));
    let version = || source.connect().describe_schema_versions().unwrap();
    let before = version();
    for _ in 0..2 {
        import(&target, &[&from(&source)]);
        assert_same_tables(&source, &target);
    }
    assert_eq!(version(), before);
}

#[test]
fn an_export_keeps_tables() {
    let (source, target, directory) = (source(), Server::ephemeral(&[]), tempfile::tempdir().unwrap());
    let file = directory.path().join("all.jsonl").display().to_string();
    ends(&mut command("export", &source, &[&file]), true);
    import(&target, &[&file]);
    assert_same_tables(&source, &target);
}

#[test]
fn the_marks_that_1_2_has_among_counters_are_left_out() {
    let (source, target) = (source(), Server::ephemeral(&[]));
    let (key, mut cells) = rows(&source, "hits").pop_first().unwrap();
    let mark = Column { name: b"\0\x04\0\0\0\x01\0\0\0\0".into(), ..column("", "", 1) };
    cells.insert(0, ColumnOrSuperColumn::new(mark, None, None, None));
    let row = KeySlice::new(key, cells);
    let relay = Relay::start(&source, move |method, _| {
        let mut out = Writer::default();
        out.field(0, kind::LIST).list(kind::STRUCT, 1);
        row.write_to_out_protocol(&mut out).unwrap();
        if method == "get_range_slices" { RelayAction::Reply(out) } else { RelayAction::Pass }
    });
    import(&target, &["--from", &relay.address.to_string(), "--only", "Ks.hits"]);
    assert_eq!(rows(&target, "hits"), rows(&source, "hits"));
}

#[test]
fn a_table_that_the_target_has_in_another_shape_is_refused() {
    let source = source();
    for (table, error_message) in [
        ("edges (a int, b text, c text, PRIMARY KEY (a, b, c)) WITH COMPACT STORAGE", "another column type"),
        ("edges (a int, other text, PRIMARY KEY (a, other))", "other names in CQL"),
    ] {
        let target = Server::ephemeral(&[]);
        run_all(&target, &format!("{};\nCREATE TABLE {table}", STATEMENTS.split(';').next().unwrap()));
        assert_has(&failed_import(&target, &[&from(&source)]), error_message);
    }
}
