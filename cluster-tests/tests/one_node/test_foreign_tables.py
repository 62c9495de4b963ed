"""A gateway drops its own tables, and never touches those of others."""

ROW = {b"key": {b"name": b"value"}}


def tables(cql):
    """The definition of each table in the cluster, by its keyspace and name."""
    rows = cql("SELECT JSON * FROM system_schema.tables")
    return {(row["keyspace_name"], row["table_name"]): row for row in rows}


def plant(cql, keyspace, name):
    """Creates a table with one row, and returns a function that shows all there is to it."""
    table = f'"{keyspace}"."{name}"'
    cql(f"CREATE TABLE {table} (key blob, name blob, value blob, PRIMARY KEY (key, name))")
    cql(f"INSERT INTO {table} (key, name, value) VALUES (0x01, 0x02, 0x03)")

    def look():
        definition = tables(cql).get((keyspace, name))
        return definition and (definition, cql(f"SELECT JSON * FROM {table}"))

    assert look()[1] == [{"key": "0x01", "name": "0x02", "value": "0x03"}]
    return look


def discard_in_every_way(client, keyspace):
    """Yields after each call that throws data away."""
    client.write("Users", ROW)
    yield client.thrift.truncate("Users")
    yield client.thrift.system_drop_column_family("Users")
    yield client.thrift.system_drop_keyspace(keyspace)


def test_table_with_the_names_of_a_thrift_family_survives(cql, client, keyspace):
    replication = "{'class': 'SimpleStrategy', 'replication_factor': 1}"
    cql(f'CREATE KEYSPACE "{keyspace}" WITH replication = {replication}')
    look = plant(cql, keyspace, "Users")
    planted, tables_before = look(), tables(cql).keys()

    client.create_keyspace(keyspace, {"Users": {}, "Orders": {}})
    assert client.scan("Users") == {}
    for _ in discard_in_every_way(client, keyspace):
        assert look() == planted
    assert tables(cql).keys() == tables_before


def test_table_inside_a_keyspace_of_the_gateway_survives(cql, client, keyspace):
    tables_before = tables(cql).keys()
    client.create_keyspace(keyspace, {"Users": {}, "Orders": {}})
    [home] = {its_keyspace for its_keyspace, _ in tables(cql).keys() - tables_before}
    look = plant(cql, home, "users_by_hand")
    planted = look()

    for _ in discard_in_every_way(client, keyspace):
        assert look() == planted
    assert tables(cql).keys() - tables_before == {(home, "users_by_hand")}

    client.create_keyspace(keyspace, {"Users": {}})
    client.thrift.system_drop_keyspace(keyspace)
    assert look() == planted
