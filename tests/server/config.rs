//! `--config cassandra.yaml`, and Cassandra's `-D` properties.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::client::*;
use crate::faults::read_directory_tree;
use crate::process::{Server, ilion};

/// In the manner of 0.7 to 1.2, with a free port and with directories below the working one.
pub const YAML: &str = "\
# Written for these tests.
cluster_name: 'Café Cluster'
initial_token: 85070591730234615865843651857942052864
key_cache_size_in_mb:
authenticator: org.apache.cassandra.auth.AllowAllAuthenticator
authority: org.apache.cassandra.auth.AllowAllAuthority
partitioner: org.apache.cassandra.dht.RandomPartitioner
data_file_directories:
    - var/data
    - var/more data
commitlog_directory: var/commitlog
saved_caches_directory: var/saved_caches
commitlog_sync: periodic
seed_provider:
    - class_name: org.apache.cassandra.locator.SimpleSeedProvider
      parameters:
          - seeds: \"127.0.0.1\"
listen_address: 127.0.0.3
rpc_address: 127.0.0.2
rpc_port: 0
thrift_framed_transport_size_in_mb: 1
auto_snapshot: false
encryption_options:
    internode_encryption: none
    keystore_password: hunter2
client_encryption_options:
    enabled: false
    keystore: conf/.keystore
";

/// A working directory with a conf/cassandra.yaml.
pub struct Site(pub TempDir);

impl Site {
    /// The lines in `changes` replace those of [`YAML`].
    pub fn new(changes: &str) -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        site.write("conf/cassandra.yaml", format!("{YAML}{changes}\n"));
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, content)).unwrap();
    }

    fn command(&self, flags: &[&str]) -> Command {
        let mut command = ilion();
        command.current_dir(self.0.path()).args(["serve", "--config", "conf/cassandra.yaml"]).args(flags);
        command
    }

    pub fn start(&self, flags: &[&str]) -> Server {
        Server::start(&mut self.command(flags))
    }

    /// Returns what the server printed. One that starts after all fails the test, and does not hang it.
    pub fn get_start_error(&self, flags: &[&str]) -> String {
        let mut child = self.command(flags).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        if child.stdout.take().unwrap().read(&mut [0]).unwrap() > 0 {
            child.kill().unwrap();
        }
        let output = child.wait_with_output().unwrap();
        let text = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(1), "{text}");
        text
    }
}

fn log_in(server: &Server, user: &str, password: &str) -> thrift::Result<Client> {
    let mut client = server.connect();
    let credentials = [("username", user), ("password", password)].map(|(key, value)| (key.into(), value.into()));
    client.login(AuthenticationRequest::new(BTreeMap::from(credentials))).map(|()| client)
}

/// Whether a write of 2 MiB is taken, and whether a truncate then leaves a snapshot.
fn takes_large_write_and_snapshots(server: &Server, data: PathBuf) -> (bool, bool) {
    let is_taken = server.client().set("Std", "k", column("c", vec![0; 2 << 20], 1)).is_ok();
    let mut client = server.client();
    client.set("Std", "k", column("c", "v", 2)).unwrap();
    client.truncate("Std".into()).unwrap();
    (is_taken, data.join("snapshots").exists())
}

#[test]
fn the_file_beats_the_defaults_and_its_other_settings_are_listed_once() {
    let site = Site::new("keyspaces:\n    - name: Keyspace1\n      replication_factor: 1\nendpoint_snitch: Ec2Snitch");
    let server = site.start(&["-Dstore.password=hunter2"]);
    assert_eq!(server.address.ip().to_string(), "127.0.0.2");
    assert_eq!(server.connect().describe_cluster_name().unwrap(), "Café Cluster");
    assert_has(&server.connect().describe_partitioner().unwrap(), "RandomPartitioner");
    assert_eq!(takes_large_write_and_snapshots(&server, site.path("var/data")), (false, false));
    assert!(site.path("var/data/MANIFEST").exists());

    let log = server.log();
    let unused = "commitlog_sync, encryption_options, initial_token, key_cache_size_in_mb, seed_provider";
    assert_has(&log, &format!("no effect here: {unused}, -Dstore.password\n"));
    assert_has(&log, "keyspace \"Keyspace1\" is not created");
    assert_has(&log, "Ec2Snitch is not used");
    assert_eq!((log.matches("commitlog_sync").count(), log.matches("hunter2").count()), (1, 0));
}

