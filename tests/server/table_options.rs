//! Every entry of `TABLE_OPTIONS`, written and read through each interface that it declares.

use std::collections::BTreeMap;

use ilion::model::schema::ColumnFamilyDef;
use ilion::model::table_options::{OptionType, OptionValue, TABLE_OPTIONS, TableOption};
use ilion::protocol::thrift::table_options::{get_options, set_options};
use rustix::process::Signal;

use crate::client::*;
use crate::process::{Server, finish, ilion};

type OptionFilter = fn(&TableOption) -> bool;

const HAS_THRIFT_FIELD: OptionFilter = |option| option.thrift_id.is_some();
const HAS_CQL_NAME: OptionFilter = |option| option.cql_name.is_some();
const HAS_CLI_NAME: OptionFilter = |option| option.cli_attribute.is_some();

/// Valid values that differ from the defaults. No two numbers are equal, so swapped options are detected.
fn get_samples(filter: OptionFilter) -> Vec<(&'static TableOption, OptionValue)> {
    let mut defaults = ColumnFamilyDef::new("Ks", "Cf");
    TABLE_OPTIONS.iter().try_for_each(|option| option.validate(&mut defaults)).unwrap();
    let create_sample = |(number, option): (i32, &'static TableOption)| {
        let candidates = [
            number.to_string(),
            (f64::from(number) / 128.0).to_string(),
            "true".into(),
            "false".into(),
            "ALL".into(),
            "5a1c395e-b41f-11e5-9f22-ba0be0483c18".into(),
            "org.apache.cassandra.db.compaction.LeveledCompactionStrategy".into(),
            format!(r#"{{"key": "{number}"}}"#),
            r#"{"sstable_compression": "org.apache.cassandra.io.compress.DeflateCompressor"}"#.into(),
        ];
        let is_usable = |value: &OptionValue| {
            let mut def = defaults.clone();
            option.set_value(&mut def, value.clone());
            option.validate(&mut def).is_ok()
                && option.cli_range.as_ref().is_none_or(|range| value.is_in_range(range))
                && option.get_value_or_default(&defaults).as_ref() != Some(value)
        };
        let sample = candidates.iter().filter_map(|text| option.value_type.parse_value(text)).find(is_usable);
        (option, sample.unwrap_or_else(|| panic!("no candidate is a valid value of {}", option.name)))
    };
    (5..).zip(TABLE_OPTIONS).filter(|(_, option)| filter(option)).map(create_sample).collect()
}

/// The syntax of CQL 3 and of the cli.
fn format_literal(value: &OptionValue) -> String {
    match value {
        OptionValue::Map(_) => value.to_string().replace('"', "'"),
        _ => format!("'{value}'"),
    }
}

fn execute_cql3(client: &mut Client, statement: &str) -> CqlResult {
    client.execute_cql3_query(statement.into(), Compression::NONE, ONE).expect(statement)
}

/// Returns the command's output.
fn run_tool(server: &Server, tool: &str, arguments: &[&str]) -> String {
    let (output, _) = finish(ilion().args([tool, "--port", &server.address.port().to_string()]).args(arguments));
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Returns the output after the line that reports the connection.
fn run_cli(server: &Server, script: &str) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, script).unwrap();
    run_tool(server, "cli", &["-f", file.path().to_str().unwrap()]).split_once('\n').unwrap().1.into()
}

fn describe_table(client: &mut Client, table: &str) -> Option<CfDef> {
    client.describe_keyspace("Ks".into()).unwrap().cf_defs.into_iter().find(|def| def.name == table)
}

