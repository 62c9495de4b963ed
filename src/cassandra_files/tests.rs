//! The cases that no recorded data directory has: leftovers of a crash, and corruption.

use std::path::Path;

use tempfile::tempdir;

use super::commit_log::{ReplayFilter, replay_commit_log};
use super::directory::NodeFiles;
use super::partition::*;
use super::sstable::{Descriptor, open_sstable};
use super::table::TableSchema;
use super::test_files::*;
use super::{Error, Result};
use crate::model::ordered::SmallBytes;
use crate::model::types::{Type, composite};

fn read_sstable(path: &Path) -> Result<Vec<Partition>> {
    let (mut reader, mut partitions) = (open_sstable(&Descriptor::from_path(path)?, &create_table())?, Vec::new());
    while let Some(header) = reader.read_partition_header()? {
        partitions.push((header, std::iter::from_fn(|| reader.read_atom().transpose()).collect::<Result<_>>()?));
    }
    Ok(partitions)
}

fn create_sample_partitions() -> Vec<Partition> {
    let deletion = DeletionTime { timestamp: 5, local_deletion_time: 1_400_000_000 };
    let atoms = vec![
        create_cell(b"a", -1, CellValue::Live(Vec::new())),
        create_cell(b"b", 7, CellValue::Expiring { value: b"v".into(), ttl: 60, expiration_time: 1_400_000_060 }),
        create_range_tombstone(b"c", b"e", deletion),
        create_cell(b"d", 8, CellValue::Tombstone { local_deletion_time: 1_400_000_001 }),
    ];
    vec![(PartitionHeader { key: b"1".into(), deletion: Some(deletion) }, atoms), create_partition(b"2")]
}

/// Scans `directory/data`, `directory/more-data` and `directory/commitlog`.
fn scan_node(directory: &Path) -> Result<NodeFiles> {
    NodeFiles::scan(&[directory.join("data"), directory.join("more-data")], &directory.join("commitlog"))
}

fn list_live_generations(directory: &Path, table: &TableSchema) -> Vec<u64> {
    let sstables = scan_node(directory).unwrap().find_live_sstables(table).unwrap();
    sstables.iter().map(|sstable| sstable.descriptor.generation).collect()
}

/// Writes an SSTable of version `ic` or `jb` with its statistics.
fn write_sstable(directory: &Path, version: &str, generation: u32, flushed_offset: i32, ancestors: &[u32]) {
    let mut statistics = [&[0; 8][..], &1_i64.to_be_bytes(), &flushed_offset.to_be_bytes()].concat();
    statistics.extend(vec![0; if version == "jb" { 36 } else { 24 }]);
    statistics.extend(encode_short_bytes(b"Murmur3Partitioner"));
    statistics.extend([ancestors.len() as u32].iter().chain(ancestors).flat_map(|number| number.to_be_bytes()));
    let prefix = format!("data/ks/cf/ks-cf-{version}-{generation}");
    write_file(directory, &format!("{prefix}-Statistics.db"), &statistics);
    write_file(directory, &format!("{prefix}-Data.db"), &encode_data_file(version, &[create_partition(b"k")]));
}

/// Returns the keys of the replayed updates, and whether the log has a torn tail.
fn replay_keys(directory: &Path, table: &TableSchema) -> Result<(Vec<u8>, bool)> {
    let (files, mut keys) = (scan_node(directory)?, Vec::new());
    let filter = ReplayFilter::new(table, &files.find_live_sstables(table)?, &files.segments);
    let torn_tail =
        replay_commit_log::<Error>(&files.segments, std::slice::from_ref(table), &[filter], |update, _, _| {
            keys.extend(update.header.key);
            Ok(())
        })?;
    Ok((keys, torn_tail.is_some()))
}

fn encode_log(keys: &[u8]) -> Vec<u8> {
    keys.iter().flat_map(|&key| encode_log_entry(3, &encode_mutation(&create_partition(&[key])))).collect()
}

#[test]
fn every_partition_layout_is_read() {
    let (directory, partitions) = (tempdir().unwrap(), create_sample_partitions());
    for version in ["f", "hd", "ia", "ic", "ja", "ka"] {
        let name = format!("ks-cf-{version}-1-Data.db");
        let path = write_file(directory.path(), &name, &encode_data_file(version, &partitions));
        assert_eq!(read_sstable(&path).unwrap(), partitions, "{version}");
    }
}

#[test]
fn a_data_file_that_ends_inside_a_partition_is_corrupt() {
    let directory = tempdir().unwrap();
    for version in ["f", "ic", "jb"] {
        let contents = encode_data_file(version, &create_sample_partitions()[..1]);
        for length in 1..contents.len() {
            let path = write_file(directory.path(), &format!("ks-cf-{version}-1-Data.db"), &contents[..length]);
            assert!(matches!(read_sstable(&path), Err(Error::Corruption { .. })), "{version}, {length} bytes");
        }
    }
}

