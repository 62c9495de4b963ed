//! `ilion verify`: checks a data directory, and can salvage it.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::ensure;
use bytesize::ByteSize;

use crate::db::{Config, Db};
use crate::logging::Printable;
use crate::store::lsm::fs::{Directory, Disk};
use crate::store::lsm::{self, EmbeddedStore, VerifyReport};

#[derive(Debug, clap::Args)]
pub struct VerifyOptions {
    /// A data directory that no server is using, or a snapshot. It is not changed
    #[arg(default_value = "ilion-data")]
    directory: PathBuf,
    /// Also write all that is intact to this new data directory
    #[arg(long, value_name = "DIR")]
    salvage: Option<PathBuf>,
}

pub fn run(options: VerifyOptions) -> anyhow::Result<()> {
    let data = Directory::new(Arc::new(Disk), options.directory);
    let mut problems = report(&data)?;
    if let Some(path) = options.salvage {
        salvage(&data, &Directory::new(Arc::new(Disk), &path))?;
        println!("Salvaged into {}.", path.display());
        if problems > 0 {
            println!(
                "What the damaged parts held is missing there, deletions too, so older values may have come back."
            );
        }
        return Ok(());
    }
    for snapshot in lsm::snapshots_in(&data)?.values() {
        problems += report(snapshot)?;
    }
    ensure!(problems == 0, "there is damage; --salvage DIR keeps what is intact");
    Ok(())
}

/// Writes what is intact of a data directory to a new one, with indexes that agree with that.
pub fn salvage(source: &Directory, target: &Directory) -> anyhow::Result<()> {
    lsm::salvage(source, target)?;
    let store =
        EmbeddedStore::open(target.clone(), lsm::LsmOptions { background_threads: false, ..Default::default() })?;
    futures::executor::block_on(async {
        let db = Db::open(store.into(), Config::default()).await?;
        db.rebuild_indexes().await?;
        Ok(db.close()?)
    })
}

/// Returns the number of problems.
fn report(directory: &Directory) -> anyhow::Result<usize> {
    let VerifyReport { sstables, sstable_bytes, log_records, problems } = lsm::verify(directory)?;
    problems.iter().for_each(|problem| println!("{}", Printable(problem)));
    println!(
        "{}: {sstables} tables of {}, {log_records} log records, {} problems",
        Printable(directory.path().display()),
        ByteSize::b(sstable_bytes),
        problems.len()
    );
    Ok(problems.len())
}
