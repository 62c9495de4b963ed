//! `ilion serve`: the server, with the schema that its scripts make.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tokio::runtime::Handle;

use super::cli::SchemaLoader;
use crate::client::Client;
use crate::cql::{self, Dialect};
use crate::db::{Db, SchemaLoadStart, Session};
use crate::server::{self, Server};

#[derive(Debug, Clone, clap::Parser)]
#[group(skip)]
pub struct ServeOptions {
    /// Run this script of CQL 3, CQL 2 or the cli's statements before serving, unless there is a keyspace already.
    /// It may be repeated
    #[arg(long, value_name = "FILE")]
    pub schema: Vec<PathBuf>,
    #[command(flatten)]
    pub server: server::ServerOptions,
}

/// Serves until the process is told to stop.
pub fn run(options: ServeOptions) -> Result<()> {
    server::run(&options.server, || start(&options))
}

/// Starts a server inside this process. It returns once Cassandra's files are converted, the schema
/// is loaded and clients can connect.
pub fn start(options: &ServeOptions) -> Result<Server> {
    let mut server_options = options.server.resolve()?;
    if !server_options.ephemeral && !server_options.gateway.is_enabled() {
        convert_cassandra_files(&mut server_options)?;
    }
    Server::start(&server_options, |db, runtime| load_schema(db, runtime, &options.schema))
}

#[cfg(feature = "tools")]
fn convert_cassandra_files(options: &mut server::ServerOptions) -> Result<()> {
    use crate::migration::convert::{ConversionOptions, convert_directory, read_converted_datacenter};

    convert_directory(&ConversionOptions {
        source: options.cassandra_directories.clone(),
        storage_port: options.cassandra_storage_port,
        output_directory: options.data_dir.clone(),
        partitioner: options.partitioner,
        cluster_name: options.cluster_name.clone(),
        uses_accounts: options.security.users,
        allows_partial_ring: options.allow_partial_ring,
    })?;
    if let Some(datacenter) = read_converted_datacenter(&options.directory())? {
        options.set_default_datacenter(datacenter);
    }
    Ok(())
}

#[cfg(not(feature = "tools"))]
fn convert_cassandra_files(options: &mut server::ServerOptions) -> Result<()> {
    let has_conversion = options.data_dir.join(crate::store::lsm::CONVERSION_FILE_NAME).exists();
    ensure!(
        options.cassandra_directories.is_none() && !has_conversion,
        "Cassandra's files, and a directory converted from them, need the Cargo feature `tools`"
    );
    Ok(())
}

fn load_schema(db: &Arc<Db>, runtime: &Handle, files: &[PathBuf]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    if let SchemaLoadStart::Skipped { existing_keyspace } = runtime.block_on(db.begin_schema_load())? {
        log::info!("skipped the --schema scripts, because the data directory has keyspace {existing_keyspace} already");
        return Ok(());
    }
    let heartbeat_db = db.clone();
    let heartbeats = runtime.spawn(async move { heartbeat_db.send_schema_load_heartbeats().await });
    let mut session = Session::trusted(db.clone());
    let mut loader = SchemaLoader::new(Client::in_process(db.clone(), runtime.clone()));
    let result = files
        .iter()
        .try_for_each(|file| load_file(&mut loader, &mut session, runtime, file).context(file.display().to_string()));
    heartbeats.abort();
    match &result {
        Ok(()) => runtime.block_on(db.commit_schema_load())?,
        Err(error) => {
            runtime.block_on(db.abort_schema_load()).with_context(|| format!("{error:#}; undoing the scripts"))?
        }
    }
    result
}

fn load_file(loader: &mut SchemaLoader, session: &mut Session, runtime: &Handle, file: &Path) -> Result<()> {
    let bytes = std::fs::read(file)?;
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    // A string that spans lines is the same however the file ends them.
    let text = text.replace("\r\n", "\n");
    let Some(dialect) = detect_dialect(file, &text)? else { return loader.load(file) };
    ensure!(!is_damaged, "it is not UTF-8; save it as UTF-8");
    Ok(runtime.block_on(cql::run_script(session, dialect, &text))?)
}

/// Returns the grammar that accepts most of the script, where `None` is the cli's. The extension settles a tie.
fn detect_dialect(file: &Path, text: &str) -> Result<Option<Dialect>> {
    let implied = match file.extension().map(OsStr::to_ascii_lowercase) {
        Some(extension) if extension == "cql" => Some(Dialect::Three),
        Some(extension) if extension == "cql2" => Some(Dialect::Two),
        _ => None,
    };
    let (mut best, mut best_fit) = (implied, None);
    for dialect in [implied, Some(Dialect::Three), None, Some(Dialect::Two)] {
        let fit = match dialect {
            Some(dialect) => cql::find_foreign_statement(dialect, text),
            None => SchemaLoader::find_foreign_statement(file)?,
        };
        if fit.is_none() {
            return Ok(dialect);
        }
        if fit > best_fit {
            (best, best_fit) = (dialect, fit);
        }
    }
    Ok(best)
}
