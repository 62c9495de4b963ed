//! The shell's state, and the statements that change it.

use std::ops::ControlFlow;

use anyhow::{Context, Result, bail};
use uuid::Uuid;

use super::calls::Connection;
use super::family::named_type;
use super::help;
use super::keyspace::Keyspaces;
use super::output::{Output, say};
use super::statement::{CliStatement, Login};
use crate::client::{Call, Client, Endpoint, calls};
use crate::model::clock::{SystemClock, UniqueClock};
use crate::protocol::thrift::generated::ConsistencyLevel;

const LEVELS: [(&str, ConsistencyLevel); 9] = [
    ("ONE", ConsistencyLevel::ONE),
    ("TWO", ConsistencyLevel::TWO),
    ("THREE", ConsistencyLevel::THREE),
    ("QUORUM", ConsistencyLevel::QUORUM),
    ("ALL", ConsistencyLevel::ALL),
    ("LOCAL_ONE", ConsistencyLevel::LOCAL_ONE),
    ("LOCAL_QUORUM", ConsistencyLevel::LOCAL_QUORUM),
    ("EACH_QUORUM", ConsistencyLevel::EACH_QUORUM),
    ("ANY", ConsistencyLevel::ANY),
];

pub struct Shell {
    pub out: Output,
    /// `None` inside a server that loads its schema, where `connect` and logins mean nothing.
    endpoint: Option<Endpoint>,
    /// The keyspace that each new connection starts in.
    first_keyspace: Option<String>,
    pub server: Server,
    pub keyspaces: Keyspaces,
    user: Option<String>,
    pub level: ConsistencyLevel,
    /// Never gives a timestamp twice, so that the later of two statements wins.
    pub clock: UniqueClock,
}

/// The connection, if there is one.
pub struct Server(Option<Connection>);

impl Server {
    pub fn get(&mut self) -> Result<&mut Connection> {
        self.0.as_mut().context("Not connected to a cassandra instance.")
    }
}

impl Shell {
    /// It has no connection before [`Self::connect`].
    pub fn remote(endpoint: Endpoint, first_keyspace: Option<String>) -> Self {
        Self { endpoint: Some(endpoint), first_keyspace, ..Self::new(Output::stdout(), None) }
    }

    pub fn inside_server(client: Client) -> Self {
        Self::new(Output::silent(), Some(Connection(client)))
    }

    fn new(out: Output, connection: Option<Connection>) -> Self {
        Self {
            out,
            endpoint: None,
            first_keyspace: None,
            server: Server(connection),
            keyspaces: Keyspaces::default(),
            user: None,
            level: ConsistencyLevel::ONE,
            clock: UniqueClock::new(std::sync::Arc::new(SystemClock)),
        }
    }

    pub fn is_inside_server(&self) -> bool {
        self.endpoint.is_none()
    }

    pub fn prompt(&self) -> String {
        let keyspace = self.keyspaces.current().unwrap_or("unknown");
        format!("[{}@{keyspace}] ", self.user.as_deref().unwrap_or("default"))
    }

