//! Compares the merge with a model that keeps every atom in memory.

use std::path::Path;
use std::sync::Arc;

use tempfile::tempdir;

use super::pipeline::{MemoryLimits, Pipeline};
use super::progress::Progress;
use super::reconcile::{ReconcileRules, Reconciler};
use super::tables::{PendingTable, check_free_space};
use crate::cassandra_files::commit_log::ReplayFilter;
use crate::cassandra_files::counter::tests::encode_context;
use crate::cassandra_files::directory::NodeFiles;
use crate::cassandra_files::partition::{Atom, Bound, CellValue, DeletionTime, PartitionHeader};
use crate::cassandra_files::test_files::*;
use crate::model::cell::Stamp;
use crate::model::partitioner::Partitioner;
use crate::model::types::Type;
use crate::store::lsm::fs::{Directory, Disk};

const NOW_SECONDS: i64 = 1000;
const RULES: ReconcileRules = ReconcileRules {
    is_counter_table: false,
    counter_tombstones_always_win: false,
    range_tombstones_always_win: false,
    now_micros: NOW_SECONDS * 1_000_000,
};
const NAME_COUNT: u8 = 8;

/// A cell's timestamp, TTL, deletion time and value.
type CellSummary = (i64, u32, Option<i64>, Option<Vec<u8>>);

#[derive(Debug)]
struct OutputEntry {
    key: Vec<u8>,
    name: Vec<u8>,
    cell: Option<CellSummary>,
    deletion: Option<Stamp>,
}

fn write_node(directory: &Path, sstables: &[Vec<Partition>], log: &[Partition]) {
    for (generation, partitions) in sstables.iter().enumerate() {
        write_file(
            directory,
            &format!("data/ks/cf/ks-cf-jb-{generation}-Data.db"),
            &encode_data_file("jb", partitions),
        );
    }
    let entries: Vec<_> = log.iter().flat_map(|update| encode_log_entry(3, &encode_mutation(update))).collect();
    write_file(directory, "commitlog/CommitLog-3-1.log", &entries);
}

fn merge_node(
    sstables: &[Vec<Partition>],
    log: &[Partition],
    rules: ReconcileRules,
    limits: MemoryLimits,
) -> anyhow::Result<Vec<OutputEntry>> {
    let (directory, mut tables, progress) = (tempdir()?, [create_table()], &Progress::new(0));
    if rules.is_counter_table {
        tables[0].definition.default_validator = Type::Counter;
    }
    write_node(directory.path(), sstables, log);
    let files = NodeFiles::scan(&[directory.path().join("data")], &directory.path().join("commitlog"))?;
    let pipeline =
        Pipeline { partitioner: Partitioner::ByteOrdered, spill_directory: directory.path(), limits, progress };
    let commit_log_files = pipeline.sort_commit_log(&files.segments, &tables, &[ReplayFilter::default()])?;
    let mut entries = Vec::new();
    pipeline.merge_table(&tables[0], &files.find_live_sstables(&tables[0])?, &commit_log_files[0], |source| {
        entries.clear();
        let mut reconciler = Reconciler::new(rules);
        while let Some(key) = source.read_row()? {
            reconciler.reconcile_row(source, |name, cell, deletion| {
                let cell = cell.map(|cell| {
                    (cell.stamp.timestamp, cell.ttl, cell.local_deletion_time(), cell.value.map(Vec::from))
                });
                entries.push(OutputEntry { key: key.to_vec(), name: name.into(), cell, deletion });
                Ok(())
            })?;
        }
        Ok(())
    })?;
    Ok(entries)
}

fn generate_partition(rng: &mut fastrand::Rng, key: u8, has_ranges: bool) -> Partition {
    let generate_deletion =
        |rng: &mut fastrand::Rng| DeletionTime { timestamp: rng.i64(0..4), local_deletion_time: rng.i32(1..4) };
    let mut atoms = Vec::new();
    for name in 0..NAME_COUNT {
        if has_ranges && rng.u8(..6) == 0 {
            atoms.push(create_range_tombstone(&[name], &[rng.u8(name..NAME_COUNT)], generate_deletion(rng)));
        }
        let value = match rng.u8(..8) {
            0 | 1 => CellValue::Live(vec![rng.u8(126..130)]),
            2 => CellValue::Expiring { value: vec![rng.u8(126..130)], ttl: 9, expiration_time: rng.i32(1001..1004) },
            3 => CellValue::Tombstone { local_deletion_time: rng.i32(1..4) },
            _ => continue,
        };
        atoms.push(create_cell(&[name], rng.i64(0..6), value));
    }
    (PartitionHeader { key: vec![key], deletion: (rng.u8(..8) == 0).then(|| generate_deletion(rng)) }, atoms)
}

