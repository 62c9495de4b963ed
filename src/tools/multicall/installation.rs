//! Finds the configuration where Cassandra's scripts do.

use std::env;
use std::fs::File;
use std::path::{Path, PathBuf};

use crate::server;

const CONFIG_NAME: &str = "cassandra.yaml";

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Where the link that was run is, not the binary that it points to.
fn bin_directory() -> Option<PathBuf> {
    let program = PathBuf::from(env::args_os().next()?);
    match program.parent().filter(|parent| !parent.is_empty()) {
        Some(parent) => Some(parent.into()),
        None => env::split_paths(&env::var_os("PATH")?).find(|directory| directory.join(&program).is_file()),
    }
}

/// The first of the usual directories that holds a file of this name.
fn find(name: &Path) -> Option<PathBuf> {
    // A file that is missing from here is an error, and no reason to use another installation's.
    if let Some(directory) = variable("CASSANDRA_CONF") {
        return Some(directory.join(name));
    }
    let own =
        [variable("CASSANDRA_HOME").map(|home| home.join("conf")), bin_directory().map(|bin| bin.join("../conf"))];
    let packaged = ["/etc/cassandra", "/etc/cassandra/conf"].map(PathBuf::from);
    // One that cannot be examined counts as found, for the same reason.
    let exists = |path: &PathBuf| path.try_exists().unwrap_or(true);
    own.into_iter().flatten().chain(packaged).map(|directory| directory.join(name)).find(exists)
}

/// Adds the `-D` options of `JVM_OPTS`, and the cassandra.yaml of the installation.
pub fn configure(options: &mut server::ServerOptions) -> anyhow::Result<()> {
    let jvm_options = env::var_os("JVM_OPTS").unwrap_or_default().to_string_lossy().into_owned();
    let inherited = jvm_options.split_whitespace().filter_map(|option| option.strip_prefix("-D"));
    options.properties.splice(..0, inherited.map(Into::into));
    if options.config.is_none() {
        options.config = match options.config_path()? {
            // Java looks for a name that is not a URL on its class path, which has the directory.
            Some(named) => Some(find(&named).filter(|path| path.exists()).unwrap_or(named)),
            None => find(CONFIG_NAME.as_ref()),
        };
    }
    Ok(())
}

/// The file to which the installation's log4j-server.properties sends the log.
pub fn log_file() -> Option<PathBuf> {
    let properties = java_properties::read(File::open(find("log4j-server.properties".as_ref())?).ok()?).ok()?;
    let path = properties.get("log4j.appender.R.File")?.trim();
    // Log4j would put a variable's value there.
    (!path.contains("${")).then(|| path.into())
}