    /// Breaks if the statement is `exit`.
    pub fn execute(&mut self, statement: CliStatement) -> Result<ControlFlow<()>> {
        let outcome = match statement {
            CliStatement::Exit => return Ok(ControlFlow::Break(())),
            CliStatement::Connect { host, port, login } => self.connect_to(host, port, login),
            CliStatement::Use { keyspace, login } => self.use_keyspace(&keyspace, login),
            CliStatement::ConsistencyLevel(level) => self.set_level(&level),
            CliStatement::Assume { family, part, type_name } => self.assume(&family, part, &type_name),
            CliStatement::TraceNextQuery => self.trace_next_query(),
            CliStatement::Help(topic) => help::print(&mut self.out, &topic),

            CliStatement::ShowClusterName => self.show(calls::describe_cluster_name()),
            CliStatement::ShowApiVersion => self.show(calls::describe_version()),
            CliStatement::ShowKeyspaces => self.show_keyspaces(),
            CliStatement::ShowSchema(keyspace) => self.show_schema(keyspace.as_deref()),
            CliStatement::DescribeCluster => self.describe_cluster(),
            CliStatement::Describe(name) => self.describe(name.as_deref()),

            CliStatement::CreateKeyspace(definition) => self.create_keyspace(definition),
            CliStatement::UpdateKeyspace(definition) => self.update_keyspace(definition),
            CliStatement::DropKeyspace(name) => self.drop_keyspace(&name),
            CliStatement::CreateFamily(definition) => self.create_family(definition),
            CliStatement::UpdateFamily(definition) => self.update_family(definition),
            CliStatement::DropFamily(name) => self.drop_family(&name),
            CliStatement::DropIndex { family, column } => self.drop_index(&family, &column),
            CliStatement::Truncate(family) => self.truncate(&family),

            CliStatement::Get { path, shown_as, limit } => self.get(&path, shown_as.as_deref(), limit),
            CliStatement::GetWhere { family, conditions, limit } => self.get_where(&family, &conditions, limit),
            CliStatement::Count(path) => self.count(&path),
            CliStatement::List(listing) => self.list(&listing),
            CliStatement::Set { path, value, ttl } => self.set(&path, &value, ttl),
            CliStatement::Delete(path) => self.delete(&path),
            CliStatement::Increment { path, by } => self.add(&path, Some(by), "incremented"),
            CliStatement::Decrement { path, by } => self.add(&path, by.checked_neg(), "decremented"),
        };
        self.out.flush()?;
        outcome.map(ControlFlow::Continue)
    }

    /// A failure leaves no connection, so that later statements cannot reach the previous server.
    pub fn connect(&mut self) -> Result<()> {
        let Some(endpoint) = &self.endpoint else { return Ok(()) };
        self.server.0 = None;
        self.keyspaces.leave();
        let mut server = Connection(Client::connect(endpoint)?);
        let cluster = server.send(calls::describe_cluster_name())?;
        self.user = endpoint.username.clone();
        say!(self.out, "Connected to: \"{cluster}\" on {}/{}", endpoint.host, endpoint.port);
        self.out.flush()?;
        let server = self.server.0.insert(server);
        self.first_keyspace.as_ref().map_or(Ok(()), |name| self.keyspaces.enter(server, name))
    }

    fn connect_to(&mut self, host: String, port: u16, login: Option<Login>) -> Result<()> {
        if let Some(endpoint) = &mut self.endpoint {
            (endpoint.host, endpoint.port) = (host, port);
            if let Some(Login { user, password }) = login {
                (endpoint.username, endpoint.password) = (Some(user), Some(password));
            }
        }
        self.connect()
    }

    /// A failure leaves no keyspace, so that a script that goes on cannot change the previous one.
    fn use_keyspace(&mut self, name: &str, login: Option<Login>) -> Result<()> {
        self.keyspaces.leave();
        if let Some(Login { user, password }) = login.filter(|_| !self.is_inside_server()) {
            self.server.get()?.0.login(&user, &password)?;
            self.user = Some(user);
        }
        self.keyspaces.enter(self.server.get()?, name)?;
        say!(self.out, "Authenticated to keyspace: {}", self.keyspaces.current()?);
        Ok(())
    }

    fn set_level(&mut self, name: &str) -> Result<()> {
        let Some((name, level)) = LEVELS.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) else {
            bail!("'{name:.50}' is invalid. Available: {}", LEVELS.map(|(name, _)| name).join(", "))
        };
        self.level = level;
        say!(self.out, "Consistency level is set to '{name}'.");
        Ok(())
    }

    fn assume(&mut self, family: &str, part: String, type_name: &str) -> Result<()> {
        let family = self.keyspaces.assume(self.server.get()?, family, part, named_type(type_name)?)?;
        say!(self.out, "Assumption for column family '{family}' added successfully.");
        Ok(())
    }

    fn trace_next_query(&mut self) -> Result<()> {
        let session = Uuid::from_slice(&self.server.get()?.send(calls::trace_next_query())?)?;
        say!(self.out, "Will trace next query. Session ID: {session}");
        Ok(())
    }

    fn show(&mut self, call: impl Call<Output = String>) -> Result<()> {
        let text = self.server.get()?.send(call)?;
        say!(self.out, "{text}");
        Ok(())
    }
}
