//! `ilion stress`: loads a data set into any server of the Thrift API or of CQL, and times workloads on it.
//!
//! The client shares its cores with the server, so it does little for each call: many closed-loop
//! connections run on one thread, buffers are reused, and the data is a function of the row
//! number, so that every reply is checked without a copy of what was written.

mod bulk;
mod caller;
mod cycle;
#[cfg(feature = "cluster")]
mod direct;
mod driver;
mod extended;
mod family;
mod floor;
mod load;
mod measure;
mod native;
mod process;
mod reply;
mod report;
mod request;
mod standard;
mod survey;
mod table;
mod window;
mod workload;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::client::native::NativeClient;
use crate::client::{Client, Endpoint};
use report::Report;
use workload::Group;

#[derive(Debug, clap::Args)]
pub struct StressOptions {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Create the keyspace of a group of workloads, replacing any earlier one, and load its data
    Load(Groups),
    /// Drop the keyspace of a group of workloads
    Drop(Groups),
    /// Time workloads on loaded data, checking every reply
    Run(Run),
    /// Time a gateway's statements for a workload, sent straight to its cluster
    #[cfg(feature = "cluster")]
    Direct(direct::DirectOptions),
    /// List the groups and their workloads
    List,
    /// Print a Markdown table that compares the first result file with the fastest of the others
    Compare {
        /// Files saved by `run --json`. Each column is named after its file
        #[arg(required = true, num_args = 2..)]
        files: Vec<PathBuf>,
    },
}

/// A server and the data set in it.
#[derive(Debug, clap::Args)]
struct Target {
    #[command(flatten)]
    endpoint: Endpoint,
    /// The server's port for CQL's native protocol, which the `native` group uses in place of --port
    #[arg(long, value_name = "PORT", default_value_t = 9042)]
    native_port: u16,
    /// Multiplies the number of rows. Give `load` and `run` the same value
    #[arg(long, default_value_t = 1.0, value_parser = positive)]
    scale: f64,
    /// The replication factor of the Thrift groups. Above 1, calls ask for QUORUM. Give `load` and `run` the same value
    #[arg(long, default_value_t = 1)]
    replicas: u8,
}

impl Target {
    /// Connects to the group's keyspace.
    fn connect(&self, group: &Group) -> Result<Client> {
        let mut client = Client::connect(&self.endpoint)?;
        client.set_keyspace(group.keyspace)?;
        Ok(client)
    }

    fn connect_native(&self) -> Result<NativeClient> {
        ensure!(self.replicas == 1, "the native group does not take --replicas");
        NativeClient::connect(&self.endpoint, self.native_port)
    }
}

#[derive(Debug, clap::Args)]
struct Groups {
    /// Groups of workloads, or `all`
    #[arg(default_value = "standard")]
    groups: Vec<String>,
    #[command(flatten)]
    target: Target,
}

#[derive(Debug, clap::Args)]
struct Run {
    /// Workloads, groups of them, or `all`
    #[arg(default_value = "standard")]
    workloads: Vec<String>,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    timing: window::Timing,
    /// Use this many connections, whatever the workload's own number
    #[arg(long)]
    connections: Option<NonZeroUsize>,
    /// Report the CPU time and memory of this local process
    #[arg(long, value_name = "PID")]
    server_pid: Option<u32>,
    /// Also time each workload against a server that only sends back as many bytes
    #[arg(long)]
    floor: bool,
    /// Save the results for `compare`
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

pub fn run(options: StressOptions) -> Result<()> {
    match options.command {
        Command::Load(Groups { groups, target }) => {
            for group in Group::select(&groups)? {
                let loaded = if group.is_native() { native::load(&target) } else { load::load(group, &target) };
                loaded.with_context(|| format!("loading the {} data", group.name))?;
            }
        }
        Command::Drop(Groups { groups, target }) => {
            for group in Group::select(&groups)? {
                if group.is_native() {
                    native::drop_keyspace(&target)?;
                } else {
                    Client::connect(&target.endpoint)?.drop_keyspace_if_present(group.keyspace)?;
                }
            }
        }
        Command::Run(options) => run_workloads(&options)?,
        #[cfg(feature = "cluster")]
        Command::Direct(options) => direct::run(&options)?,
        Command::List => {
            for (group, workload) in workload::all() {
                println!("{:<10}{workload}", group.name);
            }
        }
        Command::Compare { files } => {
            let reports: Vec<_> = files.iter().map(|file| Report::read(file)).collect::<Result<_>>()?;
            print!("{}", report::compare(&reports)?);
        }
    }
    Ok(())
}

fn run_workloads(options: &Run) -> Result<()> {
    let workloads = workload::select(&options.workloads)?;
    // A thousand connections need more descriptors than the usual soft limit allows.
    crate::server::raise_open_file_limit();

    let mut report = Report { name: String::new(), scale: options.target.scale, results: Vec::new() };
    println!("{}", report::heading());
    for (group, workload) in workloads {
        let result = measure::measure(group, workload, options).with_context(|| format!("{} failed", workload.name))?;
        println!("{result}");
        report.results.push(result);
        // Saved each time, so that a later failure does not lose these results.
        if let Some(file) = &options.json {
            report.write(file)?;
        }
    }
    Ok(())
}

fn positive(text: &str) -> Result<f64> {
    let number: f64 = text.parse()?;
    ensure!(number.is_finite() && number > 0.0, "it must be above zero");
    Ok(number)
}
