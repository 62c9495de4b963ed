//! The cost of reading and writing rows whose cells are covered by a tombstone.

use crate::faulty_disk::FaultyDisk;
use crate::observed_disk::ObservedDisk;
use crate::operations::{Action, Mutation, Operation, Query, TestFamily};
use crate::standard_family::{put_columns, query_row};
use crate::test_database::{Setup, TestDatabase};

const COLUMN_COUNT: i64 = 20_000;
const VALUE_SIZE: usize = 200;
/// A twentieth of the wide row.
const MAX_BYTES_READ: u64 = COLUMN_COUNT as u64 * VALUE_SIZE as u64 / 20;

/// Flushes the wide row 1 with timestamp 1, between two narrow rows with timestamp 9.
fn open_with_wide_row() -> (TestDatabase, ObservedDisk) {
    let disk = ObservedDisk::new(FaultyDisk::new(0));
    let database = Setup::new(64 << 20).open(&disk.get_directory()).unwrap();
    database.write_row(1, 1, put_columns(0..COLUMN_COUNT, VALUE_SIZE, None));
    [0, 2].into_iter().for_each(|row| database.write_row(row, 9, put_columns(0..1, 1, None)));
    database.apply_all([Operation::Flush]);
    (database, disk)
}

/// Checks the columns and the bytes read of `query` in both directions, and of a range scan.
fn assert_cheap_reads(database: &TestDatabase, disk: &ObservedDisk, query: Query, expected_columns: &[i64]) {
    for reversed in [false, true] {
        let mut columns = Vec::new();
        let bytes_read = disk.count_bytes_read(|| {
            let cells = database.answer(&Query { reversed, ..query.clone() }).unwrap();
            columns.extend(cells.iter().map(|cell| cell.name.1));
        });
        columns.sort_unstable();
        assert_eq!(columns, expected_columns);
        assert!(bytes_read < MAX_BYTES_READ, "reversed={reversed}: {bytes_read} bytes read");
    }
    let bytes_read = disk.count_bytes_read(|| drop(database.contents().unwrap()));
    assert!(bytes_read < MAX_BYTES_READ, "range scan: {bytes_read} bytes read");
}

#[test]
fn deleted_row_is_skipped() {
    let (database, disk) = open_with_wide_row();
    database.write_row(1, 1, Action::DeleteAll);
    assert_cheap_reads(&database, &disk, query_row(1), &[]);
    database.write_row(1, 2, put_columns(7000..7002, 1, None));
    database.apply_all([Operation::Flush]);
    assert_cheap_reads(&database, &disk, query_row(1), &[7000, 7001]);
}

#[test]
fn deleted_range_is_skipped() {
    let (database, disk) = open_with_wide_row();
    database.write_row(1, 2, Action::DeleteRange(Some(1), Some(COLUMN_COUNT - 2)));
    assert_cheap_reads(&database, &disk, query_row(1), &[0, COLUMN_COUNT - 1]);
}

#[test]
fn newer_cell_inside_a_deleted_row_is_found() {
    let (database, disk) = open_with_wide_row();
    database.write_row(1, 3, put_columns(9000..9001, 1, None));
    database.apply_all([Operation::Flush, Operation::Compact(TestFamily::Standard)]);
    database.write_row(1, 2, Action::DeleteAll);
    assert_cheap_reads(&database, &disk, query_row(1), &[9000]);
}

#[test]
fn deleted_super_column_is_skipped() {
    let disk = ObservedDisk::new(FaultyDisk::new(0));
    let database = Setup::new(64 << 20).open(&disk.get_directory()).unwrap();
    let query = Query { family: TestFamily::Super, ..query_row(1) };
    let write_super_column = |name, timestamp, action| {
        let key = query.key.clone();
        Operation::Batch(vec![Mutation { family: TestFamily::Super, key, super_column: Some(name), timestamp, action }])
    };
    database.apply_all([
        write_super_column(0, 9, put_columns(0..1, 1, None)),
        write_super_column(1, 1, put_columns(0..COLUMN_COUNT, VALUE_SIZE, None)),
        write_super_column(2, 1, put_columns(2..3, 1, None)),
        Operation::Flush,
        write_super_column(1, 2, Action::DeleteAll),
    ]);
    assert_cheap_reads(&database, &disk, query, &[0, 2]);
}

#[test]
fn write_with_a_millisecond_timestamp_reads_at_most_one_small_block() {
    const MILLISECONDS: i64 = 1_800_000_000_000;
    for (column_count, value_size) in [(COLUMN_COUNT, VALUE_SIZE), (4, 1 << 20)] {
        let disk = ObservedDisk::new(FaultyDisk::new(0));
        let database = Setup::new(64 << 20).open(&disk.get_directory()).unwrap();
        database.write_row(1, MILLISECONDS, put_columns(0..column_count, value_size, Some(1)));
        database.write_row(2, 1000 * MILLISECONDS, put_columns(0..1, 1, None));
        database.apply_all([Operation::Flush, Operation::Wait(1)]);
        let bytes_read = disk.count_bytes_read(|| database.write_row(1, MILLISECONDS, put_columns(0..1, 1, None)));
        assert!(bytes_read < 16 << 10, "{bytes_read} bytes read");
    }
}

#[test]
fn microsecond_timestamps_are_found_in_memtables_and_tables() {
    let (database, _) = open_with_wide_row();
    let find_rows = || {
        [1_u32, 3, 4].map(|row| {
            let decorated_key = database.session.db().partitioner.decorated_key(&row.to_be_bytes());
            database.get_cf_store().pin_snapshot().has_timestamp_in(&decorated_key, &(1000..2000)).unwrap()
        })
    };
    database.write_row(3, 1000, put_columns(0..1, 1, None));
    database.write_row(4, 1999, Action::DeleteAll);
    assert_eq!(find_rows(), [false, true, true]);
    database.apply_all([Operation::Flush, Operation::Compact(TestFamily::Standard)]);
    assert_eq!(find_rows(), [false, true, true]);
}