#[test]
fn each_checksum_detects_every_changed_byte() {
    let contents = encode_data_file("jb", &create_sample_partitions());
    let (length, crc32) = (contents.len() as u64, crc32fast::hash(&contents).to_be_bytes());
    let block = lz4_flex::block::compress_prepend_size(&contents);
    let compression_info = [
        &encode_short_bytes(b"LZ4Compressor")[..],
        &[0, 0, 0, 0, 0, 1, 0, 0],
        &length.to_be_bytes(),
        &1_u32.to_be_bytes(),
        &[0; 8],
    ];
    let adler32 = |bytes: &[u8]| simd_adler32::adler32(&bytes);
    let cases = [
        (
            "jb",
            contents.clone(),
            "Digest.sha1",
            hex::encode(<sha1::Sha1 as sha1::Digest>::digest(&contents)).into_bytes(),
        ),
        ("ka", contents.clone(), "Digest.sha1", adler32(&contents).to_string().into_bytes()),
        ("jb", contents.clone(), "CRC.db", [[0, 1, 0, 0], crc32].concat()),
        ("ka", contents.clone(), "CRC.db", [[0, 1, 0, 0], adler32(&contents).to_be_bytes()].concat()),
        ("jb", [&block[..], &adler32(&block).to_be_bytes()].concat(), "CompressionInfo.db", compression_info.concat()),
    ];
    for (version, data, component, component_contents) in cases {
        let directory = tempdir().unwrap();
        write_file(directory.path(), &format!("ks-cf-{version}-1-{component}"), &component_contents);
        let read_data =
            |data: &[u8]| read_sstable(&write_file(directory.path(), &format!("ks-cf-{version}-1-Data.db"), data));
        assert_eq!(read_data(&data).unwrap(), create_sample_partitions());
        for offset in 0..data.len() {
            let mut changed = data.clone();
            changed[offset] ^= 0x40;
            let message = read_data(&changed).unwrap_err().to_string();
            assert!(message.contains("-1-Data.db is corrupt at offset"), "{version} {component}: {message}");
        }
    }
}

#[test]
fn only_complete_sstables_of_the_current_table_are_live() {
    let directory = tempdir().unwrap();
    let current = format!("ks/cf-{}", TABLE_ID.simple());
    for name in [
        format!("data/{current}/ks-cf-ka-1-Data.db"),
        format!("more-data/{current}/la-2-big-Data.db"),
        format!("data/{current}/ks-cf-tmp-ka-3-Data.db"),
        format!("data/{current}/tmplink-la-4-big-Data.db"),
        format!("data/{current}/ks-cf.by_age-ka-5-Data.db"),
        format!("data/{current}/.by_age/la-6-big-Data.db"),
        format!("data/{current}/snapshots/old/la-7-big-Data.db"),
        format!("data/{current}/backups/la-8-big-Data.db"),
        format!("data/{current}/ks-cf-ic-9-Data.db"),
        format!("data/{current}/ks-cf-ic-9-Compacted"),
        format!("data/{current}/ks-cf-ka-10-Data.db"),
        format!("data/ks/cf-{}/la-11-big-Data.db", "0".repeat(32)),
    ] {
        write_file(directory.path(), &name, b"data");
    }
    write_file(directory.path(), &format!("data/{current}/1.lockfile"), b"/moved/ks/cf/ks-cf-ka-10\n");
    assert_eq!(list_live_generations(directory.path(), &create_table()), [1, 2]);
}

#[test]
fn an_empty_data_file_is_corrupt_if_its_index_has_rows() {
    let directory = tempdir().unwrap();
    write_file(directory.path(), "data/ks/cf/ks-cf-jb-1-Data.db", &[]);
    assert_eq!(list_live_generations(directory.path(), &create_table()), [0; 0]);
    write_file(directory.path(), "data/ks/cf/ks-cf-jb-1-Index.db", &[0]);
    let result = scan_node(directory.path()).unwrap().find_live_sstables(&create_table());
    assert!(matches!(result, Err(Error::Corruption { .. })));
}

#[test]
fn a_file_that_is_read_ahead_gives_its_partitions_and_its_errors() {
    let directory = tempdir().unwrap();
    let partitions: Vec<_> = (0..40_000_u32).map(|number| create_partition(&number.to_be_bytes())).collect();
    let path = write_file(directory.path(), "ks-cf-jb-1-Data.db", &encode_data_file("jb", &partitions));
    assert!(read_sstable(&path).unwrap() == partitions);
    write_file(directory.path(), "ks-cf-jb-1-Digest.crc32", b"1");
    assert!(matches!(read_sstable(&path), Err(Error::Corruption { .. })));
}

