//! `cassandra`: the server, with the flags of Cassandra's start script.

use std::env;
use std::io::{BufRead, BufReader, Read, Write, stderr, stdout};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, bail};

use super::installation;
use crate::db::status::RELEASE_VERSION;
use crate::logging::{self, Console};
use crate::server;
use crate::tools::serve;

#[derive(Debug, clap::Args)]
#[group(skip)]
#[command(override_usage = "cassandra [-f] [-p PIDFILE] [OPTIONS]")]
#[command(mut_arg("exit_with_parent", |flag| flag.requires("foreground")))]
pub struct CassandraOptions {
    /// Stay in the foreground
    #[arg(short)]
    foreground: bool,
    /// The same as --pid-file
    #[arg(short, value_name = "PIDFILE")]
    pid: Option<PathBuf>,
    /// Print the version
    #[arg(short = 'v')]
    release: bool,
    #[command(flatten)]
    serve: serve::ServeOptions,
}

pub fn run(CassandraOptions { foreground, pid, release, mut serve }: CassandraOptions) -> anyhow::Result<()> {
    if release {
        println!("{RELEASE_VERSION}");
        return Ok(());
    }
    if !foreground {
        return start_in_background();
    }
    let options = &mut serve.server;
    options.pid_file = pid.or(options.pid_file.take());
    installation::configure(options)?;
    if options.log_file.is_none() {
        log_as_cassandra_does();
    }
    if options.config.is_none() {
        log::warn!("found no cassandra.yaml, so the defaults apply; CASSANDRA_CONF names its directory");
    }
    serve::run(serve)
}

/// To stdout, and to log4j's file if that can be opened.
fn log_as_cassandra_does() {
    let file = installation::log_file().context("no log4j-server.properties names a log file");
    match file.and_then(|path| logging::open(&path)) {
        Ok(file) => logging::redirect(Some(Console::Stdout), Some(file)),
        Err(error) => {
            logging::redirect(Some(Console::Stdout), None);
            log::info!("{error:#}; --log-file FILE keeps the log");
        }
    }
}

/// Runs this command again with `-f`, and passes its output on until it can serve. It then holds
/// none of our streams, so a script that reads them to their end does not hang.
fn start_in_background() -> anyhow::Result<()> {
    let mut arguments = env::args_os();
    let mut command = Command::new(env::current_exe()?);
    command.arg0(arguments.next().unwrap_or_default()).args(arguments).arg("-f").process_group(0);
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    for line in BufReader::new(child.stdout.take().expect("it is piped")).lines() {
        let line = line?;
        let _unread = writeln!(stdout(), "{line}");
        if line.starts_with(server::READY) {
            return Ok(());
        }
    }
    let mut error_message = Vec::new();
    child.stderr.take().expect("it is piped").read_to_end(&mut error_message)?;
    stderr().write_all(&error_message)?;
    bail!("the server did not start ({})", child.wait()?)
}
