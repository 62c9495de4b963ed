//! `start_rpc: false`.

use std::net::TcpListener;

use rcgen::generate_simple_self_signed;
use rustix::process::Signal;

use crate::client::*;
use crate::config::Site;
use crate::cql::native::Native;
use crate::process::{finish, run};

const NATIVE_ONLY: &str = "start_rpc: false\nstart_native_transport: true\nrpc_address: 127.0.0.1";

fn bind_free_port() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

#[test]
fn the_native_port_is_served_alone_and_takes_only_the_calls_of_nodetool() {
    // The start would fail if it opened rpc_port.
    let (_listener, rpc_port) = bind_free_port();
    let site = Site::new(&format!("{NATIVE_ONLY}\nrpc_port: {rpc_port}\nnative_transport_port: 0"));
    let mut server = site.start(&[]);
    assert_eq!(Some(server.address), server.native_address);
    assert!(!server.log().contains("Listening for thrift clients"));
    Native::over(server.native_socket(), 4).start(&[]).unwrap();

    for (command, expected) in [("statusthrift", "not running\n"), ("statusbinary", "running\n"), ("flush", "")] {
        assert_eq!(server.nodetool(&[command]), (true, expected.into()));
    }
    for command in ["info", "ring", "status", "describecluster", "snapshot"] {
        assert!(server.nodetool(&[command]).0, "{command}");
    }
    assert_has(&server.nodetool(&["enablethrift"]).1, "start_rpc: true");

    let mut client = server.connect();
    assert_has(&get_rejection(client.set_keyspace("system".into())), "start_rpc is false");
    let query = "SELECT * FROM system.local".into();
    assert_has(&get_rejection(client.execute_cql3_query(query, Compression::NONE, ONE)), "start_rpc is false");
    assert_has(&run(&["export", "-", "--port", &server.address.port().to_string()]).1, "start_rpc is false");

    let _silent_connection = server.native_socket();
    assert!(server.signal(Signal::TERM).success());

    let server = site.start(&["--port=0"]);
    assert_ne!(Some(server.address), server.native_address);
    use_schema(&mut server.connect());
    let native_port = server.native_address.unwrap().port().to_string();
    assert!(!server.nodetool(&["-p", &native_port, "flush"]).0);
}

#[test]
fn the_linked_nodetool_finds_the_native_port_and_needs_its_tls_and_login() {
    let (_, port) = bind_free_port();
    let site =
        Site::new(&format!("{NATIVE_ONLY}\nnative_transport_port: {port}\nauthenticator: PasswordAuthenticator"));
    let host = generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    site.write("cert", host.cert.pem());
    site.write("key", host.signing_key.serialize_pem());
    let _server = site.start(&["--tls-cert=cert", "--tls-key=key"]);
    let flush = |flags: &[&str]| finish(site.program("nodetool").args(flags).args(["--tls-ca=cert", "flush"]));
    assert_has(&flush(&[]).1, "not logged in");
    let (output, text) = flush(&["-u", "cassandra", "-pw", "cassandra"]);
    assert!(output.status.success(), "{text}");
}
