//! The prepared statements of all connections.
//!
//! Thrift clients never prepare a statement again, so its source stays within a large limit. Its
//! parsed form is many times larger, and is only cached. A statement that is evicted, or lost in a
//! restart, gets the same id when it is prepared again.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};
use sha2::{Digest, Sha256};

use super::{Caller, CqlStatement, Dialect, Release, StatementCost};
use crate::bail_invalid;
use crate::db::{DbError, Result, Session};
use crate::model::types::Type;

const SOURCE_CAPACITY_BYTES: u64 = 256 << 20;
const PLAN_CAPACITY_BYTES: u64 = 64 << 20;
const MAX_PREPARED_BYTES: usize = 1 << 20;
/// An upper estimate of a source's fixed size, with its keyspace name and its entry in the cache.
const SOURCE_OVERHEAD_BYTES: usize = 512;

type NativeId = [u8; 16];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Id {
    Native(NativeId),
    Thrift(Dialect, i32),
}

/// All that is needed to parse and plan a prepared statement again.
pub struct PreparedSource {
    digest: NativeId,
    dialect: Dialect,
    text: Box<str>,
    keyspace: Option<Box<str>>,
    release: Release,
    /// The distinct types of the markers at the time of preparing, and each marker's index into them.
    types: Box<[Type]>,
    type_indexes: Box<[u16]>,
    size_bytes: usize,
    /// Whether its cost is [`StatementCost::Blocking`], which no schema change alters.
    pub is_blocking: bool,
}

pub struct Prepared {
    sources: Cache<Id, Arc<PreparedSource>, Size>,
    plans: Cache<(Dialect, NativeId), Arc<CqlStatement>, Size>,
}

impl Default for Prepared {
    fn default() -> Self {
        Self::with_capacity(SOURCE_CAPACITY_BYTES, PLAN_CAPACITY_BYTES)
    }
}

fn create_cache<K: Eq + Hash, V: Clone>(capacity_bytes: u64) -> Cache<K, V, Size>
where
    Size: Weighter<K, V>,
{
    // One shard, so that the largest statement fits.
    let options =
        OptionsBuilder::new().shards(1).estimated_items_capacity(1000).weight_capacity(capacity_bytes).build();
    let options = options.expect("the options are valid");
    Cache::with_options(options, Size, DefaultHashBuilder::default(), DefaultLifecycle::default())
}

impl Prepared {
    pub fn with_capacity(source_bytes: u64, plan_bytes: u64) -> Self {
        Self { sources: create_cache(source_bytes), plans: create_cache(plan_bytes) }
    }

    pub fn prepare_native(&self, caller: &Caller<'_>, text: &str) -> Result<(NativeId, Arc<CqlStatement>)> {
        let (source, statement) = self.prepare_statement(caller, Dialect::Three, text)?;
        let id = source.digest;
        self.sources.insert(Id::Native(id), source);
        Ok((id, statement))
    }

    pub fn prepare_thrift(
        &self,
        caller: &Caller<'_>,
        dialect: Dialect,
        text: &str,
    ) -> Result<(i32, Arc<CqlStatement>)> {
        let (source, statement) = self.prepare_statement(caller, dialect, text)?;
        // Ids this short can clash, and then the later statement takes the next.
        let mut id = i32::from_be_bytes(crate::model::ordered::padded(&source.digest));
        while self.sources.get_or_insert_with(&Id::Thrift(dialect, id), || Ok::<_, DbError>(source.clone()))?.digest
            != source.digest
        {
            id = id.wrapping_add(1);
        }
        Ok((id, statement))
    }

    /// A native id is also the key of the plan, so the usual call takes one lookup. Its source can then be evicted
    /// while it is in use, which is harmless: native drivers prepare a statement again.
    #[inline]
    pub fn load_native(&self, session: &Session, id: &[u8]) -> Result<Arc<CqlStatement>> {
        let create_unprepared_error = || DbError::Unprepared(id.to_vec());
        let digest = id.try_into().map_err(|_| create_unprepared_error())?;
        if let Some(statement) = self.plans.get(&(Dialect::Three, digest)) {
            return Ok(statement);
        }
        self.load_statement(session, &*self.sources.get(&Id::Native(digest)).ok_or_else(create_unprepared_error)?)
    }

