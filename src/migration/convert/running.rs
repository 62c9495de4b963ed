//! Finds a running Cassandra by its open files and its storage port, because it takes no lock on its directories.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use socket2::{Domain, Socket, Type};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::open_files::find_open_file;
use crate::cassandra_files::directory::CassandraDirectories;

/// The main class of every release, without its package.
const MAIN_CLASS: &str = ".CassandraDaemon";

/// Fails if any process is writing one of Cassandra's files in `directories`, or a Cassandra may have one open.
pub fn check_not_running(directories: &CassandraDirectories) -> Result<()> {
    let paths = directories.data_directories.iter().chain([&directories.commit_log_directory]);
    let roots: Vec<PathBuf> = paths.filter_map(|path| path.canonicalize().ok()).collect();
    for Process { id, is_cassandra } in list_processes()? {
        match find_open_file(id, &roots, is_cassandra) {
            Ok(Some(path)) => {
                bail!("Cassandra is still running: process {id} has {} open. Stop it first", path.display())
            }
            Err(error) if is_cassandra && error.kind() == ErrorKind::PermissionDenied => bail!(
                "Cassandra is still running as process {id}, whose open files this user cannot list. \
                 Stop it first, or run ilion as its user if it serves other directories"
            ),
            // The process has exited, or it is another user's and is not Cassandra.
            _ => {}
        }
    }
    Ok(())
}

/// Fails if `port` has a listener although no Cassandra is visible, as with one in another container.
/// A visible one serves other directories if [`check_not_running`] passes.
pub fn check_storage_port(port: u16) -> Result<()> {
    // With SO_REUSEADDR, only a listener makes the bind fail.
    // On macOS it must have the same address, so Cassandra's default one is tried too.
    let mut has_listener = false;
    for address in [Ipv4Addr::UNSPECIFIED, Ipv4Addr::LOCALHOST] {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        socket.set_reuse_address(true)?;
        let result = socket.bind(&SocketAddr::from((address, port)).into());
        has_listener |= result.is_err_and(|error| error.kind() == ErrorKind::AddrInUse);
    }
    ensure!(
        !has_listener || list_processes()?.iter().any(|process| process.is_cassandra),
        "Cassandra seems to be still running, in another container or as another user: its storage_port {port} \
         has a listener. Stop it first. If that is another program, set storage_port to a free port"
    );
    Ok(())
}

struct Process {
    id: u32,
    is_cassandra: bool,
}

fn list_processes() -> Result<Vec<Process>> {
    let mut system = System::new()?;
    let refresh_kind = ProcessRefreshKind::nothing().without_tasks().with_cmd(UpdateKind::Always);
    let process_count = system.refresh_processes_specifics(ProcessesToUpdate::All, false, refresh_kind);
    ensure!(process_count > 0, "cannot list the processes, to check whether Cassandra is running");
    let processes = system.processes().iter().map(|(id, process)| Process {
        id: id.as_u32(),
        is_cassandra: process.cmd().iter().any(|argument| argument.as_encoded_bytes().ends_with(MAIN_CLASS.as_bytes())),
    });
    Ok(processes.collect())
}
