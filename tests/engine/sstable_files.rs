//! When table files are written, how many are open, and when they are unlinked.

use ilion::db::Result;

use crate::faulty_disk::FaultyDisk;
use crate::operations::{Operation, TestFamily};
use crate::test_database::{Setup, TestDatabase};

const MAX_OPEN_SSTABLES: usize = 4;

/// Writes `table_count` tables of one row each.
fn open_with_tables(disk: &FaultyDisk, table_count: u32) -> (Setup, TestDatabase) {
    let mut setup = Setup::new(1 << 20);
    (setup.store_options.max_open_sstables, setup.store_options.cache_bytes) = (Some(MAX_OPEN_SSTABLES), 0);
    let database = setup.open(&disk.directory()).unwrap();
    for key in 0..table_count {
        database.put_row(TestFamily::Standard, key, 100).unwrap();
        database.store().flush().unwrap();
    }
    (setup, database)
}

#[test]
fn concurrent_reads_and_a_compaction_stay_within_max_open_tables() {
    let disk = FaultyDisk::new(0);
    let setup = open_with_tables(&disk, 20).0;
    let database = setup.open(&disk.directory()).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            let reader = setup.join(database.session.db());
            scope.spawn(move || (0..20).for_each(|_| assert_eq!(reader.count_rows(TestFamily::Standard), 20)));
        }
        assert_eq!(database.count_rows(TestFamily::Standard), 20);
        database.apply(&Operation::Compact(TestFamily::Standard)).unwrap();
    });
    // The others are two log segments, or a segment and the manifest.
    assert!(disk.get_peak_descriptor_count() <= MAX_OPEN_SSTABLES + 2, "{}", disk.get_peak_descriptor_count());
}

#[test]
fn a_read_keeps_obsolete_tables_readable_until_it_ends() -> Result<()> {
    for (operation, remaining_count) in
        [(Operation::Compact(TestFamily::Standard), 1), (Operation::Drop(TestFamily::Standard), 0)]
    {
        let disk = FaultyDisk::new(0);
        let (setup, database) = open_with_tables(&disk, 10);
        let cf_store = database.get_cf_stores(TestFamily::Standard)?.remove(0);
        let view = cf_store.pin_snapshot();
        database.apply(&operation)?;
        let (mut rows, mut row_count) = (view.rows(setup.now()), 0);
        rows.scan_from(&[])?;
        while rows.next_row()? {
            row_count += 1;
        }
        assert_eq!(row_count, 10);
        drop(rows);
        drop(view);
        drop(cf_store);
        assert_eq!(disk.count_table_files(), remaining_count);
    }
    Ok(())
}

#[test]
fn an_idle_memtable_is_flushed_after_five_minutes() {
    let disk = FaultyDisk::new(0);
    let (setup, database) = open_with_tables(&disk, 0);
    let count_tables_after = |seconds| {
        setup.clock.advance(seconds);
        database.store().run_periodic_tasks().unwrap();
        disk.count_table_files()
    };
    assert_eq!(count_tables_after(3600), 0);
    database.put_row(TestFamily::Standard, 0, 100).unwrap();
    assert_eq!([299, 1, 3600].map(count_tables_after), [0, 1, 1]);
    // A backward step of the clock does not postpone it.
    database.put_row(TestFamily::Standard, 1, 100).unwrap();
    assert_eq!(count_tables_after(-86_400), 2);
}
