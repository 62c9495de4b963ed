//! Random statements, on each shape of table and on a map. `CQL_SEEDS` runs more of them.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use rustix::process::Signal;

use super::native::long;
use super::*;

const FLAGS: [&str; 4] = ["--memtable-size", "4096", "--partitioner", "ByteOrderedPartitioner"];
const NAMES: [&str; 4] = ["a", "aa", "ab", "b"];

#[derive(Default, PartialEq)]
struct ModelRow {
    v: Option<i32>,
    s: BTreeSet<i32>,
    l: Vec<i32>,
    m: BTreeMap<i32, i32>,
}

/// The columns `k`, `c` and `d`.
type PrimaryKey = (i32, i32, &'static str);

#[derive(Default)]
struct TableModel {
    name: &'static str,
    /// What restricts the other part of a composite key.
    other_key: &'static str,
    is_compact: bool,
    c_descends: bool,
    d_descends: bool,
    is_indexed: bool,
    records: BTreeMap<PrimaryKey, ModelRow>,
}

fn create_tables(server: &Server) -> [TableModel; 4] {
    let columns = "k int, c int, d text, v int, s set<int>, l list<int>, m map<int, int>";
    let mut native = server.cql(&[
        &format!("CREATE TABLE plain ({columns}, PRIMARY KEY (k, c, d))"),
        "CREATE INDEX ON plain (v)",
        &format!("CREATE TABLE pair (j text, {columns}, PRIMARY KEY ((j, k), c, d)) WITH CLUSTERING ORDER BY (c DESC)"),
        "CREATE TABLE compact (k int, c int, d text, v int, PRIMARY KEY (k, c, d)) \
         WITH COMPACT STORAGE AND CLUSTERING ORDER BY (c ASC, d DESC)",
    ]);
    let int = || Some("Int32Type".into());
    let outer = CfDef {
        keyspace: "ks".into(),
        column_type: Some("Super".into()),
        key_validation_class: int(),
        comparator_type: int(),
        subcomparator_type: Some("UTF8Type".into()),
        default_validation_class: int(),
        ..family("super")
    };
    server.thrift_in_ks().system_add_column_family(outer).unwrap();
    native.ok("ALTER TABLE super RENAME key TO k AND column1 TO c AND column2 TO d AND value TO v");
    [
        TableModel { name: "plain", is_indexed: true, ..TableModel::default() },
        TableModel { name: "pair", other_key: "j = 'j' AND ", c_descends: true, ..TableModel::default() },
        TableModel { name: "compact", is_compact: true, d_descends: true, ..TableModel::default() },
        TableModel { name: "super", is_compact: true, ..TableModel::default() },
    ]
}

fn generate_primary_key(rng: &mut Rng) -> PrimaryKey {
    (rng.i32(0..3), rng.i32(-2..2), NAMES[rng.usize(..4)])
}

impl TableModel {
    /// Changes the model, and returns the statement that does the same.
    fn change(&mut self, rng: &mut Rng) -> String {
        let (primary_key @ (k, c, d), n, name) = (generate_primary_key(rng), rng.i32(-1..2), self.name);
        let row = format!("WHERE {}k = {k}", self.other_key);
        let one = format!("{row} AND c = {c} AND d = '{d}'");
        let (target, filter) = match rng.u8(..50) {
            0 => {
                self.records.retain(|other, _| other.0 != k);
                ("", row)
            }
            1..3 => {
                self.records.retain(|other, _| (other.0, other.1) != (k, c));
                ("", format!("{row} AND c = {c}"))
            }
            3..6 => {
                self.records.remove(&primary_key);
                ("", one)
            }
            6..9 if !self.is_compact => {
                self.records.entry(primary_key).and_modify(|record| (record.v, record.l) = (None, Vec::new()));
                ("v, l", one)
            }
            _ => {
                let record = self.records.entry(primary_key).or_default();
                let kind = if self.is_compact { 0 } else { rng.u8(..12) };
                return format!("UPDATE {name} SET {} {one}", record.assign(kind, n, rng.i32(..)));
            }
        };
        format!("DELETE {target} FROM {name} {filter}")
    }

    /// A query without its `SELECT` list, and the places of its result.
    fn query(&self, rng: &mut Rng) -> (String, Vec<PrimaryKey>) {
        let mut primary_keys: Vec<_> = self.records.keys().copied().collect();
        primary_keys.sort_by(|a, b| {
            let by_d = if self.d_descends { b.2.cmp(a.2) } else { a.2.cmp(b.2) };
            a.0.cmp(&b.0).then(if self.c_descends { b.1.cmp(&a.1) } else { a.1.cmp(&b.1) }).then(by_d)
        });
        let ((k, c, d), mut tests) = (generate_primary_key(rng), Vec::new());
        let keys = [vec![], vec![k], vec![(k + 1) % 3, k]][rng.usize(..3)].clone();
        if !keys.is_empty() {
            tests.push(format!("{}k IN ({})", self.other_key, format!("{keys:?}").trim_matches(['[', ']'])));
            primary_keys.retain(|primary_key| keys.contains(&primary_key.0));
        }
        let mut restrict = |test: String, holds: &dyn Fn(&PrimaryKey) -> bool| {
            tests.push(test);
            primary_keys.retain(holds);
        };
        match rng.u8(..9) {
            0 => restrict(format!("c = {c}"), &|row_key| row_key.1 == c),
            1 => restrict(format!("c > {c}"), &|row_key| row_key.1 > c),
            2 => restrict(format!("c >= -1 AND c <= {c}"), &|row_key| (-1..=c).contains(&row_key.1)),
            3 => restrict(format!("c = {c} AND d < '{d}'"), &|row_key| row_key.1 == c && row_key.2 < d),
            4 => restrict(format!("c = {c} AND d >= '{d}'"), &|row_key| row_key.1 == c && row_key.2 >= d),
            5 => {
                let list = if self.d_descends { "'b', 'aa'" } else { "'aa', 'b'" };
                restrict(format!("c = {c} AND d IN ({list})"), &|row_key| {
                    row_key.1 == c && ["aa", "b"].contains(&row_key.2)
                });
            }
            _ => {}
        }
        let mut order = "";
        if self.is_indexed && keys.len() < 2 && rng.bool() {
            let v = rng.i32(-1..2);
            restrict(format!("v = {v}"), &|row_key| self.records[row_key].v == Some(v));
        } else if !keys.is_empty() && rng.bool() {
            let descends = rng.bool();
            order = if descends { "ORDER BY c DESC" } else { "ORDER BY c ASC" };
            primary_keys.sort_by_key(|row_key| if self.c_descends { -row_key.1 } else { row_key.1 });
            if descends != self.c_descends {
                primary_keys.reverse();
            }
        }
        let limit = [1, 2, 7, 1000, 1000][rng.usize(..5)];
        primary_keys.truncate(limit);
        let filter = if tests.is_empty() { String::new() } else { format!("WHERE {}", tests.join(" AND ")) };
        (format!("FROM {} {filter} {order} LIMIT {limit} ALLOW FILTERING", self.name), primary_keys)
    }

    fn check(&self, native: &mut Native, rng: &mut Rng) {
        let is_narrow = self.is_compact || rng.bool();
        let (query, primary_keys) = self.query(rng);
        let (columns, width) = if is_narrow { ("k, c, d, v", 4) } else { ("k, c, d, v, s, l, m", 7) };
        let expected: Vec<_> = primary_keys
            .iter()
            .map(|primary_key| self.records[primary_key].row(primary_key)[..width].to_vec())
            .collect();
        let text = format!("SELECT {columns} {query}");
        assert_eq!(lines(&native.run(&text).unwrap()), lines(&expected), "{text}");
        for size in [1, 2, 7] {
            let pages = native.in_pages(&text, size);
            assert_eq!(lines(&pages.concat()), lines(&expected), "{text} in pages of {size}");
            assert!(text.contains("ORDER BY") || pages.iter().all(|page| page.len() <= size as usize));
        }
        // On protocol 4, LIMIT does not apply to the rows that are counted.
        if !query.contains("LIMIT") {
            assert_eq!(native.ok(&format!("SELECT count(*) {query}")), [primary_keys.len().to_string()], "{query}");
        }
    }
}

impl ModelRow {
    fn assign(&mut self, kind: u8, n: i32, any: i32) -> String {
        let (assignment, ()) = match kind {
            4 => (format!("s = s + {{{n}, {any}}}"), self.s.extend([n, any])),
            5 => (format!("s = s - {{{n}}}, l = l - [{n}]"), {
                self.s.remove(&n);
                self.l.retain(|&other| other != n)
            }),
            6 => (format!("l = l + [{any}, {n}]"), self.l.extend([any, n])),
            7 => (format!("l = [{n}] + l"), self.l.insert(0, n)),
            8 if let Some(last) = self.l.len().checked_sub(1) => (format!("l[{last}] = {any}"), self.l[last] = any),
            9 => (format!("m[{n}] = {any}"), self.m.extend([(n, any)])),
            10 => (format!("m = {{{any}: {n}}}, s = {{}}"), (self.m, self.s) = ([(any, n)].into(), [].into())),
            11 => (format!("m[{n}] = null"), _ = self.m.remove(&n)),
            _ => (format!("v = {n}"), self.v = Some(n)),
        };
        assignment
    }

    fn row(&self, &(k, c, d): &PrimaryKey) -> Row {
        let int = |number: i32| number.to_be_bytes().to_vec();
        let packed = |count: usize, items: Vec<&i32>| {
            (count > 0)
                .then(|| int(count as i32).into_iter().chain(items.into_iter().flat_map(|&n| long(int(n)))).collect())
        };
        vec![
            Some(int(k)),
            Some(int(c)),
            Some(d.into()),
            self.v.map(int),
            packed(self.s.len(), self.s.iter().collect()),
            packed(self.l.len(), self.l.iter().collect()),
            packed(self.m.len(), self.m.iter().flat_map(<[_; 2]>::from).collect()),
        ]
    }
}

#[test]
fn tables_of_every_shape_agree_with_a_map_whole_and_in_pages() {
    for seed in 0..crate::get_iteration_count("CQL_SEEDS", 1) {
        println!("seed {seed}");
        let (rng, directory) = (&mut Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let mut server = Server::on(directory.path(), &FLAGS);
        let mut tables = create_tables(&server);
        for stop in [Signal::KILL, Signal::TERM, Signal::KILL] {
            let mut native = server.cql(&[]);
            for _ in 0..100 {
                for table in &mut tables {
                    (0..2).for_each(|_| _ = native.ok(&table.change(rng)));
                    // Over the native protocol, UPDATE writes no marker that would keep a row without values.
                    table.records.retain(|_, record| *record != ModelRow::default());
                    table.check(&mut native, rng);
                }
            }
            native.ok("CREATE INDEX IF NOT EXISTS ON pair (v)");
            tables[1].is_indexed = true;
            server.signal(stop);
            server = Server::on(directory.path(), &FLAGS);
        }
    }
}