/// Returns the cell and the deletion that `partitions` have at `name`.
fn evaluate_model(partitions: &[&Partition], name: &[u8]) -> (Option<CellSummary>, Option<Stamp>) {
    let (mut deletions, mut cells) =
        (Vec::from_iter(partitions.iter().filter_map(|(header, _)| header.deletion)), Vec::new());
    for atom in partitions.iter().flat_map(|(_, atoms)| atoms) {
        match atom {
            Atom::RangeTombstone(range) => {
                let (Bound::Before(start), Bound::After(end)) = (&range.start, &range.end) else { unreachable!() };
                let contains_name = (start.column.as_deref()..=end.column.as_deref()).contains(&Some(name));
                deletions.extend(contains_name.then_some(range.deletion));
            }
            Atom::Cell(cell) if cell.name == name => cells.push(match cell.value.clone() {
                CellValue::Live(value) => (cell.timestamp, 0, None, Some(value)),
                CellValue::Expiring { value, expiration_time, .. } => {
                    (cell.timestamp, 9, Some(expiration_time.into()), Some(value))
                }
                CellValue::Tombstone { local_deletion_time } => {
                    (cell.timestamp, 0, Some(local_deletion_time.into()), None)
                }
                CellValue::Counter { .. } => unreachable!(),
            }),
            _ => {}
        }
    }
    let deletion = (deletions.into_iter().max())
        .map(|time| Stamp { timestamp: time.timestamp, local_write_time: time.local_deletion_time.into() });
    cells.retain(|cell| deletion.is_none_or(|deletion| cell.0 > deletion.timestamp));
    let get_precedence = |(timestamp, _, deletion_time, value): &CellSummary| {
        (
            *timestamp,
            value.is_none(),
            value.as_ref().map(|value| value[0].cast_signed()),
            deletion_time.unwrap_or(i64::MAX),
        )
    };
    (cells.into_iter().max_by_key(get_precedence), deletion)
}

#[test]
fn random_histories_merge_like_the_model() {
    for seed in 0..60 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut sstables: Vec<Vec<Partition>> = (0..rng.usize(..8))
            .map(|_| {
                (rng.u8(..2)..4).step_by(rng.usize(1..3)).map(|key| generate_partition(&mut rng, key, true)).collect()
            })
            .collect();
        if seed % 3 == 0 {
            sstables.iter_mut().flatten().for_each(|(_, atoms)| rng.shuffle(atoms));
        }
        let log: Vec<_> = (0..rng.u8(..10)).map(|index| generate_partition(&mut rng, index * 7 % 4, false)).collect();
        let small_limits = MemoryLimits { sort_buffer_bytes: 2000, max_merge_sources: rng.usize(2..4) };
        let entries =
            merge_node(&sstables, &log, RULES, if seed % 2 == 0 { small_limits } else { MemoryLimits::default() })
                .unwrap();
        assert!(entries.is_sorted_by(|a, b| (&a.key, &a.name) < (&b.key, &b.name)), "seed {seed}");
        for key in 0..4 {
            let partitions: Vec<_> =
                sstables.iter().flatten().chain(&log).filter(|(header, _)| header.key == [key]).collect();
            // Each name, and one between it and the next.
            for name in (0..NAME_COUNT).flat_map(|name| [vec![name], vec![name, 1]]) {
                let entry = entries.iter().rfind(|entry| entry.key == [key] && entry.name <= name);
                let cell = entry.filter(|entry| entry.name == name).and_then(|entry| entry.cell.clone());
                let actual = (cell, entry.and_then(|entry| entry.deletion));
                assert_eq!(actual, evaluate_model(&partitions, &name), "seed {seed}, key {key}, name {name:?}");
            }
        }
    }
}

#[test]
fn two_cells_of_one_name_in_an_sstable_are_reconciled() {
    let cells = [1, 3, 2].map(|timestamp| create_cell(b"a", timestamp, CellValue::Live(vec![timestamp as u8])));
    let sstables = [vec![(create_partition(b"k").0, cells.into())]];
    let entries = merge_node(&sstables, &[], RULES, MemoryLimits::default()).unwrap();
    assert_eq!(Vec::from_iter(entries.into_iter().map(|entry| entry.cell)), [Some((3, 0, None, Some(vec![3])))]);
}

