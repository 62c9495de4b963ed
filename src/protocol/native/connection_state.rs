//! One connection's state, and the answer to each of its requests.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::BufMut;
use bytesize::ByteSize;

use super::error::{TimeoutDetails, encode_error};
use super::frame::{Compression, Frame, FrameHeader, flag, opcode};
use super::request::{Parameters, Request, Source};
use super::wire::Write;
use super::{Failure, VERSIONS, response, violation};
use crate::bail_invalid;
use crate::cql::{
    Answer, Caller, CqlStatement, Dialect, MAX_STATEMENT_BYTES, Outcome, Prepared, QueryOptions, Release,
    StatementCost, Value,
};
use crate::db::activity::{CallName, Fault, Stage};
use crate::db::auth::RequiredPermission;
use crate::db::{DbError, SchemaEvent, Session, Tracer};
use crate::protocol::memory::ReplyBudget;
use crate::protocol::{Cost, LARGE_REQUEST_BYTES, check_login_size};
use crate::store::CommitToken;

type Result<T> = std::result::Result<T, Failure>;

/// The class by which drivers know to send a user and a password.
const AUTHENTICATOR: &str = "org.apache.cassandra.auth.PasswordAuthenticator";
const EVENTS: [&str; 3] = ["TOPOLOGY_CHANGE", "STATUS_CHANGE", response::SCHEMA_EVENT];
const EVENT_STREAM: i16 = -1;

/// Each request in flight has its own copy.
#[derive(Clone)]
pub struct ConnectionState {
    pub session: Session,
    address: SocketAddr,
    prepared: Arc<Prepared>,
    max_frame: usize,
    /// Set by `STARTUP`.
    version: Option<u8>,
    compression: Option<Compression>,
    has_driver_name: bool,
    pub wants_schema_events: bool,
    /// Set by a request that changes what later ones see: the keyspace, the user or one of the fields above.
    pub is_modified: bool,
}

pub struct Response {
    pub frame: Vec<u8>,
    /// The frame must not be sent before this is acknowledged.
    pub commit_token: Option<CommitToken>,
    /// For the error that replaces the frame if `commit_token` is not acknowledged.
    pub timeout_details: TimeoutDetails,
    pub fault: Option<Fault>,
    pub tracer: Option<Arc<Tracer>>,
}

/// What a request comes to, besides its body.
enum Handled {
    Answered { opcode: u8, commit_token: Option<CommitToken> },
    TooSlow(Cost),
}

impl From<u8> for Handled {
    fn from(opcode: u8) -> Self {
        Self::Answered { opcode, commit_token: None }
    }
}

impl FrameHeader {
    fn is_login(self) -> bool {
        matches!(self.opcode, opcode::CREDENTIALS | opcode::AUTH_RESPONSE)
    }

    /// What it is counted as.
    pub fn call_name(self) -> CallName<'static> {
        let name = match self.opcode {
            opcode::QUERY => "query",
            opcode::PREPARE => "prepare",
            opcode::EXECUTE => "execute",
            opcode::BATCH => "batch",
            _ => "other",
        };
        CallName { protocol: "native", name, stage: Stage::Misc }
    }
}

impl ConnectionState {
    pub fn new(session: Session, address: SocketAddr, prepared: Arc<Prepared>, max_frame: usize) -> Self {
        Self {
            session,
            address,
            prepared,
            max_frame,
            version: None,
            compression: None,
            has_driver_name: false,
            wants_schema_events: false,
            is_modified: false,
        }
    }

    /// The size of the body after decompression.
    #[inline]
    pub fn get_request_size(&self, Frame { frame_header, body }: &Frame) -> usize {
        let compression = self.compression.filter(|_| frame_header.flags & flag::COMPRESSED != 0);
        compression.and_then(|compression| compression.claimed_size(body)).unwrap_or(body.len())
    }

