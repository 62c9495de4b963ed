//! Counter contexts, and the total of the versions of one counter.
//!
//! A context has a shard for each node that led an increment. Up to 2.0 a node writes its own
//! increments as *local* shards, which add up, and has *remote* copies of the other nodes' sums.
//! From 2.1 every shard is a *global* copy. Of several copies, the one with the highest clock wins.

use smallvec::SmallVec;

use crate::model::ordered::padded;

/// A counter ID, a clock and a count.
const SHARD_BYTES: usize = 16 + 8 + 8;
/// Marks an index in a context's header as that of a global shard.
const GLOBAL_FLAG: u16 = 0x8000;

/// In order of precedence between two shards with the same counter ID.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ShardKind {
    Remote,
    Local,
    Global,
}

#[derive(Debug, Clone, Copy)]
struct Shard {
    counter_id: [u8; 16],
    /// Which of several nodes' files it is from.
    replica_index: u16,
    kind: ShardKind,
    clock: i64,
    count: i64,
}

impl Shard {
    fn merge(self, other: Self) -> Self {
        if self.kind == ShardKind::Local && other.kind == ShardKind::Local {
            let (clock, count) = (self.clock.wrapping_add(other.clock), self.count.wrapping_add(other.count));
            return Self { clock, count, ..self };
        }
        std::cmp::max_by_key(self, other, |shard| (shard.kind, shard.get_precedence()))
    }

    /// Orders the copies of a shard.
    fn get_precedence(&self) -> impl Ord + use<> {
        // Up to 1.2, a negative clock retires a remote shard, and beats every positive one.
        (self.kind == ShardKind::Remote && self.clock < 0, self.clock.unsigned_abs(), self.count)
    }
}

/// The shards of one counter.
#[derive(Debug, Clone, Default)]
pub struct CounterContext(SmallVec<Shard, 2>);

