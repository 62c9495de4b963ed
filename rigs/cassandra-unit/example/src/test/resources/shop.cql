CREATE TABLE users (login text PRIMARY KEY, name text, city text, age int);
CREATE INDEX ON users (city);
CREATE TABLE carts (login text PRIMARY KEY, items map<text, int>, coupons set<text>, viewed list<text>);
CREATE TABLE orders (login text, id int, total int, PRIMARY KEY (login, id)) WITH CLUSTERING ORDER BY (id DESC);
CREATE TABLE page_views (page text, day int, views counter, PRIMARY KEY (page, day));
CREATE TABLE sessions (login text, device text, state text, PRIMARY KEY (login, device)) WITH COMPACT STORAGE;

INSERT INTO users (login, name, city, age) VALUES ('ann', 'Ann', 'Oslo', 31);
INSERT INTO users (login, name, city, age) VALUES ('bob', 'Bob', 'Lima', 45);
INSERT INTO carts (login, items, coupons, viewed) VALUES ('ann', {'pen': 2}, {'spring'}, ['pen', 'ink']);
INSERT INTO orders (login, id, total) VALUES ('ann', 1, 10);
INSERT INTO orders (login, id, total) VALUES ('ann', 2, 20);
INSERT INTO orders (login, id, total) VALUES ('ann', 3, 30);
INSERT INTO orders (login, id, total) VALUES ('bob', 1, 5);
UPDATE page_views SET views = views + 5 WHERE page = 'home' AND day = 1;
INSERT INTO sessions (login, device, state) VALUES ('ann', 'desk', 'open');
INSERT INTO sessions (login, device, state) VALUES ('ann', 'phone', 'idle');
