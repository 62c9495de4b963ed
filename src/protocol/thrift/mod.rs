//! Cassandra's Thrift API: frames, the codec, and a thin handler for each call.

mod arguments;
mod calls;
pub mod definitions;
pub mod exact;
mod failure;
mod frame;
#[allow(clippy::all, unused_variables)]
pub mod generated;
mod reply;
pub mod table_options;
pub mod wire;

pub use calls::{Context, Request};
pub use frame::{Message, MessageDecoder};
pub use reply::Reply;