impl CounterContext {
    /// A context is an `i16` count, that many `u16` indexes of local and global shards, and the shards.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (index_count, rest) = bytes.split_first_chunk()?;
        let index_count = i16::from_be_bytes(*index_count);
        let (indexes, body) = rest.split_at_checked(2 * usize::from(index_count.unsigned_abs()))?;
        let (encoded_shards, []) = body.as_chunks::<SHARD_BYTES>() else { return None };
        let parse_shard = |bytes: &[u8; SHARD_BYTES]| Shard {
            counter_id: padded(&bytes[..16]),
            replica_index: 0,
            kind: ShardKind::Remote,
            clock: i64::from_be_bytes(padded(&bytes[16..24])),
            count: i64::from_be_bytes(padded(&bytes[24..])),
        };
        let mut shards: SmallVec<Shard, 2> = encoded_shards.iter().map(parse_shard).collect();
        for index in indexes.as_chunks().0.iter().copied().map(u16::from_be_bytes) {
            shards.get_mut(usize::from(index & !GLOBAL_FLAG))?.kind = match index & GLOBAL_FLAG {
                // A negative count marks a streamed context, whose local shards were another node's.
                0 if index_count < 0 => ShardKind::Remote,
                0 => ShardKind::Local,
                _ => ShardKind::Global,
            };
        }
        Some(Self(shards))
    }

    /// The shards of different replicas are never summed: each replica has its own copy of a node's increments.
    pub fn with_replica_index(mut self, replica_index: u16) -> Self {
        self.0.iter_mut().for_each(|shard| shard.replica_index = replica_index);
        self
    }

    pub fn merge(&mut self, other: &Self) {
        self.0.extend(other.0.iter().copied());
        self.0.sort_by_key(|shard| (shard.counter_id, shard.replica_index));
        self.0.dedup_by(|next, kept| {
            let is_same_shard = (next.counter_id, next.replica_index) == (kept.counter_id, kept.replica_index);
            if is_same_shard {
                *kept = kept.merge(*next);
            }
            is_same_shard
        });
    }

    /// The replicas' copies of each shard.
    fn group_copies(&self) -> impl Iterator<Item = &[Shard]> {
        self.0.chunk_by(|a, b| a.counter_id == b.counter_id)
    }

    /// Returns the pairs of replicas that have different local versions of a shard, and so are one node's files.
    pub fn find_split_replicas(&self) -> impl Iterator<Item = [u16; 2]> {
        self.group_copies().flat_map(|copies| {
            let local_copies = || copies.iter().filter(|shard| shard.kind == ShardKind::Local);
            let pairs = local_copies().flat_map(move |first| local_copies().map(move |second| (first, second)));
            pairs
                .filter(|(a, b)| a.replica_index < b.replica_index && (a.clock, a.count) != (b.clock, b.count))
                .map(|(a, b)| [a.replica_index, b.replica_index])
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get_total(&self) -> i64 {
        let rank = |shard: &&Shard| (shard.kind == ShardKind::Global, shard.get_precedence());
        let winners = self.group_copies().filter_map(|copies| copies.iter().max_by_key(rank));
        winners.fold(0, |total, shard| total.wrapping_add(shard.count))
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// `shards` are `(counter ID byte, clock, count)`.
    pub fn encode_context(index_count: i16, indexes: &[u16], shards: &[(u8, i64, i64)]) -> Vec<u8> {
        let mut bytes = Vec::from(index_count.to_be_bytes());
        bytes.extend(indexes.iter().flat_map(|index| index.to_be_bytes()));
        for &(counter_id, clock, count) in shards {
            bytes.extend([counter_id; 16].into_iter().chain(clock.to_be_bytes()).chain(count.to_be_bytes()));
        }
        bytes
    }

    /// Asserts the total in both merge orders.
    #[track_caller]
    fn assert_total(left: &[u8], right: &[u8], expected_total: i64) {
        for (first, second) in [(left, right), (right, left)] {
            let mut context = CounterContext::parse(first).unwrap();
            context.merge(&CounterContext::parse(second).unwrap());
            assert_eq!(context.get_total(), expected_total);
        }
    }

    #[test]
    fn local_shards_add_up_and_remote_shards_keep_the_highest_clock() {
        let left = encode_context(1, &[0], &[(1, 1, 5), (2, 7, 100)]);
        assert_total(&left, &encode_context(1, &[0], &[(1, 1, 5), (2, 8, 90), (3, 1, 1000)]), 1100);
    }

    #[test]
    fn a_global_shard_beats_a_local_one_which_beats_a_remote_one() {
        let local = encode_context(1, &[0], &[(1, 5, 20)]);
        assert_total(&local, &encode_context(0, &[], &[(1, 9, 30)]), 20);
        let global = encode_context(1, &[GLOBAL_FLAG], &[(1, 2, 10)]);
        assert_total(&local, &global, 10);
        assert_total(&global, &encode_context(1, &[GLOBAL_FLAG], &[(1, 3, -4)]), -4);
    }

    #[test]
    fn replicas_add_up_only_their_own_local_shards() {
        let parse =
            |replica_index, bytes: Vec<u8>| CounterContext::parse(&bytes).unwrap().with_replica_index(replica_index);
        let mut context = parse(0, encode_context(1, &[0], &[(1, 1, 5), (2, 1, 100)]));
        context.merge(&parse(0, encode_context(1, &[0], &[(1, 1, 6)])));
        context.merge(&parse(1, encode_context(1, &[1], &[(1, 1, 5), (2, 2, 300)])));
        context.merge(&parse(2, encode_context(1, &[0], &[(1, 2, 11)])));
        assert_eq!((context.get_total(), context.find_split_replicas().count()), (311, 0));
        context.merge(&parse(3, encode_context(1, &[0], &[(2, 1, 100)])));
        assert_eq!((context.get_total(), context.find_split_replicas().collect()), (311, vec![[1, 3]]));
        // A remote copy can be newer than its node's snapshot.
        context.merge(&parse(4, encode_context(0, &[], &[(1, 3, 12)])));
        assert_eq!(context.get_total(), 312);
    }

    #[test]
    fn streamed_local_shards_are_copies() {
        let streamed = encode_context(-1, &[0], &[(1, 5, 20)]);
        assert_total(&streamed, &streamed, 20);
    }

    #[test]
    fn a_negative_clock_retires_a_remote_shard() {
        assert_total(&encode_context(0, &[], &[(1, -3, 0)]), &encode_context(0, &[], &[(1, 9, 30)]), 0);
    }

    #[test]
    fn malformed_contexts_are_rejected() {
        assert!(CounterContext::parse(&encode_context(1, &[1], &[(1, 1, 1)])).is_none());
        assert!(CounterContext::parse(&encode_context(2, &[0], &[(1, 1, 1)])).is_none());
        assert!(CounterContext::parse(&[]).is_none());
    }
}
