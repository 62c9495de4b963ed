//! A blocking client for any server of the Thrift API, over the framed transport.
//!
//! [`calls`] has a typed constructor for each method, and [`Client::send`] executes the call.

pub mod arguments;
pub mod calls;
pub mod codec;
#[cfg(feature = "tools")]
pub mod native;
mod socket;
#[cfg(feature = "tls")]
mod tls;
mod transport;

use std::io;
use std::net::TcpStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};

use self::arguments::AuthenticationRequest;
pub use self::calls::Call;
use self::codec::Decode;
use self::socket::{connect_socket, describe_timeout};

use self::transport::Transport;
use crate::db::Db;
use crate::protocol::thrift::generated::KsDef;
use crate::protocol::thrift::wire::{Malformed, Reader, Writer, kind, message};

/// Keeps a server that speaks another protocol from being read as a huge frame.
const MAX_REPLY_BYTES: usize = 256 << 20;

/// Where a server listens, and how to log in to it.
#[derive(Debug, Clone, clap::Args)]
pub struct Endpoint {
    /// The server's address
    #[arg(long, global = true, default_value = "127.0.0.1")]
    pub host: String,
    /// The server's Thrift port
    #[arg(long, global = true, default_value_t = 9160)]
    pub port: u16,
    /// Log in as this user
    #[arg(long, global = true, requires = "password")]
    pub username: Option<String>,
    /// The user's password
    #[arg(long, global = true, requires = "username")]
    pub password: Option<String>,
    /// Fail if the server is silent for this long. A schema change or an operation such as a compaction may
    /// take longer, while the server answers other calls
    #[arg(long, global = true, value_name = "SECONDS", default_value = "60", value_parser = parse_timeout)]
    pub timeout: Duration,
    #[command(flatten)]
    pub tls: Tls,
}

#[derive(Debug, Clone, Default, clap::Args)]
pub struct Tls {
    /// Use TLS, and trust the certificates in this PEM file
    #[arg(long, global = true, value_name = "FILE")]
    pub tls_ca: Option<PathBuf>,
    /// Present this client certificate chain in PEM
    #[arg(long, global = true, value_name = "FILE", requires_all = ["tls_ca", "tls_key"])]
    pub tls_cert: Option<PathBuf>,
    /// The client certificate's private key in PEM
    #[arg(long, global = true, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// Set only with a truststore, which then replaces the files above.
    #[arg(skip)]
    pub keystores: Option<Box<JavaKeystores>>,
}

/// The TLS flags of Cassandra's own tools.
#[derive(Debug, Clone, clap::Args)]
pub struct JavaKeystores {
    /// Use TLS, and trust the certificates in this JKS or PKCS12 file
    #[arg(long, visible_alias = "ts", value_name = "FILE")]
    pub truststore: Option<PathBuf>,
    #[arg(long, visible_alias = "tspw", value_name = "PASSWORD", default_value = "cassandra")]
    pub truststore_password: String,
    /// Present the client certificate in this JKS or PKCS12 file
    #[arg(long, visible_alias = "ks", value_name = "FILE", requires = "truststore")]
    pub keystore: Option<PathBuf>,
    #[arg(long, visible_alias = "kspw", value_name = "PASSWORD", default_value = "cassandra")]
    pub keystore_password: String,
}

fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    let timeout = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f32(seconds).ok());
    timeout.filter(|timeout| !timeout.is_zero()).ok_or("it must be a positive number of seconds")
}

