//! The calls that carry CQL.

use std::borrow::Cow;
use std::io::Read;
use std::sync::Arc;

use flate2::read::ZlibDecoder;

use super::{Context, Cost, Handled, only_text, reply_struct, success};
use crate::bail_invalid;
use crate::cql::{
    self, Answer, Caller, CellRows, CqlStatement, Dialect, Outcome as Given, PreparedSource, QueryOptions, Release,
    ResultSet, Spec, StatementCost, Value,
};
use crate::db::auth::RequiredPermission;
use crate::db::{self, Consistency, DbError};
use crate::model::types::Type;
use crate::protocol::LARGE_REQUEST_BYTES;
use crate::protocol::thrift::Reply;
use crate::protocol::thrift::arguments::{self as decode, fields, require};
use crate::protocol::thrift::failure::Outcome;
use crate::protocol::thrift::generated::{Compression, CqlMetadata, CqlPreparedResult, CqlResultType};
use crate::protocol::thrift::wire::{Reader, Writer, kind};

/// How much of a statement is searched for its first keyword, which decides its cost.
const STATEMENT_PREFIX_BYTES: usize = 16 << 10;

/// As in Cassandra 1.1, this chooses the dialect of the calls that do not have a 3 in their names.
pub fn set_version(context: &mut Context, r: &mut Reader<'_>, _: &mut Reply) -> Handled {
    let version = only_text(r)?;
    context.dialect = match version.split('.').next() {
        Some("2") => Dialect::Two,
        Some("3") => Dialect::Three,
        _ => bail_invalid!("CQL version {version:.50} is not supported; the versions are 2.0.0 and {}", cql::VERSION),
    };
    context.release = Release::from_cql_version(version);
    Ok(None)
}

fn dialect<const IS_THREE: bool>(context: &Context) -> Dialect {
    if IS_THREE { Dialect::Three } else { context.dialect }
}

struct Query<'a> {
    bytes: &'a [u8],
    is_compressed: bool,
    level: Consistency,
}

impl<'a> Query<'a> {
    fn read(r: &mut Reader<'a>) -> Outcome<Self> {
        fields!(r: 1 BINARY query = r.binary(), 2 I32 compression = r.i32(), 3 I32 level = decode::consistency(r));
        require!(query, compression);
        Ok(Self { bytes: query, is_compressed: compression == Compression::GZIP.0, level: level.unwrap_or_default() })
    }

    /// What the API calls GZIP is a zlib stream.
    fn text(&self, context: &Context) -> db::Result<Cow<'a, str>> {
        context.session.authorize(RequiredPermission::Login)?;
        if !self.is_compressed {
            return str::from_utf8(self.bytes).map(Cow::from).or_else(|_| bail_invalid!("the statement is not UTF-8"));
        }
        // A byte over the limit is enough to have it refused.
        let mut bytes = Vec::new();
        let inflated = ZlibDecoder::new(self.bytes).take(cql::MAX_STATEMENT_BYTES as u64 + 1).read_to_end(&mut bytes);
        inflated.map_err(|cause| DbError::Invalid(format!("the statement cannot be decompressed: {cause}")))?;
        String::from_utf8(bytes).map(Cow::from).or_else(|_| bail_invalid!("the statement is not UTF-8, or is too long"))
    }
}

pub fn cost_of_query(_: &Context, mut r: Reader<'_>) -> Option<Cost> {
    let query = Query::read(&mut r).ok()?;
    let mut decompressed = Vec::new();
    let prefix = if query.is_compressed {
        ZlibDecoder::new(query.bytes).take(STATEMENT_PREFIX_BYTES as u64).read_to_end(&mut decompressed).ok()?;
        &decompressed
    } else {
        &query.bytes[..query.bytes.len().min(STATEMENT_PREFIX_BYTES)]
    };
    match StatementCost::of_text(prefix.utf8_chunks().next()?.valid()) {
        StatementCost::Blocking => Some(Cost::SchemaChange),
        _ => (query.is_compressed && query.bytes.len() <= LARGE_REQUEST_BYTES).then_some(Cost::Slow),
    }
}

pub fn cost_of_prepared<const IS_THREE: bool>(context: &Context, mut r: Reader<'_>) -> Option<Cost> {
    // A statement that blocks has no values, so its request is small.
    if r.remaining().len() > LARGE_REQUEST_BYTES {
        return None;
    }
    let (source, ..) = bound::<IS_THREE>(context, &mut r).ok()?;
    source.is_blocking.then_some(Cost::SchemaChange)
}

fn create_caller<'a, const IS_THREE: bool>(
    context: &'a mut Context,
    reserve_reply_bytes: &'a mut (dyn FnMut(usize) -> db::Result<()> + Send),
) -> Caller<'a> {
    Caller {
        // Only 1.2 and later have the calls with a 3 in their names.
        is_limited_to_1_2: IS_THREE && context.release == Release::V1_2,
        session: &mut context.session,
        address: (context.address, 0).into(),
        release: context.release,
        reserve_reply_bytes,
    }
}

pub async fn execute<const IS_THREE: bool>(context: &mut Context, r: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    let (query, dialect) = (Query::read(r)?, dialect::<IS_THREE>(context));
    let (text, options) = (query.text(context)?, QueryOptions { consistency: query.level, ..QueryOptions::default() });
    let reserve_reply_bytes = &mut |bytes| reply.reply_budget.check(bytes);
    let caller = &mut create_caller::<IS_THREE>(context, reserve_reply_bytes);
    let answer = CqlStatement::new(caller, dialect, &text)?.execute(caller, &options).await?;
    write_answer(answer, caller.release, reply)
}

