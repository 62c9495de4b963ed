//! Stands in front of a source, to note its calls and to spoil its replies.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use ilion::protocol::thrift::wire::{Reader, Writer, kind, message};

use crate::process::Server;

pub struct Relay {
    pub address: SocketAddr,
    pub methods: Arc<Mutex<BTreeSet<String>>>,
}

pub enum RelayAction {
    Pass,
    HangUp,
    /// Answer with these fields of the result instead.
    Reply(Writer),
    /// Answer with an application exception.
    Fail,
}

impl RelayAction {
    pub fn unavailable() -> Self {
        Self::exception(2)
    }

    pub fn timed_out() -> Self {
        Self::exception(3)
    }

    fn exception(field: i16) -> Self {
        let mut result = Writer::default();
        result.field(field, kind::STRUCT).stop();
        Self::Reply(result)
    }
}

impl Relay {
    /// `decide` is given each call's method and the size of its reply.
    pub fn start(server: &Server, decide: impl Fn(&str, usize) -> RelayAction + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { address: listener.local_addr().unwrap(), methods: Arc::default() };
        let (upstream, methods, decide) = (server.address, relay.methods.clone(), Arc::new(decide));
        thread::spawn(move || {
            for client in listener.incoming() {
                let (methods, decide) = (methods.clone(), decide.clone());
                thread::spawn(move || {
                    serve(client?, TcpStream::connect(upstream)?, |method, size| {
                        methods.lock().unwrap().insert(method.to_owned());
                        decide(method, size)
                    })
                });
            }
        });
        relay
    }

    /// As [`Self::start`], but ilion's own calls fail, as they do on Cassandra.
    pub fn start_as_cassandra(
        server: &Server,
        decide: impl Fn(&str, usize) -> RelayAction + Send + Sync + 'static,
    ) -> Self {
        Self::start(
            server,
            move |method, size| if method.starts_with("ilion_") { RelayAction::Fail } else { decide(method, size) },
        )
    }
}

fn serve(mut client: TcpStream, mut server: TcpStream, decide: impl Fn(&str, usize) -> RelayAction) -> io::Result<()> {
    loop {
        let call = read_frame(&mut client)?;
        write_frame(&mut server, &call)?;
        let (reply, header) = (read_frame(&mut server)?, Reader::new(&call).header().unwrap());
        let forged = |message_type, fields: &[u8]| {
            let mut out = Writer::default();
            out.header(header.method, message_type, header.sequence);
            [&out.bytes, fields, &[0]].concat()
        };
        let reply = match decide(header.method, reply.len()) {
            RelayAction::Pass => reply,
            RelayAction::HangUp => return Ok(()),
            RelayAction::Reply(fields) => forged(message::REPLY, &fields.bytes),
            RelayAction::Fail => forged(message::EXCEPTION, &[]),
        };
        write_frame(&mut client, &reply)?;
    }
}

fn read_frame(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut frame = vec![0; u32::from_be_bytes(length) as usize];
    stream.read_exact(&mut frame).map(|()| frame)
}

fn write_frame(stream: &mut TcpStream, frame: &[u8]) -> io::Result<()> {
    stream.write_all(&[&(frame.len() as u32).to_be_bytes(), frame].concat())
}
