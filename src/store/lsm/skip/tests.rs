use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::model::cell::Stamp;
use crate::model::ordered::{ByteRange, to_small_bytes};
use crate::store::RowBuilder;
use crate::store::lsm::LsmRowCursor;
use crate::store::lsm::files::Files;
use crate::store::lsm::fs::{Directory, Memory};
use crate::store::lsm::memtable::Memtable;
use crate::store::lsm::sstable::{Access, SsTable};

const ROW: &[u8] = b"row";
const COLUMN_COUNT: u32 = 4000;

fn encode_range(columns: &Range<u32>) -> ByteRange {
    let start = if columns.start == 0 { to_small_bytes(&[]) } else { to_small_bytes(&columns.start.to_be_bytes()) };
    ByteRange { start, end: (columns.end < COLUMN_COUNT).then(|| to_small_bytes(&columns.end.to_be_bytes())) }
}

/// The sources of one row, and a model of it.
#[derive(Default)]
struct TestRow {
    sstables: Vec<Arc<SsTable>>,
    memtables: [Arc<Memtable>; 1],
    cell_timestamps: BTreeMap<u32, i64>,
    deletions: Vec<(Range<u32>, i64)>,
}

impl TestRow {
    fn write(&mut self, columns: impl Iterator<Item = u32>, deleted_columns: Option<Range<u32>>, timestamp: i64) {
        let (mut builder, stamp) = (RowBuilder::default(), Stamp { timestamp, local_write_time: 0 });
        for column in columns {
            builder.put([&[], &column.to_be_bytes()], &[], stamp, 0, Some(&[7; 200]));
            self.cell_timestamps.entry(column).and_modify(|old| *old = timestamp.max(*old)).or_insert(timestamp);
        }
        if let Some(columns) = deleted_columns {
            builder.delete(encode_range(&columns), stamp);
            self.deletions.push((columns, timestamp));
        }
        let mutation = builder.finish().unwrap();
        self.memtables[0].insert(ROW, mutation.encoded_row, mutation.stats).unwrap();
    }

    fn flush(&mut self, files: &Files, has_summary: bool) {
        let rows = LsmRowCursor::new(&[], &self.memtables, Access::Streaming, 0);
        let mut sstable = files.write_sstable(rows, &mut self.memtables[0].stats()).unwrap().unwrap();
        if !has_summary {
            Arc::get_mut(&mut sstable).unwrap().remove_summary();
        }
        self.sstables.push(sstable);
        self.memtables = Default::default();
    }

    /// Compares a slice with the model, and returns the work that it took, in entries read.
    fn check_slice(&self, columns: &Range<u32>, reversed: bool, context: &str) -> usize {
        let mut rows = LsmRowCursor::new(&self.sstables, &self.memtables, Access::Cached, 0);
        let mut actual = Vec::new();
        rows.select(ROW).unwrap();
        rows.slice(&encode_range(columns), reversed, |name, cell| {
            actual.push((u32::from_be_bytes(name.try_into().unwrap()), cell.stamp.timestamp));
            true
        })
        .unwrap();
        let mut expected: Vec<_> = self.cell_timestamps.range(columns.clone()).map(|(&a, &b)| (a, b)).collect();
        expected.retain(|(column, timestamp)| {
            !self.deletions.iter().any(|(range, deleted_at)| range.contains(column) && deleted_at >= timestamp)
        });
        if reversed {
            expected.reverse();
        }
        assert!(actual == expected, "{context}, columns={columns:?}, reversed={reversed}");
        rows.yield_budget.get_unlimited_work()
    }
}

fn create_files() -> Files {
    Files::new(Directory::new(Arc::new(Memory::default()), "/data"), 1 << 20, None, 1)
}

#[test]
fn slices_agree_with_the_model() {
    for seed in 0..40 {
        let (mut rng, files, mut row) = (fastrand::Rng::with_seed(seed), create_files(), TestRow::default());
        let generate_range = |rng: &mut fastrand::Rng| {
            let start = if rng.u8(..4) == 0 { 0 } else { rng.u32(..COLUMN_COUNT) };
            start..COLUMN_COUNT.min(start + [1, 30, 600, COLUMN_COUNT][rng.usize(..4)])
        };
        row.write(0..COLUMN_COUNT, None, 1);
        for step in 0..10 {
            if rng.bool() {
                row.flush(&files, rng.bool());
            }
            let (columns, timestamp) = (generate_range(&mut rng), rng.i64(..).rem_euclid(5));
            match rng.u8(..4) {
                0 => row.write(columns, None, timestamp),
                1 => row.write(columns.step_by(97), None, timestamp),
                _ => row.write(0..0, Some(columns), timestamp),
            }
            row.check_slice(&generate_range(&mut rng), rng.bool(), &format!("seed={seed}, step={step}"));
        }
        for reversed in [false, true] {
            row.check_slice(&(0..COLUMN_COUNT), reversed, &format!("seed={seed}"));
        }
    }
}

#[test]
fn covered_cells_are_skipped_in_memtables_and_in_sstables_with_or_without_a_summary() {
    for has_summary in [None, Some(true), Some(false)] {
        let (files, mut row) = (create_files(), TestRow::default());
        row.write(0..COLUMN_COUNT, None, 1);
        has_summary.into_iter().for_each(|has_summary| row.flush(&files, has_summary));
        row.write(0..0, Some(0..COLUMN_COUNT), 1);
        // The first read computes a missing summary.
        row.check_slice(&(0..COLUMN_COUNT), false, "first read");
        for reversed in [false, true] {
            let work = row.check_slice(&(0..COLUMN_COUNT), reversed, "later read");
            assert!(work < COLUMN_COUNT as usize / 10, "has_summary={has_summary:?}, reversed={reversed}: {work}");
        }
    }
}
