//! Files from sstable2json. The fixtures are from Cassandra 1.2.19, named by family and flush.
//! The layouts of older releases are written here, after their source code.

use std::fs;
use std::sync::Arc;

use ilion::model::types::Type;
use tempfile::NamedTempFile;

use super::relay::{Relay, RelayAction};
use super::*;

const TYPED_COLUMNS: [(&str, &str, &str); 12] = [
    ("age", "LongType", "0000000000000029"),
    ("ascii", "AsciiType", "706c61696e"),
    ("blob", "BytesType", "00ff"),
    ("bool", "BooleanType", "01"),
    ("date", "DateType", "0000013bf3685800"),
    ("decimal", "DecimalType", "00000003ce"),
    ("double", "DoubleType", "416312d000000000"),
    ("float", "FloatType", "3903126f"),
    ("inet", "InetAddressType", "0a000001"),
    ("int", "Int32Type", "fffffffe"),
    ("uuid", "UUIDType", "138140001dd211b28080808080808080"),
    ("varint", "IntegerType", "0080"),
];

/// It purges no tombstone, however old the fixtures are.
fn target() -> Server {
    start_target(i32::MAX)
}

fn start_target(gc_grace_seconds: i32) -> Server {
    let define = |name, comparator: &str, is_super: bool, validator: &str| CfDef {
        comparator_type: Some(comparator.into()),
        column_type: is_super.then(|| "Super".into()),
        subcomparator_type: is_super.then(|| "UTF8Type".into()),
        default_validation_class: Some(validator.into()),
        gc_grace_seconds: Some(gc_grace_seconds),
        ..family(name)
    };
    let typed =
        TYPED_COLUMNS.map(|(name, class_name, _)| ColumnDef::new(name.into(), class_name.into(), None, None, None));
    let families = vec![
        CfDef { column_metadata: Some(typed.into()), ..define("Users", "UTF8Type", false, "UTF8Type") },
        define("Scores", "LongType", true, "UTF8Type"),
        define("Events", "CompositeType(UTF8Type,Int32Type)", false, "UTF8Type"),
        define("Hits", "UTF8Type", false, "CounterColumnType"),
        define("SuperHits", "UTF8Type", true, "CounterColumnType"),
    ];
    let server = Server::ephemeral(&[]);
    server.connect().system_add_keyspace(keyspace("Ks", 1, families)).unwrap();
    server
}

fn fixture(family: &str, flush: u8) -> String {
    format!("{}/tests/fixtures/sstable2json/{family}-{flush}.json", env!("CARGO_MANIFEST_DIR"))
}

#[track_caller]
fn import_texts(target: &Server, family: &str, texts: &[&str], in_success: bool) -> String {
    let files: Vec<_> = texts.iter().map(|_| NamedTempFile::new().unwrap()).collect();
    files.iter().zip(texts).for_each(|(file, text)| fs::write(file, text).unwrap());
    let mut command = command("import", target, &["--into", &format!("Ks.{family}")]);
    ends(command.args(files.iter().map(NamedTempFile::path)), in_success)
}

/// Each cell as `key/names=value`, with `@timestamp` unless it is a counter.
fn cells(server: &Server, family: &str) -> Vec<String> {
    let def = describe(server).unwrap().cf_defs.into_iter().find(|def| def.name == family).unwrap();
    let comparator: Type = def.comparator_type.unwrap().parse().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let value = |cell: &Column| format!("={}@{}", text(cell.value.as_ref().unwrap()), cell.timestamp.unwrap());
    let mut lines = Vec::new();
    for (key, row) in rows(server, family) {
        let mut add =
            |outer: &[u8], rest: String| lines.push(format!("{}/{}{rest}", text(&key), comparator.text(outer)));
        for item in row {
            item.column.iter().for_each(|cell| add(&cell.name, value(cell)));
            item.counter_column.iter().for_each(|cell| add(&cell.name, format!("={}", cell.value)));
            if let Some(SuperColumn { name, columns }) = item.super_column {
                columns.iter().for_each(|cell| add(&name, format!("/{}{}", text(&cell.name), value(cell))));
            }
            if let Some(CounterSuperColumn { name, columns }) = item.counter_super_column {
                columns.iter().for_each(|cell| add(&name, format!("/{}={}", text(&cell.name), cell.value)));
            }
        }
    }
    lines
}

#[test]
fn files_of_1_2_give_what_cassandra_had_in_either_order() {
    for order in [[1, 2], [2, 1]] {
        let target = target();
        for family in ["Users", "Scores", "Events", "Hits", "SuperHits"] {
            let [first, second] = order.map(|flush| fixture(family, flush));
            import(&target, &["--into", &format!("Ks.{family}"), &first, &second]);
        }
        assert_eq!(
            cells(&target, "Users")[..3],
            ["ann/empty=@1000", "ann/name=Zoë \"Z\"@1000", "bob/name=Robert@3000"]
        );
        let typed = rows(&target, "Users").remove(&b"types"[..]).unwrap();
        let values: Vec<_> = typed.into_iter().map(|item| hex::encode(item.column.unwrap().value.unwrap())).collect();
        assert_eq!(values, TYPED_COLUMNS.map(|(_, _, value)| value));
        assert_eq!(cells(&target, "Scores"), ["ann/1/a=1@1000"]);
        assert_eq!(cells(&target, "Events"), [r"ann/tue\:x:1=c@1000"]);
        assert_eq!(cells(&target, "Hits"), ["ann/once=-3", "ann/views=15"]);
        assert_eq!(cells(&target, "SuperHits"), ["ann/mon/views=5"]);
    }
}

