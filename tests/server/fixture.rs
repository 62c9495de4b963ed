//! Data directories written by earlier releases open whole.
//!
//! Each was made by [`write_sample`], so that function must not change. For a new format, add a
//! fixture with `NEW_FIXTURE=tests/fixtures/format-N cargo test write_a_fixture -- --ignored`.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::client::*;
use crate::faults::read_directory_tree;
use crate::process::{Server, run};

/// Comparators, and names that show their encodings and spellings.
const TYPES: [(&str, &[&[u8]]); 9] = [
    ("LongType", &[&[0xff; 8], &[0, 0, 0, 0, 0, 0, 1, 0]]),
    ("IntegerType", &[&[0, 0, 5], &[0x80], &[1; 130]]),
    ("DecimalType", &[&[0, 0, 0, 1, 10], &[0, 0, 0, 0, 0xf0]]),
    ("FloatType", &[&[0xff, 0xc0, 0, 1], &[0x80, 0, 0, 0], &[0x3f, 0x80, 0, 0]]),
    ("TimeUUIDType", &[b"012345\x1789abcdef\x80", b"112345\x1089abcdefg"]),
    ("UUIDType", &[b"012345\x1789abcdefg", b"012345\x4789abcdefg"]),
    ("LexicalUUIDType", &[b"\x80123456789abcdef", b"01234567\x809abcdef"]),
    ("CompositeType(UTF8Type,ReversedType(Int32Type))", &[b"\0\x01a\0\0\x04\0\0\0\x01\0", b"\0\x01a\x01"]),
    ("DynamicCompositeType(s=>UTF8Type)", &[b"\x80s\0\x01a\0", b"\0\x09BytesType\0\x01\0\0"]),
];

/// Leaves tables, a snapshot, and a log to replay.
fn write_sample(server: &Server) {
    let mut client = server.client();
    for (number, (comparator, names)) in TYPES.into_iter().enumerate() {
        let family_name = format!("Type{number}");
        client
            .system_add_column_family(CfDef { comparator_type: Some(comparator.into()), ..family(&family_name) })
            .unwrap();
        for name in names {
            client.set(&family_name, "k", Column { name: name.to_vec(), ..column("", "v", 1) }).unwrap();
        }
    }
    for round in 1..=3 {
        let subcolumns = (0..400).map(|name| column(&format!("Score_{name}"), "v".repeat(name % 40), round)).collect();
        let map =
            ColumnOrSuperColumn::new(None, SuperColumn::new(format!("Map\0{round}").into(), subcolumns), None, None);
        let delete = |super_column: Option<&str>, predicate| {
            Mutation::new(None, Deletion::new(round, super_column.map(Vec::from), predicate))
        };
        let mut batch = vec![
            ("Sup", "wide".into(), Mutation::new(map, None)),
            (
                "Sup",
                "wide".into(),
                delete(Some("Map\x001"), Some(slice(&format!("Score_{round}"), &format!("Score_{round}5"), false, 1))),
            ),
            ("Std", "ttl".into(), put(Column { ttl: Some(630_720_000), ..column(&round.to_string(), "v", round) })),
            ("Std", (round - 1).to_string(), delete(None, None)),
            ("Std", "5".into(), delete(None, Some(SlicePredicate::new(vec![b"1".into()], None)))),
            ("Ctr", "k".into(), increment("c", round)),
            ("Idx", "mover".into(), put(column("city", format!("city {round}"), round))),
        ];
        batch.extend((0..100).map(|row| ("Std", row.to_string(), put(column(&round.to_string(), row.to_string(), 1)))));
        client.batch(batch).unwrap();
        match round {
            1 => assert!(server.nodetool(&["snapshot", "Ks", "--column-family", "Ctr", "-t", "early"]).0),
            2 => assert!(server.nodetool(&["flush"]).0),
            _ => {}
        }
    }
}

/// The schema, every row by scan and by key, every name by name, and the index.
fn read_everything(server: &Server) -> impl PartialEq + use<> {
    let mut client = server.client();
    let schema = client.describe_keyspace("Ks".into()).unwrap();
    let mut rows = Vec::new();
    for def in &schema.cf_defs {
        for row in client.get_range_slices(parent(&def.name), all(), all_keys(), ONE).unwrap() {
            let names =
                row.columns.iter().filter_map(|item| Some(item.column.as_ref()?.name.clone())).collect::<Vec<_>>();
            let by_name =
                client.get_count(row.key.clone(), parent(&def.name), SlicePredicate::new(names.clone(), None), ONE);
            assert_eq!(by_name.unwrap() as usize, names.len());
            assert!(client.get_slice(row.key.clone(), parent(&def.name), all(), ONE).unwrap() == row.columns);
            rows.push(row);
        }
    }
    assert!(rows.len() > 100);
    (schema, rows, [1, 2, 3].map(|round| client.in_city(&format!("city {round}")).unwrap()))
}

/// Of the fixtures whose names start so.
pub fn verified_copies(prefix: &str) -> Vec<(PathBuf, TempDir)> {
    let copy = |fixture: PathBuf| {
        let copy = tempfile::tempdir().unwrap();
        for (path, bytes) in read_directory_tree(&fixture) {
            let target = copy.path().join(path.strip_prefix(&fixture).unwrap());
            if path.is_dir() { fs::create_dir(target) } else { fs::write(target, bytes) }.unwrap();
        }
        assert!(run(&["verify", copy.path().to_str().unwrap()]).0.status.success());
        (fixture, copy)
    };
    let all = fs::read_dir("tests/fixtures").unwrap().map(Result::unwrap);
    let selected = all.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    let copies: Vec<_> = selected.map(|entry| copy(entry.path())).collect();
    assert!(!copies.is_empty());
    copies
}

#[test]
fn every_format_opens_whole() {
    let fresh = Server::ephemeral(&[]);
    write_sample(&fresh);
    for (fixture, copy) in verified_copies("format-") {
        let server = Server::on(copy.path(), &[]);
        assert!(read_everything(&server) == read_everything(&fresh), "{}", fixture.display());
        assert!(server.nodetool(&["restoresnapshot", "early"]).0);
        assert_eq!(server.client().value("Ctr", "k", "c").unwrap(), "1");
    }
}

#[test]
#[ignore = "writes a new fixture"]
fn write_a_fixture() {
    if let Ok(path) = std::env::var("NEW_FIXTURE") {
        assert!(!Path::new(&path).exists());
        write_sample(&Server::on(Path::new(&path), &[]));
    }
}