/// Whether the duration of a call can depend on the amount of stored data, as that of an index build does.
fn is_long_running(method: &str) -> bool {
    ["ilion_", "system_", "truncate", "execute_cql"].iter().any(|prefix| method.starts_with(prefix))
        && !["ilion_is_gateway", "ilion_write_exact", "ilion_scan_exact"].contains(&method)
}

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("the server refused the call: {0}")]
    Refused(String),
    #[error("the server found nothing (NotFoundException)")]
    NotFound,
    #[error("the server has too few replicas (UnavailableException)")]
    Unavailable,
    #[error("the server timed out (TimedOutException)")]
    TimedOut,
    #[error("the servers disagree on the schema (SchemaDisagreementException)")]
    SchemaDisagreement,
    #[error("the server failed: {0}")]
    Application(String),
    #[error("the server refused the request, with the code {code:#06x}: {why}")]
    Native { code: i32, why: String },
    #[error("the reply does not answer the call")]
    Unrelated,
    #[error("the reply claims {0} bytes, above the limit of {MAX_REPLY_BYTES}")]
    TooLong(usize),
    #[error("the reply is malformed")]
    Malformed(#[from] Malformed),
    #[error(transparent)]
    InvalidStruct(#[from] thrift::Error),
    #[error("the server did not respond within {0:.1?} (--timeout)")]
    NoResponse(Duration),
    #[error("the connection failed")]
    Io(#[from] io::Error),
}

pub struct Client {
    transport: Transport,
    /// `None` in process.
    endpoint: Option<Endpoint>,
    sequence: i32,
    request: Writer,
    reply: Vec<u8>,
}

impl Client {
    /// Connects, and logs in if the endpoint names a user.
    pub fn connect(endpoint: &Endpoint) -> anyhow::Result<Self> {
        let mut client = Self::connect_without_login(endpoint)?;
        if let (Some(username), Some(password)) = (&endpoint.username, &endpoint.password) {
            client.login(username, password)?;
        }
        Ok(client)
    }

    fn connect_without_login(endpoint @ Endpoint { host, port, timeout, tls, .. }: &Endpoint) -> anyhow::Result<Self> {
        #[cfg(feature = "tls")]
        let tls = tls.config()?;
        #[cfg(not(feature = "tls"))]
        for (is_set, setting) in [(tls.tls_ca.is_some(), "--tls-ca"), (tls.keystores.is_some(), "--truststore")] {
            anyhow::ensure!(!is_set, crate::server::DisabledFeature { setting, feature: "tls" });
        }
        let socket = connect_socket(host, *port, *timeout).with_context(|| format!("connecting to {host}:{port}"))?;
        #[cfg(feature = "tls")]
        if let Some(config) = tls {
            let stream = tls::handshake(config, host, socket, *timeout)
                .with_context(|| format!("starting TLS with {host}:{port}"))?;
            return Ok(Self::over(Transport::Tls(stream.into()), Some(endpoint.clone())));
        }
        Ok(Self::over(Transport::Plain(socket), Some(endpoint.clone())))
    }

    /// Whether the server answers on a new connection, if only with an exception.
    fn is_server_responsive(endpoint: &Endpoint) -> bool {
        Self::connect_without_login(endpoint).is_ok_and(|mut client| {
            matches!(client.send_raw(calls::describe_version()), Ok(_) | Err(CallError::Application(_)))
        })
    }

    /// A client with no socket, which needs no login and may do everything.
    pub fn in_process(db: Arc<Db>, runtime: tokio::runtime::Handle) -> Self {
        Self::over(Transport::in_process(db, runtime), None)
    }

    fn over(transport: Transport, endpoint: Option<Endpoint>) -> Self {
        Self { transport, endpoint, sequence: 0, request: Writer::default(), reply: Vec::new() }
    }

    pub fn login(&mut self, username: &str, password: &str) -> anyhow::Result<()> {
        let call = calls::login(AuthenticationRequest { username, password });
        self.send(call).with_context(|| format!("logging in as {username}"))
    }

    /// Executes `call` and decodes its result.
    pub fn send<C: Call>(&mut self, call: C) -> Result<C::Output, CallError> {
        C::Output::decode(&mut self.send_raw(call)?)
    }

    /// Executes `call` and returns its encoded result, for callers that read it without copying.
    pub fn send_raw(&mut self, call: impl Call) -> Result<Reader<'_>, CallError> {
        self.call(call.get_method(), |out| call.encode_arguments(out))
    }

    /// The untyped form of [`Self::send_raw`]: calls `method` with the fields that `arguments` writes.
    pub fn call(&mut self, method: &str, arguments: impl FnOnce(&mut Writer)) -> Result<Reader<'_>, CallError> {
        self.sequence = self.sequence.wrapping_add(1);
        frame_call(&mut self.request, method, self.sequence, arguments);
        let endpoint = self.endpoint.as_ref();
        let should_wait = || is_long_running(method) && endpoint.is_some_and(Self::is_server_responsive);
        let result = self.transport.exchange(&self.request.bytes, &mut self.reply, &should_wait);
        result
            .map_err(|error| describe_timeout(error, endpoint.map_or(Duration::ZERO, |endpoint| endpoint.timeout)))?;
        open_reply(&self.reply, method, self.sequence)
    }

    pub fn set_keyspace(&mut self, name: &str) -> anyhow::Result<()> {
        self.send(calls::set_keyspace(name)).with_context(|| format!("using keyspace {name}"))
    }

    pub fn add_keyspace(&mut self, keyspace: &KsDef) -> anyhow::Result<()> {
        self.send(calls::system_add_keyspace(keyspace))
            .with_context(|| format!("creating keyspace {}", keyspace.name))?;
        Ok(())
    }

    pub fn drop_keyspace_if_present(&mut self, name: &str) -> Result<(), CallError> {
        match self.send_raw(calls::describe_keyspace(name)) {
            Ok(_) => self.send(calls::system_drop_keyspace(name)).map(drop),
            Err(CallError::NotFound) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Gives up the socket, with its login and keyspace, to a caller that does its own I/O.
    pub fn into_stream(self) -> anyhow::Result<TcpStream> {
        let Transport::Plain(socket) = self.transport else { bail!("this command cannot use TLS") };
        Ok(socket)
    }
}

/// Replaces the contents of `out` with one framed call.
pub fn frame_call(out: &mut Writer, method: &str, sequence: i32, arguments: impl FnOnce(&mut Writer)) {
    out.bytes.clear();
    let length = out.slot();
    out.header(method, message::CALL, sequence);
    arguments(out);
    out.stop();
    out.fill_length(length);
}

/// The number of bytes that follow a frame's prefix.
pub fn frame_length(prefix: [u8; 4]) -> Result<usize, CallError> {
    let length = u32::from_be_bytes(prefix) as usize;
    if length > MAX_REPLY_BYTES { Err(CallError::TooLong(length)) } else { Ok(length) }
}

/// The value that a reply returns, which is empty for a void method, or the exception that it carries.
pub fn open_reply<'a>(reply: &'a [u8], method: &str, sequence: i32) -> Result<Reader<'a>, CallError> {
    let mut reader = Reader::new(reply);
    let header = reader.header()?;
    if header.message_type == message::EXCEPTION {
        return Err(CallError::Application(first_text(reader)?));
    }
    if (header.method, header.message_type, header.sequence) != (method, message::REPLY, sequence) {
        return Err(CallError::Unrelated);
    }
    let Some((id, _)) = reader.field()? else { return Ok(reader) };
    // An exception is known only by its place in the method's `throws` list.
    Err(match (method, id) {
        (_, 0) => return Ok(Reader::new(reader.remaining().strip_suffix(&[kind::STOP]).ok_or(Malformed::Truncated)?)),
        ("get", 2) | ("describe_keyspace", 1) => CallError::NotFound,
        (_, 1) | ("login" | "describe_keyspace", 2) => CallError::Refused(first_text(reader)?),
        (_, 2) if method.starts_with("system_") => CallError::SchemaDisagreement,
        ("get", 3) | (_, 2) => CallError::Unavailable,
        ("get", 4) | (_, 3) => CallError::TimedOut,
        (_, 4) => CallError::SchemaDisagreement,
        _ => CallError::Unrelated,
    })
}

