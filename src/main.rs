use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, Parser};
use ilion::logging;
use ilion::tools::{cli, hash_password, import_export, multicall, nodetool, serve, stress, verify};

/// Replies and blocks are large and short-lived, which the system's allocator handles slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(version, about)]
enum Command {
    /// Run the server
    Serve(Box<serve::ServeOptions>),
    /// The shell of cassandra-cli
    Cli(cli::CliOptions),
    /// Operate a running server
    Nodetool(nodetool::NodetoolOptions),
    /// Copy schema and data in, from a live server or from files
    Import(import_export::ImportOptions),
    /// Write schema and data to a file
    Export(import_export::ExportOptions),
    /// Check a data directory for damage
    Verify(verify::VerifyOptions),
    /// Read a password and print its hash, for passwd.properties
    HashPassword,
    /// Benchmark any server of the Thrift API or the native protocol
    Stress(stress::StressOptions),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into an existing directory
    #[command(hide = true)]
    ManPages { output_directory: PathBuf },
    /// Run the server as Cassandra's own script does
    #[command(hide = true)]
    Cassandra(Box<multicall::cassandra::CassandraOptions>),
    /// Load Cassandra's SSTables into a running server, as Cassandra's own script does
    #[command(hide = true)]
    Sstableloader(multicall::sstableloader::LoaderOptions),
}

fn main() -> ExitCode {
    // Reads that wait for the disk pass the work among many threads. Each would take back the pages
    // from which it evicts cached blocks, and keep their free room from the others while it sleeps.
    mimalloc::option_set(mimalloc::sys::mi_option_page_max_reclaim, 0);
    logging::init();
    run().inspect_err(logging::report_failure).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run() -> anyhow::Result<()> {
    match Command::parse_from(multicall::arguments(Command::command)?) {
        Command::Serve(options) => serve::run(*options),
        Command::Cli(options) => cli::run(options),
        Command::Import(options) => import_export::import(options),
        Command::Export(options) => import_export::export(options),
        Command::Nodetool(options) => nodetool::run(options),
        Command::Verify(options) => verify::run(options),
        Command::HashPassword => hash_password::run(),
        Command::Stress(options) => stress::run(options),
        Command::Completions { shell } => {
            // `generate` panics if its writer fails, as a closed pipe does.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "ilion", &mut script);
            Ok(std::io::stdout().write_all(&script)?)
        }
        Command::ManPages { output_directory } => clap_mangen::generate_to(Command::command(), &output_directory)
            .with_context(|| format!("cannot write the man pages into {}", output_directory.display())),
        Command::Cassandra(options) => multicall::cassandra::run(*options),
        Command::Sstableloader(options) => multicall::sstableloader::run(options),
    }
}
