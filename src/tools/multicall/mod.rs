//! Acts as `cassandra`, `cassandra-cli`, `nodetool` or `sstableloader` when it is run under that name.

pub mod cassandra;
mod flags;
mod installation;
pub mod sstableloader;

use std::ffi::OsString;
use std::path::Path;

use anyhow::Context;
use clap::{Command, Parser};

use self::flags::Flags;
use crate::server;

/// The ports of JMX from 0.8 on, and in 0.7.
const JMX_PORTS: [&str; 2] = ["7199", "8080"];

/// This process's arguments, as they would be given to `ilion`, whose grammar `ilion` makes.
pub fn arguments(ilion: impl FnOnce() -> Command) -> anyhow::Result<Vec<OsString>> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    let program = arguments.first().and_then(|path| Path::new(path).file_name()?.to_str()).unwrap_or_default();
    let linked_as = match program {
        "cassandra" => Some("cassandra"),
        "cassandra-cli" => Some("cli"),
        "nodetool" => Some("nodetool"),
        "sstableloader" => Some("sstableloader"),
        _ => None,
    };
    if let Some(command) = linked_as {
        arguments.splice(..1, ["ilion".into(), command.into()]);
    }
    if let Some(name @ ("cli" | "nodetool" | "sstableloader")) = arguments.get(1).and_then(|name| name.to_str()) {
        let ilion = ilion();
        let command = ilion.find_subcommand(name).expect("main declares each of them");
        let mut flags = Flags::read(command, arguments.split_off(2));
        if linked_as == Some("nodetool") {
            use_admin_port(&mut flags).context("cannot find the server's port, which -p can give")?;
        }
        arguments.extend(flags.into_arguments());
    }
    Ok(arguments)
}

/// The stock nodetool dials JMX, which is on every address. This one has to find the Thrift listener, or without one the native listener.
fn use_admin_port(flags: &mut Flags) -> anyhow::Result<()> {
    if flags.value("port").is_some_and(|port| JMX_PORTS.iter().all(|jmx| port != *jmx)) {
        return Ok(());
    }
    let mut options = server::ServerOptions::parse_from(["cassandra"]);
    installation::configure(&mut options)?;
    let (host, port) = options.find_admin_endpoint()?;
    flags.set("port", port.to_string());
    if flags.value("host").is_none() {
        flags.set("host", host);
    }
    Ok(())
}
