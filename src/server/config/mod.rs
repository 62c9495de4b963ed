//! Fills in what the flags leave open: first from `-D` properties, then from cassandra.yaml.

mod cassandra_home;
mod directories;
mod file;
mod given;
mod logins;
mod properties;

use std::path::PathBuf;

use anyhow::{Context, anyhow, bail, ensure};
use bytesize::ByteSize;

use self::file::File;
#[cfg(feature = "tls")]
pub(super) use self::file::read_single;
pub use self::given::Given;
use self::properties::Properties;
use super::limits::MESSAGE_SIZES;
use super::options::DEFAULT_THRIFT_PORT;
use super::{DEFAULT_NATIVE_PORT, ServerOptions};
use crate::model::simple_class_name;

struct Sources<'a> {
    given: &'a Given,
    properties: Properties,
    path: Option<PathBuf>,
    file: File,
}

impl ServerOptions {
    /// These options with the properties and the file applied. It logs what has no effect.
    pub fn resolve(&self) -> anyhow::Result<Self> {
        if self.is_resolved {
            return Ok(self.clone());
        }
        let mut sources = Sources::read(self)?;
        let mut options = Self { is_resolved: true, ..self.clone() };
        sources.listener(&mut options)?;
        sources.native_listener(&mut options)?;
        ensure!(
            !(options.no_thrift && options.no_native),
            "start_rpc is false and the native protocol is off, so no client could connect; --port overrides it"
        );
        sources.file.check_supported()?;
        sources.node(&mut options)?;
        sources.logins(&mut options.security)?;
        options.security.encryption = sources.file.client_encryption_options.take().filter(|tls| tls.enabled);
        sources.apply_default_directories(&options)?;
        sources.directories(&mut options)?;
        sources.log_leftovers(&options);
        Ok(options)
    }

    /// The host and port on which a server with these options takes nodetool's calls.
    pub fn find_admin_endpoint(&self) -> anyhow::Result<(String, u16)> {
        let (mut options, mut sources) = (self.clone(), Sources::read(self)?);
        sources.listener(&mut options)?;
        sources.native_listener(&mut options)?;
        Ok((options.listen, options.native_port.filter(|_| options.no_thrift).unwrap_or(options.port)))
    }

    /// Replaces the default data centre, but not that of `--datacenter`.
    pub fn set_default_datacenter(&mut self, datacenter: String) {
        if !self.given.has("datacenter") {
            self.datacenter = datacenter;
        }
    }

    /// The cassandra.yaml that `--config` or `-Dcassandra.config` names.
    pub fn config_path(&self) -> anyhow::Result<Option<PathBuf>> {
        config_path(self, &mut Properties::new(&self.properties))
    }
}

fn config_path(options: &ServerOptions, properties: &mut Properties) -> anyhow::Result<Option<PathBuf>> {
    let location = properties.take::<String>("cassandra.config")?;
    let (None, Some(location)) = (&options.config, location) else { return Ok(options.config.clone()) };
    let Some(path) = location.strip_prefix("file:") else {
        ensure!(!location.contains("://"), "-Dcassandra.config must be a path or a file: URL");
        return Ok(Some(location.into()));
    };
    let path = path.strip_prefix("//localhost").or(path.strip_prefix("//")).unwrap_or(path);
    Ok(Some(percent_encoding::percent_decode_str(path).decode_utf8()?.into_owned().into()))
}

impl<'a> Sources<'a> {
    fn read(options: &'a ServerOptions) -> anyhow::Result<Self> {
        let mut properties = Properties::new(&options.properties);
        let path = config_path(options, &mut properties)?;
        let file = path.as_deref().map(File::read).transpose()?.unwrap_or_default();
        Ok(Self { given: &options.given, properties, path, file })
    }

    /// Replaces the default of a field, but not its flag.
    fn fill<T>(&self, name: &str, field: &mut T, value: Option<T>) {
        if let Some(value) = value.filter(|_| !self.given.has(name)) {
            *field = value;
        }
    }