#[test]
fn the_layouts_of_0_7_and_of_0_8_to_1_1_are_told_apart() {
    let of_0_7 = r#"{"6b": {"0000000000000010": {"deletedAt": 5, "subColumns": [["3132", "3334", 7, false],
        ["3133", "35", 5, false], ["3134", "4d2e5f00", 9, true], ["3135", "36", 9, false, 60, 1300000000]]}}}"#;
    let of_1_0 = r#"{"6b": {"16": {"deletedAt": 5, "subColumns": [["12","34",7],
        ["13","5",5], ["14","4d2e5f00",9,"d"], ["15","6",9,"e",60,1300000000]]}}}"#;
    let older = r#"{"6b": {"16": {"deletedAt": -9223372036854775808, "subColumns": [["14","x",8], ["15","x",8]]}}}"#;
    for text in [of_0_7, of_1_0] {
        let target = target();
        import_texts(&target, "Scores", &[older, text], true);
        assert_eq!(cells(&target, "Scores"), ["k/16/12=34@7"]);
    }
}

#[test]
fn expiry_and_deletion_times_are_kept() {
    let target = target();
    let expiring = fs::read_to_string(fixture("Expiring", 1)).unwrap().replace("1799268240", "2140000000");
    import_texts(&target, "Users", &[&expiring], true);
    for family in ["Users", "Scores", "Events"] {
        import(&target, &["--into", &format!("Ks.{family}"), &fixture(family, 2)]);
    }
    let exported = exported_text(&target);
    assert_has(&exported, ",19747,86400,2140000000]");
    assert_has(&exported, r#"["6f6c64",2000,1799181835],["746f6b656e",2000,1799181836]"#);
    // Two rows, a super column, a subcolumn, a range and a cell.
    assert_eq!(exported.matches(",2000,1799181835]").count(), 6);
}

#[test]
fn a_tombstone_past_its_grace_still_deletes_the_values_of_a_later_file() {
    let target = Arc::new(start_target(0));
    let compacted = Arc::downgrade(&target);
    let relay = Relay::start(&target, move |method, _| {
        assert!(method != "ilion_write_exact" || compacted.upgrade().unwrap().nodetool(&["compact"]).0);
        RelayAction::Pass
    });
    // The large value ends the first chunk.
    let newer = format!(r#"{{"6b": [["a","00000001",2,"d"], ["b","{}",1]]}}"#, "v".repeat(1 << 20));
    let files = [&newer, r#"{"6b": [["a","old",1]]}"#].map(|text| {
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        file
    });
    let arguments = ["import", "--into", "Ks.Users", "--port", &relay.address.port().to_string()];
    ends(ilion().args(arguments).args(files.iter().map(NamedTempFile::path)), true);
    assert_eq!(names(&rows(&target, "Users")[&b"k"[..]]), ["b"]);
}

#[test]
fn the_members_of_a_row_may_be_in_any_order() {
    let target = target();
    import_texts(&target, "Users", &[r#"[{"columns": [["a","v",1]], "key": "6b"}]"#], true);
    assert_eq!(cells(&target, "Users"), ["k/a=v@1"]);
}

#[test]
fn deltas_of_a_counter_add_up_and_copies_do_not() {
    let shard = |node: u8, clock: i64, count: i64| format!("{node:032x}{clock:016x}{count:016x}");
    let file = |shards: [String; 2]| format!(r#"{{"6b": [["n","00010000{}",1,"c",0]]}}"#, shards.concat());
    let [first, second] = [[shard(1, 1, 5), shard(2, 9, 100)], [shard(1, 1, 6), shard(2, 3, 700)]].map(file);
    let target = target();
    for _again in 0..2 {
        import_texts(&target, "Hits", &[&first, &second], true);
        assert_eq!(cells(&target, "Hits"), ["k/n=111"]);
    }
    assert_has(&import_texts(&target, "Hits", &[&second], false), "must be imported together");
    let same = fixture("Hits", 1);
    assert_has(&failed_import(&target, &["--into", "Ks.Hits", &same, &same]), "given twice");
    assert_eq!(cells(&target, "Hits"), ["k/n=111"]);
}

#[test]
fn a_bad_file_writes_nothing() {
    // More than a chunk, so that it would be written before the next file is read.
    let good = format!(r#"{{"6b": [["a","{}",1], ["b","v",1]]}}"#, "v".repeat(1 << 20));
    let target = target();
    for (text, cause) in [
        (r#"{"6b": [["a","v",1]"#, "EOF while parsing"),
        ("{\"6b\":\n[[\"age\",\"old\",1]]}", "the value of age: cannot parse 'old' as LongType at line 2"),
        (r#"{"key": [["a","v",1]]}"#, "the row's key"),
        (r#"{"6b": [["","00",1,"d"]]}"#, "a cell's name: it is empty"),
        (r#"{"6b": [["a","v",1,"x"]]}"#, "unknown kind"),
        (r#"{"6b": {"s": {"subColumns": []}}}"#, "the file has super columns"),
        (r#"{"6b": [["a","0000",1,"c",0]]}"#, "the file has counters"),
        ("6b\n6c\n", "not the output of sstable2json"),
    ] {
        assert_has(&import_texts(&target, "Users", &[&good, text], false), cause);
        assert_eq!(rows(&target, "Users").len(), 0);
    }
    assert_has(&import_texts(&target, "Nope", &[&good], false), "the target has no family Ks.Nope");
}
