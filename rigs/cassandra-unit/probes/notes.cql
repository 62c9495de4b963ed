CREATE TABLE notes (id int PRIMARY KEY, body text);
INSERT INTO notes (id, body) VALUES ('7', 42);