/// Asserts that Thrift and the system table return the sample of each option that passes `filter`.
#[track_caller]
fn assert_options(server: &Server, table: &str, filter: OptionFilter) {
    let mut client = server.connect();
    let described = describe_table(&mut client, table).map(|def| get_options(&def));
    assert_eq!(described.is_none(), table == "cql3_sparse", "{table}");
    for (option, expected) in get_samples(filter) {
        if let (Some(described), Some(_)) = (&described, option.thrift_id) {
            let actual = described.iter().find(|(other, _)| other.name == option.name).map(|(_, value)| value);
            assert_eq!(actual, Some(&expected), "{} of {table} in Thrift", option.name);
        }
        let Some(column) = option.system_column else { continue };
        let query = format!(
            "SELECT {column} FROM system.schema_columnfamilies \
             WHERE keyspace_name = 'Ks' AND columnfamily_name = '{table}'"
        );
        let expected_bytes = match expected {
            OptionValue::Bool(flag) => vec![flag.into()],
            OptionValue::Int(number) => number.to_be_bytes().into(),
            OptionValue::Double(number) => number.to_be_bytes().into(),
            OptionValue::Text(_) | OptionValue::Map(_) => expected.to_string().into(),
        };
        let actual_bytes = execute_cql3(&mut client, &query).rows.unwrap().remove(0).columns.remove(0).value;
        assert_eq!(actual_bytes, Some(expected_bytes), "{column} of {table} in the system table");
    }
}

#[test]
fn thrift_ids_and_types_match_the_idl() {
    let idl = include_str!("../../thrift/cassandra.thrift").split_once("struct CfDef {").unwrap().1;
    let fields = idl.split_once('}').unwrap().0;
    for option in TABLE_OPTIONS {
        let Some(field_id) = option.thrift_id else {
            assert!(option.cli_attribute.is_none(), "the cli cannot send {} without a Thrift field", option.name);
            continue;
        };
        let type_name = match option.value_type {
            OptionType::Bool => "bool",
            OptionType::Int => "i32",
            OptionType::Double => "double",
            OptionType::Text => "string",
            OptionType::Map => "map<string, string>",
        };
        let expected = format!("{field_id}: optional {type_name} {}", option.name);
        assert!(fields.lines().any(|line| line.trim().split(" = ").next() == Some(&expected)), "{expected}");
    }
}

#[test]
fn options_from_thrift_and_cql_survive_restart_import_and_export() {
    let directory = tempfile::tempdir().unwrap();
    let data_directory = directory.path().join("data");
    let mut source = Server::on(&data_directory, &[]);
    let mut client = source.client();

    let mut def = family("thrift");
    set_options(&mut def, get_samples(HAS_THRIFT_FIELD));
    client.system_add_column_family(def).unwrap();

    let (mut cql2_properties, mut cql3_properties) = (Vec::new(), Vec::new());
    for (option, value) in get_samples(HAS_CQL_NAME) {
        let name = option.cql_alias.or(option.cql_name).unwrap();
        cql2_properties.extend(match &value {
            OptionValue::Map(map) => map.iter().map(|(key, value)| format!("{name}:{key} = '{value}'")).collect(),
            _ => vec![format!("{name} = '{value}'")],
        });
        cql3_properties.push(format!("{} = {}", option.cql_name.unwrap(), format_literal(&value)));
    }
    let (cql2_properties, cql3_properties) = (cql2_properties.join(" AND "), cql3_properties.join(" AND "));
    let statement = format!("CREATE TABLE cql2 (KEY text PRIMARY KEY) WITH {cql2_properties}");
    client.execute_cql_query(statement.into(), Compression::NONE).unwrap();
    execute_cql3(&mut client, &format!("CREATE TABLE cql3_sparse (k int PRIMARY KEY, v int) WITH {cql3_properties}"));
    execute_cql3(&mut client, "CREATE TABLE cql3_dense (k int, c int, v int, PRIMARY KEY (k, c)) WITH COMPACT STORAGE");
    execute_cql3(&mut client, &format!("ALTER TABLE cql3_dense WITH {cql3_properties}"));
    // An update over Thrift must keep the options that have no Thrift field.
    let described = describe_table(&mut client, "cql3_dense").unwrap();
    client.system_update_column_family(described).unwrap();

    source.signal(Signal::TERM);
    let source = Server::on(&data_directory, &[]);
    let (live_target, file_target) = (Server::ephemeral(&[]), Server::ephemeral(&[]));
    let export_path = directory.path().join("export.jsonl").display().to_string();
    run_tool(&live_target, "import", &[&format!("--from={}", source.address)]);
    run_tool(&source, "export", &[&export_path]);
    run_tool(&file_target, "import", &[&export_path]);
    for server in [&source, &live_target, &file_target] {
        assert_options(server, "thrift", HAS_THRIFT_FIELD);
        for table in ["cql2", "cql3_sparse", "cql3_dense"] {
            assert_options(server, table, HAS_CQL_NAME);
        }
    }
}

