//! A small blocking client for any server of CQL's native protocol, and the frames that it is made of.

use std::io::{self, Read, Write as _};
use std::net::TcpStream;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use bytes::BufMut;

use super::socket::{RetryingReader, connect_socket, describe_timeout};
use super::{CallError, Endpoint, frame_length};
use crate::db::Consistency;
use crate::protocol::native::metadata_flag::{GLOBAL_TABLES_SPEC, HAS_MORE_PAGES, NO_METADATA};
use crate::protocol::native::query_flag::{PAGE_SIZE, PAGING_STATE, SKIP_METADATA, VALUES};
use crate::protocol::native::result_kind::{PREPARED, ROWS};
use crate::protocol::native::wire::{Reader, Write};
use crate::protocol::native::{Failure, FrameHeader, VERSIONS, error_code, flag, opcode};
use crate::protocol::thrift::wire::Malformed;

/// A server of another protocol may take the greeting for the start of a large message, and wait for the rest.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(10);

/// All that a [`Reader`] can find wrong with a reply is that its lengths do not add up.
impl From<Failure> for CallError {
    fn from(_: Failure) -> Self {
        Self::Malformed(Malformed::Truncated)
    }
}

pub struct NativeClient {
    socket: TcpStream,
    endpoint: Endpoint,
    port: u16,
    /// The socket's current read timeout.
    timeout: Duration,
    pub version: u8,
    reply: Vec<u8>,
}

impl NativeClient {
    /// Connects with the highest version that the server takes, and logs in if it asks for that.
    pub fn connect(endpoint: &Endpoint, port: u16) -> anyhow::Result<Self> {
        ensure!(endpoint.tls.tls_ca.is_none(), "this command cannot use TLS");
        let describe_step = || format!("connecting to the native protocol at {}:{port}", endpoint.host);
        for version in VERSIONS.rev() {
            let timeout = endpoint.timeout.min(STARTUP_TIMEOUT);
            let socket = connect_socket(&endpoint.host, port, endpoint.timeout).with_context(describe_step)?;
            socket.set_read_timeout(Some(timeout))?;
            let mut client = Self { socket, endpoint: endpoint.clone(), port, timeout, version, reply: Vec::new() };
            match client.exchange(opcode::STARTUP, |out| put_map(out, &[("CQL_VERSION", "3.0.0")])) {
                Ok((opcode::READY, _)) => {}
                Ok((opcode::AUTHENTICATE, _)) => client.login(endpoint)?,
                Ok(_) => return Err(CallError::Unrelated).with_context(describe_step),
                Err(CallError::Native { code: error_code::PROTOCOL_ERROR, .. }) => continue,
                Err(CallError::Io(_)) => continue,
                Err(error) => return Err(error).with_context(describe_step),
            }
            client.timeout = endpoint.timeout;
            client.socket.set_read_timeout(Some(client.timeout))?;
            return Ok(client);
        }
        bail!("{}: the server takes none of the versions {VERSIONS:?}", describe_step())
    }

    fn login(&mut self, Endpoint { username, password, .. }: &Endpoint) -> anyhow::Result<()> {
        let (user, password) = username.as_ref().zip(password.as_ref()).context("the server needs a login")?;
        match self.version {
            1 => self.exchange(opcode::CREDENTIALS, |out| put_map(out, &[("username", user), ("password", password)])),
            _ => self.exchange(opcode::AUTH_RESPONSE, |out| out.put_sized(format!("\0{user}\0{password}").as_bytes())),
        }
        .with_context(|| format!("logging in as {user}"))?;
        Ok(())
    }

    /// Runs a statement that has no values, and whose result is of no interest.
    pub fn run(&mut self, statement: &str) -> Result<(), CallError> {
        let has_flags = self.version >= 2;
        let query = |out: &mut Vec<u8>| {
            out.put_sized(statement.as_bytes());
            out.put_u16(Consistency::One as u16);
            out.extend(has_flags.then_some(0));
        };
        self.exchange(opcode::QUERY, query).map(drop)
    }

    /// Gives the statement's id, which holds on every connection to this server.
    pub fn prepare(&mut self, statement: &str) -> Result<Vec<u8>, CallError> {
        let (_, body) = self.exchange(opcode::PREPARE, |out| out.put_sized(statement.as_bytes()))?;
        Ok(result(body, PREPARED)?.short_bytes()?.to_vec())
    }

