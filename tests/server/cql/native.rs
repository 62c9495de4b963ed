//! A client of the native protocol that shares no code with the server.

use std::io::{self, Read, Write};

use bytes::Buf;

use super::Row;

pub const ERROR: u8 = 0;
pub const STARTUP: u8 = 1;
pub const READY: u8 = 2;
pub const QUERY: u8 = 7;
pub const PREPARE: u8 = 9;
pub const EXECUTE: u8 = 10;
const CREDENTIALS: u8 = 4;
const AUTH_RESPONSE: u8 = 15;

trait Stream: Read + Write + Send {}
impl<S: Read + Write + Send> Stream for S {}

pub struct Native {
    stream: Box<dyn Stream>,
    version: u8,
}

#[derive(Debug)]
pub struct Response {
    pub header: Vec<u8>,
    pub stream: i16,
    pub opcode: u8,
    pub body: Vec<u8>,
}

#[derive(Debug)]
pub struct Error {
    pub code: i32,
    pub why: String,
}

pub fn short(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&(bytes.as_ref().len() as u16).to_be_bytes(), bytes.as_ref()].concat()
}

pub fn long(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&(bytes.as_ref().len() as u32).to_be_bytes(), bytes.as_ref()].concat()
}

fn string_map(words: &[&str]) -> Vec<u8> {
    [0, words.len() as u8 / 2].into_iter().chain(words.iter().flat_map(short)).collect()
}

fn take_short(rest: &mut &[u8]) -> Vec<u8> {
    let length = rest.get_u16();
    rest.copy_to_bytes(length.into()).into()
}

fn take_long(rest: &mut &[u8]) -> Option<Vec<u8>> {
    usize::try_from(rest.get_i32()).ok().map(|length| rest.copy_to_bytes(length).into())
}

fn skip_type(rest: &mut &[u8]) {
    match rest.get_u16() {
        0 => _ = take_short(rest),
        0x20 | 0x22 => skip_type(rest),
        0x21 => (0..2).for_each(|_| skip_type(rest)),
        _ => {}
    }
}

impl Response {
    pub fn checked(self) -> Result<Self, Error> {
        let rest = &mut &self.body[..];
        if self.opcode == ERROR {
            return Err(Error { code: rest.get_i32(), why: String::from_utf8(take_short(rest)).unwrap() });
        }
        Ok(self)
    }

    /// With the paging state. A result of another kind has no rows.
    pub fn page(&self) -> (Vec<Row>, Option<Vec<u8>>) {
        let rest = &mut &self.body[..];
        if rest.get_i32() != 2 {
            return (Vec::new(), None);
        }
        let (flags, columns) = (rest.get_i32(), rest.get_i32());
        let state = (flags & 2 != 0).then(|| take_long(rest)).flatten();
        for column in 0..columns {
            let names = if column == 0 || flags & 1 == 0 { 3 } else { 1 };
            (0..names).for_each(|_| _ = take_short(rest));
            skip_type(rest);
        }
        let rows = (0..rest.get_i32()).map(|_| (0..columns).map(|_| take_long(rest)).collect()).collect();
        assert!(rest.is_empty());
        (rows, state)
    }
}

impl Native {
    pub fn over(stream: impl Read + Write + Send + 'static, version: u8) -> Self {
        Self { stream: Box::new(stream), version }
    }

    pub fn frame(&self, flags: u8, stream: i16, opcode: u8, body: &[u8]) -> Vec<u8> {
        [&[self.version, flags], &stream.to_be_bytes()[usize::from(self.version < 3)..], &[opcode], &long(body)]
            .concat()
    }

    /// Sends the bytes, and takes the next response.
    pub fn exchange(&mut self, bytes: &[u8]) -> io::Result<Response> {
        self.stream.write_all(bytes)?;
        let mut header = vec![0; if self.version < 3 { 8 } else { 9 }];
        self.stream.read_exact(&mut header)?;
        let rest = &mut &header[2..];
        let stream = if self.version < 3 { rest.get_i8().into() } else { rest.get_i16() };
        let (opcode, mut body) = (rest.get_u8(), vec![0; rest.get_u32() as usize]);
        self.stream.read_exact(&mut body)?;
        Ok(Response { header, stream, opcode, body })
    }

    pub fn request(&mut self, flags: u8, opcode: u8, body: &[u8]) -> Result<Response, Error> {
        let response = self.exchange(&self.frame(flags, 1, opcode, body));
        response.map_err(|cause| Error { code: -1, why: cause.to_string() })?.checked()
    }

    pub fn start(&mut self, options: &[&str]) -> Result<Response, Error> {
        self.request(0, STARTUP, &string_map(&[&["CQL_VERSION", "3.0.0"], options].concat()))
    }

    pub fn log_in(&mut self, user: &str, password: &str) -> Result<Response, Error> {
        match self.version {
            1 => self.request(0, CREDENTIALS, &string_map(&["username", user, "password", password])),
            _ => self.request(0, AUTH_RESPONSE, &long(format!("\0{user}\0{password}"))),
        }
    }

    /// The body of a query at level ONE. Version 1 takes no values.
    pub fn query_body(&self, text: &str, values: &[&[u8]]) -> Vec<u8> {
        [long(text), if self.version == 1 { vec![0, 1] } else { parameters(values) }].concat()
    }

    pub fn query(&mut self, text: &str, values: &[&[u8]]) -> Result<Vec<Row>, Error> {
        Ok(self.request(0, QUERY, &self.query_body(text, values))?.page().0)
    }

    pub fn page(&mut self, text: &str, size: i32, state: Option<&[u8]>) -> (Vec<Row>, Option<Vec<u8>>) {
        let flags = vec![0, 1, if state.is_some() { 12 } else { 4 }];
        let body = [long(text), flags, size.to_be_bytes().into(), state.map(long).unwrap_or_default()];
        self.request(0, QUERY, &body.concat()).unwrap().page()
    }

    pub fn in_pages(&mut self, text: &str, size: i32) -> Vec<Vec<Row>> {
        let (mut pages, mut state) = (Vec::new(), None);
        while pages.is_empty() || state.is_some() {
            assert!(pages.len() < 1000, "{text} has no last page");
            let page;
            (page, state) = self.page(text, size, state.as_deref());
            pages.push(page);
        }
        pages
    }

    pub fn prepare(&mut self, text: &str) -> Result<Vec<u8>, Error> {
        Ok(take_short(&mut &self.request(0, PREPARE, &long(text))?.body[4..]))
    }

    pub fn execute(&mut self, id: &[u8], values: &[&[u8]]) -> Result<Vec<Row>, Error> {
        Ok(self.request(0, EXECUTE, &[short(id), parameters(values)].concat())?.page().0)
    }
}

fn parameters(values: &[&[u8]]) -> Vec<u8> {
    [0, 1, 1].into_iter().chain((values.len() as u16).to_be_bytes()).chain(values.iter().flat_map(long)).collect()
}
