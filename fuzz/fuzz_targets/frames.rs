//! A connection's bytes, arriving in pieces, through the decoder and every handler.

#![no_main]

use std::sync::LazyLock;

use bytes::BytesMut;
use futures::executor::block_on;
use ilion::protocol::framing::Incoming;
use ilion::protocol::memory::{Budget, ReplyBudget};
use ilion::protocol::thrift::wire::{Reader, kind};
use ilion::protocol::thrift::{Context, MessageDecoder, Reply, Request};
use tokio_util::codec::Decoder;

#[path = "../../tests/server/idl.rs"]
mod idl;

const ILION_METHODS: [&str; 4] = ["ilion_admin", "ilion_write_exact", "ilion_scan_exact", "ilion_open_view"];
static METHODS: LazyLock<Vec<&str>> = LazyLock::new(|| idl::methods().chain(ILION_METHODS).collect());

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [method, piece, rest @ ..] = input else { return };
    // Half of the inputs are given a sound frame and header, to get straight to a handler.
    let stream = match METHODS.get(usize::from(*method) % (2 * METHODS.len())) {
        Some(name) => sized(&[b"\x80\x01\0\x01", &sized(name.as_bytes())[..], &[0; 4], rest].concat()),
        None => rest.to_vec(),
    };
    let (mut decoder, mut buffer, mut context) = (MessageDecoder::new(2048), BytesMut::new(), None);
    for bytes in stream.chunks(1 + usize::from(*piece)) {
        buffer.extend_from_slice(bytes);
        while let Some(incoming) = decoder.decode(&mut buffer).transpose() {
            let Ok(Incoming::Whole(message) | Incoming::TooLarge(message, _)) = incoming else { return };
            let context = context.get_or_insert_with(|| {
                let mut session = ilion_fuzz::open(ilion_fuzz::copy_sample(true, |_, _| {})).unwrap();
                session.set_keyspace("Ks").unwrap();
                Context::new(session, [127, 0, 0, 1].into(), Default::default())
            });
            let mut reply = Reply::new(ReplyBudget::new(4096, Budget::new(1 << 20).lease()));
            let Ok(mut request) = Request::parse(&message) else { return };
            let _unacknowledged = block_on(request.answer(context, &mut reply));

            // Whatever the call, the reply is one whole message.
            let mut reader = Reader::new(&reply.out.bytes[if message.framed { 4 } else { 0 }..]);
            reader.header().and_then(|_| reader.skip(kind::STRUCT)).unwrap();
            assert!(reader.remaining().is_empty());
        }
    }
});