    /// Gives the body of the result. `values` writes each of the execution's values with `put_sized`.
    pub fn execute(&mut self, call: Execute, values: impl FnOnce(&mut Vec<u8>)) -> Result<Reader<'_>, CallError> {
        let version = self.version;
        Ok(self.exchange(opcode::EXECUTE, |out| call.write(out, version, values))?.1)
    }

    /// Gives up the socket, with its login, to a caller that does its own I/O.
    pub fn into_stream(self) -> TcpStream {
        self.socket
    }

    fn exchange(&mut self, opcode: u8, body: impl FnOnce(&mut Vec<u8>)) -> Result<(u8, Reader<'_>), CallError> {
        let mut request = Vec::new();
        append_frame(&mut request, FrameHeader { version: self.version, flags: 0, stream: 0, opcode }, false, body);
        self.socket.write_all(&request).map_err(|error| describe_timeout(error, self.timeout))?;
        // Only schema changes are sent as queries, and they may take longer than the timeout.
        let should_wait = || opcode == opcode::QUERY && Self::connect(&self.endpoint, self.port).is_ok();
        let mut reader = RetryingReader { reader: &self.socket, should_wait };
        self.reply.clear();
        while first_frame(&self.reply)?.is_none() {
            let mut chunk = [0; 4096];
            match reader.read(&mut chunk).map_err(|error| describe_timeout(error, self.timeout))? {
                0 => return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into()),
                length => self.reply.extend(&chunk[..length]),
            }
        }
        let (frame_header, body) = first_frame(&self.reply)?.ok_or(Malformed::Truncated)?;
        Ok((frame_header.opcode, open_response(frame_header, body)?))
    }
}

fn put_map(out: &mut Vec<u8>, entries: &[(&str, &str)]) {
    out.put_u16(entries.len() as u16);
    entries.iter().flat_map(|&(name, value)| [name, value]).for_each(|text| out.put_string(text));
}

/// One execution of a prepared statement.
#[derive(Clone, Copy, Default)]
pub struct Execute<'a> {
    pub id: &'a [u8],
    pub value_count: usize,
    /// Version 1 has no paging, and leaves this out.
    pub page_size: Option<usize>,
    pub paging_state: Option<&'a [u8]>,
}

impl Execute<'_> {
    #[inline]
    pub fn write(self, out: &mut Vec<u8>, version: u8, values: impl FnOnce(&mut Vec<u8>)) {
        let flag = |flag, is_set| if is_set { flag } else { 0 };
        out.put_short_bytes(self.id);
        if version >= 2 {
            out.put_u16(Consistency::One as u16);
            let paging = flag(PAGE_SIZE, self.page_size.is_some()) | flag(PAGING_STATE, self.paging_state.is_some());
            out.put_u8(VALUES | SKIP_METADATA | paging);
        }
        out.put_u16(self.value_count as u16);
        values(out);
        if version >= 2 {
            self.page_size.into_iter().for_each(|size| out.put_u32(size as u32));
            self.paging_state.into_iter().for_each(|state| out.put_sized(state));
        } else {
            out.put_u16(Consistency::One as u16);
        }
    }
}

#[inline]
pub fn append_frame(out: &mut Vec<u8>, frame_header: FrameHeader, is_response: bool, body: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.put_bytes(0, frame_header.size());
    body(out);
    frame_header.write(is_response, &mut out[start..]);
}

/// The header and the body of the frame that the bytes start with, if it is all there.
#[inline]
pub fn first_frame(bytes: &[u8]) -> Result<Option<(FrameHeader, &[u8])>, CallError> {
    let Some((frame_header, header, length)) = FrameHeader::parse(bytes) else { return Ok(None) };
    let length = frame_length((length as u32).to_be_bytes())?;
    Ok(bytes.get(header..header + length).map(|body| (frame_header, body)))
}

/// A response's body after any warnings, or the error that it carries.
#[inline]
pub fn open_response(frame_header: FrameHeader, body: &[u8]) -> Result<Reader<'_>, CallError> {
    let mut body = Reader(body);
    if frame_header.flags & flag::WARNING != 0 {
        body.list::<_, ()>(|body| body.short_bytes().map(drop))?;
    }
    if frame_header.opcode != opcode::ERROR {
        return Ok(body);
    }
    Err(match body.int()? {
        error_code::READ_TIMEOUT | error_code::WRITE_TIMEOUT => CallError::TimedOut,
        code => CallError::Native { code, why: String::from_utf8_lossy(body.short_bytes()?).into_owned() },
    })
}

/// What follows the kind of a result, which must be this one.
#[inline]
pub fn result(mut body: Reader<'_>, kind: i32) -> Result<Reader<'_>, CallError> {
    if body.int()? == kind { Ok(body) } else { Err(CallError::Unrelated) }
}

/// A result of rows whose columns all have simple types.
pub struct NativeRows<'a> {
    pub count: usize,
    pub columns: usize,
    pub paging_state: Option<&'a [u8]>,
    /// Row after row.
    pub values: Reader<'a>,
}

impl<'a> NativeRows<'a> {
    #[inline]
    pub fn open(body: Reader<'a>) -> Result<Self, CallError> {
        let mut body = result(body, ROWS)?;
        let (flags, columns) = (body.int()?, body.int()? as usize);
        let paging_state = if flags & HAS_MORE_PAGES == 0 { None } else { body.bytes()? };
        // A server may describe the columns even when asked not to.
        if flags & NO_METADATA == 0 {
            for column in 0..columns {
                let names = if column == 0 || flags & GLOBAL_TABLES_SPEC == 0 { 3 } else { 1 };
                (0..names).try_for_each(|_| body.short_bytes().map(drop))?;
                body.short()?;
            }
        }
        Ok(Self { count: body.int()? as usize, columns, paging_state, values: body })
    }

    /// The next value. Null is given as empty.
    #[inline]
    pub fn value(&mut self) -> Result<&'a [u8], CallError> {
        Ok(self.values.bytes()?.unwrap_or_default())
    }
}