    /// As far as its size and kind tell.
    #[inline]
    pub fn cost(&self, frame: &Frame) -> Cost {
        match self.get_request_size(frame) {
            size if frame.frame_header.is_login() => {
                check_login_size(size).ok().and_then(|()| self.get_login_cost(frame)).unwrap_or(Cost::Light)
            }
            size if size > LARGE_REQUEST_BYTES => Cost::Heavy,
            _ => Cost::Light,
        }
    }

    /// `None` if the request is malformed.
    fn get_login_cost(&self, frame: &Frame) -> Option<Cost> {
        let decompressed = self.decompressed(frame).ok()?;
        let request = Request::parse(frame.frame_header, decompressed.as_deref().unwrap_or(&frame.body)).ok()?;
        let Request::Login { user, password } = request else { return None };
        Some(Cost::for_login(self.session.db(), user?, password?))
    }

    /// Returns the request's cost instead if it turns out to be slow, and may not be. Nothing has been done then.
    #[inline]
    pub async fn answer(
        &mut self,
        frame: &Frame,
        reply_budget: &mut ReplyBudget,
        may_be_slow: bool,
    ) -> std::result::Result<Response, Cost> {
        let mut frame_header = FrameHeader { flags: 0, ..frame.frame_header };
        let mut out = Vec::with_capacity(1024);
        out.put_bytes(0, frame_header.size());
        if frame.frame_header.flags & flag::TRACING != 0 {
            let id = self.session.new_trace_id();
            self.session.start_trace(id, &format!("Execute CQL3 {}", frame_header.call_name().name));
            frame_header.flags = flag::TRACING;
            out.put_slice(id.as_bytes());
        }
        let (start, mut retry) = (out.len(), self.session.db().begin_request().await);
        let mut timeout_details = TimeoutDetails::default();
        let handled = loop {
            let handled = self.handle(frame, &mut out, reply_budget, may_be_slow, &mut timeout_details).await;
            let is_rejection = matches!(&handled, Err(Failure::Db(error)) if error.is_rejection());
            if !(is_rejection && retry.should_retry(self.session.db()).await) {
                break handled;
            }
            out.truncate(start);
        };
        let tracer = self.session.take_tracer();
        match handled {
            Ok(Handled::Answered { opcode, commit_token }) => {
                let frame = self.seal(FrameHeader { opcode, ..frame_header }, out);
                Ok(Response { frame, commit_token, timeout_details, fault: None, tracer })
            }
            Ok(Handled::TooSlow(cost)) => {
                tracer.into_iter().for_each(|tracer| tracer.abandon());
                Err(cost)
            }
            Err(failure) => Ok(self.build_error(frame.frame_header, failure, timeout_details)),
        }
    }

    /// For a request that was not executed.
    pub fn reject(&self, request: FrameHeader, failure: impl Into<Failure>) -> Response {
        self.build_error(request, failure.into(), TimeoutDetails::default())
    }

    pub fn build_error(&self, request: FrameHeader, failure: Failure, timeout_details: TimeoutDetails) -> Response {
        // A driver learns from this version which one to try.
        let version = request.version.clamp(*VERSIONS.start(), *VERSIONS.end());
        let frame_header = FrameHeader { version, flags: 0, stream: request.stream, opcode: opcode::ERROR };
        let mut out = vec![0; frame_header.size()];
        let fault = Some(encode_error(&mut out, failure, timeout_details));
        Response { frame: self.seal(frame_header, out), commit_token: None, timeout_details, fault, tracer: None }
    }

    pub fn event_frame(&self, event: &SchemaEvent) -> Vec<u8> {
        let frame_header =
            FrameHeader { version: self.version.unwrap_or(1), flags: 0, stream: EVENT_STREAM, opcode: opcode::EVENT };
        let mut out = vec![0; frame_header.size()];
        response::event(&mut out, frame_header.version, event);
        self.seal(frame_header, out)
    }

    #[inline]
    fn seal(&self, mut frame_header: FrameHeader, mut frame: Vec<u8>) -> Vec<u8> {
        if self.compression.is_some_and(|compression| compression.compress(&mut frame, frame_header.size())) {
            frame_header.flags |= flag::COMPRESSED;
        }
        frame_header.write(true, &mut frame);
        frame
    }

