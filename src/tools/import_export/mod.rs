//! `ilion import` and `ilion export`.

mod options;

use anyhow::{Context, bail};
pub use options::{ExportOptions, ImportOptions};

use self::options::ConsistencyOptions;
use crate::client::{Endpoint, calls};
use crate::db::auth::Roles;
use crate::migration::archive::Archive;
use crate::migration::copy::Job;
use crate::migration::directory::DirectoryImport;
use crate::migration::exact_scan::{ExactScanner, ServerKind, open_view};
use crate::migration::import_source::ImportSource;
use crate::migration::progress::ProgressReporter;
use crate::migration::scan::ThriftScanner;
use crate::migration::schema::Schema;
use crate::migration::server::Server;
use crate::migration::system_tables::read_cassandra_users;
use crate::migration::target::Target;
use crate::migration::users::read_ilion_users;
use crate::migration::{archive, output, sstable};

pub fn import(options: ImportOptions) -> anyhow::Result<()> {
    let connect = |endpoint| connect_source(endpoint, &options.source.consistency_options).context("the source");
    let mut server = options.source_endpoint()?.map(connect).transpose()?;
    let target = Target::connect(options.target.endpoint()?, options.gateway_consistency.into(), server.as_mut())?;
    if let Some(family) = &options.into {
        return sstable::import(&options.files, family, target, options.merge);
    }
    let job = match (server, &options.files[..]) {
        (Some(server), _) => prepare_live_job(&options, server, target)?,
        (None, []) => {
            let import = DirectoryImport {
                directories: &options.from_directory,
                selection: &options.file_selection,
                filter: &options.filter,
                allows_partial_ring: options.allow_partial_ring,
                allows_other_partitioner: options.allow_other_partitioner || options.verify_only,
                merge: options.merge,
            };
            import.prepare_job(target)?
        }
        (None, [file]) => {
            let (archive, schema, roles) = Archive::open(file)?;
            let users = if options.filter.selects_users() { roles } else { Roles::new() };
            let (source, schema) = (format!("export {:08x}", archive.crc), schema.select(&options.filter)?);
            Job { import_source: Box::new(archive), source, schema, users, target, merge: options.merge }
        }
        (None, _) => bail!("import one export at a time. For sstable2json's output, pass --into KEYSPACE.FAMILY"),
    };
    if options.verify_only { job.verify_only() } else { job.run() }
}

fn prepare_live_job(options: &ImportOptions, mut server: Server, mut target: Target) -> anyhow::Result<Job> {
    let source = format!("{} at {}", server.send(None, calls::describe_cluster_name())?, server.address());
    if !options.allow_other_partitioner && !options.verify_only {
        target.check_partitioner(&server.send(None, calls::describe_partitioner())?)?;
    }
    let mut schema = Schema::describe(&mut server)?;
    schema.accept_existing_keyspaces(&mut target)?;
    let is_cassandra = ServerKind::detect(&mut server)? == ServerKind::Other;
    let copies_users = options.filter.selects_users() && !options.verify_only;
    let users = if copies_users { read_roles(&mut server, is_cassandra)? } else { Roles::new() };
    // An ilion is read without a view, so that verification notices an application that still writes to it.
    let import_source: Box<dyn ImportSource> =
        if is_cassandra { Box::new(ThriftScanner::new(server)?) } else { Box::new(ExactScanner::new(server, false)) };
    Ok(Job { import_source, source, schema: schema.select(&options.filter)?, users, target, merge: options.merge })
}

pub fn export(options: ExportOptions) -> anyhow::Result<()> {
    let mut server = connect_source(options.server.endpoint()?, &options.consistency_options)?;
    let kind = ServerKind::detect(&mut server)?;
    let copies_users = options.filter.selects_users();
    let roles = if copies_users { read_roles(&mut server, kind == ServerKind::Other)? } else { Roles::new() };
    let (schema, mut source): (_, Box<dyn ImportSource>) = match kind {
        ServerKind::Embedded => (open_view(&mut server, &options.filter)?, Box::new(ExactScanner::new(server, true))),
        ServerKind::Gateway => {
            (Schema::describe(&mut server)?.select(&options.filter)?, Box::new(ExactScanner::new(server, false)))
        }
        ServerKind::Other => {
            (Schema::describe(&mut server)?.select(&options.filter)?, Box::new(ThriftScanner::new(server)?))
        }
    };
    let mut progress = ProgressReporter::new("exported");
    output::write(&options.file, options.overwrite, |out| {
        archive::write(&mut *source, &schema, roles, &mut progress, out)
    })?;
    let exported = progress.into_total();
    eprintln!("Exported {exported}.");
    Ok(())
}

fn read_roles(server: &mut Server, is_cassandra: bool) -> anyhow::Result<Roles> {
    if is_cassandra { read_cassandra_users(server) } else { read_ilion_users(server) }
}

fn connect_source(endpoint: Endpoint, consistency_options: &ConsistencyOptions) -> anyhow::Result<Server> {
    let mut server = Server::connect(endpoint, "bring its replicas up, or lower --consistency")?;
    server.consistency = consistency_options.level(server.schema_versions()?.values().sum());
    Ok(server)
}