#[test]
fn cli_sets_shows_and_documents_options() {
    let (source, target) = (Server::ephemeral(&[]), Server::ephemeral(&[]));
    let samples = get_samples(HAS_CLI_NAME);
    let get_name = |option: &TableOption| option.cli_attribute.unwrap().1;
    let attributes = samples.iter().map(|(option, value)| format!("{} = {}", get_name(option), format_literal(value)));
    let attributes = attributes.collect::<Vec<_>>().join(" and ");
    run_cli(&source, &format!("create keyspace Ks; use Ks; create column family shell with {attributes};"));
    run_cli(&target, &run_cli(&source, "show schema Ks;"));
    assert_options(&source, "shell", HAS_CLI_NAME);
    assert_options(&target, "shell", HAS_CLI_NAME);

    let (description, help) = (run_cli(&source, "describe Ks;"), run_cli(&source, "help create column family;"));
    for (option, value) in samples {
        assert!(help.split([' ', ',', '\n']).any(|word| word == get_name(option)), "{}: {help}", option.name);
        let Some((_, label)) = option.describe_label else { continue };
        let expected = match value.clone() {
            OptionValue::Map(mut map) => map.pop_first().map(|(key, value)| format!("\n        {key}: {value}")),
            _ => None,
        };
        let expected = format!("  {label}:{}", expected.unwrap_or_else(|| format!(" {value}")));
        assert!(description.contains(&expected), "{expected}: {description}");
    }
}