    fn listener(&mut self, options: &mut ServerOptions) -> anyhow::Result<()> {
        let starts = self.properties.take("cassandra.start_rpc")?.or(self.file.start_rpc).unwrap_or(true);
        options.no_thrift = !starts && !self.given.has("port") && !options.free_ports;
        let port = self.properties.take("cassandra.rpc_port")?.or(self.file.rpc_port);
        // With start_rpc false, rpc_port is not a port that the file asks to open.
        let port = if options.free_ports { port.filter(|_| starts).or(Some(0)) } else { port };
        self.fill("port", &mut options.port, port);
        if !self.given.has("listen") {
            options.listen = self.rpc_address()?.unwrap_or(options.listen.clone());
        }
        options.broadcast_address = options.broadcast_address.or(self.file.broadcast_rpc_address);
        // In 0.7, zero asks for the unframed transport, which is always on here.
        let frame = self.file.thrift_framed_transport_size_in_mb.filter(|&mib| mib > 0);
        let frame = frame.map(|mib| ByteSize::mib(mib.into()).min(*MESSAGE_SIZES.end()));
        self.fill("max_frame", &mut options.limits.max_frame, frame);
        Ok(())
    }

    /// It leaves the port open only where the usual one is to be tried.
    fn native_listener(&mut self, options: &mut ServerOptions) -> anyhow::Result<()> {
        let starts = self.properties.take("cassandra.start_native_transport")?.or(self.file.start_native_transport);
        let set = self.properties.take("cassandra.native_transport_port")?.or(self.file.native_transport_port);
        // A file from before 1.2 knows of no such port, and neither does its firewall.
        let starts = starts.unwrap_or(self.path.is_none() || set.is_some());
        options.no_native |= !starts && options.native_port.is_none();
        let all_are_free = self.given.has("port") && options.port == 0;
        let beside_others = options.free_ports || self.given.has("port") || options.port != DEFAULT_THRIFT_PORT;
        // Clients have no other port, so the usual one is required.
        let set = set.or(options.no_thrift.then_some(DEFAULT_NATIVE_PORT));
        options.native_port = options.native_port.or(set.filter(|_| !all_are_free)).or(beside_others.then_some(0));
        Ok(())
    }

    /// A blank `rpc_address` means `listen_address`, and two blanks mean this machine's name.
    fn rpc_address(&self) -> anyhow::Result<Option<String>> {
        let has_rpc_address = matches!(self.file.rpc_address, Some(Some(_)));
        let listen_interface = self.file.listen_interface.as_ref().filter(|_| !has_rpc_address);
        if let Some(interface) = self.file.rpc_interface.as_ref().or(listen_interface) {
            bail!("ilion listens on an address, not on an interface; give --listen with the address of {interface}");
        }
        Ok(match (&self.file.rpc_address, &self.file.listen_address) {
            (Some(Some(address)), _) | (_, Some(address)) => Some(address.clone()),
            (Some(None), None) => Some(sysinfo::System::host_name().context("rpc_address is blank")?),
            (None, None) => None,
        })
    }

    fn node(&mut self, options: &mut ServerOptions) -> anyhow::Result<()> {
        self.fill("cluster_name", &mut options.cluster_name, self.file.cluster_name.clone());
        let partitioner = self.properties.take("cassandra.partitioner")?.or(self.file.partitioner.take());
        if let (None, Some(name)) = (options.partitioner, partitioner) {
            options.partitioner = Some(name.parse().map_err(|cause: String| anyhow!(cause))?);
        }
        // In memory, snapshots would only pile up.
        options.auto_snapshot = options.auto_snapshot.or(self.file.auto_snapshot.filter(|_| !options.ephemeral));
        Ok(())
    }

    fn log_leftovers(&self, options: &ServerOptions) {
        if let Some(path) = &self.path {
            let storage_location = if options.ephemeral { "memory".into() } else { options.data_dir.to_string_lossy() };
            log::info!("read {}; the data and the commit log are kept in {storage_location}", path.display());
        }
        let unused: Vec<_> = self.file.without_effect.iter().cloned().chain(self.properties.remaining()).collect();
        if !unused.is_empty() {
            log::info!("these settings have no effect here: {}", unused.join(", "));
        }
        for keyspace in self.file.keyspaces.iter().flatten() {
            log::warn!(
                "as in Cassandra 0.7, the file's keyspace {:?} is not created at the start; \
                 give --schema a cassandra-cli script for it, or use `ilion import`",
                keyspace.name
            );
        }
        if let Some(snitch) = &self.file.endpoint_snitch
            && simple_class_name(snitch, "org.apache.cassandra.locator.") != "SimpleSnitch"
            && !self.given.has("datacenter")
        {
            log::warn!("{snitch} is not used; --datacenter sets this node's data centre");
        }
        if options.no_thrift {
            log::info!("start_rpc is false, so Thrift is not served; on this machine, nodetool uses the native port");
        }
    }
}
