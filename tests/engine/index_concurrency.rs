//! Long index work leaves other requests free to run. The tests poll its future step by step.

use std::pin::pin;

use futures::FutureExt;
use futures::executor::block_on;
use ilion::db::admin::{Command, Scope};
use ilion::db::{Column, Consistency};
use ilion::store::Store;

use crate::cql_database::{CqlDatabase, create_memory_directory};
use crate::test_database::{KEYSPACE, Setup};

/// Table `t` has one partition of `record_count` records, each with its own value of `v`.
fn create_partition(record_count: usize, has_index: bool) -> CqlDatabase {
    let database = CqlDatabase::open(&Setup::new(8 << 20), &create_memory_directory());
    database.execute("CREATE TABLE t (k text, c int, v int, PRIMARY KEY (k, c))");
    database.execute("CREATE TABLE other (k text PRIMARY KEY, v text) WITH COMPACT STORAGE");
    if has_index {
        database.execute("CREATE INDEX ON t (v)");
    }
    let inserts: String =
        (0..record_count).map(|c| format!("INSERT INTO t (k, c, v) VALUES ('k', {c}, {c}) ")).collect();
    database.execute(&format!("BEGIN BATCH {inserts} APPLY BATCH"));
    database
}

#[test]
fn deleting_a_large_indexed_partition_yields_and_removes_every_obsolete_entry() {
    let database = create_partition(6000, true);
    let mut deletion = pin!(database.execute_async("DELETE FROM t WHERE k = 'k'"));
    let mut poll_count = 0;
    while database.query_i64("SELECT count(*) FROM t") > 0 {
        assert!((&mut deletion).now_or_never().is_none(), "the deletion ran to its end without yielding");
        poll_count += 1;
    }
    assert!(poll_count >= 5, "{poll_count} polls");

    // The row's lock is free between chunks. This record's old entry is among those still to be removed.
    assert!(database.count_index_entries("t") > 3000);
    database.execute_async("INSERT INTO t (k, c, v) VALUES ('k', 5999, 5999)").now_or_never().unwrap().unwrap();
    block_on(deletion).unwrap();
    assert_eq!(database.count_index_entries("t"), 1);
    assert_eq!(database.query_i64("SELECT count(*) FROM t WHERE v = 5999"), 1);
}

/// Starts `CREATE INDEX`, stalls it on the lock of the partition, runs `concurrent_work`, and then lets it finish.
fn create_index_during(database: &CqlDatabase, concurrent_work: impl Future) -> ilion::db::Result<()> {
    let db = database.0.db();
    let row_lock = block_on(db.store().lock_indexed_rows(&[&db.partitioner.decorated_key(b"k")]));
    let mut build = pin!(database.execute_async("CREATE INDEX ON t (v)"));
    assert!((&mut build).now_or_never().is_none());
    assert!(concurrent_work.now_or_never().is_some(), "the index build blocked another request");
    drop(row_lock);
    block_on(build).map(drop)
}

#[test]
fn an_index_build_blocks_no_snapshot_or_schema_change() {
    let database = create_partition(10, false);
    let concurrent_work = async {
        database.execute_async("TRUNCATE other").await.unwrap();
        database
            .0
            .administer(Command::Snapshot { name: Some("during".into()), scope: Scope::default() })
            .await
            .unwrap();
        database.execute_async("ALTER TABLE t ADD w int").await.unwrap();
    };
    create_index_during(&database, concurrent_work).unwrap();
    assert_eq!(database.query_i64("SELECT count(*) FROM t WHERE v = 7"), 1);
    assert_eq!(database.execute("SELECT w FROM t LIMIT 1").len(), 1);

    block_on(database.0.administer(Command::RestoreSnapshot { name: "during".into() })).unwrap();
    assert_eq!(database.0.catalog().unwrap().keyspaces[KEYSPACE].families["t"].get_tables().count(), 1);
}

#[test]
fn an_index_build_starts_again_after_a_truncate_of_its_table() {
    let database = create_partition(10, false);
    let concurrent_work = async {
        database.execute_async("TRUNCATE t").await.unwrap();
        database.execute_async("INSERT INTO t (k, c, v) VALUES ('new', 1, 7)").await.unwrap();
    };
    create_index_during(&database, concurrent_work).unwrap();
    assert_eq!(database.execute("SELECT k FROM t WHERE v = 7"), [b"new"]);
    assert_eq!(database.count_index_entries("t"), 1);
}

#[test]
fn a_shutdown_cancels_an_index_build() {
    let database = create_partition(10, false);
    (0..20).for_each(|key| _ = database.execute(&format!("INSERT INTO t (k, c, v) VALUES ('{key}', 1, 1)")));
    let error = create_index_during(&database, async { database.0.db().begin_shutdown() }).unwrap_err();
    assert!(error.to_string().contains("the server is stopping"), "{error}");
    assert_eq!(database.0.catalog().unwrap().keyspaces[KEYSPACE].families["t"].get_tables().count(), 1);
}

#[test]
fn a_write_that_began_before_an_index_was_added_is_indexed() {
    let database = create_partition(1, false);
    let catalog = database.0.catalog().unwrap();
    let mut write = database.0.begin_write(&catalog).unwrap();
    let column = Column { name: b"v", value: Some(b"late"), timestamp: Some(1), ttl: None };
    write.row("other", b"k", |row| row.put(None, &[column])).unwrap();
    database.execute("CREATE INDEX ON other (v)");
    _ = block_on(write.commit(Consistency::One)).unwrap();
    assert_eq!(database.execute("SELECT k FROM other WHERE v = 'late'"), [b"k"]);
}
