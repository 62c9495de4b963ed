//! The HTTP port.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use ilion::client::frame_call;
use ilion::protocol::thrift::wire::Writer;

use crate::client::*;
use crate::process::Server;

/// A server with the address of its HTTP port.
fn monitored() -> (Server, SocketAddr) {
    let server = Server::ephemeral(&["--metrics-port", "0"]);
    let log = server.log();
    let address = log.split_once("http://").and_then(|(_, rest)| rest.split('/').next()).unwrap();
    (server, address.parse().unwrap())
}

fn connect(address: SocketAddr) -> TcpStream {
    let socket = TcpStream::connect(address).unwrap();
    socket.set_read_timeout(Some(Duration::from_mins(1))).unwrap();
    socket
}

/// The whole reply.
fn ask(address: SocketAddr, request: &str) -> String {
    let (mut socket, mut reply) = (connect(address), String::new());
    socket.write_all(format!("{request} HTTP/1.1\r\nHost: test\r\n\r\n").as_bytes()).unwrap();
    socket.read_to_string(&mut reply).unwrap();
    reply
}

#[test]
fn calls_and_families_are_counted() {
    let (server, address) = monitored();
    let mut client = server.client();
    client.set("Std", "k", column("c", "v", 1)).unwrap();
    client.set("Std\"}\nforged", "k", column("c", "v", 1)).unwrap_err();
    client.batch([("Std", "a".into(), put(column("c", "v", 1))), ("Ctr", "a".into(), increment("c", 1))]).unwrap();
    assert_eq!(client.value("Std", "k", "missing"), None);
    client.get_range_slices(parent("Std"), all(), KeyRange { count: 1, ..all_keys() }, ONE).unwrap();
    for method in ["forged_1", "forged_2"] {
        let (mut socket, mut call) = (server.socket(), Writer::default());
        frame_call(&mut call, method, 1, |_| {});
        socket.write_all(&call.bytes).unwrap();
        socket.read_exact(&mut [0]).unwrap();
    }
    assert!(server.nodetool(&["flush"]).0 && server.nodetool(&["compact", "Ks", "Std"]).0);

    let page = ask(address, "GET /metrics");
    for line in [
        r#"ilion_call_duration_seconds_count{protocol="thrift",call="insert"} 2"#,
        r#"ilion_call_duration_seconds_bucket{le="+Inf",protocol="thrift",call="insert"} 2"#,
        r#"ilion_calls_refused_total{protocol="thrift",call="insert"} 1"#,
        r#"ilion_calls_refused_total{protocol="thrift",call="get"} 0"#,
        r#"ilion_calls_failed_total{protocol="thrift",call="unknown"} 2"#,
        r#"ilion_family_writes_total{keyspace="Ks",family="Std"} 2"#,
        r#"ilion_family_writes_total{keyspace="Ks",family="Ctr"} 1"#,
        r#"ilion_family_reads_total{keyspace="Ks",family="Std"} 1"#,
        r#"ilion_family_scans_total{keyspace="Ks",family="Std"} 1"#,
        r#"ilion_family_compactions_total{keyspace="Ks",family="Std"} 1"#,
        "ilion_flushes_total 1",
        "ilion_writable 1",
        "# EOF",
    ] {
        assert_has(&page, &format!("\n{line}\n"));
    }
    assert!(!page.contains("forged"));

    client.system_drop_column_family("Std".into()).unwrap();
    assert!(!ask(address, "GET /metrics").contains("Std"));
    client.system_add_column_family(family("Std")).unwrap();
    assert_has(&ask(address, "GET /metrics"), "ilion_family_writes_total{keyspace=\"Ks\",family=\"Std\"} 0\n");
}

#[test]
fn health_says_whether_writes_are_taken() {
    let (server, address) = monitored();
    for (request, status) in [("GET /health", 200), ("HEAD /health?x", 200), ("GET /", 404), ("POST /health", 405)] {
        assert_has(&ask(address, request), &format!("HTTP/1.1 {status}"));
    }
    assert!(server.nodetool(&["drain"]).0);
    let reply = ask(address, "GET /health");
    assert!(reply.starts_with("HTTP/1.1 503") && reply.contains("drained"), "{reply}");
    assert_has(&ask(address, "GET /metrics"), "\nilion_writable 0\n");
}

#[test]
fn clients_that_hang_keep_out_neither_a_check_nor_a_stop() {
    let (mut server, address) = monitored();
    let mut hanging: Vec<_> = (0..100).map(|_| connect(address)).collect();
    assert_has(&ask(address, "GET /health"), "200 OK");
    // The oldest was closed to make room, which leaves the newest open.
    let is_answered = |socket: &mut TcpStream| {
        socket.write_all(b"GET /health HTTP/1.0\r\n\r\n").and_then(|()| socket.read_exact(&mut [0])).is_ok()
    };
    assert_eq!([0, 99].map(|index| is_answered(&mut hanging[index])), [false, true]);
    assert!(server.signal(rustix::process::Signal::TERM).success());
}
