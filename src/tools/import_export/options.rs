//! The flags of `ilion import` and `ilion export`.

use std::path::PathBuf;

use anyhow::Context;
use clap::builder::Resettable;

use crate::client::{Endpoint, Tls};
use crate::migration::directory::FileSelection;
use crate::migration::filter::Filter;
use crate::protocol::thrift::generated::ConsistencyLevel;

const THRIFT_PORT: u16 = 9160;

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("origin").args(["from", "from_directory", "files"]).required(true))]
pub struct ImportOptions {
    /// A file from `ilion export`, or with --into any number from sstable2json. They may be gzipped
    #[arg(value_name = "FILE")]
    pub(super) files: Vec<PathBuf>,
    /// Copy from this running Cassandra or ilion
    #[arg(long, value_name = "HOST:PORT", value_parser = host_and_port)]
    from: Option<(String, u16)>,
    /// Read Cassandra's files: a data directory, a snapshot or a backup of each node. Join the directories of one
    /// node with commas
    #[arg(long, value_name = "DIR", num_args = 1..)]
    pub(super) from_directory: Vec<PathBuf>,
    #[command(flatten)]
    pub(super) file_selection: FileSelection,
    /// Import although the directories are of too few of the ring's nodes to have every row
    #[arg(long, requires = "from_directory")]
    pub(super) allow_partial_ring: bool,
    /// The target's family that the files from sstable2json belong to
    #[arg(long, value_name = "KEYSPACE.FAMILY", conflicts_with_all = ["from", "from_directory", "only", "skip", "verify_only"])]
    pub(super) into: Option<String>,
    #[command(flatten)]
    pub(super) filter: Filter,
    /// Import into families that hold other data. The newer cell wins, and counters take the source's totals
    #[arg(long)]
    pub(super) merge: bool,
    /// Import although the target's partitioner is not the source's, which changes the order of rows
    #[arg(long)]
    pub(super) allow_other_partitioner: bool,
    /// Compare the target with the source, and write nothing
    #[arg(long)]
    pub(super) verify_only: bool,
    /// The consistency level of reads and writes if the target is a gateway
    #[arg(long, value_name = "LEVEL", ignore_case = true, default_value = "quorum")]
    pub(super) gateway_consistency: ConsistencyArgument,
    #[command(flatten, next_help_heading = "The source")]
    pub(super) source: SourceOptions,
    #[command(flatten, next_help_heading = "The target, a running ilion")]
    pub(super) target: EndpointOptions,
}

#[derive(Debug, clap::Args)]
pub struct ExportOptions {
    /// The file to write, or - for standard output. A name that ends in .gz is compressed
    #[arg(value_name = "FILE")]
    pub(super) file: PathBuf,
    /// Replace the file if it exists
    #[arg(long)]
    pub(super) overwrite: bool,
    #[command(flatten)]
    pub(super) filter: Filter,
    #[command(flatten)]
    pub(super) consistency_options: ConsistencyOptions,
    #[command(flatten, next_help_heading = "The server")]
    pub(super) server: EndpointOptions,
}

#[derive(Debug, clap::Args)]
#[command(
    mut_arg("username", |flag| flag.requires(Resettable::Reset)),
    mut_arg("password", |flag| flag.help("The user's password [default: $ILION_PASSWORD]"))
)]
pub(super) struct EndpointOptions {
    #[command(flatten)]
    endpoint: Endpoint,
}

#[derive(Debug, clap::Args)]
pub(super) struct SourceOptions {
    #[command(flatten)]
    pub consistency_options: ConsistencyOptions,
    /// Log in to the source as this user
    #[arg(long, value_name = "USERNAME", requires = "from")]
    from_username: Option<String>,
    /// That user's password [default: $ILION_FROM_PASSWORD]
    #[arg(long, value_name = "PASSWORD", requires = "from_username")]
    from_password: Option<String>,
    /// Use TLS with the source, and trust the certificates in this PEM file
    #[arg(long, value_name = "FILE", requires = "from")]
    from_tls_ca: Option<PathBuf>,
    /// Present this client certificate chain in PEM to the source
    #[arg(long, value_name = "FILE", requires_all = ["from_tls_ca", "from_tls_key"])]
    from_tls_cert: Option<PathBuf>,
    /// That certificate's private key in PEM
    #[arg(long, value_name = "FILE", requires = "from_tls_cert")]
    from_tls_key: Option<PathBuf>,
}

#[derive(Debug, clap::Args)]
pub(super) struct ConsistencyOptions {
    /// The consistency level of reads. A lower one can miss writes [default: all, or one if there is one node]
    #[arg(long, value_name = "LEVEL", ignore_case = true)]
    consistency: Option<ConsistencyArgument>,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
pub(super) enum ConsistencyArgument {
    One,
    LocalQuorum,
    Quorum,
    All,
}

impl ConsistencyOptions {
    /// Only ALL sees a write that reached one replica. One node has no other replica to ask.
    pub fn level(&self, nodes: usize) -> ConsistencyLevel {
        self.consistency.unwrap_or(if nodes == 1 { ConsistencyArgument::One } else { ConsistencyArgument::All }).into()
    }
}

impl From<ConsistencyArgument> for ConsistencyLevel {
    fn from(argument: ConsistencyArgument) -> Self {
        match argument {
            ConsistencyArgument::One => ConsistencyLevel::ONE,
            ConsistencyArgument::LocalQuorum => ConsistencyLevel::LOCAL_QUORUM,
            ConsistencyArgument::Quorum => ConsistencyLevel::QUORUM,
            ConsistencyArgument::All => ConsistencyLevel::ALL,
        }
    }
}

impl ImportOptions {
    pub(super) fn source_endpoint(&self) -> anyhow::Result<Option<Endpoint>> {
        let (Some((host, port)), source) = (self.from.clone(), &self.source) else { return Ok(None) };
        let (username, password) = (source.from_username.clone(), source.from_password.clone());
        let [tls_ca, tls_cert, tls_key] =
            [&source.from_tls_ca, &source.from_tls_cert, &source.from_tls_key].map(Clone::clone);
        let timeout = self.target.endpoint.timeout;
        let endpoint = Endpoint {
            host,
            port,
            username,
            password,
            timeout,
            tls: Tls { tls_ca, tls_cert, tls_key, keystores: None },
        };
        with_password(endpoint, "ILION_FROM_PASSWORD").map(Some)
    }
}

impl EndpointOptions {
    pub fn endpoint(&self) -> anyhow::Result<Endpoint> {
        with_password(self.endpoint.clone(), "ILION_PASSWORD")
    }
}

/// Other users of the machine can read a flag, but not the environment.
fn with_password(mut endpoint: Endpoint, variable: &str) -> anyhow::Result<Endpoint> {
    if let (Some(username), None) = (&endpoint.username, &endpoint.password) {
        let password = std::env::var(variable).ok();
        endpoint.password = Some(password.with_context(|| format!("set {variable} to the password of {username}"))?);
    }
    Ok(endpoint)
}

fn host_and_port(text: &str) -> Result<(String, u16), String> {
    let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((host, port)) => (host, port.parse().map_err(|_| format!("{port:?} is not a port"))?),
        None => (text, THRIFT_PORT),
    };
    match host.strip_circumfix('[', ']') {
        None if host.contains(':') => Err("write HOST:PORT, with an IPv6 address in brackets".into()),
        bare => Ok((bare.unwrap_or(host).to_owned(), port)),
    }
}
