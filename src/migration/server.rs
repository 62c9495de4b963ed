//! A running server to read from. It is dialled again after it drops the connection.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use bytes::Bytes;

use super::chunk::{Cell, Row};
use super::cql::select_value;
use super::wire::Reply;
use crate::client::arguments::{ColumnParent, KeyRange, SlicePredicate, SliceRange};
use crate::client::codec::List;
use crate::client::{Call, CallError, Client, Endpoint, calls};
use crate::model::schema::ColumnFamilyDef;
use crate::model::types::Type;
use crate::protocol::thrift::generated::ConsistencyLevel;

/// The API version of Cassandra 1.2.0.
const FIRST_CQL3_API_VERSION: [u32; 2] = [19, 35];

pub struct Server {
    endpoint: Endpoint,
    /// With the keyspace that it is in.
    connection: Option<(Client, Option<String>)>,
    pub consistency: ConsistencyLevel,
    /// What the user can do about an `UnavailableException`.
    if_unavailable: &'static str,
}

/// What a read gave, and how many bytes that took.
pub struct Page<T> {
    pub found: T,
    pub bytes: usize,
}

impl Server {
    pub fn connect(endpoint: Endpoint, if_unavailable: &'static str) -> anyhow::Result<Self> {
        let connection = Some((Client::connect(&endpoint)?, None));
        Ok(Self { endpoint, connection, consistency: ConsistencyLevel::ONE, if_unavailable })
    }

    pub fn address(&self) -> String {
        format!("{}:{}", self.endpoint.host, self.endpoint.port)
    }

    /// Executes `call`, in `keyspace` if it needs one. It is not retried.
    pub fn send<C: Call>(&mut self, keyspace: Option<&str>, call: C) -> anyhow::Result<C::Output> {
        self.run_with_client(keyspace, call.get_method(), |client| client.send(call))
    }

    /// Like [`Self::send`], but copies the encoded result into one buffer.
    fn send_raw(&mut self, keyspace: &str, call: impl Call) -> anyhow::Result<Reply> {
        self.run_with_client(Some(keyspace), call.get_method(), |client| {
            client.send_raw(call).map(|result| Reply(Bytes::copy_from_slice(result.remaining())))
        })
    }

    /// Reconnects if necessary, and names `method` in any error of `send_call`.
    fn run_with_client<T>(
        &mut self,
        keyspace: Option<&str>,
        method: &str,
        send_call: impl FnOnce(&mut Client) -> Result<T, CallError>,
    ) -> anyhow::Result<T> {
        let (mut client, mut current) = match self.connection.take() {
            Some(connection) => connection,
            None => (Client::connect(&self.endpoint)?, None),
        };
        if let Some(keyspace) = keyspace.filter(|_| keyspace != current.as_deref()) {
            client.set_keyspace(keyspace)?;
            current = Some(keyspace.to_owned());
        }
        let outcome = send_call(&mut client);
        // After any other failure the connection may be closed, or in the middle of a reply.
        if let Ok(_) | Err(CallError::Refused(_) | CallError::NotFound | CallError::TimedOut) = outcome {
            self.connection = Some((client, current));
        }
        let advice = matches!(outcome, Err(CallError::Unavailable)).then(|| format!(" ({})", self.if_unavailable));
        outcome.with_context(|| format!("{method} on {}{}", self.address(), advice.unwrap_or_default()))
    }

    /// How many nodes have each version of the schema.
    pub fn schema_versions(&mut self) -> anyhow::Result<BTreeMap<String, usize>> {
        let versions = self.send(None, calls::describe_schema_versions())?.0;
        Ok(versions.into_iter().map(|(version, nodes)| (version, nodes.len())).collect())
    }

    /// Returns the numbers of the release, such as `[2, 1, 22]`, or `None` for one from before 1.2, which lacks CQL 3.
    pub fn read_release_version(&mut self) -> anyhow::Result<Option<Vec<u32>>> {
        if parse_version(&self.send(None, calls::describe_version())?)[..] < FIRST_CQL3_API_VERSION[..] {
            return Ok(None);
        }
        let text = select_value(self, "SELECT release_version FROM system.local")?.unwrap_or_default();
        let version = parse_version(&String::from_utf8_lossy(&text));
        ensure!(!version.is_empty(), "system.local on {} has no valid release_version", self.address());
        Ok(Some(version))
    }

