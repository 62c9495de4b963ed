# What all nodes share. `nodes` adds each one's addresses, tokens and security.
# Guardrails and timeouts keep Cassandra's defaults.
cluster_name: ilion tests
partitioner: org.apache.cassandra.dht.Murmur3Partitioner
endpoint_snitch: GossipingPropertyFileSnitch
commitlog_sync: periodic
commitlog_sync_period: 10s

# The nodes start together and empty, so there is nothing to stream.
auto_bootstrap: false
auto_snapshot: false

# Several nodes share a small machine.
concurrent_compactors: 1
memtable_flush_writers: 1

# The lowest allowed, so that the others give a killed node up in about 12 seconds.
phi_convict_threshold: 5
