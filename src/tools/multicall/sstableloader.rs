//! `sstableloader`: an import from directories, with the flags of Cassandra 0.8 to 3.11.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow};
use clap::Parser;

use super::installation;
use crate::client::{Client, Endpoint, JavaKeystores, Tls};
use crate::migration::compare::reject_different_totals;
use crate::migration::directory::{DirectoryImport, FileSelection};
use crate::migration::filter::Filter;
use crate::migration::target::Target;
use crate::protocol::thrift::generated::ConsistencyLevel;
use crate::server::ServerOptions;

/// The stock tool dials this port from 2.2.
const NATIVE_PORT: u16 = 9042;
const TIMEOUT: Duration = Duration::from_mins(1);
const BYTES_PER_MEGABIT: u64 = 1024 * 1024 / 8;

#[derive(Debug, clap::Args)]
pub struct LoaderOptions {
    /// A table's directory, named KEYSPACE/TABLE, or anything that `ilion import --from-directory` takes
    #[arg(value_name = "DIRECTORY", required = true)]
    directories: Vec<PathBuf>,
    /// Load through the first of these servers that answers [default: the rpc_address of cassandra.yaml]
    #[arg(short = 'd', long, value_name = "HOSTS", value_delimiter = ',')]
    nodes: Vec<String>,
    /// Leave these out of --nodes
    #[arg(short, long, value_name = "HOSTS", value_delimiter = ',')]
    ignore: Vec<String>,
    /// The Thrift port. 9042 stands for the default [default: the rpc_port of cassandra.yaml, or 9160]
    #[arg(short, long)]
    port: Option<u16>,
    /// The cassandra.yaml for those defaults
    #[arg(short = 'f', long, value_name = "FILE")]
    conf_path: Option<PathBuf>,
    /// Log in as this user
    #[arg(short, long, requires = "password")]
    username: Option<String>,
    /// The user's password
    #[arg(long, visible_alias = "pw", requires = "username")]
    password: Option<String>,
    /// Write at most this many megabits a second. 0 is no limit
    #[arg(short, long, value_name = "MBITS", default_value_t = 0)]
    throttle: u32,
    /// Give the files' totals to counters that have other totals on the server
    #[arg(long)]
    overwrite_counters: bool,
    #[command(flatten)]
    keystores: JavaKeystores,
    #[command(flatten, next_help_heading = "Accepted without effect")]
    _ignored: IgnoredOptions,
}

/// They concern the JVM, or streaming between nodes.
#[derive(Debug, clap::Args)]
struct IgnoredOptions {
    #[arg(short, long)]
    verbose: bool,
    #[arg(long)]
    debug: bool,
    #[arg(long)]
    no_progress: bool,
    #[arg(long, visible_alias = "idct")]
    inter_dc_throttle: Option<u32>,
    #[arg(long, visible_alias = "cph")]
    connections_per_host: Option<u32>,
    #[arg(long, visible_alias = "sp")]
    storage_port: Option<u16>,
    #[arg(long, visible_alias = "ssp")]
    ssl_storage_port: Option<u16>,
    #[arg(long, visible_alias = "tf")]
    transport_factory: Option<String>,
    #[arg(long, visible_alias = "ap")]
    auth_provider: Option<String>,
    #[arg(long, visible_alias = "prtcl")]
    ssl_protocol: Option<String>,
    #[arg(long, visible_alias = "alg")]
    ssl_alg: Option<String>,
    #[arg(long, visible_alias = "st")]
    store_type: Option<String>,
    #[arg(long, visible_alias = "ciphers")]
    ssl_ciphers: Option<String>,
}

pub fn run(options: LoaderOptions) -> anyhow::Result<()> {
    let mut target = Target::connect(options.find_endpoint()?, ConsistencyLevel::QUORUM, None)?;
    target.max_bytes_per_second = (options.throttle > 0).then(|| u64::from(options.throttle) * BYTES_PER_MEGABIT);
    // The stock tool is run once for each node, and adds to what the table has.
    let import = DirectoryImport {
        directories: &options.directories,
        selection: &FileSelection::default(),
        filter: &Filter::default(),
        allows_partial_ring: true,
        allows_other_partitioner: true,
        merge: true,
    };
    let mut job = import.prepare_job(target)?;
    if !options.overwrite_counters {
        let existing = job.schema.find_on(&mut job.target, true)?.into_values();
        let counter_families: Vec<_> = existing.filter(|family| family.is_counter()).collect();
        reject_different_totals(&mut *job.import_source, &mut job.target, &counter_families)?;
    }
    job.run()
}

impl LoaderOptions {
    fn find_endpoint(&self) -> anyhow::Result<Endpoint> {
        let (mut hosts, mut port) = (self.nodes.clone(), self.port.filter(|&port| port != NATIVE_PORT));
        if hosts.is_empty() || port.is_none() {
            let mut server_options = ServerOptions::parse_from(["cassandra"]);
            server_options.config.clone_from(&self.conf_path);
            let configured =
                installation::configure(&mut server_options).and_then(|()| server_options.find_admin_endpoint());
            let (host, thrift_port) = configured.context("cannot find the Thrift address, which -d and -p can give")?;
            hosts.extend(hosts.is_empty().then_some(host));
            port.get_or_insert(thrift_port);
        }
        let mut result = Err(anyhow!("--ignore leaves none of --nodes"));
        for host in hosts.into_iter().filter(|host| !self.ignore.contains(host)) {
            let endpoint = Endpoint {
                host,
                port: port.unwrap_or_default(),
                username: self.username.clone(),
                password: self.password.clone(),
                timeout: TIMEOUT,
                tls: Tls {
                    keystores: self.keystores.truststore.is_some().then(|| self.keystores.clone().into()),
                    ..Tls::default()
                },
            };
            result = result.or_else(|_| Client::connect(&endpoint).map(|_| endpoint));
        }
        result
    }
}
