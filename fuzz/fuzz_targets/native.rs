//! A native connection's bytes, arriving in pieces, through the decoder and the connection state.

#![no_main]

use std::sync::LazyLock;

use bytes::{BufMut, BytesMut};
use futures::executor::block_on;
use ilion::protocol::framing::Incoming;
use ilion::protocol::memory::{Budget, ReplyBudget};
use ilion::protocol::native::wire::Write;
use ilion::protocol::native::{ConnectionState, FrameDecoder, FrameHeader, opcode};
use tokio_util::codec::Decoder;

const MAX_FRAME: usize = 2048;

static STATEMENTS: LazyLock<Vec<&str>> =
    LazyLock::new(|| include_str!("../statements.txt").split(['\n', ';']).collect());

struct Connection {
    connection_state: ConnectionState,
    decoder: FrameDecoder,
    buffer: BytesMut,
    piece: usize,
}

impl Connection {
    /// Returns the last response, unless the connection would be closed.
    fn receive(&mut self, stream: &[u8]) -> Option<Vec<u8>> {
        let mut last = None;
        for bytes in stream.chunks(self.piece) {
            self.buffer.extend_from_slice(bytes);
            while let Some(Incoming::Whole(frame) | Incoming::TooLarge(frame, _)) =
                self.decoder.decode(&mut self.buffer).ok()?
            {
                self.connection_state.cost(&frame);
                let mut reply_budget = ReplyBudget::new(1 << 16, Budget::new(1 << 20).lease());
                let mut answer =
                    |may_be_slow| block_on(self.connection_state.answer(&frame, &mut reply_budget, may_be_slow));
                let response = answer(false).or_else(|_| answer(true)).unwrap().frame;

                // Whatever the request, the response is one whole frame.
                let (frame_header, header, length) = FrameHeader::parse(&response).unwrap();
                assert_eq!(
                    (header + length, frame_header.stream as u8),
                    (response.len(), frame.frame_header.stream as u8)
                );
                last = Some(response[header..].to_vec());
            }
        }
        last
    }

    fn request(&mut self, frame_header: FrameHeader, body: &[u8]) -> Option<Vec<u8>> {
        let mut frame = [&vec![0; frame_header.size()], body].concat();
        frame_header.write(false, &mut frame);
        self.receive(&frame)
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let &[settings, piece, form, flags, statement, ref rest @ ..] = input else { return };
    let (session, address) = (ilion_fuzz::session_with_tables(), ([127, 0, 0, 1], 9042).into());
    let mut connection = Connection {
        connection_state: ConnectionState::new(session, address, Default::default(), MAX_FRAME),
        decoder: FrameDecoder::new(MAX_FRAME),
        buffer: BytesMut::new(),
        piece: 1 + usize::from(piece),
    };
    let frame_header = |opcode| FrameHeader { version: 1 + settings % 4, flags: 0, stream: 1, opcode };
    if let Some(compression) =
        [&[][..], &["COMPRESSION", "lz4"], &["COMPRESSION", "snappy"]].get(usize::from(settings >> 6))
    {
        let mut body = vec![0, 1 + compression.len() as u8 / 2];
        ["CQL_VERSION", "3.0.0"].iter().chain(*compression).for_each(|word| body.put_string(word));
        connection.request(frame_header(opcode::STARTUP), &body);
    }

    // Most inputs are given a sound start, to get straight to the values and the paging state.
    let (mut text, mut body) = (Vec::new(), Vec::new());
    text.put_sized(STATEMENTS[usize::from(statement) % STATEMENTS.len()].as_bytes());
    let opcode = match form % 5 {
        0 => return drop(connection.receive(rest)),
        1 => statement % 17,
        2 => {
            body = text;
            opcode::QUERY
        }
        3 => {
            let prepared = connection.request(frame_header(opcode::PREPARE), &text).unwrap();
            body.put_slice(prepared.get(4..22).unwrap_or_default());
            opcode::EXECUTE
        }
        _ => {
            body = [&[form >> 6, 0, 1, 0], &text[..]].concat();
            opcode::BATCH
        }
    };
    connection.request(FrameHeader { flags, ..frame_header(opcode) }, &[&body, rest].concat());
});
