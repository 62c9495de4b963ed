//! The flags of `ilion cli`, which are those of `cassandra-cli`.

use std::path::PathBuf;

use crate::client::Endpoint;

#[derive(Debug, clap::Args)]
#[command(
    disable_help_flag = true,
    mut_arg("host", |host| host.short('h')),
    mut_arg("port", |port| port.short('p')),
    mut_arg("username", |username| username.short('u')),
    mut_arg("password", |password| password.alias("pw")),
)]
pub struct CliOptions {
    #[command(flatten)]
    pub(super) endpoint: Endpoint,
    /// Start in this keyspace
    #[arg(short, long)]
    pub(super) keyspace: Option<String>,
    /// Run the statements of this file, up to the first that fails [default: those on stdin]
    #[arg(short, long)]
    pub(super) file: Option<PathBuf>,
    /// On stdin, stop at the first statement that fails, and print no results
    #[arg(short = 'B', long)]
    pub(super) batch: bool,
    /// Print results with --batch too
    #[arg(short, long)]
    pub(super) verbose: bool,
    /// Print help
    #[arg(short = '?', long, action = clap::ArgAction::Help)]
    help: Option<bool>,

    #[arg(long, alias = "tf", hide = true)]
    transport_factory: Option<String>,
    #[arg(long, aliases = ["ts", "tspw", "truststore-password"], hide = true)]
    truststore: Vec<String>,
    /// Errors always give their whole cause, and every server takes frames.
    #[arg(long, alias = "unframed", hide = true, action = clap::ArgAction::Count)]
    debug: u8,
    /// The shell needs no JMX and no wait for other nodes, and it chooses its own ciphers.
    #[arg(long, hide = true, aliases = [
        "jmxusername", "jmxpassword", "schema-mwt", "prtcl", "ssl-protocol", "alg", "ssl-alg", "st", "store-type",
        "ciphers", "ssl-ciphers",
    ])]
    jmxport: Vec<String>,
}

impl CliOptions {
    /// The stock flags for TLS name Java's classes and files. They must not end in a plain connection.
    pub(super) fn check_tls(&self) -> anyhow::Result<()> {
        let has_tls_factory = self.transport_factory.as_ref().is_some_and(|factory| factory.contains("SSL"));
        anyhow::ensure!(
            self.endpoint.tls.tls_ca.is_some() || (!has_tls_factory && self.truststore.is_empty()),
            "for TLS, give --tls-ca the certificates to trust, in PEM; `keytool -list -rfc` prints those of a truststore"
        );
        Ok(())
    }
}