    /// The start of each of up to `count` rows, from `start` on.
    pub fn range(
        &mut self,
        family: &ColumnFamilyDef,
        start: &[u8],
        count: usize,
        width: usize,
    ) -> anyhow::Result<Page<Vec<Row>>> {
        let range = KeyRange { start_key: start, end_key: &[], count: count as i32 };
        let reads_keys_only = refuses_open_slices(family);
        // Zeros are a valid name of each such type. With no name at all, 3.x returns no keys.
        let any_name = &[0; 16][..family.comparator.unwrap_reversed().get_width().unwrap_or(4)];
        let predicate =
            if reads_keys_only { SlicePredicate::Names(vec![any_name]) } else { select_columns(&[], width) };
        let call = calls::get_range_slices(ColumnParent::new(&family.name), predicate, range, self.consistency);
        let reply = self.send_raw(&family.keyspace, call)?;
        let mut page = Page { found: reply.key_slices()?, bytes: reply.0.len() };
        for row in page.found.iter_mut().filter(|_| reads_keys_only) {
            let columns = self.read_columns(family, &row.key, &[], width)?;
            (row.cells, page.bytes) = (columns.found, page.bytes + columns.bytes);
        }
        Ok(page)
    }

    /// Up to `count` columns of a row, from `start` on.
    pub fn read_columns(
        &mut self,
        family: &ColumnFamilyDef,
        key: &[u8],
        start: &[u8],
        count: usize,
    ) -> anyhow::Result<Page<Vec<Cell>>> {
        if !refuses_open_slices(family) {
            return self.slice(family, key, &Bytes::new(), select_columns(start, count));
        }
        let range = KeyRange { start_key: key, end_key: key, count: count as i32 };
        let call = calls::get_paged_slice(&family.name, range, start, self.consistency);
        let reply = self.send_raw(&family.keyspace, call)?;
        Ok(Page { found: reply.key_slices()?.into_iter().flat_map(|row| row.cells).collect(), bytes: reply.0.len() })
    }

    /// Some of a row, or of a super column if one is named.
    pub fn slice(
        &mut self,
        family: &ColumnFamilyDef,
        key: &[u8],
        super_column: &Bytes,
        predicate: SlicePredicate<'_>,
    ) -> anyhow::Result<Page<Vec<Cell>>> {
        let parent = ColumnParent {
            column_family: &family.name,
            super_column: (!super_column.is_empty()).then_some(super_column),
        };
        let reply = self.send_raw(&family.keyspace, calls::get_slice(key, parent, predicate, self.consistency))?;
        Ok(Page { found: reply.slice(super_column)?, bytes: reply.0.len() })
    }

    /// The start of each of these rows.
    pub fn rows(&mut self, family: &ColumnFamilyDef, keys: &[&[u8]], width: usize) -> anyhow::Result<Vec<Row>> {
        let call = calls::multiget_slice(
            List(keys),
            ColumnParent::new(&family.name),
            select_columns(&[], width),
            self.consistency,
        );
        Ok(self.send_raw(&family.keyspace, call)?.rows_by_key()?)
    }
}

/// Cassandra validates a slice's bounds as names, except in `get_paged_slice`, and these types have no empty value.
fn refuses_open_slices(family: &ColumnFamilyDef) -> bool {
    use Type::*;
    !family.is_super()
        && matches!(family.comparator.unwrap_reversed(), InetAddress | Int8 | Int16 | SimpleDate | Time | Frozen(_))
}

fn parse_version(text: &str) -> Vec<u32> {
    text.split(['.', '-']).map_while(|part| part.parse().ok()).collect()
}

/// Selects up to `count` columns, from `start` on.
fn select_columns(start: &[u8], count: usize) -> SlicePredicate<'_> {
    SliceRange { start, count: count as i32, ..SliceRange::default() }.into_predicate()
}
