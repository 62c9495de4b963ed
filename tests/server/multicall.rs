//! The binary under the names of Cassandra's programs, and the end of its parent.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::net::{SocketAddr, TcpStream};
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::client::*;
use crate::config::{Site, YAML};
use crate::process::{Server, finish, ilion, ready_address};

impl Site {
    /// Runs the link bin/`name`, with no setting from this process's environment.
    pub fn program(&self, name: &str) -> Command {
        let link = self.path("bin").join(name);
        if !link.exists() {
            fs::create_dir_all(self.path("bin")).and_then(|()| symlink(ilion().get_program(), &link)).unwrap();
        }
        let mut command = Command::new(link);
        command.current_dir(self.0.path()).env_clear();
        command
    }

    /// Starts `cassandra` in the background, and returns it with all that it printed.
    fn daemon(&self, command: &mut Command) -> (Daemon, String) {
        let (output, text) = finish(command.args(["-p", "pid"]));
        assert!(output.status.success(), "{text}");
        let pid = Pid::from_raw(fs::read_to_string(self.path("pid")).unwrap().parse().unwrap()).unwrap();
        (Daemon { pid, address: text.lines().find_map(ready_address).unwrap() }, text)
    }
}

/// A server that is not this process's child. It is stopped when dropped.
struct Daemon {
    pid: Pid,
    address: SocketAddr,
}

impl Daemon {
    fn cluster_name(&self) -> String {
        let socket = TcpStream::connect(self.address).unwrap();
        framed(socket.try_clone().unwrap(), socket).describe_cluster_name().unwrap()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _already_gone = kill_process(self.pid, Signal::TERM);
    }
}

fn wait_until(is_so: impl Fn() -> bool) -> bool {
    (0..3000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        is_so()
    })
}

#[test]
fn cassandra_goes_to_the_background_once_it_can_serve() {
    let site = Site::new("");
    site.write("conf/log4j-server.properties", "log4j.appender.R.File=logs/system.log\n");
    let (daemon, text) = site.daemon(&mut site.program("cassandra"));
    assert_has(&text, "Listening for thrift clients...");
    assert_eq!(daemon.cluster_name(), "Café Cluster");

    let (second, text) = finish(site.program("cassandra").args(["-p", "pid"]));
    assert_eq!(second.status.code(), Some(1));
    assert_has(&String::from_utf8_lossy(&second.stderr), "another ilion is using it");
    assert_eq!(fs::read_to_string(site.path("pid")).unwrap(), daemon.pid.to_string(), "{text}");

    drop(daemon);
    assert!(wait_until(|| !site.path("pid").exists()));
    assert_has(&fs::read_to_string(site.path("logs/system.log")).unwrap(), "stopping");
}

#[test]
fn cassandra_finds_its_file_where_the_stock_script_does() {
    let site = Site::new("");
    for name in ["my conf/cassandra.yaml", "home/conf/cassandra.yaml", "conf/other.yaml"] {
        site.write(name, format!("{YAML}cluster_name: {name}\n"));
    }
    let name_with = |command: &mut Command| site.daemon(command.arg("--ephemeral")).0.cluster_name();
    let cassandra = || site.program("cassandra");
    let url = format!("-Dcassandra.config=file://{}", site.path("my%20conf/cassandra.yaml").display());
    let jvm_options = "-Xmx1G -Dcassandra.config=other.yaml";

    assert_eq!(name_with(cassandra().env("CASSANDRA_CONF", "my conf")), "my conf/cassandra.yaml");
    assert_eq!(name_with(cassandra().env("CASSANDRA_HOME", "home")), "home/conf/cassandra.yaml");
    assert_eq!(name_with(cassandra().env("JVM_OPTS", jvm_options)), "conf/other.yaml");
    assert_eq!(name_with(cassandra().env("JVM_OPTS", jvm_options).arg(url)), "my conf/cassandra.yaml");
    let mut from_path = Command::new("cassandra");
    from_path.current_dir(site.0.path()).env_clear().env("PATH", site.path("bin"));
    assert_eq!(name_with(&mut from_path), "Café Cluster");

    let (output, text) = finish(cassandra().env("CASSANDRA_CONF", "missing").args(["--port=0", "--ephemeral"]));
    assert_eq!(output.status.code(), Some(1));
    assert_has(&text, "missing/cassandra.yaml");
    assert!(finish(cassandra().arg("-v")).1.starts_with("1.2.19-ilion."));
}

#[test]
fn cassandra_stays_in_the_foreground_when_told_to() {
    let site = Site::new("");
    let mut server = Server::start(site.program("cassandra").args(["-f", "-p", "pid", "--log-file", "log"]));
    assert_eq!(fs::read_to_string(site.path("pid")).unwrap(), server.child.id().to_string());
    assert!(server.signal(Signal::TERM).success() && !site.path("pid").exists());
}

