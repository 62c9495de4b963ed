//! Decodes the body of a request.

use std::collections::BTreeMap;

use super::frame::{FrameHeader, flag, opcode};
use super::query_flag::{NAMES, PAGE_SIZE, PAGING_STATE, SERIAL, TIMESTAMP, VALUES};
use super::wire::{Reader, text};
use super::{Failure, violation};
use crate::cql::{BatchKind, QueryOptions, Value};
use crate::model::types::CollectionFormat;

type Result<T> = std::result::Result<T, Failure>;

pub enum Request<'a> {
    Startup(BTreeMap<&'a str, &'a str>),
    Options,
    Login { user: Option<&'a str>, password: Option<&'a str> },
    Register(Vec<&'a str>),
    Prepare(&'a str),
    Run(Source<'a>, Parameters<'a>),
    Batch(BatchKind, Vec<(Source<'a>, Vec<Value<'a>>)>, QueryOptions<'a>),
}

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Text(&'a str),
    Prepared(&'a [u8]),
}

#[derive(Default)]
pub struct Parameters<'a> {
    pub values: Vec<Value<'a>>,
    /// Of the values, if they are given by name.
    pub names: Vec<&'a str>,
    /// Without the values.
    pub options: QueryOptions<'a>,
}

impl<'a> Request<'a> {
    #[inline]
    pub fn parse(frame_header: FrameHeader, body: &'a [u8]) -> Result<Self> {
        let (r, version) = (&mut Reader(body), frame_header.version);
        if version >= 4 && frame_header.flags & flag::CUSTOM_PAYLOAD != 0 {
            r.list::<_, ()>(|r| r.string().and_then(|_| r.bytes()).map(drop))?;
        }
        let string_map = |r: &mut Reader<'a>| r.list::<_, BTreeMap<_, _>>(|r| Ok((r.string()?, r.string()?)));
        Ok(match (frame_header.opcode, version) {
            (opcode::STARTUP, _) => Self::Startup(string_map(r)?),
            (opcode::OPTIONS, _) => Self::Options,
            (opcode::CREDENTIALS, 1) => {
                let credentials = string_map(r)?;
                Self::Login {
                    user: credentials.get("username").copied(),
                    password: credentials.get("password").copied(),
                }
            }
            (opcode::AUTH_RESPONSE, 2..) => {
                // SASL PLAIN: whom to act as, the user and the password.
                let mut parts = text(r.bytes()?.unwrap_or_default())?.splitn(3, '\0').skip(1);
                Self::Login { user: parts.next(), password: parts.next() }
            }
            (opcode::REGISTER, _) => Self::Register(r.list(Reader::string)?),
            (opcode::PREPARE, _) => Self::Prepare(r.long_string()?),
            (opcode::QUERY, _) => Self::Run(Source::Text(r.long_string()?), parameters(r, version, version >= 2)?),
            (opcode::EXECUTE, 1) => {
                let (id, values) = (r.short_bytes()?, r.list(|r| r.value(version))?);
                Self::Run(Source::Prepared(id), Parameters { values, ..parameters(r, version, false)? })
            }
            (opcode::EXECUTE, _) => Self::Run(Source::Prepared(r.short_bytes()?), parameters(r, version, true)?),
            (opcode::BATCH, 2..) => batch(r, version)?,
            (other, _) => return violation(format!("version {version} has no request with the opcode {other}")),
        })
    }
}

#[inline]
fn parameters<'a>(r: &mut Reader<'a>, version: u8, has_flags: bool) -> Result<Parameters<'a>> {
    let collection_format = if version < 3 { CollectionFormat::Short } else { CollectionFormat::Long };
    let mut all = Parameters {
        options: QueryOptions { consistency: r.consistency()?, collection_format, ..QueryOptions::default() },
        ..Parameters::default()
    };
    let flags = if has_flags { r.byte()? } else { 0 };
    let has = |flag: u8| flags & flag != 0;
    if has(VALUES) {
        let count = r.short()?;
        all.values.reserve(usize::from(count).min(r.0.len() / 4));
        for _ in 0..count {
            all.names.extend(has(NAMES).then(|| r.string()).transpose()?);
            all.values.push(r.value(version)?);
        }
    }
    let page_size = has(PAGE_SIZE).then(|| r.int()).transpose()?;
    all.options.page_size = page_size.and_then(|size| usize::try_from(size).ok()).filter(|&size| size > 0);
    all.options.paging_state = has(PAGING_STATE).then(|| r.bytes()).transpose()?.flatten();
    all.options.serial = has(SERIAL).then(|| r.consistency()).transpose()?;
    all.options.timestamp = has(TIMESTAMP).then(|| r.long()).transpose()?;
    Ok(all)
}

fn batch<'a>(r: &mut Reader<'a>, version: u8) -> Result<Request<'a>> {
    let kind = match r.byte()? {
        0 => BatchKind::Logged,
        1 => BatchKind::Unlogged,
        2 => BatchKind::Counter,
        other => return violation(format!("unknown type of batch {other}")),
    };
    let entries = r.list(|r| {
        let source = match r.byte()? {
            0 => Source::Text(r.long_string()?),
            1 => Source::Prepared(r.short_bytes()?),
            other => return violation(format!("unknown kind of statement {other} in a batch")),
        };
        Ok((source, r.list(|r| r.value(version))?))
    })?;
    Ok(Request::Batch(kind, entries, parameters(r, version, version >= 3)?.options))
}
