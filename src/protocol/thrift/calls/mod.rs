//! From a message to its reply. A handler decodes its arguments, asks `db`, and writes the result.

mod admin;
mod cql;
mod describe;
mod login;
mod reads;
mod schema;
mod transfer;
mod writes;

use std::net::IpAddr;
use std::sync::Arc;

use futures::future::BoxFuture;
use thrift::protocol::TSerializable;
use uuid::Uuid;

use super::Reply;
use super::arguments::{fields, require};
use super::failure::{Cause, Failure, Outcome, Throws};
use super::frame::Message;
use super::wire::{Header, Malformed, Reader, Slot, Writer, kind, message};
use crate::cql::{Dialect, Prepared, Release, build_system_table};
use crate::db::activity::{CallName, Fault, Stage};
use crate::db::{DbError, ReadView, Session};
use crate::protocol::{Cost, LARGE_REQUEST_BYTES};
use crate::store::{CommitToken, create_boxed};

/// What handlers know of their connection.
pub struct Context {
    pub session: Session,
    /// Where this client can reach this server.
    address: IpAddr,
    prepared: Arc<Prepared>,
    dialect: Dialect,
    /// The release of the CQL version that `set_cql_version` has named.
    release: Release,
    /// The id under which the next call is to be traced.
    next_trace: Option<Uuid>,
    view: Option<Box<ReadView>>,
}

impl Context {
    pub fn new(mut session: Session, address: IpAddr, prepared: Arc<Prepared>) -> Self {
        session.system_table_builder = Some(build_system_table);
        Self {
            session,
            address,
            prepared,
            dialect: Dialect::Two,
            release: Release::default(),
            next_trace: None,
            view: None,
        }
    }
}

/// A handler writes field 0 of the result, if there is one, and returns any write to wait for.
type Handled = Outcome<Option<CommitToken>>;

