"""A seeded history of schema changes and writes, for a real Cassandra of 1.2 or later."""

import random
import struct
import time
from contextlib import suppress

from wire import text

from harness.cassandra.connection import CallTimedOut

KEYS = [f"key{index}" for index in range(30)]
WIDE_KEY = "wide"
CITIES = ["Lima", "Oslo", "Rome"]
STEP_COUNT = 70
SHORT_TTL = 1
DEFAULT_TTL = 500_000

UTF8 = {"comparator_type": "UTF8Type"}
SUPER = {"column_type": "Super", "comparator_type": "UTF8Type", "subcomparator_type": "LongType"}
COUNTER = {"default_validation_class": "CounterColumnType"}
CITY = {"name": "city", "validation_class": "UTF8Type", "index_type": 0}
ZIP = {"name": "zip", "validation_class": "UTF8Type"}
FAMILIES = {
    "Standard": {"comparator_type": "LongType", "comment": "it's dense", "gc_grace_seconds": 7777},
    "Composite": {"comparator_type": "CompositeType(UTF8Type,ReversedType(LongType),UTF8Type)"},
    "Super": SUPER,
    "Counter": UTF8 | COUNTER,
    "SuperCounter": SUPER | COUNTER,
    # Its comparator is BytesType, whose names each release spells differently in CQL.
    "Indexed": {"column_metadata": [CITY, ZIP]},
}
TABLES = {
    "events": """(site text, day int, at timestamp, kind text, city text, size int, tags set<text>,
        steps list<int>, scores map<text, int>, PRIMARY KEY ((site, day), at, kind))
        WITH CLUSTERING ORDER BY (at DESC, kind ASC)""",
    "sessions": "(id int PRIMARY KEY, city text, roles set<int>)",
    "samples": "(id int, at int, reading text, PRIMARY KEY (id, at)) WITH COMPACT STORAGE",
    "profiles": "(id int PRIMARY KEY, age int, name text) WITH COMPACT STORAGE",
    "edges": "(source int, target int, PRIMARY KEY (source, target))",
    "hits": "(page text, day int, seen counter, liked counter, PRIMARY KEY (page, day))",
}


def encode_long(number):
    return text(struct.pack(">q", number))


def encode_composite(*components):
    return text(b"".join(struct.pack(">H", len(part)) + part + b"\0" for part in components))


def build_slice_range(start="", finish="", count=1_000_000, is_reversed=False):
    bounds = {"start": start, "finish": finish}
    return {"slice_range": bounds | {"reversed": is_reversed, "count": count}}


