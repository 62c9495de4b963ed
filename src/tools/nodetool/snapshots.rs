//! Taking, listing, restoring and clearing snapshots.

use anyhow::{bail, ensure};
use bytesize::ByteSize;

use super::OutputLines;
use super::server::{OTHER_RELEASE, Server};
use crate::db::SnapshotSummary;
use crate::db::admin::{Command, Report, Scope};

pub fn take(
    server: &mut Server,
    name: Option<String>,
    keyspaces: Vec<String>,
    family: Option<String>,
) -> anyhow::Result<OutputLines> {
    ensure!(family.is_none() || !keyspaces.is_empty(), "a snapshot of one column family needs its keyspace");
    let heading = request("creating", &keyspaces)
        + &family.iter().map(|name| format!("and column family: {name}")).collect::<String>();
    let command = Command::Snapshot { name, scope: Scope { keyspaces, families: family.into_iter().collect() } };
    let taken = each(server, &command, |snapshot| format!("Snapshot directory: {}", snapshot.name))?;
    Ok([vec![heading], taken].concat())
}

pub fn list(server: &mut Server) -> anyhow::Result<OutputLines> {
    each(server, &Command::ListSnapshots, |SnapshotSummary { name, families, bytes, fault }| {
        let families: Vec<_> = families.iter().map(|(keyspace, family)| format!("{keyspace}.{family}")).collect();
        format!("{name}  {}", fault.unwrap_or_else(|| format!("{}  {}", ByteSize::b(bytes), families.join(" "))))
    })
}

pub fn restore(server: &mut Server, name: String) -> anyhow::Result<OutputLines> {
    each(server, &Command::RestoreSnapshot { name }, |snapshot| format!("Restored {}", snapshot.name))
}

pub fn clear(server: &mut Server, name: Option<String>, keyspaces: Vec<String>) -> anyhow::Result<OutputLines> {
    let heading = request("clearing", &keyspaces);
    let command = Command::ClearSnapshots { name, keyspaces };
    let cleared = each(server, &command, |snapshot| format!("Cleared {}", snapshot.name))?;
    Ok([vec![heading], if cleared.is_empty() { vec!["No snapshot matches.".into()] } else { cleared }].concat())
}

fn request(verb: &str, keyspaces: &[String]) -> String {
    let named = if keyspaces.is_empty() { "all keyspaces".into() } else { keyspaces.join(" ") };
    format!("Requested {verb} snapshot for: {named} ")
}

/// A line for each snapshot that the command reports.
fn each(
    server: &mut Server,
    command: &Command,
    line: impl Fn(SnapshotSummary) -> String,
) -> anyhow::Result<OutputLines> {
    let Report::Snapshots(snapshots) = server.administer(command)? else { bail!(OTHER_RELEASE) };
    Ok(snapshots.into_iter().map(line).collect())
}
