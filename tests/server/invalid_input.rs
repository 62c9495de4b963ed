//! Malformed, oversized, half-finished and unread messages.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use ilion::server::raise_open_file_limit;
use rustix::process::Signal;

use crate::client::*;
use crate::get_iteration_count;
use crate::process::Server;

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

fn header(method: &str) -> Vec<u8> {
    [&b"\x80\x01\0\x01"[..], &sized(method.as_bytes()), b"\0\0\0\x07"].concat()
}

fn call(method: &str, arguments: &[u8]) -> Vec<u8> {
    sized(&[&header(method), arguments].concat())
}

fn set_keyspace() -> Vec<u8> {
    call("set_keyspace", &[b"\x0b\0\x01", &sized(b"Ks")[..], b"\0"].concat())
}

/// The start of a frame that claims to be longer.
fn unfinished(claimed: u32, sent: usize) -> Vec<u8> {
    [&claimed.to_be_bytes()[..], &header("batch_mutate"), &vec![0; sent]].concat()
}

/// The reply as text, or `None` if the connection was closed.
fn exchange(socket: &mut TcpStream, request: &[u8]) -> Option<String> {
    socket.write_all(request).ok()?;
    let mut length = [0; 4];
    socket.read_exact(&mut length).ok()?;
    let mut reply = vec![0; u32::from_be_bytes(length) as usize];
    socket.read_exact(&mut reply).unwrap();
    Some(String::from_utf8_lossy(&reply).into_owned())
}

fn is_served(socket: &mut TcpStream) -> bool {
    exchange(socket, &call("describe_version", b"\0")).is_some_and(|reply| reply.contains("19.36.2"))
}

#[test]
fn a_malformed_call_gets_its_cause_and_keeps_its_connection() {
    let server = Server::ephemeral(&[]);
    let mut socket = server.socket();
    let many_families = [&b"\x0c\0\x01\x0f\0\x05\x0c\0\x01\0\0"[..], &[0; 70_000]].concat();
    let cases: [(&str, &[u8], &str); 10] = [
        ("no_such_method", b"\0", "Invalid method name: 'no_such_method'"),
        ("get", b"\0", "required field 'key'"),
        ("get", b"", "runs past the end"),
        ("get", b"\x0b\0\x01\x7f\xff\xff\xff", "runs past the end"),
        ("get", b"\x0b\0\x01\xff\xff\xff\xff", "negative"),
        ("get", b"\x63\0\x01", "unknown type code 99"),
        ("get", &b"\x0c\0\x09".repeat(100_000), "limit of 64"),
        ("multiget_slice", b"\x0f\0\x01\x0b\x7f\xff\xff\xff\0", "runs past the end"),
        ("set_keyspace", b"\x0b\0\x01\0\0\0\x01\xff\0", "not UTF-8"),
        ("system_add_keyspace", &many_families, "limit of 65535"),
    ];
    for (method, arguments, cause) in cases {
        assert_has(&exchange(&mut socket, &call(method, arguments)).unwrap(), cause);
        assert!(is_served(&mut socket));
    }
    let nested = CfDef { comparator_type: Some("ReversedType(".repeat(4000)), ..family("Deep") };
    assert_has(&get_rejection(server.client().system_add_column_family(nested)), "limit of 8");
}

#[test]
fn a_bad_frame_costs_only_its_own_connection() {
    let server = Server::ephemeral(&[]);
    let mut other_client = server.socket();
    let tls_hello = [&b"\x16\x03\x01\x02\0\x01\0\x01\xfc\x03\x03"[..], &[7; 500]].concat();
    // Empty frames alone are valid.
    let padded = [[0; 64], [0xff; 64]].concat();
    for bytes in [&b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"[..], &tls_hello, &padded, &[0xff; 64], &sized(b"\x80\x01")] {
        assert_eq!(exchange(&mut server.socket(), bytes), None);
    }
    let mut leaver = server.socket();
    leaver.write_all(&unfinished(1000, 10)).and_then(|()| leaver.shutdown(Shutdown::Write)).unwrap();
    assert_eq!(exchange(&mut leaver, b""), None);
    assert!(is_served(&mut other_client));
}

#[test]
fn calls_may_arrive_together_or_a_byte_at_a_time() {
    let server = Server::ephemeral(&[]);
    let mut socket = server.socket();
    let request = call("describe_cluster_name", b"\0");
    request.iter().for_each(|byte| socket.write_all(&[*byte]).unwrap());
    socket.write_all(&request.repeat(499)).unwrap();
    assert!((0..500).all(|_| exchange(&mut socket, b"").unwrap().contains("Test Cluster")));
}

