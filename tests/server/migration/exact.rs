//! Expiry times and tombstones, through ilion's own calls, an export and an import from ilion.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{SystemTime, UNIX_EPOCH};

use ilion::client::arguments::ExactRows;
use ilion::client::{CallError, calls};
use ilion::db::{ExactCell, ExactEntry, ExactOutput, RangeTombstone};

use super::relay::{Relay, RelayAction};
use super::*;

const CITY: ExactCell = ExactCell {
    name: b"city",
    super_column: None,
    value: Some(b"Oslo"),
    counter: None,
    timestamp: Some(5),
    ttl: None,
    local_deletion_time: None,
};

fn get_current_second() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() as i64
}

fn write_exact(
    client: &mut ilion::client::Client,
    family: &str,
    key: &str,
    entries: &[ExactEntry<'_>],
) -> Result<(), CallError> {
    let rows = ExactRows(|output: &mut dyn ExactOutput| {
        output.start_row(key.as_bytes());
        entries.iter().for_each(|entry| output.push_entry(*entry));
        output.end_row();
    });
    client.send(calls::ilion_write_exact("Ks", family, rows, ONE))
}

fn create_range(
    start: &'static str,
    end: Option<&'static str>,
    local_deletion_time: Option<i64>,
) -> ExactEntry<'static> {
    let (start, end) = (start.as_bytes(), end.map(str::as_bytes));
    ExactEntry::RangeTombstone(RangeTombstone { start, end, timestamp: 5, local_deletion_time })
}

fn delete(super_column: Option<&str>, predicate: Option<SlicePredicate>, timestamp: i64) -> Mutation {
    Mutation::new(None, Deletion::new(timestamp, super_column.map(Vec::from), predicate))
}

#[test]
fn a_cell_and_its_index_entry_expire_at_the_given_second() {
    let server = Server::ephemeral(&["--test-controls"]);
    let (mut client, mut typed_client) = (server.client(), connect_typed_client(&server));
    for (key, seconds_left) in [("expired", -1), ("soon", 1000), ("late", 5000)] {
        let cell =
            ExactCell { ttl: Some(86_400), local_deletion_time: Some(get_current_second() + seconds_left), ..CITY };
        write_exact(&mut typed_client, "Idx", key, &[ExactEntry::Cell(cell)]).unwrap();
    }
    assert_eq!(client.get("soon".into(), path("Idx", "city"), ONE).unwrap().column.unwrap().ttl, Some(86_400));
    assert_eq!(client.in_city("Oslo").unwrap().len(), 2);
    typed_client.send(calls::ilion_advance_clock(1000)).unwrap();
    assert_eq!(rows(&server, "Idx").into_keys().collect::<Vec<_>>(), [b"late"]);
    assert_eq!(client.in_city("Oslo").unwrap().len(), 1);
    write_exact(&mut typed_client, "Idx", "late", &[create_range("", None, None)]).unwrap();
    assert_eq!(client.in_city("Oslo").unwrap().len(), 0);
}

#[test]
fn a_tombstone_is_purged_by_its_given_deletion_time() {
    let server = Server::ephemeral(&[]);
    let (mut client, mut typed_client) = (server.client(), connect_typed_client(&server));
    for (key, local_deletion_time) in [("old", Some(1_300_000_000)), ("new", Some(get_current_second() - 60))] {
        let tombstone = ExactEntry::Cell(ExactCell { value: None, local_deletion_time, ..CITY });
        write_exact(&mut typed_client, "Std", key, &[tombstone, create_range("m", Some("p"), local_deletion_time)])
            .unwrap();
    }
    assert!(server.nodetool(&["compact"]).0);
    let cells = ["old", "new"].map(|key| ["city", "m", "p"].map(|name| ("Std", key.into(), put(column(name, "v", 5)))));
    client.batch(cells.into_iter().flatten()).unwrap();
    let found = rows(&server, "Std");
    assert_eq!((names(&found[&b"old"[..]]), names(&found[&b"new"[..]])), (vec!["city", "m", "p"], vec!["p"]));
}

