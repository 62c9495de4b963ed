//! Reclamation of the space of deleted and expired data.

use std::sync::Arc;

use futures::executor::block_on;
use ilion::db::admin::{Command, Scope};
use ilion::store::lsm::fs::{Directory, Memory};

use crate::faulty_disk::{Fault, FaultyDisk};
use crate::observed_disk::ObservedDisk;
use crate::operations::Operation::{Compact, CompactAsNeeded, Flush, Wait};
use crate::operations::{Action, GRACE_SECONDS, Operation, TestFamily};
use crate::standard_family::{mutate_row, put_columns};
use crate::test_database::{Setup, TestDatabase};

const COMPACT: Operation = Compact(TestFamily::Standard);
const WAIT_FOR_GRACE: Operation = Wait(2 * GRACE_SECONDS as i64);

fn open_database() -> (TestDatabase, ObservedDisk, Setup) {
    let (disk, setup) = (ObservedDisk::new(FaultyDisk::new(0)), Setup::new(64 << 20));
    (setup.open(&disk.get_directory()).unwrap(), disk, setup)
}

fn put_value(value: &[u8], ttl: Option<i32>) -> Action {
    Action::Put { cells: vec![(0, value.into())], ttl }
}

/// Flushes 100 rows with timestamp 5, and lets their TTL and grace period end.
fn write_purgeable_rows(database: &TestDatabase) {
    (0..100).for_each(|row| database.write_row(row, 5, put_columns(0..1, 1000, Some(1))));
    database.apply_all([Flush, WAIT_FOR_GRACE]);
}

#[test]
fn unrelated_memtable_row_does_not_block_purge() {
    for unrelated_timestamp in [1, 5] {
        let (database, ..) = open_database();
        write_purgeable_rows(&database);
        database.write_row(1000, unrelated_timestamp, put_value(b"a", None));
        // This row has newer data only, so it does not block either.
        database.write_row(0, 6, put_value(b"b", None));
        database.apply_all([COMPACT]);
        assert_eq!(database.get_cf_store_size().sstables, 0);
    }
}

#[test]
fn tombstone_stays_while_the_memtable_has_a_cell_that_it_shadows() {
    let (database, ..) = open_database();
    (0..100).for_each(|row| database.write_row(row, 5, Action::DeleteAll));
    database.apply_all([Flush, WAIT_FOR_GRACE]);
    database.write_row(7, 5, put_value(b"a", None));
    database.apply_all([COMPACT]);
    // Row 7 is counted in the table and in the memtable.
    assert_eq!((database.get_cf_store_size().rows, database.read_values(7).len()), (2, 0));
}

#[test]
fn unrelated_row_of_another_table_does_not_block_purge() {
    let (database, ..) = open_database();
    database.write_row(1000, 1, put_columns(0..1000, 1000, None));
    (0..4).for_each(|row| database.write_row(row, 9, put_value(b"a", None)));
    database.apply_all([Flush]);
    for row in 0..4 {
        database.write_row(row, 5, Action::DeleteAll);
        database.apply_all([Flush]);
    }
    database.apply_all([WAIT_FOR_GRACE, CompactAsNeeded]);
    assert_eq!((database.get_cf_store_size().sstables, database.get_cf_store_size().rows), (1, 5));
}

/// Makes the next compaction receive writes with timestamp 5 to rows 7, 8 and 1000. Errors are
/// ignored, because the disk may have a fault.
fn schedule_late_writes(database: &TestDatabase, disk: &ObservedDisk, setup: &Setup, is_flushed: bool) {
    let write_row = |writer: &TestDatabase, row| _ = writer.apply(&mutate_row(row, 5, put_value(b"a", None)));
    let (writer, callback_disk) = (setup.join(database.session.db()), disk.clone());
    disk.run_on_next_table_write(move || {
        [7, 1000].into_iter().for_each(|row| write_row(&writer, row));
        is_flushed.then(|| writer.apply(&Flush));
        // This write arrives while the tombstone of row 7 is being written.
        callback_disk.run_on_next_table_write(move || write_row(&writer, 8));
    });
}

