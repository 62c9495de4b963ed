//! `ilion export`, and the import of its files.

use std::fs;

use super::relay::{Relay, RelayAction};
use super::*;

fn export(server: &Server, arguments: &[&str], in_success: bool) -> String {
    ends(&mut command("export", server, arguments), in_success)
}

#[test]
fn an_export_imports_again() {
    let (source, directory) = (varied_source(&[]), tempfile::tempdir().unwrap());
    let [plain, packed] = ["all.jsonl", "all.jsonl.gz"].map(|name| format!("{}/{name}", directory.path().display()));
    for file in [&plain, &packed] {
        export(&source, &[file], true);
        let target = Server::ephemeral(&["--partitioner", "ByteOrderedPartitioner"]);
        import(&target, &[file, "--only", "Ks.SupCtr"]);
        assert_eq!(describe(&target).unwrap().cf_defs.len(), 1);
        import(&target, &[file]);
        assert_same(&source, &target);
    }
    assert!(fs::metadata(packed).unwrap().len() < fs::metadata(plain).unwrap().len() / 2);
}

#[test]
fn the_example_in_the_guide_imports() {
    let guide = include_str!("../../../docs/moving-data.md");
    let example = guide.split_once("```json\n").unwrap().1.split_once("```").unwrap().0;
    let (file, target) = (tempfile::NamedTempFile::new().unwrap(), Server::ephemeral(&[]));
    fs::write(&file, format!("\u{feff}{}", example.replace('\n', "\r\n"))).unwrap();
    assert_has(&import(&target, &[file.path().to_str().unwrap()]), "2 cells, 1 tombstone");
    let found = rows(&target, "Users")[&b"ann"[..]].iter().map(|cell| cell.column.clone().unwrap()).collect::<Vec<_>>();
    assert_eq!(found, [column("city", "Oslo", 1_357_000_000_000_000)]);
}

#[test]
fn an_export_of_version_1_imports_whole() {
    let (_, directory) = crate::fixture::verified_copies("format-1").remove(0);
    let (source, target) = (Server::on(directory.path(), &[]), Server::ephemeral(&[]));
    import(&target, &["tests/fixtures/export-1.jsonl.gz"]);
    assert_same(&source, &target);
}

#[test]
fn a_damaged_export_writes_nothing() {
    let (whole, target) = (exported_text(&small_source()), Server::ephemeral(&[]));
    let without = |part: &str| whole.lines().filter(|line| !line.contains(part)).collect::<Vec<_>>().join("\n");
    let file = tempfile::NamedTempFile::new().unwrap();
    for (text, cause) in [
        (without("\"end\""), "is truncated"),
        (whole[..whole.len() - 5].to_owned(), "is truncated"),
        (String::new(), "is empty"),
        (without("\"counters\""), "should have 2 cells, and has 1"),
        (whole.replace("\"76\"", "\"77\""), "the checksum is wrong"),
        (whole.replace("\"version\":2", "\"version\":3"), "has version 3"),
        (whole.replace("\"key\":\"6b\"", "\"key\":\"6b\",\"super\":\"73\""), "line 4: the row does not fit Ks.Ctr"),
        (whole.replace(",10]", ",10,null,99]"), "needs a positive TTL"),
        (
            whole.replace("\"cells\":[", "\"range_tombstones\":[[\"02\",\"01\",1,1]],\"cells\":["),
            "must be after its start",
        ),
        (
            whole[..whole.rfind(",\"crc32").unwrap()].replacen("\"keyspace\":\"Ks", "\"keyspace\":\"KS", 1) + "}}",
            "has the keyspace of KS.Ctr",
        ),
        (whole.repeat(2), "more after the end"),
        ("[\n]".to_owned(), "pass --into"),
    ] {
        fs::write(&file, text).unwrap();
        assert_has(&failed_import(&target, &[file.path().to_str().unwrap()]), cause);
        assert_eq!(describe(&target), None);
    }
}

#[test]
fn a_file_is_replaced_only_on_request_and_by_a_whole_export() {
    let (source, directory) = (small_source(), tempfile::tempdir().unwrap());
    let file = format!("{}/all.jsonl", directory.path().display());
    fs::write(&file, "precious").unwrap();
    assert_has(&export(&source, &[&file], false), "--overwrite");

    let unavailable = Relay::start(&source, |method, _| {
        if method == "ilion_scan_exact" { RelayAction::unavailable() } else { RelayAction::Pass }
    });
    let port = unavailable.address.port().to_string();
    assert_has(&ends(ilion().args(["export", "--port", &port, "--overwrite", &file]), false), "too few replicas");
    assert_eq!(fs::read_to_string(&file).unwrap(), "precious");
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);

    export(&source, &[&file, "--overwrite"], true);
    assert_eq!(fs::read_to_string(&file).unwrap(), exported_text(&source));
}
