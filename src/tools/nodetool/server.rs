//! The calls that nodetool makes.

use anyhow::{Context, bail};

use super::OutputLines;
use crate::client::{Call, Client, Endpoint, calls};
use crate::db::admin::{Command, Report, Scope};
use crate::db::status::Status;

pub const OTHER_RELEASE: &str = "the server is of another release";

pub struct Server(Client);

impl Server {
    pub fn connect(endpoint: &Endpoint) -> anyhow::Result<Self> {
        Client::connect(endpoint).map(Self)
    }

    pub fn send<C: Call>(&mut self, call: C) -> anyhow::Result<C::Output> {
        Ok(self.0.send(call)?)
    }

    pub fn administer(&mut self, command: &Command) -> anyhow::Result<Report> {
        let report = self.send(calls::ilion_admin(&serde_json::to_string(command)?))?;
        serde_json::from_str(&report).context(OTHER_RELEASE)
    }

    /// A command that prints nothing.
    pub fn order(&mut self, command: &Command) -> anyhow::Result<OutputLines> {
        self.administer(command).map(|_| OutputLines::new())
    }

    /// One of the test controls, which print nothing.
    pub fn control(&mut self, call: impl Call<Output = ()>) -> anyhow::Result<OutputLines> {
        self.send(call).map(|()| OutputLines::new())
    }

    /// Of the whole server, which must have what the scope names.
    pub fn status(&mut self, scope: Scope) -> anyhow::Result<Status> {
        let Report::Status(status) = self.administer(&Command::Status(scope))? else { bail!(OTHER_RELEASE) };
        Ok(*status)
    }

    /// The one that clients are told to dial.
    pub fn address(&mut self) -> anyhow::Result<String> {
        let tokens = self.send(calls::describe_token_map())?.0;
        tokens.into_iter().map(|(_, address)| address).next().context("the server's token map is empty")
    }
}
