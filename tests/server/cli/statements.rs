use std::time::{SystemTime, UNIX_EPOCH};

use super::{USERS, feed, succeed};
use crate::client::*;
use crate::process::Server;

#[test]
fn a_tutorial_for_super_columns_runs() {
    let server = Server::ephemeral(&["--cluster-name", "Games"]);
    let command_output = succeed(
        &server,
        "show cluster name; create keyspace testdb; use testdb;
         create column family col1 with column_type = 'Super' and comparator = AsciiType
           and subcomparator = AsciiType and default_validation_class = AsciiType;
         update column family col1 with rows_cached=5000; update column family col1 with keys_cached=2000;
         set col1[1234][Map][Score_100]=100; set COL1[1234][Map][Score_1]=7 with ttl = 99; set col1[1234][Z][a]=b;
         get col1[1234][Map] limit 1; count col1[1234]; count col1[1234][Z];
         del col1[1234][Z]; get col1[1234][Z][a]; list col1 limit 1000; describe col1;",
    );
    assert_eq!(
        command_output.cells(),
        [
            "=> (name=Score_1, value=7, ttl=99)",
            "RowKey: 1234",
            "=> (super_column=Map,",
            "     (name=Score_1, value=7, ttl=99)",
            "     (name=Score_100, value=100))",
        ]
    );
    for text in ["\nGames\n", "\n2 cells\n1 cells\n", "Value was not found", "size: 5000.0\n", "size: 2000.0\n"] {
        assert!(command_output.out.contains(text), "{text}: {}", command_output.out);
    }
}

#[test]
fn writes_are_stamped_in_microseconds() {
    let server = Server::ephemeral(&[]);
    let mut client = server.client();
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_micros() as i64;
    let before = now();
    succeed(&server, "use Ks; set Std[6b][63] = 76");
    let cell =
        client.get(b"k".into(), ColumnPath::new("Std".into(), None, b"c".to_vec()), ONE).unwrap().column.unwrap();
    assert_eq!(cell.value.unwrap(), b"v");
    assert!((before..now()).contains(&cell.timestamp.unwrap()));
}

#[test]
fn bytes_are_hex_or_else_text_and_assumptions_outlast_schema_changes() {
    let server = Server::ephemeral(&[]);
    server.client();
    let command_output = succeed(
        &server,
        "use Ks; set Std[jsmith][first] = 'John'; set Std[jsmith][utf8(n)] = 100; get Std[jsmith];
         assume Std keys as ascii; assume Std comparator as UTF8Type; create column family Other; list Std;
         get Std[jsmith][first] as utf8; set Std[jsmith][n] = long(5); get Std[jsmith];",
    );
    assert_eq!(
        command_output.cells(),
        [
            "=> (name=6669727374, value=4a6f686e)",
            "=> (name=6e, value=0100)",
            "RowKey: jsmith",
            "=> (name=first, value=4a6f686e)",
            "=> (name=n, value=0100)",
            "=> (name=first, value=John)",
            "=> (name=first, value=John)",
            "=> (name=n, value=5)",
        ]
    );
    assert_eq!(command_output.errors.matches("taken as text").count(), 1);
}

#[test]
fn counters_indexes_and_ranges_work() {
    let server = Server::ephemeral(&["--partitioner", "ByteOrderedPartitioner"]);
    let command_output = succeed(
        &server,
        &format!(
            "{USERS} create column family Hits with default_validation_class = CounterColumnType;
             incr Hits[01][02] by 10; decr Hits[01][02]; incr Hits[01][03]; del Hits[01][03]; get Hits[01];
             update column family Users with column_metadata = [
               {{column_name: age, validation_class: LongType}}, {{column_name: city, validation_class: UTF8Type, index_type: KEYS}}];
             set Users[a][city] = Oslo; set Users[a][age] = 9; set Users[b][city] = Oslo; set Users[b][age] = 10;
             set Users[c][city] = Lima; get Users where city = Oslo and age > 9; list Users[b:b] columns 1 reversed;
             truncate Users; list Users;"
        ),
    );
    let [age, city] = ["=> (name=age, value=10)", "=> (name=city, value=Oslo)"];
    assert_eq!(command_output.cells(), ["=> (counter=02, value=9)", "RowKey: b", age, city, "RowKey: b", city]);
    let command_output = feed(&server, &["-k", "app"], "drop index on Users.city; get Users where city = Oslo;");
    assert_eq!(command_output.errors.lines().count(), 1);
    assert!(command_output.errors.contains("indexed"), "{command_output:?}");
}

#[test]
fn each_refusal_gives_its_reason() {
    let server = Server::ephemeral(&[]);
    server.client();
    let rejections = [
        ("list Std", "Not authorized to a working keyspace"),
        ("use Ks; list Nope", "Nope not found in current keyspace"),
        (
            "update column family Sup with column_metadata = [{column_name: 61, validation_class: LongType, index_type: 0}]",
            "indexes are not supported on super column families",
        ),
        ("set Sup[01][02] = 03", "may only contain SuperColumns"),
        ("del Std[01][02][03]", "has no super columns"),
        ("set Std[01][02] = long(x)", "cannot parse 'x' as LongType"),
        ("set Std[01][02] = short(1)", "Function 'short' not found"),
        ("decr Ctr[01][02] by -9223372036854775808", "does not fit"),
        ("create column family X with colour = red", "no attribute 'colour'"),
        ("create column family X with gc_grace = soon", "gc_grace: expected a whole number"),
        ("create column family X with read_repair_chance = 2", "between 0 and 1"),
        ("drop index on Std.61", "does not have an index"),
        ("describe Nope", "No keyspace or column family"),
        ("consistencylevel as TWO; get Std[01]", "UnavailableException"),
        // It must not fall back on the keyspace before.
        ("use Nope", "Keyspace 'Nope' not found"),
        ("drop column family Std", "Not authorized to a working keyspace"),
    ];
    let command_output = feed(&server, &[], rejections.map(|(statement, _)| statement).join(";\n"));
    assert_eq!(command_output.errors.lines().count(), rejections.len(), "{}", command_output.errors);
    for (index, (error, (_, reason))) in command_output.errors.lines().zip(rejections).enumerate() {
        assert!(error.starts_with(&format!("Line {} => ", index + 1)) && error.contains(reason), "{error}");
    }
}

#[test]
fn stored_text_cannot_steer_the_terminal() {
    let server = Server::ephemeral(&[]);
    let evil = r"'\u001b[2J\n\u009b\u202e'";
    let command_output = feed(
        &server,
        &[],
        format!(
            "{USERS} set Users[{evil}][{evil}] = {evil}; list Users; update column family Users with comment = {evil}
             and column_metadata = [{{column_name: {evil}, validation_class: UTF8Type}}];
             describe; show schema; use {evil};"
        ),
    );
    let shown = r"\u{1b}[2J\n\u{9b}\u{202e}";
    assert_eq!(command_output.cells(), [format!("RowKey: {shown}"), format!("=> (name={shown}, value={shown})")]);
    assert_eq!(
        (command_output.out.matches(shown).count(), command_output.errors.matches(shown).count()),
        (5, 1),
        "{command_output:#?}"
    );
    assert!((command_output.out + &command_output.errors).bytes().all(|byte| matches!(byte, b'\n' | b' '..=b'~')));
}
