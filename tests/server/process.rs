//! Starts and stops the binary.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Output, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

pub fn ilion() -> Command {
    Command::new(env!("CARGO_BIN_EXE_ilion"))
}

/// Runs a command that should end by itself.
pub fn run(arguments: &[&str]) -> (Output, String) {
    finish(ilion().args(arguments))
}

pub fn finish(command: &mut Command) -> (Output, String) {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned();
    (output, text)
}

/// Returns the first address of a ready line.
pub fn ready_address(line: &str) -> Option<SocketAddr> {
    line.strip_prefix("ilion ready ")?.split_whitespace().next()?.split_once('=')?.1.parse().ok()
}

/// It is killed when dropped.
pub struct Server {
    pub child: Child,
    pub address: SocketAddr,
    pub native_address: Option<SocketAddr>,
    log: NamedTempFile,
}

impl Server {
    pub fn ephemeral(flags: &[&str]) -> Self {
        Self::start(ilion().args(["serve", "--port", "0", "--ephemeral"]).args(flags))
    }

    pub fn on(directory: &Path, flags: &[&str]) -> Self {
        Self::start(ilion().args(["serve", "--port", "0", "--data-dir"]).arg(directory).args(flags))
    }

    /// `limit` is the arguments of the shell's `ulimit`. A write past a file size limit fails, and raises no signal.
    pub fn start_with_ulimit(limit: &str, directory: &Path, flags: &[&str]) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("trap '' XFSZ; ulimit {limit}; exec \"$@\""), "sh"]).arg(ilion().get_program());
        Self::start(shell.args(["serve", "--port", "0", "--data-dir"]).arg(directory).args(flags))
    }

    pub fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let mut child = command.stdout(Stdio::piped()).stderr(log.reopen().unwrap()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let native_address = line.split_whitespace().find_map(|word| word.strip_prefix("native=")?.parse().ok());
        let mut server = Self { child, address: ([0; 4], 0).into(), native_address, log };
        server.address = ready_address(&line).unwrap_or_else(|| panic!("no ready line: {}", server.log()));
        server
    }

    /// Returns whether it succeeded, and what it printed.
    pub fn nodetool(&self, arguments: &[&str]) -> (bool, String) {
        let (output, text) =
            run(&[&["nodetool", "-h", "127.0.0.1", "-p", &self.address.port().to_string()], arguments].concat());
        (output.status.success(), text)
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    /// Only Linux reports the peak of another process, so elsewhere this checks nothing.
    pub fn assert_peak_memory_below(&self, limit_mib: u64) {
        #[cfg(target_os = "linux")]
        {
            let peak_mib = self.get_process().status().unwrap().vmhwm.unwrap() / 1024;
            assert!(peak_mib < limit_mib, "peak memory is {peak_mib} MiB, and the limit {limit_mib} MiB");
        }
    }

    #[cfg(target_os = "linux")]
    pub fn get_process(&self) -> procfs::process::Process {
        procfs::process::Process::new(self.child.id().cast_signed()).unwrap()
    }

    pub fn signal(&mut self, signal: Signal) -> ExitStatus {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self.child.wait().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _already_gone = self.child.kill();
        self.child.wait().unwrap();
    }
}