/// Every exception that gives a reason has it in field 1.
fn first_text(mut exception: Reader) -> Result<String, Malformed> {
    Ok(match exception.field()? {
        Some((1, kind::BINARY)) => String::from_utf8_lossy(exception.binary()?).into_owned(),
        _ => "no reason given".to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exception(method: &str, id: i16) -> Vec<u8> {
        let mut out = Writer::default();
        out.header(method, message::REPLY, 7);
        out.field(id, kind::STRUCT).field(1, kind::BINARY).binary(b"why");
        out.raw(&[kind::STOP; 2]);
        out.bytes
    }

    #[test]
    fn an_exception_is_named_by_its_method_and_field() {
        let error = |method, id| open_reply(&exception(method, id), method, 7).unwrap_err();
        assert!(matches!(error("insert", 1), CallError::Refused(why) if why == "why"));
        assert!(matches!(error("insert", 3), CallError::TimedOut));
        assert!(matches!(error("get", 2), CallError::NotFound));
        assert!(matches!(error("get", 3), CallError::Unavailable));
        assert!(matches!(error("get", 4), CallError::TimedOut));
        assert!(matches!(error("describe_keyspace", 1), CallError::NotFound));
        assert!(matches!(error("system_add_keyspace", 2), CallError::SchemaDisagreement));
    }

    #[test]
    fn a_reply_to_another_call_is_rejected() {
        let reply = exception("get", 2);
        assert!(matches!(open_reply(&reply, "get", 8), Err(CallError::Unrelated)));
        assert!(matches!(open_reply(&reply, "add", 7), Err(CallError::Unrelated)));
    }
}