#[test]
fn flags_beat_the_file_even_where_they_repeat_a_default() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let site = Site::new(&format!("rpc_port: {}\nstart_rpc: false", taken.local_addr().unwrap().port()));
    let flags = "--port 0 --listen 127.0.0.1 --data-dir ilion-data --max-frame 15MiB --auto-snapshot true \
                 --partitioner Murmur3Partitioner --cluster-name";
    let server = site.start(&flags.split(' ').chain(["Test Cluster"]).collect::<Vec<_>>());
    assert_eq!(server.address.ip().to_string(), "127.0.0.1");
    assert_eq!(server.connect().describe_cluster_name().unwrap(), "Test Cluster");
    assert_has(&server.connect().describe_partitioner().unwrap(), "Murmur3Partitioner");
    assert_eq!(takes_large_write_and_snapshots(&server, site.path("ilion-data")), (true, true));
    assert!(!site.path("var").exists());

    let properties = ["-Dcassandra.start_rpc=true", "--listen=127.0.0.1", "--ephemeral"];
    assert_has(&site.get_start_error(&properties), &format!("cannot listen on {}", taken.local_addr().unwrap()));
    let more = ["-Dcassandra.rpc_port=0", "-Dcassandra.partitioner=ByteOrderedPartitioner"];
    let server = site.start(&[&properties[..], &more].concat());
    assert_has(&server.connect().describe_partitioner().unwrap(), "ByteOrderedPartitioner");
}

#[test]
fn the_file_is_read_as_editors_and_scripts_leave_it() {
    let text = format!("{YAML}rpc_address:\nrpc_port: '0'\nauto_snapshot: no\ncluster_name: 007\n");
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.into_bytes(), utf16, [text.as_bytes(), b"# caf\xe9\n"].concat()] {
        let site = Site::new("");
        site.write("conf/cassandra.yaml", bytes);
        let server = site.start(&["--ephemeral"]);
        assert_eq!(server.address.ip().to_string(), "127.0.0.3");
        assert_eq!(server.connect().describe_cluster_name().unwrap(), "007");
    }
}

#[test]
fn a_list_of_one_item_stands_for_a_path_an_address_or_a_class() {
    let site =
        Site::new("rpc_address: [127.0.0.4]\npartitioner:\n  - ByteOrderedPartitioner\ncommitlog_directory: [var/log]");
    let server = site.start(&[]);
    assert_eq!(server.address.ip().to_string(), "127.0.0.4");
    assert_has(&server.connect().describe_partitioner().unwrap(), "ByteOrderedPartitioner");
    assert_has(&Site::new("rpc_address: [127.0.0.4, 127.0.0.5]").get_start_error(&[]), "expected one path");
}

#[test]
fn a_setting_that_cannot_be_honoured_stops_the_start() {
    let tls = "client_encryption_options:\n  enabled: true\n  keystore_password: hunter2\n ";
    for (change, cause) in [
        ("authenticator: com.example.SimpleAuthenticator", "unknown authenticator"),
        ("authenticator: SimpleAuthenticator", "-Dpasswd.properties"),
        ("authority: com.example.Ldap", "unknown authorizer"),
        ("authorizer: CassandraAuthorizer", "CassandraAuthorizer needs PasswordAuthenticator"),
        ("authorizer: SimpleAuthorizer", "-Daccess.properties"),
        ("authenticater: SimpleAuthenticator", "unknown setting \"authenticater\""),
        ("first_typo: 1\nsecond_typo: 2", "\"first_typo\", \"second_typo\""),
        ("num_tokens:\n  authenticator: SimpleAuthenticator", "line 30: authenticator must start at the margin"),
        ("start_rpc: false", "start_rpc is false"),
        ("rpc_interface: eth1", "--listen with the address of eth1"),
        ("role_manager: com.example.Ldap", "unknown role_manager"),
        ("transparent_data_encryption_options:\n  enabled: true", "does not encrypt its files"),
        ("partitioner: CollatingOrderPreservingPartitioner", "unknown partitioner"),
        ("rpc_port:\u{a0}0", "line 29 has a no-break space"),
        ("rpc_port: 70000", "line 29"),
        (&format!("{tls} require_client_auht: true"), "require_client_auht"),
        (&format!("{tls} protocol: TLSv1"), "\"TLSv1\" is not supported"),
        (&format!("{tls} cipher_suites: [TLS_RSA_WITH_AES_256_CBC_SHA]"), "none of the cipher_suites"),
        (&format!("{tls} keystore: conf/cassandra.yaml"), "not a JKS or PKCS12 keystore"),
        (&format!("{tls} keystore: a: b"), "line 32"),
        (tls, "conf/.keystore"),
    ] {
        let site = Site::new(change);
        let text = site.get_start_error(&[]);
        assert_has(&text, cause);
        assert!(!text.contains("hunter2") && !site.path("var").exists(), "{text}");
    }
    assert_has(
        &Site::new("authority: SimpleAuthority").get_start_error(&["-Daccess.properties=x"]),
        "rights need logins",
    );
}

