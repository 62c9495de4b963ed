//! Random operations on a small schema, chosen to collide: few keys, names and timestamps.

use fastrand::Rng;

pub const GRACE_SECONDS: i32 = 1000;
/// The column of `Indexed` that has the index.
pub const INDEXED_COLUMN: i64 = 1;
const OLD_ROW_KEY: &[u8] = b"old";
const OLD_ROW_TIMESTAMP: i64 = -10_000;

/// Names are longs, and super column names are single bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TestFamily {
    Standard,
    Super,
    Counters,
    Indexed,
}

impl TestFamily {
    pub const ALL: [Self; 4] = [Self::Standard, Self::Super, Self::Counters, Self::Indexed];

    pub fn name(self) -> &'static str {
        ["Standard", "Super", "Counters", "Indexed"][self as usize]
    }
}

#[derive(Debug, Clone)]
pub enum Operation {
    Batch(Vec<Mutation>),
    Truncate(TestFamily),
    Drop(TestFamily),
    Create(TestFamily),
    SetIndex(bool),
    Flush,
    Compact(TestFamily),
    /// Runs the compactions that the background threads would.
    CompactAsNeeded,
    Wait(i64),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Mutation {
    pub family: TestFamily,
    pub key: Vec<u8>,
    pub super_column: Option<u8>,
    pub timestamp: i64,
    pub action: Action,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Put { cells: Vec<(i64, Vec<u8>)>, ttl: Option<i32> },
    Add(i64, i64),
    DeleteAll,
    DeleteColumn(i64),
    DeleteRange(Option<i64>, Option<i64>),
}

/// Bounds are of super columns if the family has them and none is named.
#[derive(Debug, Clone)]
pub struct Query {
    pub family: TestFamily,
    pub key: Vec<u8>,
    pub super_column: Option<u8>,
    pub names: Option<Vec<i64>>,
    pub low: Option<i64>,
    pub high: Option<i64>,
    pub reversed: bool,
    pub count: usize,
}

pub struct Generator {
    pub rng: Rng,
    keys: u8,
    names: i64,
    /// Rises whenever the clock passes the tombstones' grace, as a write older than a purged
    /// tombstone may rightly appear.
    lowest_timestamp: i64,
    seconds_in_era: i64,
}

impl Generator {
    /// `names` is the width of rows: a few hundred make rows of many blocks.
    pub fn new(seed: u64, keys: u8, names: i64) -> Self {
        Self { rng: Rng::with_seed(seed), keys, names, lowest_timestamp: -3000, seconds_in_era: 0 }
    }

    fn family(&mut self) -> TestFamily {
        TestFamily::ALL[self.rng.usize(..4)]
    }

    fn key(&mut self) -> Vec<u8> {
        vec![self.rng.u8(..self.keys); self.rng.usize(1..3)]
    }

    fn name(&mut self) -> i64 {
        self.rng.i64(-self.names / 2..=self.names / 2)
    }

    fn super_name(&mut self) -> u8 {
        [0, 1, 0xff][self.rng.usize(..3)]
    }

    fn bounds(&mut self, outer: bool) -> (Option<i64>, Option<i64>) {
        let mut pair = [(); 2].map(|()| if outer { self.super_name().into() } else { self.name() });
        pair.sort_unstable();
        pair.map(|bound| (self.rng.u8(..4) > 0).then_some(bound)).into()
    }

    fn value(&mut self) -> Vec<u8> {
        match self.rng.u8(..20) {
            0 => std::iter::repeat_with(|| self.rng.u8(..)).take(300).collect(),
            1 => vec![7; 3000],
            _ => [&[][..], &[1], &[0x80]][self.rng.usize(..3)].to_vec(),
        }
    }

    /// `exists` says which families have not been dropped.
    pub fn operation(&mut self, exists: impl Fn(TestFamily) -> bool) -> Operation {
        let family = self.family();
        if !exists(family) {
            return Operation::Create(family);
        }
        match self.rng.u8(..100) {
            0 => Operation::Truncate(family),
            1 => Operation::Drop(family),
            2..=3 if exists(TestFamily::Indexed) => Operation::SetIndex(self.rng.u8(..4) > 0),
            4..=9 => Operation::Flush,
            10..=11 => Operation::Compact(family),
            12..=16 if self.seconds_in_era < 900 => {
                self.seconds_in_era += 2;
                Operation::Wait(2)
            }
            17..=18 => {
                (self.lowest_timestamp, self.seconds_in_era) = (self.lowest_timestamp + 10_000, 0);
                Operation::Wait(2 * i64::from(GRACE_SECONDS))
            }
            19..=21 => Operation::CompactAsNeeded,
            _ => {
                let mut families = vec![family];
                families.extend((0..self.rng.u8(..3)).map(|_| self.family()).filter(|&other| exists(other)));
                Operation::Batch(families.into_iter().map(|family| self.mutation(family)).collect())
            }
        }
    }

    fn mutation(&mut self, family: TestFamily) -> Mutation {
        let mut super_column = (family == TestFamily::Super).then(|| self.super_name());
        let mut timestamp = self.lowest_timestamp + 1000 * self.rng.i64(..6).rem_euclid(6);
        let name = if family == TestFamily::Indexed && self.rng.bool() { INDEXED_COLUMN } else { self.name() };
        let action = match self.rng.u8(..20) {
            0 => {
                super_column = super_column.filter(|_| self.rng.bool());
                Action::DeleteAll
            }
            1..=2 => Action::DeleteColumn(name),
            3..=4 => {
                let (low, high) = self.bounds(false);
                Action::DeleteRange(low, high)
            }
            _ if family == TestFamily::Counters => Action::Add(name % 3, self.rng.i64(-5..50)),
            _ => {
                let ttl = (self.rng.u8(..5) == 0).then(|| self.rng.i32(1..6));
                // Three cells that tie and expire between one another's writes have no one winner.
                timestamp += ttl.map_or(0, |_| 1 + self.seconds_in_era);
                let more = if self.rng.u8(..4) == 0 { self.rng.i64(0..self.names) } else { 0 };
                let mut cells = vec![(name, self.value())];
                cells.extend((0..more).map(|_| (self.name(), self.value())));
                Action::Put { cells, ttl }
            }
        };
        // One row only gets old timestamps and no tombstones. It must not affect the purging of others.
        if matches!(action, Action::Put { ttl: None, .. }) && self.rng.u8(..20) == 0 {
            return Mutation { family, key: OLD_ROW_KEY.into(), super_column, timestamp: OLD_ROW_TIMESTAMP, action };
        }
        Mutation { family, key: self.key(), super_column, timestamp, action }
    }

    pub fn query(&mut self) -> Query {
        let family = self.family();
        let super_column = (family == TestFamily::Super && self.rng.bool()).then(|| self.super_name());
        let outer = family == TestFamily::Super && super_column.is_none();
        let (low, high) = self.bounds(outer);
        let named = self.rng.u8(..4) == 0;
        let names = named.then(|| (0..4).map(|_| if outer { self.super_name().into() } else { self.name() }).collect());
        let count = [0, 1, 2, 40, 100_000][self.rng.usize(..5)];
        Query { family, key: self.key(), super_column, names, low, high, reversed: self.rng.bool(), count }
    }
}
