"""Runs real Cassandra nodes from Maven's cassandra-all, on loopback."""