#[test]
fn partitions_out_of_order_are_corruption() {
    let sstables = [vec![create_partition(b"b"), create_partition(b"a")]];
    let message = merge_node(&sstables, &[], RULES, MemoryLimits::default()).unwrap_err().to_string();
    assert!(message.contains("ks-cf-jb-0-Data.db is corrupt at offset"), "{message}");
}

/// Puts each of `cells` in an SSTable of its own, and returns the merged counter's timestamp and total.
fn merge_counter(cells: &[Atom], counter_tombstones_always_win: bool) -> (i64, Option<i64>) {
    let sstables: Vec<_> = cells.iter().map(|cell| vec![(create_partition(b"k").0, vec![cell.clone()])]).collect();
    let rules = ReconcileRules { is_counter_table: true, counter_tombstones_always_win, ..RULES };
    let (timestamp, _, _, value) =
        merge_node(&sstables, &[], rules, MemoryLimits::default()).unwrap().remove(0).cell.unwrap();
    (timestamp, value.map(|value| i64::from_be_bytes(value.try_into().unwrap())))
}

fn create_increment(timestamp: i64, amount: i64, last_delete_timestamp: i64) -> Atom {
    let context = encode_context(1, &[0], &[(1, 1, amount)]);
    create_cell(b"hits", timestamp, CellValue::Counter { context, last_delete_timestamp })
}

#[test]
fn a_deleted_counter_follows_the_rules_of_its_release() {
    let tombstone = create_cell(b"hits", 2, CellValue::Tombstone { local_deletion_time: 1 });
    let cells = [
        create_increment(1, 100, i64::MIN),
        tombstone,
        create_increment(3, 5, i64::MIN),
        create_increment(4, 6, i64::MIN),
    ];
    assert_eq!(merge_counter(&cells, false), (4, Some(11)));
    assert_eq!(merge_counter(&cells, true), (2, None));
    let compacted = [create_increment(1, 100, i64::MIN), create_increment(3, 5, 2), create_increment(1, 200, i64::MIN)];
    assert_eq!(merge_counter(&compacted, false), (3, Some(5)));
}

#[test]
fn up_to_2_0_an_increment_after_a_range_deletion_keeps_the_earlier_ones() {
    let deletion = create_range_tombstone(b"a", b"z", DeletionTime { timestamp: 2, local_deletion_time: 1 });
    let sstables = [create_increment(1, 100, i64::MIN), deletion, create_increment(3, 5, i64::MIN)]
        .map(|atom| vec![(create_partition(b"k").0, vec![atom])]);
    let list_totals = |sstables: &[Vec<Partition>], counter_tombstones_always_win| {
        let rules = ReconcileRules { is_counter_table: true, counter_tombstones_always_win, ..RULES };
        let entries = merge_node(sstables, &[], rules, MemoryLimits::default()).unwrap().into_iter();
        entries.filter_map(|entry| Some(i64::from_be_bytes(entry.cell?.3?.try_into().ok()?))).collect::<Vec<_>>()
    };
    assert_eq!(list_totals(&sstables, false), [105]);
    assert_eq!(list_totals(&sstables, true), [5]);
    assert_eq!(list_totals(&sstables[..2], false), [0; 0]);
}

#[test]
fn a_counter_from_the_future_does_not_outrank_later_increments() {
    assert_eq!(merge_counter(&[create_increment(i64::MAX, 5, i64::MIN)], false), (RULES.now_micros, Some(5)));
}

#[test]
fn the_free_space_must_cover_the_live_sstables() {
    let (directory, schema) = (tempdir().unwrap(), create_table());
    write_node(directory.path(), &[vec![create_partition(b"k")]], &[]);
    let files = NodeFiles::scan(&[directory.path().join("data")], &directory.path().join("commitlog")).unwrap();
    let mut table = PendingTable::new(&files, &schema).unwrap();
    let output = Directory::new(Arc::new(Disk), directory.path());
    check_free_space([&table], &output).unwrap();
    table.sstables[0].size = 1 << 60;
    assert!(check_free_space([&table], &output).unwrap_err().to_string().contains("needs about 1.0 EiB"));
}
