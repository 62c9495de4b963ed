# The settings of the stock cassandra.yaml files and their values. Each section names its first and last release.

--- # 0.7.0 to 0.7.0
binary_memtable_throughput_in_mb: 256
concurrent_reads: 8
disk_access_mode: auto
keyspaces:
    - name: Keyspace1
      replica_placement_strategy: org.apache.cassandra.locator.SimpleStrategy
      replication_factor: 1
      column_families:
        - name: Standard1
          compare_with: BytesType

--- # 0.7.0 to 0.7.10
seeds:
    - 127.0.0.1

--- # 0.7.0 to 0.8.10
auto_bootstrap: false
commitlog_rotation_threshold_in_mb: 128
dynamic_snitch: true
dynamic_snitch_badness_threshold: 0.0
endpoint_snitch: org.apache.cassandra.locator.SimpleSnitch

--- # 0.7.0 to 1.0.12
sliced_buffer_size_in_kb: 64
thrift_max_message_length_in_mb: 16

--- # 0.7.0 to 1.1.12
authority: org.apache.cassandra.auth.AllowAllAuthority
partitioner: org.apache.cassandra.dht.RandomPartitioner
rpc_timeout_in_ms: 10000

--- # 0.7.0 to 1.2.0
authenticator: org.apache.cassandra.auth.AllowAllAuthenticator

--- # 0.7.0 to 1.2.19
index_interval: 128
initial_token:

--- # 0.7.0 to 2.0.17
commitlog_directory: /var/lib/cassandra/commitlog
data_file_directories:
    - /var/lib/cassandra/data
in_memory_compaction_limit_in_mb: 64
saved_caches_directory: /var/lib/cassandra/saved_caches

--- # 0.7.0 to 3.11.5
cluster_name: 'Test Cluster'
column_index_size_in_kb: 64
commitlog_sync: periodic
commitlog_sync_period_in_ms: 10000
concurrent_writes: 32
dynamic_snitch_reset_interval_in_ms: 600000
dynamic_snitch_update_interval_in_ms: 100
hinted_handoff_enabled: true
listen_address: localhost
request_scheduler: org.apache.cassandra.scheduler.NoScheduler
rpc_address: localhost
rpc_keepalive: true
rpc_port: 9160
snapshot_before_compaction: false
storage_port: 7000
thrift_framed_transport_size_in_mb: 15

--- # 0.7.10 to 0.8.10
hinted_handoff_throttle_delay_in_ms: 50

--- # 0.7.10 to 1.1.12
max_hint_window_in_ms: 3600000

--- # 0.7.10 to 1.2.19
flush_largest_memtables_at: 0.75
reduce_cache_capacity_to: 0.6
reduce_cache_sizes_at: 0.85

--- # 0.7.10 to 2.0.17
compaction_preheat_key_cache: true
memtable_flush_queue_size: 4

--- # 0.7.10 to 3.11.5
concurrent_reads: 32
incremental_backups: false

--- # 0.8.10 to 1.1.12
encryption_options:
    internode_encryption: none
    keystore: conf/.keystore
    keystore_password: cassandra
    truststore: conf/.truststore
    truststore_password: cassandra

--- # 0.8.10 to 3.11.5
compaction_throughput_mb_per_sec: 16
rpc_server_type: sync
seed_provider:
    - class_name: org.apache.cassandra.locator.SimpleSeedProvider
      parameters:
          - seeds: "127.0.0.1"

--- # 1.0.12 to 1.1.12
hinted_handoff_throttle_delay_in_ms: 1

--- # 1.0.12 to 2.0.17
multithreaded_compaction: false

--- # 1.0.12 to 3.11.5
auto_snapshot: true
dynamic_snitch_badness_threshold: 0.1
endpoint_snitch: SimpleSnitch
ssl_storage_port: 7001

--- # 1.1.12 to 1.2.19
row_cache_provider: SerializingCacheProvider

--- # 1.1.12 to 3.11.5
commitlog_segment_size_in_mb: 32
key_cache_save_period: 14400
key_cache_size_in_mb:
row_cache_save_period: 0
row_cache_size_in_mb: 0
trickle_fsync: false
trickle_fsync_interval_in_kb: 10240

