//! This node, and the peers that it does not have.

use super::{Definition, Field, Filler, fields};
use crate::db::Result;
use crate::model::THRIFT_VERSION;

pub(super) static TABLES: [Definition; 3] = [
    Definition {
        // The port is from Cassandra 4. The Java driver 4 warns without it.
        later_columns: "native_protocol_version text, rpc_address inet, rpc_port int, broadcast_address inet, \
                        listen_address inet",
        ..Definition::new(
            "local",
            "key text PRIMARY KEY, tokens set<varchar>, cluster_name text, gossip_generation int, bootstrapped text, \
             host_id uuid, release_version text, thrift_version text, cql_version text, data_center text, rack text, \
             partitioner text, schema_version uuid, truncated_at map<uuid, blob>",
            local,
        )
    },
    Definition {
        later_columns: "preferred_ip inet",
        ..Definition::new(
            "peers",
            "peer inet PRIMARY KEY, host_id uuid, tokens set<varchar>, schema_version uuid, release_version text, \
             rpc_address inet, data_center text, rack text",
            |_| Ok(()),
        )
    },
    // Hadoop's and Spark's input formats take a table that has no estimates as one split.
    Definition::new(
        "size_estimates",
        "keyspace_name text, table_name text, range_start text, range_end text, mean_partition_size bigint, \
         partitions_count bigint, PRIMARY KEY (keyspace_name, table_name, range_start, range_end)",
        |_| Ok(()),
    ),
];

fn local(filler: &Filler<'_>) -> Result<()> {
    let (db, release) = (filler.session.db(), filler.table.release);
    filler.add(fields! {
        key: "local",
        tokens: Field::Elements(vec![(db.token().into(), String::new())]),
        cluster_name: db.node.cluster_name.as_str(),
        gossip_generation: db.start_second as i32,
        bootstrapped: "COMPLETED",
        host_id: filler.catalog.host_id,
        release_version: release.version(),
        thrift_version: THRIFT_VERSION,
        cql_version: release.get_cql_version(),
        data_center: db.node.datacenter.as_str(),
        rack: db.node.rack.as_str(),
        partitioner: db.partitioner.class_name(),
        schema_version: filler.catalog.version,
        native_protocol_version: "4",
        rpc_address: filler.address.ip(),
        rpc_port: i32::from(filler.address.port()),
        broadcast_address: filler.address.ip(),
        listen_address: filler.address.ip(),
    })
}
