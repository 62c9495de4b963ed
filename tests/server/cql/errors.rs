//! The native protocol's error codes, by which drivers decide whether to send a request again.

use bytes::Buf;

use super::native::{ERROR, QUERY, Response, long, short};
use super::*;

const BATCH: u8 = 13;
const QUORUM: u16 = 4;
const SERIAL: u16 = 8;
const TABLES: [&str; 2] =
    ["CREATE TABLE t (k blob PRIMARY KEY, v int)", "CREATE TABLE counts (k blob PRIMARY KEY, n counter)"];

/// Returns the code, and the fields after the message.
fn parse_error(response: &Response) -> (i32, Vec<u8>) {
    let mut body = &response.body[..];
    let (code, message_length) = (body.get_i32(), body.get_u16());
    (code, body[message_length.into()..].to_vec())
}

fn encode_timeout_fields(consistency: u16, block_for: i32, last_field: &[u8]) -> Vec<u8> {
    [&consistency.to_be_bytes()[..], &0i32.to_be_bytes(), &block_for.to_be_bytes(), last_field].concat()
}

/// Repeats a write at QUORUM, each time with a new large key for `KEY`, until the commit log cannot take it.
/// With `batch_type`, it is sent in a `BATCH` request.
fn write_until_error(text: &str, batch_type: Option<u8>) -> (i32, Vec<u8>) {
    let directory = tempfile::tempdir().unwrap();
    let server = Server::start_with_ulimit("-f 200", directory.path(), &["--stand-in-for-cluster"]);
    let mut native = server.cql(&TABLES);
    native.ok("ALTER KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 5}");
    let mut random = fastrand::Rng::with_seed(1);
    let mut send_write = || {
        let key: Vec<_> = (0..20_000).map(|_| random.u8(..)).collect();
        let statement = long(text.replace("KEY", &format!("0x{}", hex::encode(key))));
        let (opcode, body) = match batch_type {
            Some(batch_type) => (BATCH, [&[batch_type, 0, 1, 0], &statement[..], &[0, 0]].concat()),
            None => (QUERY, statement),
        };
        native.exchange(&native.frame(0, 1, opcode, &[&body[..], &QUORUM.to_be_bytes(), &[0]].concat())).unwrap()
    };
    parse_error(&(0..100).map(|_| send_write()).find(|response| response.opcode == ERROR).unwrap())
}

#[test]
fn a_write_with_an_unknown_outcome_is_a_write_timeout_of_its_type() {
    let (update, increment) = ("UPDATE t SET v = 1 WHERE k = KEY", "UPDATE counts SET n = n + 1 WHERE k = KEY");
    for (text, batch_type, consistency, write_type) in [
        (update, None, QUORUM, "SIMPLE"),
        (increment, None, QUORUM, "COUNTER"),
        ("UPDATE t SET v = 1 WHERE k IN (KEY, 0x01)", None, QUORUM, "UNLOGGED_BATCH"),
        ("INSERT INTO t (k) VALUES (KEY) IF NOT EXISTS", None, SERIAL, "CAS"),
        (&format!("BEGIN BATCH {update} APPLY BATCH"), None, QUORUM, "BATCH"),
        (&format!("BEGIN UNLOGGED BATCH {update} APPLY BATCH"), None, QUORUM, "UNLOGGED_BATCH"),
        (update, Some(0), QUORUM, "BATCH"),
        (update, Some(1), QUORUM, "UNLOGGED_BATCH"),
        (increment, Some(2), QUORUM, "COUNTER"),
    ] {
        let expected = (0x1100, encode_timeout_fields(consistency, 3, &short(write_type)));
        assert_eq!(write_until_error(text, batch_type), expected, "{text}");
    }
}

#[test]
fn a_timeout_of_a_read_is_a_read_timeout() {
    use ilion::db::DbError;
    use ilion::protocol::memory::{Budget, ReplyBudget};
    use ilion::protocol::native::{ConnectionState, Frame, FrameHeader};

    let mut connection_state =
        ConnectionState::new(create_session(), ([127, 0, 0, 1], 9042).into(), Default::default(), 1 << 20);
    let mut reply_budget = ReplyBudget::new(1 << 20, Budget::new(1 << 20).lease());
    let frame_header = FrameHeader { version: 4, flags: 0, stream: 1, opcode: QUERY };
    let mut send = |opcode, body: &[u8]| {
        let frame = Frame { frame_header: FrameHeader { opcode, ..frame_header }, body: body.into() };
        futures::executor::block_on(connection_state.answer(&frame, &mut reply_budget, true)).unwrap()
    };
    send(native::STARTUP, &[vec![0, 1], short("CQL_VERSION"), short("3.0.0")].concat());
    let [.., select] = [CREATE_KEYSPACE, "USE ks", TABLES[0], "SELECT * FROM t WHERE k = 0x01"]
        .map(|text| send(QUERY, &[&long(text)[..], &SERIAL.to_be_bytes(), &[0]].concat()));
    assert!(select.fault.is_none());

    let frame =
        connection_state.build_error(frame_header, DbError::TimedOut("".into()).into(), select.timeout_details).frame;
    assert_eq!(frame[9..], [vec![0, 0, 0x12, 0], short(""), encode_timeout_fields(SERIAL, 1, &[0])].concat());
}

#[test]
fn a_bad_definition_is_a_configuration_error_where_it_is_in_cassandra() {
    let server = Server::ephemeral(&[]);
    let (mut native, mut thrift) = (server.cql(&TABLES), server.thrift_in_ks());
    for (text, expected_code) in [
        ("CREATE KEYSPACE other WITH durable_writes = true", 0x2300),
        ("CREATE KEYSPACE other WITH replication = {'class': 'NoSuchStrategy'}", 0x2300),
        ("ALTER KEYSPACE ks WITH replication = {'class': 'SimpleStrategy'}", 0x2300),
        ("DROP KEYSPACE other", 0x2300),
        ("DROP TABLE other", 0x2200),
        ("CREATE TABLE other.t (k int PRIMARY KEY, v int)", 0x2300),
        ("ALTER TABLE t WITH compaction = {'min_threshold': 4}", 0x2300),
        ("ALTER TABLE t WITH caching = 'some'", 0x2300),
        ("ALTER TABLE t ALTER v TYPE text", 0x2300),
        ("ALTER TABLE t ADD n counter", 0x2300),
        ("ALTER TABLE other ADD v int", 0x2200),
        ("DROP INDEX other", 0x2200),
        ("CREATE KEYSPACE \"a-b\" WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}", 0x2200),
    ] {
        let error = native.query(text, &[]).unwrap_err();
        assert_eq!(error.code, expected_code, "{text}: {}", error.why);
        thrift.assert_rejects(text, &error.why);
    }
}