--- # 1.2.0 to 1.2.0
authorizer: org.apache.cassandra.auth.AllowAllAuthorizer
start_native_transport: false
thrift_max_message_length_in_mb: 16

--- # 1.2.0 to 1.2.19
read_request_timeout_in_ms: 10000
write_request_timeout_in_ms: 10000

--- # 1.2.0 to 2.0.17
client_encryption_options:
    enabled: false
    keystore: conf/.keystore
    keystore_password: cassandra

--- # 1.2.0 to 2.1.21
start_rpc: true

--- # 1.2.0 to 3.0.19
internode_compression: all

--- # 1.2.0 to 3.11.5
cross_node_timeout: false
disk_failure_policy: stop
hinted_handoff_throttle_in_kb: 1024
max_hint_window_in_ms: 10800000
max_hints_delivery_threads: 2
native_transport_port: 9042
partitioner: org.apache.cassandra.dht.Murmur3Partitioner
range_request_timeout_in_ms: 10000
request_timeout_in_ms: 10000
server_encryption_options:
    internode_encryption: none
    keystore: conf/.keystore
    keystore_password: cassandra
    truststore: conf/.truststore
    truststore_password: cassandra
truncate_request_timeout_in_ms: 60000

--- # 1.2.19 to 1.2.19
inter_dc_tcp_nodelay: true
tombstone_debug_threshold: 10000

--- # 1.2.19 to 3.11.5
authenticator: AllowAllAuthenticator
authorizer: AllowAllAuthorizer
batchlog_replay_throttle_in_kb: 1024
permissions_validity_in_ms: 2000
start_native_transport: true

--- # 2.0.17 to 2.0.17
preheat_kernel_page_cache: false

--- # 2.0.17 to 3.11.5
batch_size_warn_threshold_in_kb: 5
cas_contention_timeout_in_ms: 1000
commit_failure_policy: stop
inter_dc_tcp_nodelay: false
num_tokens: 256
read_request_timeout_in_ms: 5000
tombstone_failure_threshold: 100000
tombstone_warn_threshold: 1000
write_request_timeout_in_ms: 2000

--- # 2.1.21 to 3.11.5
client_encryption_options:
    enabled: false
    optional: false
    keystore: conf/.keystore
    keystore_password: cassandra
compaction_large_partition_warning_threshold_mb: 100
concurrent_counter_writes: 32
counter_cache_save_period: 7200
counter_cache_size_in_mb:
counter_write_request_timeout_in_ms: 5000
index_summary_capacity_in_mb:
index_summary_resize_interval_in_minutes: 60
memtable_allocation_type: heap_buffers
sstable_preemptive_open_interval_in_mb: 50
unlogged_batch_across_partitions_warn_threshold: 10

--- # 2.2.15 to 3.11.5
batch_size_fail_threshold_in_kb: 50
enable_user_defined_functions: false
role_manager: CassandraRoleManager
roles_validity_in_ms: 2000
start_rpc: false
tracetype_query_ttl: 86400
tracetype_repair_ttl: 604800
windows_timer_interval: 1

--- # 3.0.19 to 3.11.5
concurrent_materialized_view_writes: 32
enable_materialized_views: true
enable_scripted_user_defined_functions: false
gc_warn_threshold_in_ms: 1000
hints_flush_period_in_ms: 10000
max_hints_file_size_in_mb: 128

--- # 3.11.5 to 3.11.5
back_pressure_enabled: false
back_pressure_strategy:
    - class_name: org.apache.cassandra.net.RateBasedBackPressure
      parameters:
        - high_ratio: 0.90
          factor: 5
          flow: FAST
cdc_enabled: false
column_index_cache_size_in_kb: 2
credentials_validity_in_ms: 2000
enable_sasi_indexes: true
internode_compression: dc
prepared_statements_cache_size_mb:
slow_query_log_timeout_in_ms: 500
thrift_prepared_statements_cache_size_mb:
transparent_data_encryption_options:
    enabled: false
    chunk_length_kb: 64
    cipher: AES/CBC/PKCS5Padding
    key_alias: testing:1
    key_provider:
      - class_name: org.apache.cassandra.security.JKSKeyProvider
        parameters:
          - keystore: conf/.keystore
            keystore_password: cassandra
            store_type: JCEKS
            key_password: cassandra