#[test]
fn an_invalid_entry_is_rejected_with_its_whole_call() {
    let server = Server::ephemeral(&[]);
    let (_, mut typed_client) = (server.client(), connect_typed_client(&server));
    let before = exported_text(&server);
    let cell = ExactEntry::Cell;
    for (entry, expected_cause) in [
        (cell(ExactCell { value: Some(b"\xff"), ..CITY }), "[Ks][Idx][63697479] failed validation"),
        (cell(ExactCell { name: b"", ..CITY }), "must have 1 to"),
        (cell(ExactCell { super_column: Some(b"s"), ..CITY }), "a super column cannot be given"),
        (cell(ExactCell { timestamp: None, ..CITY }), "needs a timestamp"),
        (cell(ExactCell { ttl: Some(0), ..CITY }), "must be positive"),
        (cell(ExactCell { ttl: Some(1), value: None, ..CITY }), "cannot have a ttl"),
        (cell(ExactCell { local_deletion_time: Some(1), ..CITY }), "needs a ttl"),
        (cell(ExactCell { ttl: Some(1), local_deletion_time: Some(i64::MIN), ..CITY }), "local_deletion_time must be"),
        (cell(ExactCell { counter: Some(1), ..CITY }), "a counter cannot have a value"),
        (cell(ExactCell { name: b"n", counter: Some(1), ..ExactCell::default() }), "has no counters"),
        (create_range("b", Some("b"), None), "must be after its start"),
        (create_range("", None, Some(i64::MAX)), "local_deletion_time must be"),
    ] {
        let error = write_exact(&mut typed_client, "Idx", "k", &[cell(CITY), entry]).unwrap_err();
        assert_has(&error.to_string(), expected_cause);
    }
    assert_has(
        &write_exact(&mut typed_client, "Ctr", "k", &[cell(CITY)]).unwrap_err().to_string(),
        "counter column family",
    );
    assert_eq!(exported_text(&server), before);
}

