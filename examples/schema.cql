CREATE KEYSPACE "Shop" WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};

CREATE TABLE "Shop"."Sessions" (user text, id text, data blob, PRIMARY KEY (user, id)) WITH COMPACT STORAGE;