#[test]
fn writes_during_a_compaction_keep_only_the_tombstones_of_their_rows() {
    for is_flushed in [false, true] {
        let (database, disk, setup) = open_database();
        database.write_row(2000, 5, put_value(b"live", None));
        write_purgeable_rows(&database);
        schedule_late_writes(&database, &disk, &setup, is_flushed);
        database.apply_all([COMPACT]);
        assert!(database.get_cf_store_size().sstable_bytes < 2000, "{:?}", database.get_cf_store_size());
        assert_eq!([7, 8, 1000, 2000].map(|row| database.read_values(row).len()), [0, 0, 1, 1]);
    }
}

#[test]
fn power_loss_during_a_purge_reveals_no_shadowed_write() {
    let (initial_disk, setup) = (FaultyDisk::new(0), Setup::new(64 << 20));
    let database = setup.open(&initial_disk.directory()).unwrap();
    database.write_row(2000, 5, put_value(b"live", None));
    (0..10).for_each(|row| database.write_row(row, 5, Action::DeleteAll));
    database.apply_all([Flush, WAIT_FOR_GRACE]);
    drop(database);
    for fault_call in 0.. {
        let faulty_disk = initial_disk.copy();
        let disk = ObservedDisk::new(faulty_disk.clone());
        let database = setup.open(&disk.get_directory()).unwrap();
        schedule_late_writes(&database, &disk, &setup, false);
        faulty_disk.set_fault(Some(Fault::StopAt(fault_call)));
        let is_complete = database.apply(&COMPACT).is_ok();
        // This drops the session of a callback that has not run.
        disk.run_on_next_table_write(|| {});
        drop(database);
        faulty_disk.lose_power();
        faulty_disk.set_fault(None);
        let database = setup.open(&faulty_disk.directory()).unwrap();
        assert_eq!([7, 8, 2000].map(|row| database.read_values(row).len()), [0, 0, 1], "fault_call={fault_call}");
        if is_complete {
            return assert_eq!(database.read_values(1000).len(), 1);
        }
    }
}

#[test]
fn expired_value_is_dropped_while_its_tombstone_must_stay() {
    for memtable_timestamp in [4, 5] {
        let (database, ..) = open_database();
        database.write_row(0, 5, put_columns(0..100, 1000, Some(1)));
        database.apply_all([Flush, WAIT_FOR_GRACE]);
        database.write_row(0, memtable_timestamp, put_value(b"a", None));
        database.apply_all([COMPACT]);
        assert!(database.get_cf_store_size().sstable_bytes < 2000);
        assert!(database.read_values(0).is_empty());
    }
}

/// A cell with a TTL ties with a cell that was written before it, or before its expiry, and that is
/// outside the compaction.
#[test]
fn dropping_an_expired_value_does_not_change_the_winner_of_a_tie() {
    for (other_value, is_other_live) in [([0x80], false), ([0x7f], true)] {
        for is_other_older in [false, true] {
            let (database, ..) = open_database();
            database.write_row(1000, 5, put_columns(0..1000, 1000, None));
            let write_other = || database.write_row(0, 5, put_value(&other_value, None));
            is_other_older.then(write_other);
            for row in 1..=4 {
                database.apply_all([Flush]);
                database.write_row(row % 4, 5, put_value(&[1; 10_000].map(|_| fastrand::u8(..0x7f)), Some(10)));
            }
            database.apply_all([Flush]);
            (!is_other_older).then(write_other);
            let initial_bytes = database.get_cf_store_size().sstable_bytes;
            database.apply_all([Wait(10), CompactAsNeeded]);
            assert_eq!(database.get_cf_store_size().sstables, 2);
            assert!(initial_bytes - database.get_cf_store_size().sstable_bytes > 39_000);
            assert_eq!(database.read_values(0), Vec::from_iter(is_other_live.then_some(other_value)));
        }
    }
}

#[test]
fn a_few_tombstones_that_shadow_a_large_table_trigger_compaction() {
    let deletions = [Action::DeleteAll, Action::DeleteRange(Some(0), None), Action::DeleteColumn(0)];
    for (deletion, column_count) in deletions.into_iter().zip([1000, 1000, 1]) {
        let (database, ..) = open_database();
        (0..4).for_each(|row| {
            database.write_row(row, 1, put_columns(0..column_count, 100_000 / column_count as usize, None))
        });
        database.write_row(1000, 1, put_columns(0..1000, 1, None));
        database.apply_all([Flush, CompactAsNeeded]);
        (0..4).for_each(|row| database.write_row(row, 2, deletion.clone()));
        database.apply_all([Flush, CompactAsNeeded]);
        assert!(database.get_cf_store_size().sstable_bytes < 20_000, "{deletion:?}");
    }
}

