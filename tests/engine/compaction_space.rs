//! Compaction on a disk with little free space.

use ilion::store::lsm::fs::Directory;

use crate::faulty_disk::FaultyDisk;
use crate::observed_disk::ObservedDisk;
use crate::operations::Operation::{Compact, CompactAsNeeded, Flush, Wait};
use crate::operations::{Action, TestFamily};
use crate::standard_family::put_columns;
use crate::test_database::{Setup, TestDatabase};

const MEMTABLE_BYTES: usize = 64 << 10;

fn open_database() -> (TestDatabase, FaultyDisk) {
    let disk = FaultyDisk::new(0);
    (Setup::new(MEMTABLE_BYTES).open(&disk.directory()).unwrap(), disk)
}

/// Writes 100 rows of 20 kB into one table.
fn write_large_table(database: &TestDatabase) {
    (0..100).for_each(|row| database.write_row(row, 1, put_columns(0..2, 10_000, None)));
    database.apply_all([Flush, Compact(TestFamily::Standard)]);
}

fn count_tables_created(directory: &Directory, action: impl FnOnce()) -> usize {
    let initial_names = directory.list().unwrap();
    action();
    directory.list().unwrap().iter().filter(|name| name.ends_with(".table") && !initial_names.contains(name)).count()
}

#[test]
fn compaction_never_fills_the_disk() {
    const CAPACITY_BYTES: u64 = 4 << 20;
    let (database, disk) = open_database();
    disk.set_capacity(Some(CAPACITY_BYTES));
    let mut row = 0;
    while database.get_cf_store_size().sstable_bytes < CAPACITY_BYTES / 10 * 9 {
        database.write_row(row, 1, put_columns(0..2, 10_000, None));
        // It fails if a merge runs out of space.
        database.apply_all([CompactAsNeeded]);
        row += 1;
    }
    assert!(database.get_cf_store_size().sstables < 20, "{:?}", database.get_cf_store_size());
}

#[test]
fn manual_compaction_without_space_fails_before_it_writes() {
    let (database, disk) = open_database();
    write_large_table(&database);
    let expected_contents = database.contents().unwrap();
    disk.set_capacity(Some(disk.get_used_bytes() + (1 << 20)));
    let table_count = count_tables_created(&disk.directory(), || {
        let message = database.apply(&Compact(TestFamily::Standard)).unwrap_err().to_string();
        assert!(message.contains("not enough free disk space to compact"), "{message}");
    });
    assert_eq!((table_count, database.contents().unwrap()), (0, expected_contents));
    database.write_row(1000, 1, put_columns(0..1, 1, None));
    disk.set_capacity(None);
    database.apply_all([Flush, Compact(TestFamily::Standard)]);
}

#[test]
fn merge_that_frees_space_runs_although_its_input_exceeds_the_free_space() {
    for operation in [Compact(TestFamily::Standard), CompactAsNeeded] {
        let (database, disk) = open_database();
        write_large_table(&database);
        disk.set_capacity(Some(disk.get_used_bytes() + (1 << 20)));
        (10..100).for_each(|row| database.write_row(row, 2, Action::DeleteAll));
        database.apply_all([Flush, operation]);
        assert!(database.get_cf_store_size().sstable_bytes < 250_000);
    }
}

#[test]
fn expired_table_is_rewritten_alone_if_a_full_merge_does_not_fit() {
    let (database, disk) = open_database();
    write_large_table(&database);
    database.write_row(1000, 1, put_columns(0..100, 10_000, Some(100)));
    database.apply_all([Flush]);
    disk.set_capacity(Some(disk.get_used_bytes() + (512 << 10)));
    database.apply_all([Wait(100), CompactAsNeeded]);
    assert!(database.get_cf_store_size().sstable_bytes < 2_100_000);
}

#[test]
fn overwritten_values_are_freed_before_they_fill_the_disk() {
    let (database, disk) = open_database();
    write_large_table(&database);
    // Three times the live data. Without a limit, the tables grow to four times.
    disk.set_capacity(Some(6_000_000));
    for round in 0..1000 {
        database.write_row(round % 100, 2 + i64::from(round), put_columns(0..2, 10_000, None));
        database.apply_all([Wait(1)]);
    }
    assert!(database.get_cf_store_size().sstable_bytes < 4_000_000);
}

#[test]
fn merge_is_abandoned_when_another_process_uses_the_headroom() {
    let faulty_disk = FaultyDisk::new(0);
    let disk = ObservedDisk::new(faulty_disk.clone());
    let database = Setup::new(MEMTABLE_BYTES).open(&disk.get_directory()).unwrap();
    write_large_table(&database);
    let used_bytes = faulty_disk.get_used_bytes();
    faulty_disk.set_capacity(Some(used_bytes + 3_000_000));
    let callback_disk = faulty_disk.clone();
    disk.run_on_next_table_write(move || callback_disk.set_capacity(Some(used_bytes + 1_150_000)));
    let message = database.apply(&Compact(TestFamily::Standard)).unwrap_err().to_string();
    assert!(message.contains("flushes need"), "{message}");
    assert_eq!(faulty_disk.get_used_bytes(), used_bytes);
}

#[test]
fn expiry_frees_a_full_disk() {
    let (database, disk) = open_database();
    database.write_row(0, 1, put_columns(0..100, 10_000, Some(100)));
    database.apply_all([Flush]);
    disk.set_capacity(Some(disk.get_used_bytes() + 50_000));
    // The write fits in the log, and its flush does not fit.
    database.write_row(1, 1, put_columns(0..4, 10_000, None));
    assert!(database.apply(&Flush).is_err());
    disk.set_capacity(Some(disk.get_used_bytes() + 10_000));
    assert!(database.store().check_writable().is_err());
    database.apply_all([Wait(100), CompactAsNeeded]);
    database.store().run_periodic_tasks().unwrap();
    database.write_row(2, 1, put_columns(0..50, 10_000, None));
}
