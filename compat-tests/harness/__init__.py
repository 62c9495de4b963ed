"""Starts the server and the client programs for the tests."""
