USE "Ks";
CREATE TABLE t (k int, c text, d int, v text, n bigint, l list<int>, s set<text>, m map<text, int>,
  PRIMARY KEY (k, c, d)) WITH CLUSTERING ORDER BY (c ASC, d DESC);
CREATE INDEX by_v ON t (v);
CREATE TABLE p (a int, b text, u timeuuid, x decimal, y varint, f double, i inet, w timestamp, PRIMARY KEY ((a, b), u));
CREATE TABLE dense (k text, c int, d blob, v text, PRIMARY KEY (k, c, d)) WITH COMPACT STORAGE;
CREATE TABLE flat (k text PRIMARY KEY, v text, n int) WITH COMPACT STORAGE;
CREATE INDEX ON flat (v);
CREATE TABLE hits (k int, c int, n counter, PRIMARY KEY (k, c));
BEGIN BATCH
  INSERT INTO t (k, c, d, v, l, s, m) VALUES (1, 'a', 1, 'x', [1, 2], {'a', 'b'}, {'a': 1})
  INSERT INTO t (k, c, d, v, n) VALUES (1, 'a', 2, 'x', 5) USING TTL 100
  INSERT INTO t (k, c, d) VALUES (1, 'b', 1)
  INSERT INTO t (k, c, d, v) VALUES (2, '', 1, 'x')
  INSERT INTO p (a, b, u, x, y, f, i, w) VALUES (1, 'a', now(), 1.5, -129, 1e9, '::1', '2012-01-01')
  INSERT INTO dense (k, c, d, v) VALUES ('k', 1, 0x00, 'x')
  INSERT INTO dense (k, c, v) VALUES ('k', 1, 'short')
  INSERT INTO flat (k, v, n) VALUES ('k', 'x', 1)
  INSERT INTO flat (k, v) VALUES ('l', 'x')
APPLY BATCH;
UPDATE hits SET n = n + 1 WHERE k = 1 AND c = 1;