class History:
    def __init__(self, series, keyspace, seed):
        # That of the latest create_schema or write_round.
        self.connection = None
        self.series = series
        self.keyspace = keyspace
        self.random = random.Random(f"{seed} {keyspace}")
        self.timestamp_count = 0
        self.short_ttl_deadline = 0

    def create_schema(self, connection, replication_factor):
        self.connection = connection
        replication = f"{{'class': 'SimpleStrategy', 'replication_factor': {replication_factor}}}"
        self.connection.execute(f"CREATE KEYSPACE {self.keyspace} WITH replication = {replication}")
        self.connection.call("set_keyspace", keyspace=self.keyspace)
        for name, options in FAMILIES.items():
            definition = {"keyspace": self.keyspace, "name": name} | options
            if name == "Indexed":
                # ilion would rename an index whose name two keyspaces use.
                definition["column_metadata"] = [
                    CITY | {"index_name": f"{self.keyspace}_city"},
                    ZIP,
                ]
            self.connection.call("system_add_column_family", cf_def=definition)
        for name, definition in TABLES.items():
            self.connection.execute(f"CREATE TABLE {name} {definition}")
        for name in ("events", "sessions"):
            self.connection.execute(f"CREATE INDEX ON {name} (city)")
        if self.series >= (2, 0):
            self.connection.execute(
                f"ALTER TABLE samples WITH default_time_to_live = {DEFAULT_TTL}"
            )

    def write_dropped_column(self):
        """Needs 2.0, and one node, because it does not wait for schema agreement."""
        self.connection.execute("ALTER TABLE events ADD dropped int")
        self.connection.execute(
            "INSERT INTO events (site, day, at, kind, dropped) VALUES ('a', 0, 0, 'old', 1)"
        )
        self.connection.execute("ALTER TABLE events DROP dropped")

    def write_round(self, connection):
        self.connection = connection
        self.connection.call("set_keyspace", keyspace=self.keyspace)
        step = [self.write_cells, self.write_deletions, self.write_counters, self.write_cql_rows]
        for write in [self.write_wide_rows, *step * STEP_COUNT]:
            # The expected replies are Cassandra's own, whether or not it applies such a write.
            with suppress(CallTimedOut):
                write()
        self.short_ttl_deadline = time.time() + SHORT_TTL + 1

    def wait_for_short_ttls(self):
        time.sleep(max(0, self.short_ttl_deadline - time.time()))

    def create_timestamp(self):
        """Returns a new timestamp, which is often below those of the latest writes."""
        self.timestamp_count += 1
        position = self.timestamp_count + self.random.randrange(300)
        return position * 1_000_000 + self.timestamp_count

    def choose_ttl(self):
        """Returns 0 for no TTL. A cell with a long one outlives the test."""
        long_ttl = self.random.randrange(100_000, 10**8)
        return self.random.choice([0, 0, SHORT_TTL, long_ttl, long_ttl])

    def choose_name(self, family):
        match family:
            case "Standard" | "Super" | "SuperCounter":
                return encode_long(self.random.randrange(-8, 8))
            case "Composite":
                number = struct.pack(">q", self.random.randrange(-3, 3))
                first, last = self.random.choices([b"a", b"b", b"c"], k=2)
                return encode_composite(first, number, last)
        return self.random.choice(["city", "zip", "a", "d", "zz"])

    def create_column(self, name):
        value = text(self.random.randbytes(self.random.choice([0, 3, 40])))
        if name in ("city", "zip"):
            value = self.random.choice(CITIES)
        column = {"name": name, "value": value, "timestamp": self.create_timestamp()}
        return column | ({"ttl": ttl} if (ttl := self.choose_ttl()) else {})

    def create_mutation(self, family, names, super_column):
        columns = [self.create_column(name) for name in names]
        if family == "Super":
            wrappers = [{"super_column": {"name": super_column, "columns": columns}}]
        else:
            wrappers = [{"column": column} for column in columns]
        return [{"column_or_supercolumn": wrapper} for wrapper in wrappers]

    def apply_mutations(self, key, mutations):
        self.connection.call("batch_mutate", mutations={key: mutations}, cl=self.connection.level)

    def write_wide_rows(self):
        """Adds to rows that take an import several pages."""
        numbers = self.random.sample(range(2000), 150)
        names = {
            "Standard": [encode_long(number) for number in numbers],
            "Indexed": ["city", "zip", *(f"n{number}" for number in numbers)],
            "Composite": [
                encode_composite(b"%d" % (n % 5), struct.pack(">q", n % 13), b"%d" % n)
                for n in numbers
            ],
        }
        mutations = {name: self.create_mutation(name, names[name], None) for name in names}
        mutations["Super"] = [
            self.create_mutation("Super", [encode_long(1), encode_long(number)], f"s{number}")[0]
            for number in numbers[:30]
        ]
        self.apply_mutations(WIDE_KEY, mutations)
        for number in numbers[:25]:
            tags = ", ".join(f"'t{index}'" for index in range(self.random.choice([1, 2, 70])))
            values = f"'wide', 0, {number % 9}, 'k{number}', {number}, {{{tags}}}"
            self.connection.execute(
                "INSERT INTO events (site, day, at, kind, size, tags)"
                f" VALUES ({values}){self.format_using()}"
            )

    def write_cells(self):
        super_column = self.random.choice("abcd")
        mutations = {}
        for family in ("Standard", "Composite", "Super", "Indexed"):
            names = sorted({self.choose_name(family) for _ in range(3)})
            mutations[family] = self.create_mutation(family, names, super_column)
        self.apply_mutations(self.random.choice(KEYS), mutations)

    def write_deletions(self):
        family = self.random.choice(["Standard", "Composite", "Super", "Indexed"])
        deletion = {"timestamp": self.create_timestamp()}
        if family == "Super":
            deletion["super_column"] = self.random.choice("abcd")
        key = self.random.choice(KEYS)
        match self.random.choice(["cell", "cell", "group", "group", "row"]):
            case "row":
                path = {"column_family": family}
                timestamp, level = deletion["timestamp"], self.connection.level
                self.connection.call("remove", key=key, path=path, timestamp=timestamp, cl=level)
                return
            case "group" if family == "Super":
                pass
            case "group" if family == "Standard" and self.series >= (2, 0):
                bounds = sorted(self.random.sample(range(-8, 8), 2))
                deletion["predicate"] = build_slice_range(*map(encode_long, bounds))
            case _:
                deletion["predicate"] = {"column_names": [self.choose_name(family)]}
        self.apply_mutations(key, {family: [{"deletion": deletion}]})

    def write_counters(self):
        key, level = self.random.choice(KEYS[:8]), self.connection.level
        # Cassandra does not define the result of incrementing a deleted counter.
        is_deleted = self.random.random() < 0.1
        name = f"deleted{self.timestamp_count}" if is_deleted else self.random.choice("abc")
        counter = {"name": name, "value": self.random.randrange(-(10**12), 10**12)}
        group = {"name": name, "columns": [counter | {"name": self.choose_name("SuperCounter")}]}
        mutations = {
            "Counter": [{"column_or_supercolumn": {"counter_column": counter}}],
            "SuperCounter": [{"column_or_supercolumn": {"counter_super_column": group}}],
        }
        self.apply_mutations(key, mutations)
        if is_deleted:
            path = {"column_family": "Counter", "column": name}
            self.connection.call("remove_counter", key=key, path=path, cl=level)
        column, day = self.random.choice(["seen", "liked"]), self.random.randrange(4)
        self.connection.execute(
            f"UPDATE hits SET {column} = {column} + {self.random.randrange(1, 99)}"
            f" WHERE page = '{key}' AND day = {day}"
        )

    def format_using(self):
        return f" USING TIMESTAMP {self.create_timestamp()} AND TTL {self.choose_ttl()}"

    def write_cql_rows(self):
        choose = self.random.choice
        site, day, at, kind = choose("abc"), choose([0, 1]), choose(range(-3, 4)), choose("xyz")
        number, city = self.random.randrange(30), choose(CITIES)
        partition = f"site = '{site}' AND day = {day}"
        row = f"{partition} AND at = {at} AND kind = '{kind}'"
        using, using_timestamp = self.format_using(), f"USING TIMESTAMP {self.create_timestamp()}"
        values = f"'{site}', {day}, {at}, '{kind}', '{city}', {number}, [1, {number}]"
        event_writes = [
            f"INSERT INTO events (site, day, at, kind, city, size, steps) VALUES ({values}){using}",
            f"UPDATE events{using} SET tags = tags + {{'t{number}'}}, size = {number} WHERE {row}",
            f"UPDATE events{using} SET scores['{city}'] = {number}, city = '{city}' WHERE {row}",
            f"UPDATE events{using} SET steps = steps + [{number}], tags = {{'new'}} WHERE {row}",
        ]
        deletions = [
            f"DELETE size, scores['{city}'] FROM events {using_timestamp} WHERE {row}",
            f"DELETE tags FROM events {using_timestamp} WHERE {row}",
            f"DELETE FROM events {using_timestamp} WHERE {row}",
            f"DELETE FROM events {using_timestamp} WHERE {partition} AND at = {at}",
            f"DELETE FROM samples {using_timestamp} WHERE id = {day} AND at = {number}",
            f"DELETE FROM profiles {using_timestamp} WHERE id = {number}",
            f"DELETE FROM edges {using_timestamp} WHERE source = {at}",
        ]
        if self.series >= (3, 0):
            at_range = f"at > {at} AND at <= {at + 2}"
            deletions.append(
                f"DELETE FROM events {using_timestamp} WHERE {partition} AND {at_range}"
            )
        other_writes = [
            f"INSERT INTO samples (id, at, reading) VALUES ({day}, {number}, '{city}'){using}",
            f"INSERT INTO profiles (id, age, name) VALUES ({number}, {at}, '{city}'){using}",
            f"INSERT INTO edges (source, target) VALUES ({at}, {number}){using}",
            # The server stamps these two.
            f"INSERT INTO samples (id, at, reading) VALUES (9, {self.timestamp_count}, '{city}')",
            (
                f"INSERT INTO sessions (id, city, roles)"
                f" VALUES ({self.timestamp_count}, '{city}', {{1, {number}}})"
                f" USING TTL {self.choose_ttl()}"
            ),
        ]
        self.connection.execute(choose(event_writes))
        self.connection.execute(choose(other_writes))
        if self.random.random() < 0.4:
            self.connection.execute(choose(deletions))
