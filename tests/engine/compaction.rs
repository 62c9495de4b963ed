//! What compaction gives back, and when it runs.

use std::sync::Arc;

use ilion::store::lsm::fs::{Directory, Memory};

use crate::operations::{Action, GRACE_SECONDS, Operation, Query, TestFamily};
use crate::test_database::{Setup, TestDatabase};

fn open(memtable_bytes: usize) -> TestDatabase {
    Setup::new(memtable_bytes).open(&Directory::new(Arc::new(Memory::default()), "/data")).unwrap()
}

fn put(bytes: usize, ttl: Option<i32>) -> Action {
    let mut value = vec![0; bytes];
    fastrand::fill(&mut value);
    Action::Put { cells: vec![(0, value)], ttl }
}

#[test]
fn an_expired_value_goes_at_once_and_a_tombstone_after_its_grace() {
    let database = open(1 << 20);
    database.write_row(1, 1, put(10_000, Some(10)));
    database.write_row(2, 1, Action::DeleteAll);
    let after = |seconds| {
        for operation in [Operation::Wait(seconds), Operation::Flush, Operation::Compact(TestFamily::Standard)] {
            database.apply(&operation).unwrap();
        }
        (database.get_cf_store_size().rows, database.get_cf_store_size().sstable_bytes > 10_000)
    };
    assert_eq!(
        [9, 1, i64::from(GRACE_SECONDS) - 11, 1, 10].map(after),
        [(2, true), (2, false), (2, false), (1, false), (0, false)]
    );
}

#[test]
fn overwrites_take_bounded_space_and_new_rows_few_tables() {
    const ROWS: u32 = 400;
    let database = open(256 << 10);
    for round in 0..20 * ROWS {
        database.write_row(round % ROWS, round.into(), put(5000, None));
        assert!(database.get_cf_store_size().sstable_bytes < 5 * 5000 * u64::from(ROWS));
    }
    for row in ROWS..20 * ROWS {
        database.write_row(row, 0, put(5000, None));
        assert!(database.get_cf_store_size().sstables <= 12);
    }
}

#[test]
fn tables_that_are_read_often_are_merged() {
    let database = open(4096);
    for row in 0..2000 {
        database.write_row(row, 0, put(10, None));
    }
    while database.get_cf_store_size().sstables != 2 {
        database.write_row(0, 0, put(5000, None));
    }
    (0..10).for_each(|_| _ = database.contents().unwrap());
    database.write_row(0, 0, put(5000, None));
    assert_eq!(database.get_cf_store_size().sstables, 1);
}

/// Enough blocks for several index partitions, with rows that straddle them.
#[test]
fn a_large_table_is_sought_in_both_directions() {
    let database = open(64 << 20);
    let names = -10_000..10_000;
    for row in 0..3 {
        let cells =
            names.clone().map(|name| (2 * name, std::iter::repeat_with(|| fastrand::u8(..)).take(40).collect()));
        database.write_row(row, 0, Action::Put { cells: cells.collect(), ttl: None });
    }
    database.apply(&Operation::Flush).unwrap();
    let mut rng = fastrand::Rng::with_seed(0);
    for _ in 0..300 {
        let (bound, reversed, count) = (rng.i64(-20_100..20_100), rng.bool(), rng.usize(1..3000));
        let (low, high) = if reversed { (None, Some(bound)) } else { (Some(bound), None) };
        let key = rng.u32(..3).to_be_bytes().into();
        let query =
            Query { family: TestFamily::Standard, key, super_column: None, names: None, low, high, reversed, count };
        let all = names.clone().map(|name| 2 * name);
        let expected: Vec<_> = if reversed {
            all.rev().filter(|&name| name <= bound).take(count).collect()
        } else {
            all.filter(|&name| name >= bound).take(count).collect()
        };
        assert!(database.answer(&query).unwrap().iter().map(|cell| cell.name.1).eq(expected), "{query:?}");
    }
}

#[test]
fn a_merge_of_large_values_takes_few_inputs() {
    let count_merges = |value_bytes| {
        let database = open(1 << 30);
        for row in 0..5 {
            database.write_row(row, 0, put(value_bytes, None));
            database.apply(&Operation::Flush).unwrap();
        }
        database.store().run_pending_compactions().unwrap();
        let stats = database.store().collect_table_stats(&database.get_cf_stores(TestFamily::Standard).unwrap()[0]);
        (stats.compactions, stats.sstables)
    };
    // One value of each of five inputs is within 48 MiB only in the first case.
    assert_eq!([9 << 20, 10 << 20].map(count_merges), [(1, 1), (2, 1)]);
}
