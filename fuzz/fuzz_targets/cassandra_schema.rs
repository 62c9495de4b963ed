//! A valid stored schema of each encoding, with arbitrary values in some of its cells.

#![no_main]

use std::collections::BTreeMap;

use ilion::cassandra_files::directory::NodeFiles;
use ilion::cassandra_files::node::read_node;
use ilion::db::check_family_definition;

/// A table's directory, a partition key, and lines `NAME=VALUE`. A name of several components has `:` between them,
/// and a value that starts with `[` is a frozen collection.
type Partition = (&'static str, &'static str, &'static str);

const AVRO_SCHEMA: &[Partition] = &[
    ("system/Schema", "Last Migration", "Last Migration=0000000000000000"),
    (
        "system/Schema",
        "30303030-3030-3030-3030-303030303030",
        r#"Avro/Schema={"type":"record","name":"KsDef","fields":[{"name":"name","type":"string"}]}
        ks="#,
    ),
    ("system/LocationInfo", "L", "ClusterName=a\nToken=a"),
    ("system/LocationInfo", "Ring", "a=1234\nb=5678"),
];

const THRIFT_SCHEMA: &[Partition] = &[
    ("system/schema_keyspaces", "ks", "strategy_class=SimpleStrategy\nstrategy_options={}\ndurable_writes="),
    (
        "system/schema_columnfamilies",
        "ks",
        r#"cf:type=Standard
        cf:comparator=CompositeType(Int32Type,UTF8Type)
        cf:subcomparator=BytesType
        cf:key_validator=BytesType
        cf:default_validator=BytesType
        cf:key_aliases=["k"]
        cf:column_aliases=["c"]
        cf:value_alias=
        cf:is_dense=
        cf:caching={"keys":"ALL"}
        cf:compression_parameters={}
        cf:compaction_strategy_class=LeveledCompactionStrategy
        cf:min_compaction_threshold=
        cf:dropped_columns:d=12345678"#,
    ),
    (
        "system/schema_columns",
        "ks",
        "cf:v:validator=UTF8Type\ncf:v:type=regular\ncf:v:component_index=\0\0\0\x01\ncf:v:index_type=COMPOSITES\n\
         cf:v:index_options={}\ncf:c:validator=Int32Type\ncf:c:type=clustering_key\ncf:c:component_index=",
    ),
    ("system/local", "local", "data_center=a\ntruncated_at:0000000000000000=123456789012"),
    ("system/peers", "1234", "data_center=a\ntokens:1="),
];

const CQL_SCHEMA: &[Partition] = &[
    ("system_schema/keyspaces", "ks", "replication=[class,SimpleStrategy"),
    (
        "system_schema/tables",
        "ks",
        "cf:id=0000000000000000\ncf:flags=[compound\ncf:caching=[keys,ALL\ncf:compaction=[\ncf:compression=[",
    ),
    (
        "system_schema/columns",
        "ks",
        "cf:k:kind=partition_key\ncf:k:type=int\ncf:c:kind=clustering\ncf:c:type=text\ncf:c:position=\n\
         cf:c:clustering_order=desc\ncf:v:kind=regular\ncf:v:type=map<text, int>\ncf:v:column_name_bytes=v",
    ),
    ("system_schema/dropped_columns", "ks", "cf:d:type=int\ncf:d:dropped_time=12345678"),
    ("system_schema/indexes", "ks", "cf:i:kind=COMPOSITES\ncf:i:options=[target,c"),
    ("system/local", "local", "truncated_at:0000000000000000=123456789012"),
];

libfuzzer_sys::fuzz_target!(|input: (u8, BTreeMap<u8, &[u8]>)| {
    let (encoding_index, values_by_cell_index) = input;
    let (mut data_files, mut cell_indexes) = (BTreeMap::<_, Vec<u8>>::new(), 0..);
    for (table, key, lines) in [AVRO_SCHEMA, THRIFT_SCHEMA, CQL_SCHEMA][usize::from(encoding_index % 3)] {
        let data_file = data_files.entry(table).or_default();
        data_file.extend(encode_short_bytes(key));
        data_file.extend([&i32::MAX.to_be_bytes()[..], &i64::MIN.to_be_bytes()].concat());
        for (line, cell_index) in lines.lines().zip(&mut cell_indexes) {
            let (name, value) = line.trim_start().split_once('=').unwrap();
            let value = values_by_cell_index.get(&cell_index).unwrap_or(&value.as_bytes()).to_vec();
            data_file.extend(encode_cell(table, name, value));
        }
        data_file.extend([0, 0]);
    }
    let directory = tempfile::tempdir().unwrap();
    for (table, contents) in data_files {
        let table_directory = directory.path().join(table);
        std::fs::create_dir_all(&table_directory).unwrap();
        std::fs::write(table_directory.join("la-1-big-Data.db"), contents).unwrap();
    }
    let files = NodeFiles::scan(&[directory.path().into()], &directory.path().join("commitlog")).unwrap();
    match read_node(&files) {
        Ok(node) => {
            node.list_partial_keyspaces(true);
            node.tables.iter().for_each(|table| _ = check_family_definition(&table.definition));
        }
        // The unchanged Avro record lacks fields.
        Err(error) => assert!(!values_by_cell_index.is_empty() || encoding_index % 3 == 0, "{error}"),
    }
});

fn encode_short_bytes(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&(bytes.as_ref().len() as u16).to_be_bytes(), bytes.as_ref()].concat()
}

fn encode_long_bytes(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

fn encode_cell(table: &str, name: &str, mut value: Vec<u8>) -> Vec<u8> {
    let has_plain_names = ["/Schema", "/LocationInfo", "/schema_keyspaces"].iter().any(|name| table.ends_with(name));
    let encode_component = |component| [encode_short_bytes(component), vec![0]].concat();
    let name =
        if has_plain_names { name.into() } else { name.split(':').flat_map(encode_component).collect::<Vec<_>>() };
    if let Some(items) = value.strip_prefix(b"[").filter(|_| table.starts_with("system_schema")) {
        value = [0; 4].into_iter().chain(items.split(|&byte| byte == b',').flat_map(encode_long_bytes)).collect();
    }
    [encode_short_bytes(name), vec![0; 9], encode_long_bytes(&value)].concat()
}