#[test]
fn each_limit_is_named_when_it_refuses() {
    let server = Server::ephemeral(&["--max-reply", "20MiB", "--max-connections", "3"]);
    let mut client = server.client();
    let mut set = |name, size| client.set("Std", "k", column(name, vec![b'v'; size], 1));
    ["a", "b"].into_iter().for_each(|name| set(name, 14 << 20).unwrap());
    assert_has(&get_rejection(set("c", 15 << 20)), "frame size limit of 15.0 MiB");
    assert_has(
        &get_rejection(client.get_slice(b"k".into(), parent("Std"), all(), ONE)),
        "limit of 20.0 MiB (--max-reply)",
    );
    assert_eq!(client.get_count(b"k".into(), parent("Std"), all(), ONE).unwrap(), 2);

    let subcolumns = (0..10_000).map(|name| column(&name.to_string(), "", 1)).collect();
    let repeated = ColumnOrSuperColumn::new(None, SuperColumn::new(vec![1; 60_000], subcolumns), None, None);
    assert_has(&get_rejection(client.batch([("Sup", "k".into(), Mutation::new(repeated, None))])), "limit of 192 MiB");

    let mut others = [server.socket(), server.socket()];
    assert_has(&exchange(&mut others[0], &unfinished(i32::MAX as u32, 0)).unwrap(), "frame size limit");
    assert!(is_served(&mut others[1]));
    assert_has(&internal_error(server.connect().describe_version()), "limit of 3 connections");
}

#[test]
fn a_stalled_sender_loses_the_memory_that_others_wait_for() {
    let server = Server::ephemeral(&["--max-in-flight", "16MiB"]);
    let mut client = server.client();
    let mut write_value = |bytes| client.set("Std", "k", column("c", vec![b'v'; bytes], 1));
    assert_has(&internal_error(write_value(13 << 20)), "(--max-in-flight)");

    // This is more than socket buffers hold, so the server has admitted the request when the write returns.
    let mut stalled = server.socket();
    stalled.write_all(&unfinished(11 << 20, 10 << 20)).unwrap();
    write_value(500_000).unwrap();
    write_value(6 << 20).unwrap();
    assert_has(&exchange(&mut stalled, b"").unwrap(), "(--max-in-flight)");
    stalled.write_all(&vec![0; (1 << 20) - header("batch_mutate").len()]).unwrap();
    assert!(is_served(&mut stalled));
}

#[test]
fn a_request_waits_for_the_memory_of_an_unread_reply() {
    let server = Server::ephemeral(&["--max-in-flight", "24MiB"]);
    let mut client = server.client();
    let mut write_value = || client.set("Std", "k", column("c", vec![b'v'; 14 << 20], 1));
    write_value().unwrap();
    let path = [b"\x0c\0\x02\x0b\0\x03", &sized(b"Std")[..], b"\x0b\0\x05", &sized(b"c"), b"\0"].concat();
    let mut reader = server.socket();
    exchange(&mut reader, &set_keyspace()).unwrap();
    reader.write_all(&call("get", &[b"\x0b\0\x01", &sized(b"k")[..], &path, b"\0"].concat())).unwrap();
    reader.peek(&mut [0]).unwrap();
    std::thread::scope(|scope| {
        let writer = scope.spawn(write_value);
        std::thread::sleep(Duration::from_millis(500));
        assert!(!writer.is_finished());
        assert!(exchange(&mut reader, b"").unwrap().len() > 14 << 20);
        writer.join().unwrap().unwrap();
    });
}

/// Half of the writers use each protocol. `WRITE_ROUNDS` sets the number of values of each.
#[test]
fn large_writes_wait_and_stay_within_the_memory_budget() {
    use crate::cql::native::Native;

    let directory = tempfile::tempdir().unwrap();
    let server = Server::on(directory.path(), &[]);
    let mut client = server.client();
    let mut value = vec![0; 10 << 20];
    fastrand::Rng::with_seed(1).fill(&mut value);
    let (round_count, value) = (get_iteration_count("WRITE_ROUNDS", 1), &value);
    let run_writer = |number: usize| {
        let (mut thrift, mut native) = (server.client(), Native::over(server.native_socket(), 4));
        native.start(&[]).unwrap();
        let insert = r#"INSERT INTO "Ks"."Std" (key, column1, value) VALUES (?, 0x63, ?)"#;
        let write_value = |key: String| match number % 2 {
            0 => thrift.set("Std", &key, column("c", value, 1)).is_ok(),
            _ => native.query(insert, &[key.as_bytes(), value]).is_ok(),
        };
        (0..round_count).map(|round| format!("{number}-{round}")).map(write_value).filter(|is_ok| !is_ok).count()
    };
    let rejected_count: usize = std::thread::scope(|scope| {
        let writers: Vec<_> = (0..64).map(|number| scope.spawn(move || run_writer(number))).collect();
        writers.into_iter().map(|writer| writer.join().unwrap()).sum()
    });
    assert_eq!(rejected_count, 0);
    // The default of `--max-in-flight`.
    server.assert_peak_memory_below(512);
    assert_eq!(client.get_count(b"63-0".into(), parent("Std"), all(), ONE).unwrap(), 1);
}