    #[inline]
    async fn handle(
        &mut self,
        frame: &Frame,
        out: &mut Vec<u8>,
        reply_budget: &mut ReplyBudget,
        may_be_slow: bool,
        timeout_details: &mut TimeoutDetails,
    ) -> Result<Handled> {
        let version = frame.frame_header.version;
        if !VERSIONS.contains(&version) {
            // Drivers look for these words.
            return violation(format!("Invalid or unsupported protocol version ({version}); the versions are 1 to 4"));
        }
        if frame.frame_header.is_login() {
            check_login_size(self.get_request_size(frame))?;
        }
        let plain = self.decompressed(frame)?;
        let request = Request::parse(frame.frame_header, plain.as_deref().unwrap_or(&frame.body))?;
        self.is_modified |= matches!(request, Request::Startup(_) | Request::Login { .. } | Request::Register(_));
        match (&request, self.version) {
            (Request::Options, _) => return Ok(response::supported(out).into()),
            (Request::Startup(options), None) => return self.start(version, options, out).map(Handled::from),
            (_, None) => return violation("STARTUP must come first"),
            (_, Some(agreed)) if agreed != version => {
                return violation(format!("this connection speaks version {agreed}"));
            }
            _ => {}
        }

        let release = Release::of_native_protocol(version, self.has_driver_name);
        let (prepared, reserve_reply_bytes) = (&*self.prepared, &mut |bytes| reply_budget.check(bytes));
        let caller = &mut Caller {
            session: &mut self.session,
            address: self.address,
            release,
            is_limited_to_1_2: false,
            reserve_reply_bytes,
        };
        let statement = |caller: &Caller<'_>, source| match source {
            Source::Text(text) => CqlStatement::new(caller, Dialect::Three, text).map(Arc::new),
            Source::Prepared(id) => {
                caller.session.authorize(RequiredPermission::Login)?;
                prepared.load_native(caller.session, id)
            }
        };
        let Answer { outcome, commit_token } = match request {
            Request::Options | Request::Startup(_) => return violation("this connection has started already"),
            Request::Login { user, password } => {
                caller.session.login(user, password)?;
                // From version 2 on, the reply has a token, which is null.
                out.extend((version > 1).then_some((-1i32).to_be_bytes()).into_iter().flatten());
                return Ok(if version == 1 { opcode::READY } else { opcode::AUTH_SUCCESS }.into());
            }
            Request::Register(events) => {
                caller.session.authorize(RequiredPermission::Login)?;
                if let Some(unknown) = events.iter().find(|event| !EVENTS.contains(event)) {
                    return violation(format!("unknown event {unknown:.50}"));
                }
                self.wants_schema_events |= events.contains(&response::SCHEMA_EVENT);
                return Ok(opcode::READY.into());
            }
            Request::Prepare(text) => {
                let (id, statement) = prepared.prepare_native(caller, text)?;
                return Ok(response::prepared(out, version, &id, &statement).into());
            }
            Request::Run(source, parameters) => {
                let statement = statement(caller, source)?;
                match statement.get_cost() {
                    StatementCost::Scan if !may_be_slow => return Ok(Handled::TooSlow(Cost::Slow)),
                    StatementCost::Blocking if !may_be_slow => return Ok(Handled::TooSlow(Cost::SchemaChange)),
                    _ => {}
                }
                let (options, values) = (parameters.options, in_order(&statement, parameters)?);
                let answer = statement.execute(caller, &QueryOptions { values: &values, ..options }).await;
                if !matches!(answer, Ok(Answer { commit_token: None, .. })) {
                    let (statements, batch_kind) = ([&*statement].into_iter(), statement.get_batch_kind());
                    *timeout_details = TimeoutDetails::new(caller.session, statements, batch_kind, &options);
                }
                answer?
            }
            Request::Batch(kind, entries, options) => {
                let entries = load_batch(entries, |source| statement(caller, source))?;
                let answer = Box::pin(CqlStatement::execute_batch(caller, kind, &entries, &options)).await;
                let statements = entries.iter().map(|(statement, _)| &**statement);
                *timeout_details = TimeoutDetails::new(caller.session, statements, Some(kind), &options);
                answer?
            }
        };
        self.is_modified |= matches!(outcome, Outcome::Keyspace(_));
        Ok(Handled::Answered { opcode: response::result(out, version, outcome), commit_token })
    }

    #[inline]
    fn decompressed(&self, Frame { frame_header, body }: &Frame) -> Result<Option<Vec<u8>>> {
        if frame_header.flags & flag::COMPRESSED == 0 || body.is_empty() {
            return Ok(None);
        }
        let Some(compression) = self.compression else { return violation("STARTUP agreed on no compression") };
        match compression.claimed_size(body) {
            None => violation(format!("the body is not valid {compression:?}")),
            Some(size) if size > self.max_frame => {
                Err(crate::protocol::too_large(size, ByteSize::b(self.max_frame as u64)).into())
            }
            Some(size) => compression.decompress(body, size).map(Some),
        }
    }

    fn start(&mut self, version: u8, options: &BTreeMap<&str, &str>, out: &mut Vec<u8>) -> Result<u8> {
        match options.get("CQL_VERSION") {
            Some(requested) if requested.split('.').next() == Some("3") => {}
            _ => return violation("STARTUP needs a CQL_VERSION of 3; CQL 2 is served over Thrift"),
        }
        if let Some(requested) = options.get("COMPRESSION") {
            let known = Compression::NAMES.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(requested));
            let Some((_, compression)) = known else {
                return violation(format!("unknown compression {requested:.50}"));
            };
            self.compression = Some(compression);
        }
        (self.version, self.has_driver_name) = (Some(version), options.contains_key("DRIVER_NAME"));
        if self.session.db().needs_login() {
            out.put_string(AUTHENTICATOR);
            return Ok(opcode::AUTHENTICATE);
        }
        Ok(opcode::READY)
    }
}

