//! The server as a whole process: its log file, its pid file, and what ends it.

use std::io::Write;
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};

use super::{Server, ServerOptions, raise_open_file_limit};
use crate::logging;

pub const READY: &str = "ilion ready";
const PARENT_CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// Calls `start_server`, and serves until SIGTERM or SIGINT.
pub fn run(options: &ServerOptions, start_server: impl FnOnce() -> anyhow::Result<Server>) -> anyhow::Result<()> {
    let parent = parent_id();
    if let Some(path) = &options.log_file {
        logging::redirect(None, Some(logging::open(path)?));
    }
    raise_open_file_limit();
    let server = start_server()?;
    let (mut terminate, mut interrupt) = {
        let _runtime_guard = server.runtime.enter();
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?)
    };
    // Only now, so that a start that fails spares the file of a server that is running.
    let _pid_file = options.pid_file.as_deref().map(PidFile::write).transpose()?;
    // Old scripts wait for these words in the log.
    server.thrift_address.inspect(|address| log::info!("Listening for thrift clients... on {address}"));
    server.native_address.inspect(|address| log::info!("Starting listening for CQL clients on {address}"));
    let listeners: Vec<_> = server.listeners().map(|(name, address)| format!("{name}={address}")).collect();
    writeln!(std::io::stdout(), "{READY} {}", listeners.join(" ")).context("cannot print the ready line")?;
    server.runtime.block_on(async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            () = loss_of(parent), if options.exit_with_parent => log::info!("the parent process has ended"),
        }
    });
    log::info!("stopping");
    server.stop()
}

/// The kernel's parent-death signal will not do: it comes when the parent's *thread* ends.
async fn loss_of(parent: u32) {
    while parent_id() == parent {
        tokio::time::sleep(PARENT_CHECK_INTERVAL).await;
    }
}

/// It is removed when dropped.
struct PidFile(PathBuf);

impl PidFile {
    fn write(path: &Path) -> anyhow::Result<Self> {
        std::fs::write(path, std::process::id().to_string()).with_context(|| path.display().to_string())?;
        Ok(Self(path.into()))
    }
}

impl Drop for PidFile {
    fn drop(&mut self) {
        // A script may have started the next server while this one was stopping.
        if std::fs::read_to_string(&self.0).is_ok_and(|pid| pid == std::process::id().to_string()) {
            let _already_gone = std::fs::remove_file(&self.0);
        }
    }
}