#[test]
fn nodetool_takes_the_jmx_ports_for_the_thrift_port() {
    let site = Site::new("authenticator: SimpleAuthenticator");
    site.write("users", "ann=-port\n");
    let server = site.start(&["-Dpasswd.properties=users"]);
    let port = server.address.port().to_string();
    site.write("conf/cassandra.yaml", format!("{YAML}rpc_port: {port}\n"));
    let flushes = |command: &mut Command, flags: &str| {
        let (output, text) = finish(command.args(flags.split(' ')));
        assert!(output.status.success(), "{flags}: {text}");
    };
    for address_flags in ["", "-p 7199 ", "-h 127.0.0.2 -port 8080 ", "--port=7199 "] {
        flushes(&mut site.program("nodetool"), &format!("{address_flags}-u ann -pw -port flush"));
    }
    site.write("conf/cassandra.yaml", "not read");
    let flags = format!("flush -host 127.0.0.2 -port {port} -username ann -password -port");
    flushes(&mut site.program("nodetool"), &flags);
    flushes(ilion().arg("nodetool"), &flags);
}

#[test]
fn cassandra_cli_takes_long_flags_after_one_dash() {
    let site = Site::new("authenticator: SimpleAuthenticator");
    site.write("users", "ann=secret\n");
    site.write("script", "create keyspace Shop; show cluster name;");
    let server = site.start(&["-Dpasswd.properties=users"]);
    let flags = format!("-host 127.0.0.2 -port {} -u ann -pw secret -B -v -file script", server.address.port());
    let (output, text) = finish(site.program("cassandra-cli").args(flags.split(' ')));
    assert!(output.status.success() && text.contains("Café Cluster"), "{text}");
}

/// The files are read after the connection is made, so this error shows that the flags connect.
const LOADER_CONNECTED: &str = "it has no SSTables";

#[test]
fn sstableloader_finds_the_server_by_the_stock_flags() {
    let site = Site::new("authenticator: SimpleAuthenticator");
    site.write("users", "ann=-port\n");
    let server = site.start(&["-Dpasswd.properties=users"]);
    let port = server.address.port();
    site.write("conf/cassandra.yaml", format!("{YAML}rpc_port: {port}\n"));
    let run_loader = |flags: &str| finish(site.program("sstableloader").args(flags.split(' ')).arg("bin")).1;
    for address_flags in [
        "--debug".to_owned(),
        "-d 127.0.0.2 -p 9042 -sp 7000 -ssp 7001 -idct 5 -ap Provider".to_owned(),
        format!("--nodes 127.0.0.2 --port {port} -tf Factory -prtcl TLS -alg SunX509 -st JKS -ciphers A,B"),
        "-f conf/cassandra.yaml -v --no-progress -t 10 -cph 2".to_owned(),
    ] {
        assert_has(&run_loader(&format!("{address_flags} -u ann -pw -port")), LOADER_CONNECTED);
    }
    assert_has(&run_loader("-u ann -pw wrong"), "logging in as ann");
    assert_has(&run_loader("-d 127.0.0.2 -i 127.0.0.2"), "--ignore leaves none");
}

#[test]
fn sstableloader_takes_java_keystores() {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.2".to_owned()]).unwrap();
    let site = Site::new("client_encryption_options:\n  enabled: true\n  require_client_auth: true");
    let [keystore, truststore] = crate::tls::keystores(&identity, &identity);
    site.write("conf/.keystore", keystore);
    site.write("conf/.truststore", truststore);
    let server = site.start(&[]);
    let run_loader = |flags: &str| {
        let flags = format!("-d 127.0.0.2 -p {} -ts conf/.truststore {flags} bin", server.address.port());
        finish(site.program("sstableloader").args(flags.split(' '))).1
    };
    assert_has(&run_loader("-tspw cassandra -ks conf/.keystore -kspw cassandra"), LOADER_CONNECTED);
    assert_has(&run_loader("-tspw wrong"), "the password is wrong");
    assert!(!run_loader("-v").contains(LOADER_CONNECTED));
}

#[test]
fn the_server_can_end_with_its_parent() {
    let site = Site::new("");
    let mut parent = Command::new("sh");
    parent.args(["-c", "\"$@\" & wait", "sh"]).arg(ilion().get_program()).current_dir(site.0.path());
    parent.args("serve --ephemeral --port 0 --pid-file pid --exit-with-parent".split(' '));
    let mut parent = parent.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let address = ready_address(&BufReader::new(parent.stdout.take().unwrap()).lines().next().unwrap().unwrap());
    let pid = Pid::from_raw(fs::read_to_string(site.path("pid")).unwrap().parse().unwrap()).unwrap();
    let orphan = Daemon { pid, address: address.unwrap() };

    parent.kill().and_then(|()| parent.wait()).unwrap();
    assert!(wait_until(|| !site.path("pid").exists()));
    std::mem::forget(orphan);
    let mut log = String::new();
    parent.stderr.take().unwrap().read_to_string(&mut log).unwrap();
    assert_has(&log, "the parent process has ended");
}

#[test]
fn the_end_of_the_thread_that_started_the_server_does_not_end_it() {
    let mut server = std::thread::spawn(|| Server::ephemeral(&["--exit-with-parent"])).join().unwrap();
    // Time for the server to look at its parent again. On a slow machine this only proves less.
    std::thread::sleep(Duration::from_millis(300));
    assert!(server.connect().describe_version().is_ok());
    assert!(server.signal(Signal::TERM).success() && !server.log().contains("parent"));
}