/// Loads each distinct prepared statement once. Their total size is limited, because a short list
/// of ids could otherwise hold the parsed form of every prepared statement in memory.
fn load_batch<'a>(
    entries: Vec<(Source<'a>, Vec<Value<'a>>)>,
    load_statement: impl Fn(Source<'a>) -> crate::db::Result<Arc<CqlStatement>>,
) -> crate::db::Result<Vec<(Arc<CqlStatement>, Vec<Value<'a>>)>> {
    let (mut statements_by_id, mut prepared_bytes) = (BTreeMap::<_, Arc<CqlStatement>>::new(), 0);
    let mut load_once = |source| {
        let Source::Prepared(id) = source else { return load_statement(source) };
        if let Some(statement) = statements_by_id.get(id) {
            return Ok(statement.clone());
        }
        let statement = load_statement(source)?;
        prepared_bytes += statement.text_bytes();
        if prepared_bytes > MAX_STATEMENT_BYTES {
            bail_invalid!(
                "the distinct prepared statements of a batch may have at most {} MiB",
                MAX_STATEMENT_BYTES >> 20
            );
        }
        statements_by_id.insert(id, statement.clone());
        Ok(statement)
    };
    entries.into_iter().map(|(source, values)| Ok((load_once(source)?, values))).collect()
}

/// The values in the order of the statement's markers.
#[inline]
fn in_order<'a>(
    statement: &CqlStatement,
    Parameters { values, names, .. }: Parameters<'a>,
) -> crate::db::Result<Vec<Value<'a>>> {
    if names.is_empty() {
        return Ok(values);
    }
    let by_name: BTreeMap<_, _> = names.into_iter().zip(values).collect();
    let value = |name: &str| {
        by_name.get(name).copied().map_or_else(|| bail_invalid!("no value is given for {name}"), Ok::<_, DbError>)
    };
    statement.variables().unwrap_or_default().iter().map(|variable| value(&variable.name)).collect()
}
