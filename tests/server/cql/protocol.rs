//! The native protocol's frames and streams.

use std::collections::BTreeSet;

use rustix::process::Signal;

use super::native::{QUERY, READY, long};
use super::*;

#[test]
fn each_version_has_its_header_and_its_packing() {
    let server = Server::ephemeral(&[]);
    server.cql(&["CREATE TABLE t (k int PRIMARY KEY, l list<text>)", "INSERT INTO t (k, l) VALUES (1, ['a'])"]);
    let columns: &[u8] = b"\0\0\0\x02\0\0\0\x01\0\0\0\x01\0\x02ks\0\x01t\0\x01l\0\x20\0\x0d\0\0\0\x01";
    let (narrow, wide): (&[u8], &[u8]) = (b"\0\0\0\x05\0\x01\0\x01a", b"\0\0\0\x09\0\0\0\x01\0\0\0\x01a");
    let cases: [(&[u8], &[u8], _); _] = [
        (b"\x01\0\x05\x07\0\0\0\x18\0\0\0\x12SELECT l FROM ks.t\0\x01", b"\x81\0\x05\x08\0\0\0\x27", narrow),
        (b"\x02\0\x05\x07\0\0\0\x19\0\0\0\x12SELECT l FROM ks.t\0\x01\0", b"\x82\0\x05\x08\0\0\0\x27", narrow),
        (b"\x03\0\x01\x05\x07\0\0\0\x19\0\0\0\x12SELECT l FROM ks.t\0\x01\0", b"\x83\0\x01\x05\x08\0\0\0\x2b", wide),
        (b"\x04\0\x01\x05\x07\0\0\0\x19\0\0\0\x12SELECT l FROM ks.t\0\x01\0", b"\x84\0\x01\x05\x08\0\0\0\x2b", wide),
    ];
    for (request, header, list) in cases {
        let mut native = server.speak(request[0]);
        let response = native.exchange(request).unwrap();
        assert_eq!((&response.header[..], response.body), (header, [columns, list].concat()));
    }
    let releases = [2, 3, 4].map(|version| server.speak(version).ok("SELECT release_version FROM system.local"));
    assert_eq!(releases.concat(), ["2.0.17", "2.1.21", "2.2.19"]);
}

#[test]
fn a_newer_driver_is_told_to_step_down() {
    let server = Server::ephemeral(&[]);
    for version in [5, 65, 66] {
        let response = Native::over(server.native_socket(), 4).exchange(&[version, 0, 0, 9, 5, 0, 0, 0, 0]).unwrap();
        assert_eq!(response.header[..5], [0x84, 0, 0, 9, 0]);
        let error = response.checked().unwrap_err();
        assert_eq!(error.code, 0x0a);
        assert_has(&error.why, "Invalid or unsupported protocol version");
    }
    let mut native = Native::over(server.native_socket(), 4);
    native.assert_rejects("SELECT * FROM system.local", "STARTUP");
    assert_eq!(native.start(&[]).unwrap().opcode, READY);
    assert_eq!(native.request(0, QUERY, &long("USE system")[..8]).unwrap_err().code, 0x0a);
    native.ok("USE system");
}

#[test]
fn a_quick_request_overtakes_a_slow_one() {
    let server = Server::ephemeral(&[]);
    let mut native = server.cql(&["CREATE TABLE t (k int PRIMARY KEY, v int)"]);
    let frames = [(1, "CREATE INDEX ON t (v)"), (2, "SELECT * FROM t WHERE k = 1")]
        .map(|(stream, text)| native.frame(0, stream, QUERY, &native.query_body(text, &[])));
    let order = [&frames.concat()[..], &[]].map(|bytes| native.exchange(bytes).unwrap().checked().unwrap().stream);
    assert_eq!(order, [2, 1]);
}

#[test]
fn writes_of_many_streams_survive_a_kill_once_acknowledged() {
    const STREAMS: i16 = 500;
    let directory = tempfile::tempdir().unwrap();
    let mut server = Server::on(directory.path(), &[]);
    server.cql(&["CREATE TABLE t (k int, c int, PRIMARY KEY (k, c))"]);
    for round in 0..4 {
        let mut native = server.cql(&[]);
        let write = |stream| {
            let condition = if stream % 5 == 0 { "IF NOT EXISTS" } else { "" };
            let text = format!("INSERT INTO t (k, c) VALUES ({round}, {stream}) {condition}");
            native.frame(0, stream, QUERY, &native.query_body(&text, &[]))
        };
        let mut unsent: Vec<_> = (0..STREAMS).flat_map(write).collect();
        // Only the last round waits for all.
        let awaited = 1 + round * (STREAMS - 1) / 3;
        let mut next = |_| native.exchange(&std::mem::take(&mut unsent)).unwrap().checked().unwrap().stream.to_string();
        let acknowledged: BTreeSet<_> = (0..awaited).map(&mut next).collect();
        server.signal(Signal::KILL);
        assert_eq!(acknowledged.len(), awaited as usize);

        server = Server::on(directory.path(), &[]);
        let kept = BTreeSet::from_iter(server.cql(&[]).ok(&format!("SELECT c FROM t WHERE k = {round}")));
        assert!(kept.is_superset(&acknowledged));
    }
}