#[test]
fn a_default_ttl_applies_unless_a_write_has_its_own_and_import_keeps_both() {
    let (source, target) = (Server::ephemeral(&[]), Server::ephemeral(&[]));
    let mut client = source.client();
    client.set("Std", "k", column("earlier", "v", 1)).unwrap();
    execute_cql3(&mut client, r#"ALTER TABLE "Std" WITH default_time_to_live = 5000"#);
    client.set("Std", "k", column("thrift", "v", 1)).unwrap();
    for (name, using) in [("cql", ""), ("own", "USING TTL 9000"), ("zero", "USING TTL 0")] {
        let statement = format!("UPDATE Std {using} SET '{}' = '00' WHERE KEY = '6b'", hex::encode(name));
        client.execute_cql_query(statement.into(), Compression::NONE).unwrap();
    }
    execute_cql3(&mut client, "CREATE TABLE sparse (k int PRIMARY KEY, v int) WITH default_time_to_live = 5000");
    execute_cql3(&mut client, "INSERT INTO sparse (k, v) VALUES (1, 1)");
    execute_cql3(&mut client, "INSERT INTO sparse (k, v) VALUES (2, 1) USING TTL 0");
    run_tool(&target, "import", &[&format!("--from={}", source.address)]);

    for server in [&source, &target] {
        let mut client = server.connect();
        client.set_keyspace("Ks".into()).unwrap();
        // In thousands of seconds, rounded up.
        let mut read_ttls = |query: &str| -> Vec<_> {
            let rows = execute_cql3(&mut client, query).rows.unwrap().into_iter();
            let values = rows.map(|mut row| row.columns.remove(0).value.filter(|value| !value.is_empty()));
            values
                .map(|value| value.map(|value| u32::from_be_bytes(value.try_into().unwrap()).div_ceil(1000)))
                .collect()
        };
        assert_eq!(read_ttls(r#"SELECT ttl(value) FROM "Std""#), [Some(5), None, Some(9), Some(5), None]);
        assert_eq!(read_ttls("SELECT ttl(v) FROM sparse WHERE k IN (1, 2)"), [Some(5), None]);
    }
    for statement in [
        "ALTER TABLE sparse WITH default_time_to_live = -1",
        "CREATE TABLE totals (k int PRIMARY KEY, n counter) WITH default_time_to_live = 1",
    ] {
        assert!(client.execute_cql3_query(statement.into(), Compression::NONE, ONE).is_err(), "{statement}");
    }
}

#[test]
fn cql2_discards_obsolete_options() {
    let server = Server::ephemeral(&[]);
    let mut client = server.client();
    let before = describe_table(&mut client, "Std");
    for (option, value) in get_samples(|option| option.is_ignored_by_cql2) {
        let statement = format!("ALTER TABLE Std WITH {} = '{value}'", option.name);
        client.execute_cql_query(statement.into(), Compression::NONE).expect(option.name);
    }
    assert_eq!(describe_table(&mut client, "Std"), before);
}

#[test]
fn the_options_of_3_11_are_accepted_and_echoed_by_each_interface() {
    let server = Server::ephemeral(&[]);
    let mut client = server.connect();
    client.system_add_keyspace(keyspace("Ks", 1, Vec::new())).unwrap();
    client.set_keyspace("Ks".into()).unwrap();
    let samples = [
        r#"{"chunk_length_in_kb":"16","class":"org.apache.cassandra.io.compress.LZ4Compressor","lz4_compressor_type":"high"}"#,
        r#"{"enabled":"false"}"#,
    ];
    for (number, json) in samples.into_iter().enumerate() {
        let expected: BTreeMap<String, String> = serde_json::from_str(json).unwrap();
        let literal = json.replace('"', "'").replace("org.apache.cassandra.io.compress.", "");
        execute_cql3(
            &mut client,
            &format!(
                "CREATE TABLE cql{number} (k int PRIMARY KEY, v int) WITH COMPACT STORAGE AND compression = {literal} \
                 AND cdc = false AND extensions = {{}} AND ID = '5a1c395e-b41f-11e5-9f22-ba0be0483c1{number}' \
                 AND compaction = {{'class': 'TimeWindowCompactionStrategy', 'compaction_window_unit': 'DAYS'}}"
            ),
        );
        run_cli(&server, &format!("use Ks; create column family cli{number} with compression_options = {literal};"));
        let compression_options = Some(expected.clone());
        client.system_add_column_family(CfDef { compression_options, ..family(&format!("thrift{number}")) }).unwrap();
        for interface in ["cql", "cli", "thrift"] {
            let def = describe_table(&mut client, &format!("{interface}{number}")).unwrap();
            assert_eq!(def.compression_options.as_ref(), Some(&expected), "{interface}");
        }
    }
}

#[test]
fn a_trigger_or_a_custom_index_in_a_thrift_definition_is_refused_by_name() {
    let server = Server::ephemeral(&[]);
    let mut client = server.connect();
    client.system_add_keyspace(keyspace("Ks", 1, Vec::new())).unwrap();
    client.set_keyspace("Ks".into()).unwrap();
    let triggers = Some(vec![TriggerDef::new("audit".into(), [("class".into(), "Audit".into())].into())]);
    let column_metadata = Some(vec![ColumnDef::new("v".into(), "UTF8Type".into(), IndexType::CUSTOM, None, None)]);
    for (def, feature) in
        [(CfDef { triggers, ..family("Cf") }, "triggers"), (CfDef { column_metadata, ..family("Cf") }, "SASI")]
    {
        assert!(get_rejection(client.system_add_column_family(def)).contains(feature), "{feature}");
    }
    client.system_add_column_family(CfDef { triggers: Some(Vec::new()), ..family("Cf") }).unwrap();
}
