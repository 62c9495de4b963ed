//! The cost of flushes and compactions when writes are spread over many column families.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::executor::block_on;
use ilion::db::{Column, Consistency, CreatorGrants, Db, KeyspaceRequest, Session};
use ilion::model::schema::ColumnFamilyDef;
use ilion::store::lsm::fs::{Directory, Disk};
use ilion::store::lsm::{self, EmbeddedStore};
use ilion::store::{CommitToken, Store};

use crate::faulty_disk::FaultyDisk;
use crate::test_database::{KEYSPACE, Setup};

fn create_families(db: Arc<Db>, family_count: usize) -> Session {
    let mut session = Session::new(db);
    let families = (0..family_count).map(|index| ColumnFamilyDef::new(KEYSPACE, &format!("Family{index}")));
    block_on(session.add_keyspace(KeyspaceRequest::simple(KEYSPACE), families.collect(), CreatorGrants::None)).unwrap();
    session.set_keyspace(KEYSPACE).unwrap();
    session
}

fn write_row(session: &Session, family_index: usize, key: usize, value: &[u8]) -> CommitToken {
    let (key, column) = (key.to_be_bytes(), Column { name: b"c", value: Some(value), timestamp: Some(1), ttl: None });
    let family = format!("Family{family_index}");
    block_on(session.write(|write| write.row(&family, &key, |row| row.put(None, &[column])).map(|()| Consistency::One)))
        .unwrap()
}

fn count_rows(store: &lsm::Lsm) -> u64 {
    store.cf_stores().values().map(|cf_store| cf_store.size().rows).sum()
}

#[test]
fn compactions_of_small_tables_share_manifest_writes() {
    const FAMILY_COUNT: usize = 200;
    let (disk, setup) = (FaultyDisk::new(0), Setup::new(1));
    let session = create_families(setup.open_session(&disk.directory()).unwrap().db().clone(), FAMILY_COUNT);
    let store = session.db().store().get_lsm().unwrap();
    let initial_write_count = disk.get_manifest_write_count();
    // Each round flushes every family, and the fourth compacts every family.
    for key in 0..4 {
        (0..FAMILY_COUNT).for_each(|index| _ = write_row(&session, index, key, b"value"));
        session.db().store().sync_commit_log().unwrap();
    }
    assert!(store.cf_stores().values().all(|cf_store| cf_store.size().sstables == 1));
    let write_count = disk.get_manifest_write_count() - initial_write_count;
    assert!(write_count <= 4 + 20, "{write_count} manifest writes");

    // The manifest does not list the last compactions yet. Their inputs must still be there.
    for _ in 0..4 {
        let crashed_disk = disk.copy();
        crashed_disk.lose_power();
        let db = setup.open_session(&crashed_disk.directory()).unwrap().db().clone();
        assert_eq!(count_rows(db.store().get_lsm().unwrap()), 4 * FAMILY_COUNT as u64);
    }
    store.run_periodic_tasks().unwrap();
    assert_eq!(disk.count_table_files(), FAMILY_COUNT);
}

#[test]
fn a_parallel_flush_that_fills_the_disk_leaves_no_tables_and_is_repeated() {
    const FAMILY_COUNT: usize = 100;
    let (disk, mut setup) = (FaultyDisk::new(0), Setup::new(1 << 20));
    setup.store_options.background_threads = true;
    let session = create_families(setup.open_session(&disk.directory()).unwrap().db().clone(), FAMILY_COUNT);
    let store = session.db().store().get_lsm().unwrap();
    (0..FAMILY_COUNT).for_each(|index| _ = write_row(&session, index, index, b"value"));
    session.db().store().sync_commit_log().unwrap();
    disk.set_capacity(Some(disk.get_used_bytes() + 5000));
    assert!(store.flush().is_err_and(|error| error.is_out_of_space()));
    disk.set_capacity(None);
    store.run_periodic_tasks().unwrap();
    assert_eq!(disk.count_table_files(), FAMILY_COUNT);
    drop(session);

    disk.lose_power();
    let db = setup.open_session(&disk.directory()).unwrap().db().clone();
    assert!(db.store().get_lsm().unwrap().cf_stores().values().all(|cf_store| cf_store.size().rows == 1));
}

/// Run it with `cargo test --release --test engine measure_writes -- --ignored --nocapture`.
#[test]
#[ignore = "a benchmark"]
fn measure_writes_over_200_and_2000_families() {
    const ROW_COUNT: usize = 40_000;
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let value: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..)).take(4096).collect();
    for family_count in [200, 2000] {
        let directory = tempfile::tempdir().unwrap();
        let store = EmbeddedStore::open(Directory::new(Arc::new(Disk), directory.path()), Default::default()).unwrap();
        let db = block_on(Db::open(store.into(), Default::default())).unwrap();
        let (session, store) = (create_families(db.clone(), family_count), db.store().get_lsm().unwrap());
        let start = Instant::now();
        for key in 0..ROW_COUNT {
            let commit_token = write_row(&session, key % family_count, key, &value);
            if key % 100 == 99 {
                runtime.block_on(db.acknowledge(commit_token)).unwrap();
            }
        }
        let write_time = start.elapsed();
        store.flush().unwrap();
        while store.cf_stores().values().any(|cf_store| store.collect_table_stats(cf_store).pending_compactions() > 0) {
            std::thread::sleep(Duration::from_millis(50));
        }
        println!("{family_count} families: {write_time:.2?} to write, {:.2?} until compacted", start.elapsed());
        assert_eq!(count_rows(store), ROW_COUNT as u64);
    }
}
