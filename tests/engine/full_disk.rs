//! Starting, dropping, stopping and resuming writes on a disk that has no free space.

use std::path::Path;
use std::time::{Duration, Instant};

use futures::executor::block_on;
use ilion::db::admin::Command;
use ilion::store::StoreError;
use ilion::store::lsm::fs::FileSystem;
use ilion::store::lsm::{self, SyncMode};

use crate::faulty_disk::{Fault, FaultyDisk};
use crate::operations::{Operation, TestFamily};
use crate::test_database::{Setup, TestDatabase};

const VALUE_BYTES: usize = 10_000;
const ROW_COUNT: u32 = 30;

/// Writes `ROW_COUNT` rows to each of two families, half of them flushed, and fills the disk.
fn open_and_fill(disk: &FaultyDisk, setup: &Setup) -> TestDatabase {
    let database = setup.open(&disk.directory()).unwrap();
    for key in 0..ROW_COUNT {
        if key == ROW_COUNT / 2 {
            database.store().flush().unwrap();
        }
        database.put_row(TestFamily::Standard, key, VALUE_BYTES).unwrap();
        database.put_row(TestFamily::Indexed, key, VALUE_BYTES).unwrap();
    }
    disk.fill();
    database
}

fn create_setup() -> Setup {
    let mut setup = Setup::new(1 << 20);
    setup.config.auto_snapshot = true;
    setup
}

fn is_suspended(database: &TestDatabase) -> bool {
    matches!(database.store().check_writable(), Err(StoreError::DiskFull(_)))
}

#[test]
fn a_start_on_a_full_disk_serves_the_log_and_resumes_with_free_space() {
    let (disk, setup) = (FaultyDisk::new(0), create_setup());
    let expected = open_and_fill(&disk, &setup).contents().unwrap();
    let database = setup.open(&disk.directory()).unwrap();
    assert_eq!(database.contents().unwrap(), expected);
    assert!(database.store().run_periodic_tasks().is_err() && is_suspended(&database));
    let error = database.put_row(TestFamily::Standard, ROW_COUNT, 1).unwrap_err().to_string();
    assert!(error.contains("until the disk has free space") && error.contains("/data/"), "{error}");

    disk.set_capacity(None);
    database.store().run_periodic_tasks().unwrap();
    database.put_row(TestFamily::Standard, ROW_COUNT, 1).unwrap();
    drop(database);
    disk.lose_power();
    assert_eq!(setup.open(&disk.directory()).unwrap().count_rows(TestFamily::Standard), ROW_COUNT as usize + 1);
}

#[test]
fn recovery_deletes_orphaned_tables_before_it_writes() {
    let (disk, setup) = (FaultyDisk::new(0), create_setup());
    drop(open_and_fill(&disk, &setup));
    disk.set_capacity(None);
    disk.create(Path::new("/data/00009999.table")).unwrap().write_at(&vec![1; 1 << 20], 0).unwrap();
    disk.fill();
    setup.open(&disk.directory()).unwrap().put_row(TestFamily::Standard, ROW_COUNT, 1).unwrap();
}

#[test]
fn drop_and_truncate_snapshot_unflushed_rows_on_a_full_disk() {
    for restarts in [false, true] {
        let (disk, setup) = (FaultyDisk::new(0), create_setup());
        let mut database = open_and_fill(&disk, &setup);
        let expected = database.contents().unwrap();
        if restarts {
            drop(database);
            database = setup.open(&disk.directory()).unwrap();
        }
        database.apply(&Operation::Truncate(TestFamily::Standard)).unwrap();
        database.apply(&Operation::Drop(TestFamily::Indexed)).unwrap();
        assert!(database.apply(&Operation::Create(TestFamily::Indexed)).is_err());

        let restored_disk = disk.copy();
        restored_disk.lose_power();
        restored_disk.set_capacity(None);
        let restored = setup.open(&restored_disk.directory()).unwrap();
        assert_eq!(restored.count_rows(TestFamily::Standard), 0);
        let snapshots = lsm::snapshots_in(&restored_disk.directory()).unwrap();
        assert_eq!(snapshots.len(), 2);
        for (name, directory) in snapshots {
            assert!(lsm::verify(&directory).unwrap().problems.is_empty());
            block_on(restored.session.administer(Command::RestoreSnapshot { name })).unwrap();
        }
        assert_eq!(restored.contents().unwrap(), expected);

        block_on(database.session.administer(Command::ClearSnapshots { name: None, keyspaces: Vec::new() })).unwrap();
        database.put_row(TestFamily::Standard, 0, VALUE_BYTES).unwrap();
    }
}