#[test]
fn the_simple_classes_take_their_files_from_properties() {
    let site = Site::new("authenticator: org.apache.cassandra.auth.SimpleAuthenticator\nauthority: SimpleAuthority");
    // The MD5 digest of "a".
    site.write("users", "ann=0cc175b9c0f1b6a831c399e269772661\nbob=0cc175b9c0f1b6a831c399e269772661\n");
    site.write("rights", "<modify-keyspaces>=ann\n");
    let server = site.start(&["-Dpasswd.properties=users", "-Dpasswd.mode=MD5", "-D", "access.properties=rights"]);
    assert!(server.connect().describe_keyspaces().is_err() && log_in(&server, "ann", "b").is_err());
    let adds = |user| log_in(&server, user, "a").unwrap().system_add_keyspace(keyspace(user, 1, vec![])).is_ok();
    assert_eq!((adds("ann"), adds("bob")), (true, false));
}

#[test]
fn cassandras_files_without_a_schema_are_refused_and_left_alone() {
    let no_schema = "no SSTable of the system keyspace";
    for (name, expected_error) in [
        ("var/data/Shop/Users-f-1-Data.db", no_schema),
        ("var/data/Shop/Users/Shop-Users-hf-1-Data.db", no_schema),
        ("var/more data/Shop/Users/Shop-Users-ic-1-Data.db", no_schema),
        ("var/commitlog/CommitLog-1300000000000.log", no_schema),
        ("var/saved_caches/Shop-Users-KeyCache", "Shop-Users-KeyCache is one of Cassandra's own files"),
    ] {
        let site = Site::new("");
        site.write(name, "old");
        let before = read_directory_tree(site.0.path());
        assert_has(&site.get_start_error(&[]), expected_error);
        assert_eq!(read_directory_tree(site.0.path()), before);

        // A store that an import has filled is served with the old files still in place.
        fs::rename(site.path("var"), site.path("moved")).unwrap();
        site.start(&["--data-dir", "new"]).client().set("Std", "k", column("c", "v", 1)).unwrap();
        fs::rename(site.path("moved"), site.path("var")).unwrap();
        assert_eq!(site.start(&["--data-dir", "new"]).client().value("Std", "k", "c").as_deref(), Some("v"));
        site.write("conf/cassandra.yaml", YAML.replace("    - var/more", "    - new\n    - var/more"));
        assert_eq!(site.start(&[]).client().value("Std", "k", "c").as_deref(), Some("v"));
        assert_eq!(fs::read(site.path(name)).unwrap(), b"old");
    }
}

#[test]
fn empty_directories_of_cassandras_are_no_obstacle() {
    let site = Site::new("commitlog_directory: var/data/commitlog");
    fs::create_dir_all(site.path("var/data/commitlog")).unwrap();
    site.start(&[]).client().set("Std", "k", column("c", "v", 1)).unwrap();
    assert_eq!(site.start(&[]).client().value("Std", "k", "c").as_deref(), Some("v"));
}

#[test]
fn the_log_file_is_appended_to_and_gets_a_failed_start_too() {
    let site = Site::new("");
    let flags = ["--log-file", "logs/system.log"];
    let server = site.start(&flags);
    assert_has(&site.get_start_error(&flags), "another ilion is using it");
    let log = fs::read_to_string(site.path("logs/system.log")).unwrap();
    assert_has(&log, "INFO  Listening for thrift clients...");
    assert_has(&log, "another ilion is using it");
    assert_eq!(server.log(), "");
}
