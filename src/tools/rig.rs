//! A server inside a Rust test. examples/rig.rs shows its use.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;

use super::serve;
use crate::db::Session;
use crate::server::Server;

/// An empty server in memory, on free ports unless its flags or `--config` name others. It stops when dropped.
pub struct Rig {
    /// `None` only while it is dropped.
    server: Option<Server>,
}

impl Rig {
    /// Takes the flags of `ilion serve`, such as `["--schema", "schema.txt"]`.
    pub fn start(flags: impl IntoIterator<Item: Into<OsString>>) -> Result<Self> {
        let own = ["serve", "--ephemeral", "--free-ports", "--test-controls"].map(OsString::from);
        let options = serve::ServeOptions::try_parse_from(own.into_iter().chain(flags.into_iter().map(Into::into)))?;
        Ok(Self { server: Some(outside_any_runtime(|| serve::start(&options))?) })
    }

    fn server(&self) -> &Server {
        self.server.as_ref().expect("it runs until it is dropped")
    }

    fn session(&self) -> Session {
        Session::trusted(self.server().db().clone())
    }

    /// Where it serves Thrift.
    pub fn address(&self) -> SocketAddr {
        self.server().address()
    }

    /// The address of any listener, by its name in the ready line.
    pub fn address_of(&self, listener: &str) -> Option<SocketAddr> {
        self.server().listeners().find(|(name, _)| *name == listener).map(|(_, address)| address)
    }

    /// Keeps all data, the schema and the clock under a name.
    pub fn checkpoint(&self, name: &str) -> Result<()> {
        outside_any_runtime(|| Ok(self.server().get_runtime().block_on(self.session().checkpoint(name))?))
    }

    /// Returns to a checkpoint, which can be used again.
    pub fn rollback(&self, name: &str) -> Result<()> {
        outside_any_runtime(|| Ok(self.server().get_runtime().block_on(self.session().rollback(name))?))
    }

    /// Moves the clock by which cells expire, by whole seconds.
    pub fn advance_clock(&self, by: Duration) -> Result<()> {
        Ok(self.session().advance_clock(by.as_secs().try_into()?)?)
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.server.take().map(|server| outside_any_runtime(|| server.stop())) {
            log::warn!("the server did not stop cleanly: {error:#}");
        }
    }
}

/// The server blocks and owns a runtime. Tokio allows neither on the thread of an async test.
fn outside_any_runtime<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(work).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
