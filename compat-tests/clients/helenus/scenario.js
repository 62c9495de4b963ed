// The scenario through helenus. Arguments: HOST PORT KEYSPACE.
// Node.js 6 has no async functions, so each step is a generator that yields promises.
"use strict";

const helenus = require("helenus");
const api = require("helenus/lib/cassandra/cassandra_types");

const PAGE = 3;

function call(target, method, ...args) {
  return new Promise((resolve, reject) => {
    target[method](...args, (error, result) => (error ? reject(error) : resolve(result)));
  });
}

function drive(generator, input) {
  const step = generator.next(input);
  return step.done ? Promise.resolve() : step.value.then((result) => drive(generator, result));
}

function report(step, words) {
  console.log(`${step}: ${words.join(" ")}`);
}

function pairs(row) {
  return Array.from(row, (column) => `${column.name}=${column.value}`);
}

// A start is inclusive, so each page repeats the last name of the one before.
function* paged(pageFrom) {
  let page = yield pageFrom("");
  let all = page;
  while (page.length === PAGE) {
    page = yield pageFrom(page[PAGE - 1]);
    all = all.concat(page.slice(1));
  }
  return all;
}

function* createSchema(connection, name) {
  yield call(connection, "createKeyspace", name);
  const keyspace = yield call(connection, "use", name);
  const text = {
    key_validation_class: "UTF8Type",
    comparator_type: "UTF8Type",
    default_validation_class: "UTF8Type",
  };
  const create = (family, options) =>
    call(keyspace, "createColumnFamily", family, Object.assign({}, text, options));

  const city = { name: "city", validation_class: "UTF8Type", index_type: api.IndexType.KEYS };
  yield create("users", { columns: [city] });
  yield create("letters");
  yield create("hits", { default_validation_class: "CounterColumnType" });
  yield create("events", { comparator_type: "CompositeType(UTF8Type,LongType)" });
  const families = yield call(keyspace, "describe");
  report("schema", Object.keys(families).sort());
  return families;
}

// helenus has no method for range scans, so its users reach the Thrift call with `execute`.
function keysFrom(connection, start) {
  const parent = new api.ColumnParent({ column_family: "users" });
  const predicate = new api.SlicePredicate({ column_names: ["name"] });
  // Its bindings leave out a field that holds an empty string, but send an empty buffer.
  const [start_key, end_key] = [Buffer.from(start), Buffer.from("")];
  const range = new api.KeyRange({ start_key, end_key, count: PAGE });
  const level = helenus.ConsistencyLevel.ONE;
  return call(connection, "execute", "get_range_slices", parent, predicate, range, level).then(
    (found) => found.map((row) => row.key)
  );
}

function* rows(users) {
  for (let n = 1; n <= 7; n++) {
    yield call(users, "insert", `u${n}`, { name: `user${n}`, city: n % 2 ? "Oslo" : "Lima" });
  }
  report("row", pairs(yield call(users, "get", "u3")));
  report("row pages", yield* paged((start) => keysFrom(users.connection, start)));
  const inOslo = { fields: [{ column: "city", operator: "EQ", value: "Oslo" }] };
  report("index", (yield call(users, "getIndexed", inOslo)).map((row) => row.key));
}

function* slices(letters) {
  const get = (options) => call(letters, "get", "row", options);
  const namesFrom = (start) =>
    get({ start, max: PAGE }).then((row) => Array.from(row, (column) => column.name));

  const columns = Array.from("abcdefg", (name) => new helenus.Column(name, name.toUpperCase()));
  yield call(letters, "insert", "row", columns);
  report("slice", pairs(yield get({ start: "b", end: "d" })));
  report("reversed slice", pairs(yield get({ reversed: true, max: 2 })));
  report("column pages", yield* paged(namesFrom));
  yield call(letters, "remove", "row", "c");
  report("count after delete", [yield call(letters, "count", "row", {})]);
  yield get({ start: "d", end: "b" }).catch((refusal) => report("error", [refusal.message]));
}

function* counters(hits) {
  // helenus runs out of memory when it encodes a negative increment.
  yield call(hits, "incr", "site", { home: 1 });
  yield call(hits, "incr", "site", { home: 2 });
  report("counter", [(yield call(hits, "get", "site")).get("home").value]);
}

function* composites(events) {
  const names = [["a", 1], ["b", 10], ["b", 2], ["c", 1]];
  yield call(events, "insert", "log", names.map((name) => new helenus.Column(name, name.join(""))));
  const found = yield call(events, "get", "log", { start: ["b"], end: ["b"] });
  report("composite", Array.from(found, (column) => column.value));
}

function* main(host, port, keyspace) {
  const connection = new helenus.Connection({ host, port, timeout: 30000 });
  yield call(connection, "connect");
  const families = yield* createSchema(connection, keyspace);
  yield* rows(families.users);
  yield* slices(families.letters);
  yield* counters(families.hits);
  yield* composites(families.events);
  connection.close();
}

drive(main(...process.argv.slice(2))).catch((error) => {
  console.error(error);
  process.exit(1);
});