    pub fn find_thrift(&self, dialect: Dialect, id: i32) -> Result<Arc<PreparedSource>> {
        match self.sources.get(&Id::Thrift(dialect, id)) {
            Some(source) => Ok(source),
            None => bail_invalid!("Prepared query with ID {id} not found; prepare it again"),
        }
    }

    /// Returns the cached statement, or parses and plans `source` again.
    #[inline]
    pub fn load_statement(&self, session: &Session, source: &PreparedSource) -> Result<Arc<CqlStatement>> {
        let PreparedSource { digest, dialect, text, keyspace, release, types, type_indexes, .. } = source;
        self.plans.get_or_insert_with(&(*dialect, *digest), || {
            let marker_types = type_indexes.iter().map(|&index| &types[usize::from(index)]);
            CqlStatement::parse_text(session, *dialect, text, keyspace.as_deref(), *release, marker_types).map(Arc::new)
        })
    }

    fn prepare_statement(
        &self,
        caller: &Caller<'_>,
        dialect: Dialect,
        text: &str,
    ) -> Result<(Arc<PreparedSource>, Arc<CqlStatement>)> {
        if text.len() > MAX_PREPARED_BYTES {
            bail_invalid!("a prepared statement may have at most {} MiB", MAX_PREPARED_BYTES >> 20);
        }
        let statement = Arc::new(CqlStatement::new(caller, dialect, text)?);
        let source = PreparedSource::new(&statement, dialect, text, caller.release);
        self.plans.insert((dialect, source.digest), statement.clone());
        Ok((source.into(), statement))
    }
}

impl PreparedSource {
    fn new(statement: &CqlStatement, dialect: Dialect, text: &str, release: Release) -> Self {
        // A statement that names its keyspaces is the same whichever one its connection uses.
        let keyspace = statement.implied_keyspace();
        let mut digest = Sha256::new();
        digest.update(format!("{release:?} {}\n", keyspace.unwrap_or_default()));
        let (mut types, mut type_indexes, mut index_by_name) = (Vec::new(), Vec::new(), HashMap::new());
        for variable in statement.variables().into_iter().flatten() {
            // Once its table has other types it is another statement, or the values of a client that
            // prepared it earlier would be misread.
            let type_name = variable.data_type.to_string();
            digest.update(&type_name);
            // A statement has at most 65,535 markers.
            type_indexes.push(*index_by_name.entry(type_name).or_insert_with(|| {
                types.push(variable.data_type);
                (types.len() - 1) as u16
            }));
        }
        // A type's full class name is at least as large as the type.
        let type_bytes: usize = index_by_name.keys().map(String::len).sum();
        Self {
            digest: crate::model::ordered::padded(&digest.chain_update("\n").chain_update(text).finalize()),
            dialect,
            text: text.into(),
            keyspace: keyspace.map(Box::from),
            release,
            size_bytes: SOURCE_OVERHEAD_BYTES + text.len() + type_bytes + size_of_val(&type_indexes[..]),
            types: types.into(),
            type_indexes: type_indexes.into(),
            is_blocking: statement.get_cost() == StatementCost::Blocking,
        }
    }
}

#[derive(Clone)]
struct Size;

impl<K> Weighter<K, Arc<PreparedSource>> for Size {
    fn weight(&self, _: &K, source: &Arc<PreparedSource>) -> u64 {
        source.size_bytes as u64
    }
}

impl<K> Weighter<K, Arc<CqlStatement>> for Size {
    /// An estimate: a statement's tree and plan take many times its text.
    fn weight(&self, _: &K, statement: &Arc<CqlStatement>) -> u64 {
        (1024 + 32 * statement.text_bytes()) as u64
    }
}
