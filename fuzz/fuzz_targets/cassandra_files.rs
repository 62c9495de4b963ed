//! Arbitrary bytes for each reader of Cassandra's files. It may fail, but not panic, hang or exhaust memory.

#![no_main]

use std::path::Path;

use ilion::cassandra_files::commit_log::{Segment, decode_payload};
use ilion::cassandra_files::counter::CounterContext;
use ilion::cassandra_files::directory::NodeFiles;
use ilion::cassandra_files::input::DataInput;
use ilion::cassandra_files::node::decode_avro;
use ilion::cassandra_files::partition::PartitionReader;
use ilion::cassandra_files::sstable::{Descriptor, open_sstable, read_statistics};
use ilion::cassandra_files::table::TableSchema;
use ilion::cassandra_files::unfiltered::{RowSchema, UnfilteredReader};
use ilion::cassandra_files::{Error, Result};
use ilion::model::schema::ColumnFamilyDef;
use ilion::model::types::Type;

const SSTABLE_VERSIONS: [&str; 9] = ["f", "g", "hd", "hf", "ic", "jb", "ka", "la", "md"];
const METADATA_COMPONENTS: [&str; 5] = ["Statistics.db", "CompressionInfo.db", "CRC.db", "Digest.sha1", "Digest.crc32"];

libfuzzer_sys::fuzz_target!(|input: ([u8; 3], &[u8], &[u8])| {
    let ([reader_index, version_index, layout_index], metadata, data) = input;
    _ = run_reader(reader_index, version_index, &create_table(layout_index), metadata, data);
});

/// Returns a standard, super, counter or CQL table whose IDs are zero.
fn create_table(layout_index: u8) -> TableSchema {
    let mut table = TableSchema::new(ColumnFamilyDef::new("Ks", "Cf"));
    match layout_index % 4 {
        0 => table.definition.comparator = Type::Integer,
        1 => table.definition.subcomparator = Some(Type::Long),
        2 => table.definition.default_validator = Type::Counter,
        _ => table.definition.storage = Some(1).into(),
    }
    let column_classes = [(vec![], "MapType(LongType,BytesType)".into()), (vec![0], "Int32Type".into())].into();
    let clustering_classes = vec!["BytesType".into()];
    table.row_schema = Some(RowSchema { is_compound: layout_index > 127, clustering_classes, column_classes });
    (table.id, table.legacy_id) = (Some(Default::default()), Some(0));
    table
}

fn run_reader(reader_index: u8, version_index: u8, table: &TableSchema, metadata: &[u8], data: &[u8]) -> Result<()> {
    let create_input = |bytes: &[u8]| DataInput::from_bytes(Path::new("input").into(), 0, bytes.into());
    let log_version = u32::from(version_index % 6 + 1);
    match reader_index % 12 {
        component_index @ 0..5 => {
            let directory = tempfile::tempdir().unwrap();
            let version = SSTABLE_VERSIONS[usize::from(version_index) % SSTABLE_VERSIONS.len()];
            let descriptor = Descriptor::from_path(&directory.path().join(format!("Ks-Cf-{version}-1-Data.db")))?;
            std::fs::write(descriptor.get_data_path(), data).unwrap();
            let component = METADATA_COMPONENTS[usize::from(component_index)];
            std::fs::write(descriptor.get_component_path(component), metadata).unwrap();
            _ = read_statistics(&descriptor);
            read_partitions(&mut *open_sstable(&descriptor, table)?)
        }
        5 => read_partitions(&mut UnfilteredReader::new(&mut create_input(metadata), create_input(data), table)?),
        6 => {
            let directory = tempfile::tempdir().unwrap();
            let segment = Segment { path: directory.path().join("segment").into(), id: 0, version: log_version };
            std::fs::write(&segment.path, data).unwrap();
            std::fs::write(segment.path.with_extension("header"), metadata).unwrap();
            segment.read_dirty_offsets();
            segment.read_frames::<Error>(&mut |_| Ok(()))
        }
        7 => decode_payload(&mut create_input(data), log_version, std::slice::from_ref(table)).map(drop),
        8 => {
            let contexts = CounterContext::parse(metadata).zip(CounterContext::parse(data));
            contexts.into_iter().for_each(|(mut context, other)| context.merge(&other));
            Ok(())
        }
        9 => Descriptor::from_path(&Path::new("Ks/Cf").join(&*String::from_utf8_lossy(data))).map(drop),
        10 => {
            let directory = tempfile::tempdir().unwrap();
            let table_directory = directory.path().join("Ks/Cf");
            std::fs::create_dir_all(&table_directory).unwrap();
            for (name, contents) in [("md-1-big-Data.db", &[0][..]), ("md_txn_1.log", data), ("1.lockfile", metadata)] {
                std::fs::write(table_directory.join(name), contents).unwrap();
            }
            NodeFiles::scan(&[directory.path().into()], &table_directory)?.find_live_sstables(table).map(drop)
        }
        _ => {
            _ = String::from_utf8_lossy(metadata).parse().map(|schema| decode_avro(&schema, data));
            Ok(())
        }
    }
}

fn read_partitions(reader: &mut dyn PartitionReader) -> Result<()> {
    while reader.read_partition_header()?.is_some() {
        while reader.read_atom()?.is_some() {}
    }
    Ok(())
}
