//! The commands that connect to a server give up on a silent one, and wait for a busy one.

use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use ilion::client::{CallError, Endpoint};

use super::relay::{Relay, RelayAction};
use super::*;

const TIMEOUT_MESSAGE: &str = "the server did not respond within";

/// The kernel completes its connections, and nothing reads from them. Returns the port too.
fn start_silent_listener() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    (listener, port)
}

#[test]
fn every_command_times_out_on_a_silent_server() {
    let ((_listener, port), server) = (start_silent_listener(), small_source());
    let (server_port, silent_source) = (server.address.port().to_string(), format!("--from=127.0.0.1:{port}"));
    let authority = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&authority, rcgen::generate_simple_self_signed(["localhost".into()]).unwrap().cert.pem()).unwrap();
    let commands: [&[&str]; _] = [
        &["export", "-", "--port", &port],
        &["export", "-", "--port", &port, "--username", "ann", "--password", "a"],
        &["export", "-", "--port", &port, "--tls-ca", authority.path().to_str().unwrap()],
        &["import", &silent_source, "--port", &server_port],
        &["import", &from(&server), "--port", &port],
        &["nodetool", "compact", "--port", &port],
        &["cli", "--port", &port, "--batch"],
        &["stress", "load", "--port", &port],
        &["stress", "load", "native", "--port", &port, "--native-port", &port],
    ];
    for arguments in commands {
        let (output, text) = crate::process::run(&[arguments, &["--timeout", "0.3"]].concat());
        assert!(!output.status.success(), "{arguments:?}");
        assert_has(&text, TIMEOUT_MESSAGE);
    }
}

#[test]
fn a_request_that_the_server_does_not_read_times_out() {
    let (listener, _) = start_silent_listener();
    let (port, timeout) = (listener.local_addr().unwrap().port(), Duration::from_millis(100));
    let endpoint =
        Endpoint { host: "127.0.0.1".into(), port, username: None, password: None, timeout, tls: Default::default() };
    let mut client = ilion::client::Client::connect(&endpoint).unwrap();
    let result = client.call("batch_mutate", |out| out.raw(&vec![0; 32 << 20]));
    assert!(matches!(result, Err(CallError::NoResponse(_))));
    assert!(matches!(client.call("describe_version", |_| {}), Err(CallError::Io(_))));
}

#[test]
fn an_export_ends_when_its_source_falls_silent() {
    static READ_COUNT: AtomicUsize = AtomicUsize::new(0);
    let source = small_source();
    let relay = Relay::start_as_cassandra(&source, |method, _| {
        if method == "get_range_slices" {
            READ_COUNT.fetch_add(1, Relaxed);
            std::thread::sleep(Duration::from_mins(1));
        }
        RelayAction::Pass
    });
    let port = relay.address.port().to_string();
    assert_has(&ends(ilion().args(["export", "-", "--port", &port, "--timeout", "1"]), false), TIMEOUT_MESSAGE);
    assert_eq!(READ_COUNT.load(Relaxed), 3);
}

#[test]
fn a_compaction_may_outlast_the_timeout_while_the_server_responds() {
    static PROBE_COUNT: AtomicUsize = AtomicUsize::new(0);
    let server = small_source();
    let relay = Relay::start(&server, |method, _| {
        PROBE_COUNT.fetch_add(usize::from(method == "describe_version"), Relaxed);
        while method == "ilion_admin" && PROBE_COUNT.load(Relaxed) < 2 {
            std::thread::sleep(Duration::from_millis(10));
        }
        RelayAction::Pass
    });
    ends(ilion().args(["nodetool", "compact", "--port", &relay.address.port().to_string(), "--timeout", "1"]), true);
    assert!(PROBE_COUNT.load(Relaxed) >= 2);
}
