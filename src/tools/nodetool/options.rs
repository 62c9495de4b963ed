//! The command line. Flags that mean nothing on one node are taken, so that old scripts run.

use crate::client::Endpoint;
use crate::db::admin::Scope;

#[derive(Debug, clap::Args)]
#[command(
    disable_help_flag = true,
    mut_arg("host", |host| host.short('h')),
    mut_arg("port", |port| port.short('p')),
    mut_arg("username", |username| username.short('u')),
    mut_arg("password", |password| password.alias("pw"))
)]
pub struct NodetoolOptions {
    #[command(flatten)]
    pub endpoint: Endpoint,
    // As in the stock tool, these three may come before the command.
    /// The name of the snapshot to take or to clear
    #[arg(short, long, global = true)]
    pub tag: Option<String>,
    /// The only column family to take a snapshot of
    #[arg(id = "only_family", long = "column-family", alias = "cf", value_name = "NAME", global = true)]
    pub column_family: Option<String>,
    #[arg(long, alias = "pr", global = true, hide = true)]
    partitioner_range: bool,
    /// Print help
    #[arg(long, global = true, action = clap::ArgAction::Help)]
    help: Option<bool>,
    #[command(subcommand)]
    pub action: Action,
}

#[derive(Debug, clap::Subcommand)]
#[command(rename_all = "lower")]
pub enum Action {
    /// Write the memtables to table files
    Flush(Families),
    /// Merge each column family's table files into one
    Compact(Families),
    /// As compact, which checks every block that it reads
    Scrub {
        #[command(flatten)]
        families: Families,
        #[arg(long = "no-snapshot", alias = "ns", hide = true)]
        _no_snapshot: bool,
    },
    /// Flush, and refuse writes until the server is restarted
    Drain,

    /// Keep the current data and definitions of some keyspaces, or of all
    Snapshot { keyspaces: Vec<String> },
    /// List the snapshots, including those taken before a truncate or a drop
    ListSnapshots,
    /// Put a snapshot's column families in place of the current ones
    RestoreSnapshot { name: String },
    /// Remove one snapshot, those of some keyspaces, or all
    ClearSnapshot { keyspaces: Vec<String> },

    /// Keep all data and the schema, to roll back to (needs --test-controls)
    Checkpoint { name: String },
    /// Put everything back as it was at a checkpoint (needs --test-controls)
    Rollback { name: String },
    /// Move the clock by which cells expire forward (needs --test-controls)
    AdvanceClock {
        #[arg(allow_negative_numbers = true)]
        seconds: i64,
    },

    /// Print the node's token, load, uptime and memory
    Info {
        #[arg(short = 'T', long = "tokens", hide = true)]
        _tokens: bool,
    },
    /// Print the server's release
    Version,
    /// Say whether the Thrift port is served
    StatusThrift,
    /// Say whether the native protocol is served
    StatusBinary,
    /// Print how many calls and flushes are running and done
    TpStats,
    /// Print whether the node is drained
    NetStats,
    /// Print the sizes, counts and latencies of column families
    #[command(visible_alias = "tablestats")]
    CfStats {
        /// [default: all]
        #[arg(value_name = "KEYSPACE[.FAMILY]")]
        names: Vec<String>,
        /// Print all but those named
        #[arg(short, long)]
        ignore: bool,
    },
    /// Print a column family's latencies and row sizes. This reads all its rows
    #[command(visible_alias = "tablehistograms")]
    CfHistograms { keyspace: String, column_family: String },
    /// Print the compactions that are running or due
    CompactionStats,

    /// Print the node with its token
    Ring { keyspace: Option<String> },
    /// Print the node with its state and id
    Status { keyspace: Option<String> },
    /// Print the cluster's name, partitioner and schema version
    DescribeCluster,
    /// Print a keyspace's token range
    DescribeRing { keyspace: String },
    /// Print the node that has a key
    GetEndpoints { keyspace: String, column_family: String, key: String },

    /// One node has nothing to repair
    Repair {
        #[command(flatten)]
        families: Families,
        #[arg(long = "in-local-dc", alias = "local", hide = true)]
        _local: bool,
        #[arg(long = "with-snapshot", alias = "snapshot", hide = true)]
        _in_turn: bool,
        #[arg(long = "start-token", alias = "st", allow_negative_numbers = true, hide = true)]
        _start: Option<String>,
        #[arg(long = "end-token", alias = "et", allow_negative_numbers = true, hide = true)]
        _end: Option<String>,
    },
    /// One node has nothing to clean up
    Cleanup(Families),
    #[command(hide = true)]
    UpgradeSsTables {
        #[command(flatten)]
        families: Families,
        #[arg(short = 'a', long = "include-all-sstables")]
        _all: bool,
    },
    #[command(hide = true, aliases = ["enablegossip", "enablehandoff", "disablehandoff", "pausehandoff", "resumehandoff"])]
    DisableGossip,
    #[command(hide = true, alias = "invalidaterowcache")]
    InvalidateKeyCache,
    #[command(hide = true)]
    EnableThrift,
    #[command(external_subcommand)]
    Other(Vec<String>),
}

#[derive(Debug, clap::Args)]
pub struct Families {
    /// [default: all]
    keyspace: Option<String>,
    /// [default: all]
    column_families: Vec<String>,
}

impl From<Families> for Scope {
    fn from(named: Families) -> Self {
        Self { keyspaces: named.keyspace.into_iter().collect(), families: named.column_families }
    }
}
