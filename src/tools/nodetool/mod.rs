//! `ilion nodetool`: operates a running server over its Thrift or native port, in the layout of Cassandra 1.2's.

mod families;
mod node;
mod options;
mod ring;
mod server;
mod snapshots;

use std::io::{ErrorKind, Write};

use anyhow::bail;

use self::options::Action;
pub use self::options::NodetoolOptions;
use self::server::Server;
use crate::client::calls;
use crate::db::admin::{Command, Scope};
use crate::logging::Printable;

/// What a command prints.
type OutputLines = Vec<String>;

pub fn run(options: NodetoolOptions) -> anyhow::Result<()> {
    if let Action::Other(words) = &options.action {
        bail!("{}", why_missing(&words[0]));
    }
    if options.column_family.is_some() && !matches!(options.action, Action::Snapshot { .. }) {
        bail!("only snapshot takes --column-family");
    }
    let lines = perform(&mut Server::connect(&options.endpoint)?, options)?;
    let printable = |line: &String| line.split('\t').map(|part| Printable(part).to_string()).collect::<Vec<_>>();
    let text: String = lines.iter().map(|line| printable(line).join("\t") + "\n").collect();
    match std::io::stdout().write_all(text.as_bytes()) {
        // `grep -q` and `head` leave early.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

fn perform(
    server: &mut Server,
    NodetoolOptions { action, tag, column_family, .. }: NodetoolOptions,
) -> anyhow::Result<OutputLines> {
    let everything = Scope::default;
    Ok(match action {
        Action::Flush(families) => server.order(&Command::Flush(families.into()))?,
        Action::Compact(families) | Action::Scrub { families, .. } => {
            server.order(&Command::Compact(families.into()))?
        }
        Action::Drain => server.order(&Command::Drain)?,

        Action::Snapshot { keyspaces } => snapshots::take(server, tag, keyspaces, column_family)?,
        Action::ListSnapshots => snapshots::list(server)?,
        Action::RestoreSnapshot { name } => snapshots::restore(server, name)?,
        Action::ClearSnapshot { keyspaces } => snapshots::clear(server, tag, keyspaces)?,

        Action::Checkpoint { name } => server.control(calls::ilion_checkpoint(&name))?,
        Action::Rollback { name } => server.control(calls::ilion_rollback(&name))?,
        Action::AdvanceClock { seconds } => server.control(calls::ilion_advance_clock(seconds))?,

        Action::Info { .. } => node::info(&server.status(everything())?),
        Action::Version => vec![format!("ReleaseVersion: {}", server.status(everything())?.release_version)],
        Action::StatusThrift => node::service(server.status(everything())?.serves_thrift),
        Action::StatusBinary => node::service(server.status(everything())?.serves_native_protocol),
        Action::TpStats => node::pools(&server.status(everything())?),
        Action::NetStats => node::streams(&server.status(everything())?),
        Action::CfStats { names, ignore } => families::statistics(&server.status(everything())?, &names, ignore)?,
        Action::CfHistograms { keyspace, column_family } => families::histograms(server, keyspace, column_family)?,
        Action::CompactionStats => families::compactions(&server.status(everything())?),

        Action::Ring { keyspace } => ring::ring(server, keyspace)?,
        Action::Status { keyspace } => ring::status(server, keyspace)?,
        Action::DescribeCluster => ring::cluster(server)?,
        Action::DescribeRing { keyspace } => ring::ranges(server, keyspace)?,
        Action::GetEndpoints { keyspace, column_family, .. } => {
            server.status(Scope { keyspaces: vec![keyspace], families: vec![column_family] })?;
            vec![server.address()?]
        }

        Action::Repair { families, .. } => nothing_to(server, families.into(), "repair: there is one node")?,
        Action::Cleanup(families) => nothing_to(server, families.into(), "clean up: this node owns every row")?,
        Action::UpgradeSsTables { families, .. } => {
            nothing_to(server, families.into(), "upgrade: every table file is in the current format")?
        }
        Action::DisableGossip => nothing_to(server, everything(), "do: one node has no gossip and no hints")?,
        Action::InvalidateKeyCache => nothing_to(server, everything(), "do: ilion has no key or row cache")?,
        Action::EnableThrift if !server.status(everything())?.serves_thrift => {
            bail!("ilion opens its ports only at the start; set start_rpc: true in cassandra.yaml, and restart it")
        }
        Action::EnableThrift => nothing_to(server, everything(), "do: Thrift is running")?,
        Action::Other(_) => unreachable!("it is refused before connecting"),
    })
}

/// Only says so of a server that is up and has what the scope names.
fn nothing_to(server: &mut Server, scope: Scope, what_and_why: &str) -> anyhow::Result<OutputLines> {
    server.status(scope).map(|_| vec![format!("Nothing to {what_and_why}.")])
}

fn why_missing(command: &str) -> String {
    let why = match command {
        "join"
        | "move"
        | "decommission"
        | "removenode"
        | "removetoken"
        | "rebuild"
        | "resetlocalschema"
        | "gossipinfo"
        | "getstreamthroughput"
        | "setstreamthroughput"
        | "predictconsistency" => "it is one node",
        "disablethrift" | "disablebinary" | "enablebinary" => {
            "its ports are open for as long as it runs; `drain` stops writes"
        }
        "getcompactionthreshold"
        | "setcompactionthreshold"
        | "getcompactionthroughput"
        | "setcompactionthroughput"
        | "stop" => "its compaction has no settings, and runs when it is due",
        "setcachecapacity" | "setcachekeystosave" => "its one cache is sized by `ilion serve --cache-size`",
        "enablebackup" | "disablebackup" => "use `snapshot` for backups",
        "refresh" => "use `ilion import` or `restoresnapshot` to load data",
        "rebuild_index" => "an index is written with its data, so it cannot fall behind",
        "proxyhistograms" => "use `cfhistograms`, or the call durations on `ilion serve --metrics-port`",
        _ => "`ilion nodetool --help` lists those that it has",
    };
    format!("ilion has no command '{command}': {why}")
}