#[test]
fn the_exact_calls_need_the_permissions_of_the_table() {
    let server = Server::ephemeral(&["--users", "--grants"]);
    let mut client = super::users::log_in(&server, "cassandra", "cassandra").unwrap();
    use_schema(&mut client);
    for statement in
        [r#"CREATE USER ann WITH PASSWORD 'a'"#, r#"GRANT SELECT ON "Std" TO ann"#, r#"GRANT MODIFY ON "Idx" TO ann"#]
    {
        execute_cql(&mut client, statement);
    }
    let try_calls = |client: &mut ilion::client::Client, family: &str| {
        [
            write_exact(client, family, "k", &[ExactEntry::Cell(CITY)]).is_ok(),
            client.send(calls::ilion_scan_exact("Ks", family, None, 100, false, ONE)).is_ok(),
            client.send(calls::ilion_open_view(ilion::client::codec::List([&format!("Ks.{family}")]))).is_ok(),
        ]
    };
    let mut typed_client = connect_typed_client(&server);
    assert_eq!(try_calls(&mut typed_client, "Std"), [false; 3]);
    typed_client.login("ann", "a").unwrap();
    assert_eq!(try_calls(&mut typed_client, "Std"), [false, true, true]);
    assert_eq!(try_calls(&mut typed_client, "Idx"), [true, false, false]);
    execute_cql(&mut client, r#"REVOKE SELECT ON "Std" FROM ann"#);
    assert!(typed_client.send(calls::ilion_scan_exact("Ks", "Std", None, 100, true, ONE)).is_err());
}

/// Each row has cells at timestamp 3 beside its tombstones, which are at 2.
fn start_source_with_tombstones() -> Server {
    let server = Server::ephemeral(&[]);
    let mut client = server.client();
    client.system_add_column_family(CfDef { comparator_type: Some("DecimalType".into()), ..family("Dec") }).unwrap();
    let by_name = |name: &str| Some(SlicePredicate::new(vec![name.into()], None));
    let deletions = [
        ("Std", "row", delete(None, None, 2)),
        ("Std", "cell", delete(None, by_name("b"), 2)),
        ("Std", "range", delete(None, Some(slice("b", "c", false, 1)), 2)),
        ("Sup", "super", delete(Some("s"), None, 2)),
        ("Sup", "sub", delete(Some("s"), by_name("b"), 2)),
        ("Dec", "cell", delete(None, by_name("\0\0\0\x01\x0a"), 2)),
        ("Std", "row", put(Column { ttl: Some(5000), ..column("bb", "v", 3) })),
    ];
    client.batch(deletions.map(|(family, key, mutation)| (family, key.into(), mutation))).unwrap();
    let old_cell = ExactCell { ttl: Some(86_400), local_deletion_time: Some(get_current_second() + 777), ..CITY };
    let expired_cell = ExactCell { name: b"d", local_deletion_time: Some(get_current_second() - 5), ..old_cell };
    write_exact(&mut connect_typed_client(&server), "Std", "cell", &[old_cell, expired_cell].map(ExactEntry::Cell))
        .unwrap();
    server
}

/// Writes below the timestamp of every tombstone of [`start_source_with_tombstones`].
fn write_late_cells(server: &Server) {
    let cells = || ["a", "b", "c", "d"].map(|name| column(name, "late", 1));
    let standard =
        ["row", "cell", "range"].map(|key| cells().map(|cell| ("Std", key, put(cell)))).into_iter().flatten();
    let supers =
        ["super", "sub"].map(|key| ["s", "t"].map(|name| ("Sup", key, put_super(name, cells())))).into_iter().flatten();
    let decimals = ["\0\0\0\0\x01", "\0\0\0\0\x02"].map(|name| ("Dec", "cell", put(column(name, "late", 1))));
    let mutations = standard.chain(supers).chain(decimals);
    server.client().batch(mutations.map(|(family, key, mutation)| (family, key.into(), mutation))).unwrap();
}

#[test]
fn an_export_and_an_import_from_ilion_keep_expiry_times_and_tombstones() {
    let (source, file) = (start_source_with_tombstones(), tempfile::NamedTempFile::new().unwrap());
    let expected_text = exported_text(&source);
    std::fs::write(&file, &expected_text).unwrap();
    let targets = [file.path().to_str().unwrap(), &from(&source)].map(|argument| {
        let target = Server::ephemeral(&[]);
        assert_has(&import(&target, &[argument]), "2 cells, 7 tombstones");
        assert_eq!(exported_text(&target), expected_text);
        target
    });
    write_late_cells(&source);
    assert_eq!(names(&rows(&source, "Std")[&b"cell"[..]]), ["a", "c", "city"]);
    for target in &targets {
        write_late_cells(target);
        assert_same(&source, target);
    }
}

#[test]
fn a_resumed_import_keeps_a_tombstone_that_spans_pages() {
    let (source, target) = (Server::ephemeral(&[]), Server::ephemeral(&[]));
    let cells = (0..500).map(|index| put(column(&format!("c{index:03}"), [b'v'; 10_000], 3)));
    source
        .client()
        .batch(cells.chain([delete(None, None, 2)]).map(|mutation| ("Std", "wide".into(), mutation)))
        .unwrap();
    assert!(source.nodetool(&["flush"]).0);
    let large_page_count = AtomicUsize::new(0);
    let relay = Relay::start(&source, move |_, size| {
        if size > 500_000 && large_page_count.fetch_add(1, SeqCst) == 3 {
            RelayAction::unavailable()
        } else {
            RelayAction::Pass
        }
    });
    let arguments = ["--from", &relay.address.to_string()];
    failed_import(&target, &arguments);
    assert_has(&import(&target, &arguments), "Ks.Std: resuming");
    let late_cells = (0..500).map(|index| ("Std", "wide".into(), put(column(&format!("c{index:03}x"), "late", 1))));
    target.client().batch(late_cells).unwrap();
    assert_same(&source, &target);
}

#[test]
fn pages_shrink_to_the_reply_limit_of_an_ilion() {
    let (source, target) = (Server::ephemeral(&["--max-reply", "200KiB"]), Server::ephemeral(&[]));
    source.client().batch((0..100).map(|row| ("Std", row.to_string(), put(column("c", [b'v'; 10_000], 1))))).unwrap();
    assert_has(&import(&target, &[&from(&source)]), "Imported 100 rows");
}

#[test]
fn a_merge_applies_the_deletions_of_both_sides() {
    let (source, target) = (small_source(), Server::ephemeral(&[]));
    source.client().batch(["d", "e"].map(|name| ("Std", "k".into(), put(column(name, "v", 10))))).unwrap();
    source.client().set("Std", "row", column("c", "v", 10)).unwrap();
    import(&target, &[&from(&source)]);
    source.client().remove("k".into(), path("Std", "c"), 11, ONE).unwrap();
    target.client().remove("k".into(), path("Std", "d"), 11, ONE).unwrap();
    target.client().batch([("Std", "row".into(), delete(None, None, 11))]).unwrap();
    import(&target, &[&from(&source), "--merge"]);
    assert_eq!(rows(&target, "Std").values().flat_map(|row| names(row)).collect::<Vec<_>>(), ["e"]);

    source.client().set("Std", "k", column("d", "newer", 12)).unwrap();
    assert_has(&failed_import(&target, &[&from(&source), "--merge", "--verify-only"]), "[6b][64] is missing");
}
