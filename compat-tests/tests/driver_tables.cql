CREATE KEYSPACE shop WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};
CREATE TABLE shop.events (
  site text, day int, at int, seq int, what text, tags set<text>,
  PRIMARY KEY ((site, day), at, seq)
) WITH CLUSTERING ORDER BY (at DESC, seq ASC) AND comment = 'it''s busy' AND caching = 'ALL';
CREATE TABLE shop.items (id int, n int, colour text, PRIMARY KEY (id, n));
CREATE INDEX by_colour ON shop.items (colour);
CREATE TABLE shop.notes (id text PRIMARY KEY, "Body" text);
CREATE TABLE shop.hits (id text PRIMARY KEY, total counter);
CREATE TABLE shop.fixed (id int PRIMARY KEY, a text, b int) WITH COMPACT STORAGE;
CREATE TABLE shop.wide (id int, a int, b text, v text, PRIMARY KEY (id, a, b)) WITH COMPACT STORAGE;
CREATE TABLE shop.names (id int, name text, PRIMARY KEY (id, name)) WITH COMPACT STORAGE;
CREATE TABLE shop.kinds (
  id int PRIMARY KEY, c_ascii ascii, c_bigint bigint, c_blob blob, c_boolean boolean,
  c_decimal decimal, c_double double, c_float float, c_inet inet, c_int int, c_text text,
  c_timestamp timestamp, c_timeuuid timeuuid, c_uuid uuid, c_varint varint,
  c_list list<int>, c_set set<text>, c_map map<text, bigint>
);