#[derive(Clone, Copy)]
enum Handler {
    Sync(fn(&mut Context, &mut Reader<'_>, &mut Reply) -> Handled),
    /// Its future is boxed, so that an idle connection does not hold the memory of the largest.
    Async(for<'a> fn(&'a mut Context, &'a mut Reader<'_>, &'a mut Reply) -> BoxFuture<'a, Handled>),
}

macro_rules! boxed {
    ($handler:expr) => {
        Handler::Async(|context, arguments, reply| create_boxed(move || $handler(context, arguments, reply)))
    };
}

#[derive(Clone, Copy)]
struct Call {
    handler: Handler,
    throws: &'static [Throws],
    /// For small arguments.
    cost: Cost,
    /// For a call whose arguments can make it cost more.
    own_cost: Option<fn(&Context, Reader<'_>) -> Option<Cost>>,
    stage: Stage,
}

fn find(method: &str) -> Option<Call> {
    use Handler::Sync;
    use Throws::*;
    let call = |handler, throws| Call { handler, throws, cost: Cost::Light, own_cost: None, stage: Stage::Misc };
    let data = |handler| call(handler, &[InvalidRequest, Unavailable, TimedOut]);
    let plain = |handler| call(handler, &[InvalidRequest]);
    let infallible = |handler| call(handler, &[]);
    let slow = |call| Call { cost: Cost::Slow, ..call };
    let read = |handler| Call { stage: Stage::Read, ..data(handler) };
    let write = |handler| Call { stage: Stage::Mutation, ..data(handler) };
    let migration = |call| Call { stage: Stage::Migration, cost: Cost::SchemaChange, ..call };
    Some(match method {
        "get" => Call { throws: &[InvalidRequest, NotFound, Unavailable, TimedOut], ..read(boxed!(reads::get)) },
        "get_slice" => read(boxed!(reads::get_slice)),
        "get_multi_slice" => read(boxed!(reads::get_multi_slice)),
        "get_count" => read(boxed!(reads::get_count)),
        "multiget_slice" => read(boxed!(reads::multiget_slice)),
        "multiget_count" => read(boxed!(reads::multiget_count)),
        "get_range_slices" => read(boxed!(reads::get_range_slices)),
        "get_paged_slice" => read(boxed!(reads::get_paged_slice)),
        "get_indexed_slices" => read(boxed!(reads::get_indexed_slices)),

        "insert" => write(boxed!(writes::insert)),
        "add" => write(boxed!(writes::add)),
        "cas" => write(boxed!(writes::cas)),
        "remove" => write(boxed!(writes::remove)),
        "remove_counter" => write(boxed!(writes::remove_counter)),
        "batch_mutate" => write(boxed!(writes::batch_mutate)),
        "atomic_batch_mutate" => write(boxed!(writes::atomic_batch_mutate)),

        "login" => Call { own_cost: Some(login::get_cost), ..call(Sync(login::log_in), &[Authentication]) },
        "set_keyspace" => plain(Sync(describe::set_keyspace)),
        "describe_cluster_name" => infallible(Sync(describe::cluster_name)),
        "describe_version" => infallible(Sync(describe::version)),
        "describe_partitioner" => infallible(Sync(describe::partitioner)),
        "describe_snitch" => infallible(Sync(describe::snitch)),
        "describe_schema_versions" => plain(boxed!(describe::schema_versions)),
        "describe_keyspaces" => plain(boxed!(describe::keyspaces)),
        "describe_keyspace" => call(boxed!(describe::keyspace), &[NotFound, InvalidRequest]),
        "describe_ring" | "describe_local_ring" => plain(Sync(describe::ring)),
        "describe_token_map" => plain(Sync(describe::token_map)),
        "describe_splits" => plain(boxed!(describe::splits)),
        "describe_splits_ex" => plain(boxed!(describe::splits_ex)),
        "trace_next_query" => infallible(Sync(describe::trace_next_query)),

        "truncate" => migration(data(boxed!(schema::truncate))),
        "system_add_keyspace" => migration(plain(boxed!(schema::add_keyspace))),
        "system_update_keyspace" => migration(plain(boxed!(schema::update_keyspace))),
        "system_drop_keyspace" => migration(plain(boxed!(schema::drop_keyspace))),
        "system_add_column_family" => migration(plain(boxed!(schema::add_family))),
        "system_update_column_family" => migration(plain(boxed!(schema::update_family))),
        "system_drop_column_family" => migration(plain(boxed!(schema::drop_family))),

        "set_cql_version" => plain(Sync(cql::set_version)),
        "execute_cql_query" => Call { own_cost: Some(cql::cost_of_query), ..data(boxed!(cql::execute::<false>)) },
        "execute_cql3_query" => Call { own_cost: Some(cql::cost_of_query), ..data(boxed!(cql::execute::<true>)) },
        "prepare_cql_query" => Call { own_cost: Some(cql::cost_of_query), ..plain(Sync(cql::prepare::<false>)) },
        "prepare_cql3_query" => Call { own_cost: Some(cql::cost_of_query), ..plain(Sync(cql::prepare::<true>)) },
        "execute_prepared_cql_query" => {
            Call { own_cost: Some(cql::cost_of_prepared::<false>), ..data(boxed!(cql::execute_prepared::<false>)) }
        }
        "execute_prepared_cql3_query" => {
            Call { own_cost: Some(cql::cost_of_prepared::<true>), ..data(boxed!(cql::execute_prepared::<true>)) }
        }

        "ilion_admin" => slow(plain(boxed!(admin::administer))),
        "ilion_is_gateway" => infallible(Sync(transfer::is_gateway)),
        "ilion_write_exact" => write(boxed!(transfer::write_exact)),
        "ilion_scan_exact" => read(boxed!(transfer::scan_exact)),
        "ilion_open_view" => slow(plain(boxed!(transfer::open_view))),
        "ilion_checkpoint" => slow(plain(boxed!(admin::checkpoint))),
        "ilion_rollback" => slow(plain(boxed!(admin::rollback))),
        "ilion_advance_clock" => slow(plain(Sync(admin::advance_clock))),
        _ => return None,
    })
}

/// A call whose header has been read.
pub struct Request<'a> {
    header: Header<'a>,
    arguments: Reader<'a>,
    framed: bool,
    call: Option<Call>,
    fault: Option<Fault>,
}

impl<'a> Request<'a> {
    pub fn parse(message: &'a Message) -> Result<Self, Malformed> {
        let mut arguments = Reader::new(&message.bytes);
        let header = arguments.header()?;
        Ok(Self { header, arguments, framed: message.framed, call: find(header.method), fault: None })
    }

    /// What it is counted as.
    pub fn name(&self) -> CallName<'a> {
        let (name, stage) = self.call.map_or(("unknown", Stage::Misc), |call| (self.header.method, call.stage));
        CallName { protocol: "thrift", name, stage }
    }

    /// What its reply says went wrong.
    pub fn fault(&self) -> Option<Fault> {
        self.fault
    }

    #[inline]
    pub fn cost(&self, context: &Context) -> Cost {
        let Some(call) = self.call else { return Cost::Light };
        match call.own_cost.and_then(|cost| cost(context, self.arguments)).unwrap_or(call.cost) {
            Cost::Light if self.arguments.remaining().len() > LARGE_REQUEST_BYTES => Cost::Heavy,
            cost => cost,
        }
    }

    /// Makes the call and writes its reply. If that returns a commit token, the reply must not be sent
    /// before the commit token is acknowledged.
    pub async fn answer(&mut self, context: &mut Context, reply: &mut Reply) -> Option<CommitToken> {
        let mut retry = context.session.db().begin_request().await;
        if let Some(id) = context.next_trace.take() {
            context.session.start_trace(id, self.name().name);
        }
        let (frame, outcome) = loop {
            let (frame, mut arguments) = (self.start(reply), self.arguments);
            reply.out.header(self.header.method, message::REPLY, self.header.sequence);
            let outcome = match self.call.map(|call| call.handler) {
                _ if self.header.message_type != message::CALL => Err(Cause::NotACall.into()),
                None => Err(Cause::UnknownMethod.into()),
                Some(Handler::Sync(handler)) => handler(context, &mut arguments, reply),
                Some(Handler::Async(handler)) => handler(context, &mut arguments, reply).await,
            };
            if !(outcome.as_ref().is_err_and(Failure::is_rejection) && retry.should_retry(context.session.db()).await) {
                break (frame, outcome);
            }
            reply.clear();
        };
        match outcome {
            Ok(commit_token) => {
                reply.out.stop();
                frame.into_iter().for_each(|slot| reply.out.fill_length(slot));
                commit_token
            }
            Err(failure) => {
                self.fail(failure, reply);
                None
            }
        }
    }

    /// Writes the error as the reply, in place of any so far.
    pub fn reject(&mut self, error: DbError, reply: &mut Reply) {
        self.fail(error.into(), reply);
    }

    fn fail(&mut self, failure: Failure, reply: &mut Reply) {
        reply.clear();
        let frame = self.start(reply);
        let (start, throws) = (reply.out.bytes.len(), self.call.map_or(&[][..], |call| call.throws));
        failure.write(&mut reply.out, self.header, throws);
        self.fault = fault_in(Reader::new(&reply.out.bytes[start..]), throws);
        frame.into_iter().for_each(|slot| reply.out.fill_length(slot));
    }

    fn start(&self, reply: &mut Reply) -> Option<Slot> {
        self.framed.then(|| reply.out.slot())
    }
}

/// Sorts an exception by how the client sees it. To find nothing is no fault.
fn fault_in(mut exception: Reader<'_>, throws: &[Throws]) -> Option<Fault> {
    if exception.header().ok()?.message_type == message::EXCEPTION {
        return Some(Fault::Failed);
    }
    let (id, _) = exception.field().ok()??;
    (throws[id as usize - 1] != Throws::NotFound).then_some(Fault::Refused)
}

/// The argument of a call that takes one string.
fn only_text<'a>(r: &mut Reader<'a>) -> Outcome<&'a str> {
    fields!(r: 1 BINARY name = r.text());
    require!(name);
    Ok(name)
}

/// The argument of a call that takes one generated struct.
fn only_struct<T: TSerializable>(r: &mut Reader<'_>) -> Outcome<T> {
    fields!(r: 1 STRUCT definition = T::read_from_in_protocol(r));
    require!(definition);
    Ok(definition)
}

/// Starts the result of a call that succeeded.
fn success(reply: &mut Reply, code: u8) -> &mut Writer {
    reply.out.field(0, code)
}

fn reply_text(reply: &mut Reply, text: &str) -> Handled {
    success(reply, kind::BINARY).binary(text.as_bytes());
    Ok(None)
}

fn reply_struct(reply: &mut Reply, value: &impl TSerializable) -> Handled {
    value.write_to_out_protocol(success(reply, kind::STRUCT))?;
    Ok(None)
}

fn reply_structs(reply: &mut Reply, values: &[impl TSerializable]) -> Handled {
    success(reply, kind::LIST).list(kind::STRUCT, values.len());
    values.iter().try_for_each(|value| value.write_to_out_protocol(&mut reply.out))?;
    Ok(None)
}