pub fn prepare<const IS_THREE: bool>(context: &mut Context, r: &mut Reader<'_>, reply: &mut Reply) -> Handled {
    let (text, dialect, prepared) =
        (Query::read(r)?.text(context)?, dialect::<IS_THREE>(context), context.prepared.clone());
    let (id, statement) =
        prepared.prepare_thrift(&create_caller::<IS_THREE>(context, &mut |_| Ok(())), dialect, &text)?;
    let variables = statement.variables();
    let describe_variable = |spec: Spec| (format_value_type(&spec.data_type, context.release), spec.name);
    let (types, names): (Option<Vec<_>>, Option<Vec<_>>) =
        variables.map(|all| all.into_iter().map(describe_variable).unzip()).unzip();
    reply_struct(reply, &CqlPreparedResult::new(id, statement.marker_count() as i32, types, names))
}

fn bound<'a, const IS_THREE: bool>(
    context: &Context,
    r: &mut Reader<'a>,
) -> Outcome<(Arc<PreparedSource>, Vec<Value<'a>>, Consistency)> {
    fields!(r:
        1 I32 id = r.i32(),
        2 LIST values = decode::list(r, kind::BINARY, |r| Ok(Value::Bytes(r.binary()?))),
        3 I32 level = decode::consistency(r),
    );
    require!(id, values);
    context.session.authorize(RequiredPermission::Login)?;
    Ok((context.prepared.find_thrift(dialect::<IS_THREE>(context), id)?, values, level.unwrap_or_default()))
}

pub async fn execute_prepared<const IS_THREE: bool>(
    context: &mut Context,
    r: &mut Reader<'_>,
    reply: &mut Reply,
) -> Handled {
    let (source, values, consistency) = bound::<IS_THREE>(context, r)?;
    let statement = context.prepared.load_statement(&context.session, &source)?;
    let options = QueryOptions { values: &values, consistency, ..QueryOptions::default() };
    let reserve_reply_bytes = &mut |bytes| reply.reply_budget.check(bytes);
    let answer = statement.execute(&mut create_caller::<IS_THREE>(context, reserve_reply_bytes), &options).await?;
    write_answer(answer, context.release, reply)
}

fn write_answer(Answer { outcome, commit_token }: Answer, release: Release, reply: &mut Reply) -> Handled {
    let has_rows = matches!(outcome, Given::Rows(_) | Given::CellRows(_));
    success(reply, kind::STRUCT)
        .field(1, kind::I32)
        .i32(if has_rows { CqlResultType::ROWS } else { CqlResultType::VOID }.0);
    let metadata = match outcome {
        Given::Rows(rows) => Some(write_rows(&rows, release, reply)?),
        Given::CellRows(rows) => Some(write_cell_rows(rows, reply)?),
        _ => None,
    };
    if let Some(metadata) = metadata {
        thrift::protocol::TSerializable::write_to_out_protocol(&metadata, reply.out.field(4, kind::STRUCT))?;
    }
    reply.out.stop();
    Ok(commit_token)
}

/// The clients of 1.2 decode a `timestamp` only as DateType.
fn format_value_type(data_type: &Type, release: Release) -> String {
    release.max(Release::V2_0Protocol1).format_class_name(data_type)
}

fn write_rows(rows: &ResultSet, release: Release, reply: &mut Reply) -> db::Result<CqlMetadata> {
    reply.out.field(2, kind::LIST).list(kind::STRUCT, rows.count);
    let mut values = rows.values();
    for _ in 0..rows.count {
        start_row(&mut reply.out, &[], rows.columns.len());
        for (column, value) in rows.columns.iter().zip(&mut values) {
            write_column(&mut reply.out, column.name.as_bytes(), value, None);
        }
        reply.out.stop();
        reply.check_size()?;
    }
    let types = |name: &dyn Fn(&Type) -> String| {
        rows.columns.iter().map(|column| (column.name.clone().into(), name(&column.data_type))).collect()
    };
    let text = || Type::Utf8.simple_name().to_owned();
    Ok(CqlMetadata::new(
        types(&|_| text()),
        types(&|data_type| format_value_type(data_type.unwrap_reversed(), release)),
        text(),
        text(),
    ))
}

fn write_cell_rows(rows: CellRows, reply: &mut Reply) -> db::Result<CqlMetadata> {
    reply.out.field(2, kind::LIST).list(kind::STRUCT, rows.rows.len());
    for row in rows.rows {
        start_row(&mut reply.out, &row.key, row.cells.len());
        row.cells
            .iter()
            .for_each(|cell| write_column(&mut reply.out, &cell.name, cell.value.as_deref(), cell.timestamp));
        reply.out.stop();
        reply.check_size()?;
    }
    let [names, values] = [rows.name_types, rows.value_types]
        .map(|types| types.into_iter().map(|(name, data_type)| (name, data_type.simple_name().into())).collect());
    Ok(CqlMetadata::new(
        names,
        values,
        rows.default_name_type.simple_name().into(),
        rows.default_value_type.simple_name().into(),
    ))
}

fn start_row(out: &mut Writer, key: &[u8], columns: usize) {
    out.field(1, kind::BINARY).binary(key);
    out.field(2, kind::LIST).list(kind::STRUCT, columns);
}

fn write_column(out: &mut Writer, name: &[u8], value: Option<&[u8]>, timestamp: Option<i64>) {
    out.field(1, kind::BINARY).binary(name);
    value.into_iter().for_each(|value| out.field(2, kind::BINARY).binary(value));
    timestamp.into_iter().for_each(|timestamp| out.field(3, kind::I64).i64(timestamp));
    out.stop();
}
