"""Starts Cassandra nodes and gateways for the tests, and talks to both."""