#[test]
fn a_disk_filled_by_the_log_alone_is_freed_by_a_truncate() {
    let (disk, setup) = (FaultyDisk::new(0), Setup::new(1 << 20));
    disk.set_capacity(Some(500_000));
    let database = setup.open(&disk.directory()).unwrap();
    for _ in 0..3 {
        let row_count =
            (0..).take_while(|&key| database.put_row(TestFamily::Standard, key, VALUE_BYTES).is_ok()).count();
        assert!(row_count > 30 && database.store().run_periodic_tasks().is_err(), "{row_count} rows");
        database.apply(&Operation::Truncate(TestFamily::Standard)).unwrap();
        database.store().run_periodic_tasks().unwrap();
    }
}

#[test]
fn a_clean_stop_on_a_full_disk_loses_nothing() {
    for sync in [SyncMode::Batch, SyncMode::Periodic] {
        for seed in 0..8 {
            let (disk, mut setup) = (FaultyDisk::new(seed), create_setup());
            setup.store_options.sync = sync;
            let database = open_and_fill(&disk, &setup);
            let expected = database.contents().unwrap();
            database.store().close().unwrap();
            drop(database);
            disk.lose_power();
            assert_eq!(setup.open(&disk.directory()).unwrap().contents().unwrap(), expected);
        }
    }
}

#[test]
fn a_segment_whose_sync_failed_is_replaced_and_not_synced_again() {
    for sync in [SyncMode::Batch, SyncMode::Periodic] {
        let (disk, mut setup) = (FaultyDisk::new(0), create_setup());
        setup.store_options.sync = sync;
        let database = setup.open(&disk.directory()).unwrap();
        disk.set_fault(Some(Fault::FullAtSync(0)));
        assert!(database.put_row(TestFamily::Standard, 0, 1).is_err() && is_suspended(&database));
        database.store().run_periodic_tasks().unwrap();
        database.put_row(TestFamily::Standard, 1, 1).unwrap();
        drop(database);
        disk.lose_power();
        assert_eq!(setup.open(&disk.directory()).unwrap().count_rows(TestFamily::Standard), 2);
    }
}

#[test]
fn the_background_threads_resume_writes() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    for sync in [SyncMode::Batch, SyncMode::Periodic] {
        let (disk, mut setup) = (FaultyDisk::new(0), create_setup());
        (setup.store_options.sync, setup.store_options.background_threads) = (sync, true);
        let database = open_and_fill(&disk, &setup);
        let write_row = |key| {
            let commit_token = database.begin(&[TestDatabase::create_put(TestFamily::Standard, key, 1 << 19)])?;
            runtime.block_on(database.session.db().acknowledge(commit_token))
        };
        assert!(write_row(ROW_COUNT).is_err());
        disk.set_capacity(None);
        let deadline = Instant::now() + Duration::from_secs(60);
        while is_suspended(&database) {
            assert!(Instant::now() < deadline, "writes did not resume");
            std::thread::sleep(Duration::from_millis(10));
        }
        write_row(ROW_COUNT + 1).unwrap();
        drop(database);
        assert_eq!(setup.open(&disk.directory()).unwrap().count_rows(TestFamily::Standard), ROW_COUNT as usize + 2);
    }
}
