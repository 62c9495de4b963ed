use rcgen::generate_simple_self_signed;

use super::{USERS, feed, file, path};
use crate::process::Server;

#[test]
fn connect_moves_to_another_server_and_a_failed_one_leaves_none() {
    let [first, second] = ["First", "Second"].map(|name| Server::ephemeral(&["--cluster-name", name]));
    // Bound, so that nothing else has the port, but not listening.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let [closed, open] = [closed.local_addr().unwrap().port(), second.address.port()];

    let script = format!("connect 127.0.0.1/{open}; show cluster name;\nconnect 127.0.0.1/{closed};\nshow keyspaces;");
    let command_output = feed(&first, &[], script);
    assert!(
        command_output.out.ends_with(&format!("Connected to: \"Second\" on 127.0.0.1/{open}\nSecond\n")),
        "{command_output:?}"
    );
    assert!(
        command_output.errors.ends_with("Line 3 => Not connected to a cassandra instance.\n"),
        "{command_output:?}"
    );

    for (script, succeeds) in [(String::new(), false), (format!("connect 127.0.0.1/{open};"), true)] {
        let (output, text) = crate::process::run(&["cli", "-p", &closed.to_string(), "-f", path(&file(script))]);
        assert_eq!(output.status.success(), succeeds, "{text}");
    }
}

#[test]
fn a_login_comes_from_the_flags_or_from_a_statement() {
    let (passwords, schema) = (file("ann=it's"), file(USERS.replace("use App", "use App nobody 'x'")));
    let server = Server::ephemeral(&["--passwd-file", path(&passwords), "--schema", path(&schema)]);
    let connect = format!(r"connect 127.0.0.1/{} ann 'it\'s'; use App;", server.address.port());
    for (flags, start, status) in [
        (&["-u", "ann", "--pw", "it's", "-k", "App"][..], "", 0),
        (&[], r"use App ann 'it\'s';", 0),
        (&[], &connect, 0),
        (&[], "use App ann 'wrong';", 4),
        (&[], "use App;", 4),
    ] {
        let command_output = feed(&server, flags, format!("{start} count Users[k];"));
        assert_eq!(
            (command_output.status, command_output.out.contains("0 cells")),
            (Some(status), status == 0),
            "{command_output:?}"
        );
    }
}

#[test]
fn tls_checks_the_server_and_presents_a_client_certificate() {
    let [host, user] = [(); 2].map(|()| generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    let files = [host.cert.pem(), host.signing_key.serialize_pem(), user.cert.pem(), user.signing_key.serialize_pem()];
    let files = files.map(file);
    let [host_cert, host_key, user_cert, user_key] = files.each_ref().map(path);
    let server = Server::ephemeral(&["--tls-cert", host_cert, "--tls-key", host_key, "--tls-client-ca", user_cert]);
    let reached = [
        &["--tls-ca", host_cert, "--tls-cert", user_cert, "--tls-key", user_key][..],
        &["--tls-ca", user_cert, "--tls-cert", user_cert, "--tls-key", user_key],
        &["--tls-ca", host_cert],
        &[],
    ]
    .map(|flags| feed(&server, flags, "show api version").out.contains("19.36"));
    assert_eq!(reached, [true, false, false, false]);

    let server = Server::ephemeral(&[]);
    for stock_flags in [&["--tf", "SSLTransportFactory"][..], &["--ts", "trusted.jks", "--tspw", "cassandra"]] {
        let command_output = feed(&server, stock_flags, "");
        assert!(command_output.out.is_empty() && command_output.errors.contains("give --tls-ca"), "{command_output:?}");
    }
}
