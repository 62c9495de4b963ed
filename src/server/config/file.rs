//! Reads a cassandra.yaml.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_saphyr::DuplicateKeyPolicy;

use crate::model::simple_class_name;
use crate::server::tls::ClientEncryption;

/// The fields of [`File`].
const USED: &str = "cluster_name partitioner endpoint_snitch auto_snapshot keyspaces data_file_directories \
    commitlog_directory saved_caches_directory start_rpc rpc_address listen_address broadcast_rpc_address rpc_port \
    thrift_framed_transport_size_in_mb authenticator authority authorizer client_encryption_options \
    start_native_transport native_transport_port rpc_interface listen_interface role_manager \
    transparent_data_encryption_options storage_port";
/// The other settings of Cassandra 0.7 to 3.11. They tune the JVM's engine, or traffic between nodes.
const WITHOUT_EFFECT: &str = include_str!("without-effect.txt");
const SECURITY: [&str; 4] = ["authenticator", "authority", "authorizer", "client_encryption_options"];

#[derive(Default, Deserialize)]
pub struct File {
    pub cluster_name: Option<String>,
    #[serde(default, deserialize_with = "read_single")]
    pub partitioner: Option<String>,
    #[serde(default, deserialize_with = "read_single")]
    pub endpoint_snitch: Option<String>,
    pub auto_snapshot: Option<bool>,
    pub keyspaces: Option<Vec<Keyspace>>,

    pub data_file_directories: Option<Vec<PathBuf>>,
    #[serde(default, deserialize_with = "read_single")]
    pub commitlog_directory: Option<PathBuf>,
    #[serde(default, deserialize_with = "read_single")]
    pub saved_caches_directory: Option<PathBuf>,
    pub storage_port: Option<u16>,

    pub start_rpc: Option<bool>,
    /// The inner `None` is a setting that is there but blank, which has a meaning of its own.
    #[serde(default, deserialize_with = "present")]
    pub rpc_address: Option<Option<String>>,
    #[serde(default, deserialize_with = "read_single")]
    pub listen_address: Option<String>,
    #[serde(default, deserialize_with = "read_single")]
    pub rpc_interface: Option<String>,
    #[serde(default, deserialize_with = "read_single")]
    pub listen_interface: Option<String>,
    #[serde(default, deserialize_with = "read_single")]
    pub broadcast_rpc_address: Option<IpAddr>,
    pub rpc_port: Option<u16>,
    pub start_native_transport: Option<bool>,
    pub native_transport_port: Option<u16>,
    pub thrift_framed_transport_size_in_mb: Option<u32>,

    #[serde(default, deserialize_with = "read_single")]
    pub authenticator: Option<String>,
    /// What `authorizer` was called before 1.2.
    #[serde(default, deserialize_with = "read_single")]
    pub authority: Option<String>,
    #[serde(default, deserialize_with = "read_single")]
    pub authorizer: Option<String>,
    pub client_encryption_options: Option<ClientEncryption>,
    #[serde(default, deserialize_with = "read_single")]
    role_manager: Option<String>,
    transparent_data_encryption_options: Option<DataEncryption>,

    #[serde(skip)]
    pub without_effect: Vec<String>,
}

#[derive(Deserialize)]
pub struct Keyspace {
    pub name: String,
}

#[derive(Deserialize)]
struct DataEncryption {
    enabled: Option<bool>,
}

fn present<'de, D: serde::Deserializer<'de>>(value: D) -> Result<Option<Option<String>>, D::Error> {
    read_single(value).map(Some)
}

/// Cassandra's reader takes a list of one item for a string. This is not for a password or a name, because it would not
/// take one that looks like a number.
pub fn read_single<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(value: D) -> Result<T, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected one path, address or class name")]
    enum Setting<T> {
        Scalar(T),
        List([T; 1]),
    }
    Setting::deserialize(value).map(|(Setting::Scalar(single) | Setting::List([single]))| single)
}

impl File {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        crate::server::security::load(path, Self::parse)
    }

    /// Fails for a security setting that ilion cannot honour.
    pub fn check_supported(&self) -> anyhow::Result<()> {
        if let Some(class) = &self.role_manager {
            let is_stock = simple_class_name(class, "org.apache.cassandra.auth.") == "CassandraRoleManager";
            ensure!(is_stock, "unknown role_manager {class:?}; ilion has the users of CassandraRoleManager only");
        }
        ensure!(
            self.transparent_data_encryption_options.as_ref().is_none_or(|options| options.enabled != Some(true)),
            "transparent_data_encryption_options is enabled, but ilion does not encrypt its files; \
             use an encrypted file system, and disable the setting"
        );
        Ok(())
    }

    fn parse(bytes: &[u8]) -> anyhow::Result<Self> {
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        check_characters(&text)?;
        // A setting that is misspelt or misplaced could be the one that closes the server.
        check_margins(&text)?;
        let names: BTreeMap<String, IgnoredAny> = from_yaml(&text)?;
        ensure!(!names.is_empty(), "it holds no settings");
        let is_in = |list: &str, name: &str| list.split_whitespace().any(|known| known == name);
        let without_effect: Vec<_> = names.into_keys().filter(|name| !is_in(USED, name)).collect();
        let unknown: Vec<_> =
            without_effect.iter().filter(|name| !is_in(WITHOUT_EFFECT, name)).map(|name| format!("{name:?}")).collect();
        ensure!(
            unknown.is_empty(),
            "unknown setting{} {}",
            if unknown.len() > 1 { "s" } else { "" },
            unknown.join(", ")
        );
        Ok(Self { without_effect, ..from_yaml(&text)? })
    }
}

fn from_yaml<T: DeserializeOwned>(text: &str) -> anyhow::Result<T> {
    let options = serde_saphyr::options! {
        // As in Cassandra, where scripts change a setting by appending it.
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        coerce_quoted_scalars: true,
        // The lines around a mistake can hold a password.
        with_snippet: false,
    };
    Ok(serde_saphyr::from_str_with_options(text, options)?)
}

/// A comment may hold anything.
fn check_characters(text: &str) -> anyhow::Result<()> {
    for (number, line) in (1..).zip(text.lines()) {
        let setting = line.split('#').next().unwrap_or_default();
        ensure!(!setting.contains('\u{fffd}'), "line {number} is not UTF-8; save the file as UTF-8");
        ensure!(!setting.contains(":\u{a0}"), "line {number} has a no-break space after its colon; use a plain one");
    }
    Ok(())
}

/// One stray space makes a setting part of the one above it.
fn check_margins(text: &str) -> anyhow::Result<()> {
    let settings = (1..).zip(text.lines()).filter_map(|(number, line)| {
        let name = line.trim_start().split_once(':').filter(|(name, _)| !name.contains('#'))?.0;
        Some((number, line.len() - line.trim_start().len(), name))
    });
    let margin = settings.clone().map(|(_, indent, _)| indent).min();
    for (number, indent, name) in settings {
        ensure!(Some(indent) == margin || !SECURITY.contains(&name), "line {number}: {name} must start at the margin");
    }
    Ok(())
}