#[test]
fn a_few_large_expired_values_trigger_compaction() {
    let (database, ..) = open_database();
    database.write_row(0, 1, put_columns(0..3, 200_000, Some(100)));
    database.write_row(1, 1, put_columns(0..5000, 1, None));
    database.apply_all([Flush, Wait(99), CompactAsNeeded]);
    assert!(database.get_cf_store_size().sstable_bytes > 600_000);
    database.apply_all([Wait(1), CompactAsNeeded]);
    assert!(database.get_cf_store_size().sstable_bytes < 60_000);
}

#[test]
fn the_end_of_the_grace_period_triggers_compaction() {
    let (database, ..) = open_database();
    (0..50).for_each(|row| database.write_row(row, 1, Action::DeleteAll));
    database.apply_all([Flush, CompactAsNeeded, Wait(i64::from(GRACE_SECONDS) - 1), CompactAsNeeded]);
    assert_eq!(database.get_cf_store_size().rows, 50);
    database.apply_all([Wait(1), CompactAsNeeded]);
    assert_eq!(database.get_cf_store_size().sstables, 0);
}

fn assert_no_compaction(database: &TestDatabase, disk: &ObservedDisk) {
    database.apply_all([WAIT_FOR_GRACE, CompactAsNeeded]);
    assert_eq!(disk.count_bytes_read(|| database.apply_all([WAIT_FOR_GRACE, CompactAsNeeded])), 0);
    assert_eq!(database.store().collect_table_stats(&database.get_cf_store()).compactions, 0);
}

#[test]
fn a_small_dead_fraction_triggers_no_compaction() {
    let (database, disk, _) = open_database();
    (0..40).for_each(|row| database.write_row(row, 1, put_columns(0..10, 1000, (row == 0).then_some(1))));
    database.apply_all([Flush]);
    assert_no_compaction(&database, &disk);
}

#[test]
fn tombstones_that_must_stay_trigger_no_compaction() {
    let (database, disk, _) = open_database();
    (0..100).for_each(|column| database.write_row(0, 5, Action::DeleteColumn(column)));
    database.apply_all([Flush]);
    database.write_row(0, 1, put_value(b"a", None));
    assert_no_compaction(&database, &disk);
}

#[test]
fn overwritten_values_are_freed_early_if_the_files_are_in_memory() {
    const ROW_COUNT: u32 = 200;
    const LIVE_BYTES: u64 = ROW_COUNT as u64 * 5000;
    let mut setup = Setup::new(256 << 10);
    setup.store_options.is_ephemeral = true;
    let database = setup.open(&Directory::new(Arc::new(Memory::without_log()), "/data")).unwrap();
    for round in 0..10 * ROW_COUNT {
        database.write_row(round % ROW_COUNT, round.into(), put_columns(0..1, 5000, None));
        assert!(database.get_cf_store_size().sstable_bytes < 2 * LIVE_BYTES, "round={round}");
    }
    let directory = database.store().directory();
    let log_names = directory.list().unwrap().into_iter().filter(|name| name.ends_with(".log"));
    assert_eq!(log_names.map(|name| directory.open(&name).unwrap().size().unwrap()).max(), Some(0));
}

#[test]
fn overwritten_large_values_are_freed_early_if_the_files_are_in_memory() {
    const ROW_COUNT: u32 = 64;
    const VALUE_BYTES: usize = 200 << 10;
    let mut setup = Setup::new(2 << 20);
    setup.store_options.is_ephemeral = true;
    let database = setup.open(&Directory::new(Arc::new(Memory::without_log()), "/data")).unwrap();
    for round in 0..4 * ROW_COUNT {
        database.write_row(round % ROW_COUNT, round.into(), put_columns(0..1, VALUE_BYTES, None));
        let live_bytes = u64::from(ROW_COUNT) * VALUE_BYTES as u64;
        assert!(database.get_cf_store_size().sstable_bytes < 2 * live_bytes, "round={round}");
    }
}

#[test]
fn the_compact_command_applies_unflushed_deletions() {
    let (database, ..) = open_database();
    database.write_row(0, 1, put_columns(0..100, 1000, None));
    database.apply_all([Flush]);
    database.write_row(0, 2, Action::DeleteAll);
    block_on(database.session.administer(Command::Compact(Scope::default()))).unwrap();
    assert!(database.get_cf_store_size().sstable_bytes < 1000);
}