#[test]
fn an_unknown_version_or_file_name_is_rejected() {
    for name in
        ["data/ks/cf/na-1-big-Data.db", "data/ks/cf-d-1-Data.db", "data/ks/x-Data.db", "commitlog/CommitLog-7-1.log"]
    {
        let directory = tempdir().unwrap();
        write_file(directory.path(), name, b"data");
        assert!(scan_node(directory.path()).unwrap_err().to_string().contains(name));
    }
}

#[test]
fn a_compaction_keeps_its_inputs_until_it_is_finished() {
    let directory = tempdir().unwrap();
    for (generation, ancestors) in [(1, &[][..]), (2, &[]), (3, &[1, 2])] {
        write_sstable(directory.path(), "jb", generation, 0, ancestors);
    }
    assert_eq!(list_live_generations(directory.path(), &create_table()), [3]);

    let create_column = |components: &[&[u8]], value: &[u8]| {
        let mut name = SmallBytes::new();
        components.iter().for_each(|component| composite::push(&mut name, component).unwrap());
        create_cell(&name, 1, CellValue::Live(value.into()))
    };
    let cells = vec![
        create_column(&[b"columnfamily_name"], b"cf"),
        create_column(&[b"inputs", &[0, 0, 0, 1]], b""),
        create_column(&[b"inputs", &[0, 0, 0, 2]], b""),
        create_column(&[b"keyspace_name"], b"ks"),
    ];
    let contents = encode_data_file("jb", &[(create_partition(b"task").0, cells)]);
    write_file(
        directory.path(),
        "data/system/compactions_in_progress/system-compactions_in_progress-jb-1-Data.db",
        &contents,
    );
    assert_eq!(list_live_generations(directory.path(), &create_table()), [1, 2]);
}

#[test]
fn before_2_0_only_counter_tables_drop_compacted_ancestors() {
    let (directory, mut table) = (tempdir().unwrap(), create_table());
    write_sstable(directory.path(), "ic", 1, 0, &[]);
    write_sstable(directory.path(), "ic", 2, 0, &[1]);
    assert_eq!(list_live_generations(directory.path(), &table), [1, 2]);
    table.definition.default_validator = Type::Counter;
    assert_eq!(list_live_generations(directory.path(), &table), [2]);
}

#[test]
fn flushed_and_truncated_entries_are_not_replayed() {
    let (directory, mut table) = (tempdir().unwrap(), create_table());
    let entry_length = encode_log(b"a").len() as i32;
    write_file(directory.path(), "commitlog/CommitLog-3-1.log", &encode_log(b"abc"));
    write_file(directory.path(), "commitlog/CommitLog-3-2.log", &encode_log(b"d"));
    write_file(directory.path(), "commitlog/CommitLog-3-3.log", &[vec![0; 4], encode_log(b"z")].concat());
    assert_eq!(replay_keys(directory.path(), &table).unwrap(), (b"abcd".into(), false));
    write_sstable(directory.path(), "jb", 1, entry_length, &[]);
    assert_eq!(replay_keys(directory.path(), &table).unwrap().0, b"bcd");
    let position = ReplayPosition { segment_id: 1, offset: 2 * entry_length };
    table.truncation = Some(position);
    assert_eq!(replay_keys(directory.path(), &table).unwrap().0, b"cd");
}

#[test]
fn a_torn_tail_is_tolerated_but_an_earlier_changed_byte_is_not() {
    let (directory, log) = (tempdir().unwrap(), encode_log(b"ab"));
    let replay_log = |log: &[u8]| {
        write_file(directory.path(), "commitlog/CommitLog-3-1.log", log);
        replay_keys(directory.path(), &create_table())
    };
    for length in log.len() / 2 + 4..log.len() {
        assert_eq!(replay_log(&log[..length]).unwrap(), (b"a".into(), true));
    }
    for offset in 0..log.len() / 2 {
        let mut changed = log.clone();
        changed[offset] ^= 0x80;
        assert!(matches!(replay_log(&changed), Err(Error::Corruption { offset: 0, .. })), "offset {offset}");
    }
}

#[test]
fn an_update_of_a_dropped_super_column_family_does_not_hide_the_next_update() {
    let (directory, cell) = (tempdir().unwrap(), encode_atom(&create_partition(b"k").1[0]));
    let encode_update = |id: [u8; 16], column: &[u8]| {
        [&[1][..], &id, &encode_deletion(None), &[0, 0, 0, 0, 0, 0, 0, 1], column].concat()
    };
    let super_column = [encode_short_bytes(b"super"), encode_deletion(None), vec![0, 0, 0, 1], cell.clone()].concat();
    let mutation = [
        encode_short_bytes(b"ks"),
        encode_short_bytes(b"k"),
        vec![0, 0, 0, 2],
        encode_update([9; 16], &super_column),
        encode_update(TABLE_ID.into_bytes(), &cell),
    ];
    write_file(directory.path(), "commitlog/CommitLog-2-1.log", &encode_log_entry(2, &mutation.concat()));
    assert_eq!(replay_keys(directory.path(), &create_table()).unwrap().0, b"k");
}