#[test]
fn idle_connections_leave_file_descriptors_for_storage() {
    raise_open_file_limit();
    let directory = tempfile::tempdir().unwrap();
    let server = Server::start_with_ulimit("-n 1024", directory.path(), &["--memtable-size", "64KiB"]);
    let mut client = server.client();
    let connect = |number| if number % 2 == 0 { server.socket() } else { server.native_socket() };
    let idle_sockets: Vec<_> = (0..1100).map(connect).collect();
    for number in 0..20 {
        client.set("Std", &number.to_string(), column("c", vec![b'v'; 40_000], 1)).unwrap();
    }
    client.system_add_column_family(family("New")).unwrap();
    #[cfg(target_os = "linux")]
    {
        let descriptor_count = server.get_process().fd().unwrap().count();
        assert!(descriptor_count <= 1024 - 256, "{descriptor_count}");
    }
    let error = internal_error(server.connect().describe_version());
    assert_has(&error, "limit of 672 connections, set by the limit of 1024 open files");
    assert!(!server.log().contains("Too many open files"));
    drop(idle_sockets);
    assert!((0..1000).any(|_| is_served(&mut server.socket())));
}

#[test]
fn a_slow_frame_is_cut_off_but_an_idle_connection_stays() {
    let server = Server::ephemeral(&["--frame-timeout", "1"]);
    let (mut idle, mut slow) = (server.socket(), server.socket());
    assert!(is_served(&mut idle));
    slow.write_all(&unfinished(1000, 0)).unwrap();
    let is_cut_off = (0..50).any(|_| {
        std::thread::sleep(Duration::from_millis(200));
        slow.write_all(b"\0").is_err()
    });
    assert!(is_cut_off && is_served(&mut idle));
    assert_has(&server.log(), "limit of 1 s to send a request (--frame-timeout)");
}

/// More of them than the runtime has threads to give.
#[test]
fn many_long_reads_at_once_all_finish() {
    raise_open_file_limit();
    let server = Server::ephemeral(&[]);
    let mut client = server.client();
    for part in 0..4 {
        client
            .batch((0..100_000).map(|name| ("Std", "k".into(), put(column(&format!("{part}{name}"), "", 1)))))
            .unwrap();
    }
    let parent = [b"\x0c\0\x02\x0b\0\x03", &sized(b"Std")[..], b"\0"].concat();
    let count_all = call("get_count", &[b"\x0b\0\x01", &sized(b"k")[..], &parent, b"\x0c\0\x03\0\0"].concat());
    let mut sockets: Vec<_> = (0..700).map(|_| server.socket()).collect();
    sockets.iter_mut().for_each(|socket| _ = exchange(socket, &set_keyspace()).unwrap());
    sockets.iter_mut().for_each(|socket| socket.write_all(&count_all).unwrap());
    let count = String::from_utf8_lossy(&400_000u32.to_be_bytes()).into_owned();
    sockets.iter_mut().for_each(|socket| assert_has(&exchange(socket, b"").unwrap(), &count));
}

#[test]
fn a_crowd_that_stalls_leaves_the_server_serving_within_a_gigabyte() {
    raise_open_file_limit();
    let mut server = Server::ephemeral(&[]);
    let mut client = server.client();
    client.set("Std", "large", column("c", vec![b'v'; 8 << 20], 1)).unwrap();
    let path = [b"\x0c\0\x02\x0b\0\x03", &sized(b"Std")[..], b"\x0b\0\x05", &sized(b"c"), b"\0"].concat();
    let get_large = call("get", &[b"\x0b\0\x01", &sized(b"large")[..], &path, b"\0"].concat());

    let connections = get_iteration_count("CONNECTIONS", 500);
    let stall = |number: u64| {
        let mut socket = server.socket();
        let bytes = match number % 25 {
            0 => [set_keyspace(), get_large.repeat(3)].concat(),
            1 => unfinished(15 << 20, 3 << 20),
            2..10 => unfinished(15 << 20, 100),
            10..15 => unfinished(100_000, 50_000),
            15..20 => vec![0; 3],
            _ => Vec::new(),
        };
        // The server may refuse it and hang up.
        let _sent = socket.write_all(&bytes);
        if number.is_multiple_of(50) {
            client.set("Std", "k", column("c", number.to_string(), number as i64)).unwrap();
            assert_eq!(client.value("Std", "k", "c"), Some(number.to_string()));
        }
        socket
    };
    let _crowd: Vec<_> = (0..connections).map(stall).collect();
    assert!(is_served(&mut server.socket()));
    server.assert_peak_memory_below(1024);
    assert!(server.signal(Signal::TERM).success());
}
