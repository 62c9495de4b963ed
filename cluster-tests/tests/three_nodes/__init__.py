from generated.cassandra import ttypes as api

EVERY_NODE = {"datacenter1": 2, "datacenter2": 1}
FAILURES = (api.TimedOutException, api.UnavailableException)
