//! Reports on the ring, all of which the one node owns.

use super::OutputLines;
use super::node::size;
use super::server::Server;
use crate::client::calls;
use crate::db::admin::Scope;
use crate::db::status::Status;

/// With the node's address.
fn ask(server: &mut Server, keyspace: Option<String>) -> anyhow::Result<(Status, String)> {
    Ok((server.status(Scope { keyspaces: keyspace.into_iter().collect(), families: Vec::new() })?, server.address()?))
}

pub fn ring(server: &mut Server, keyspace: Option<String>) -> anyhow::Result<OutputLines> {
    let (node, address) = ask(server, keyspace)?;
    let width = address.len();
    let row = |[address, rack, status, state, load, owns, token]: [&str; 7]| {
        format!("{address:width$}  {rack:12}{status:7}{state:8}{load:16}{owns:20}{token:44}")
    };
    Ok(vec![
        String::new(),
        format!("Datacenter: {}", node.datacenter),
        "==========".into(),
        "Replicas: 1".into(),
        String::new(),
        row(["Address", "Rack", "Status", "State", "Load", "Owns", "Token"]),
        String::new(),
        row([&address, &node.rack, "Up", "Normal", &size(node.load_bytes()), "100.00%", &node.token]),
        String::new(),
    ])
}

pub fn status(server: &mut Server, keyspace: Option<String>) -> anyhow::Result<OutputLines> {
    let (node, address) = ask(server, keyspace)?;
    let width = address.len();
    let row = |[state, address, load, owns, id, token, rack]: [&str; 7]| {
        format!("{state}  {address:width$}  {load:9}  {owns:16}  {id:36}  {token:39}  {rack}")
    };
    let heading = format!("Datacenter: {}", node.datacenter);
    let underline = "=".repeat(heading.chars().count());
    Ok(vec![
        heading,
        underline,
        "Status=Up/Down".into(),
        "|/ State=Normal/Leaving/Joining/Moving".into(),
        row(["--", "Address", "Load", "Owns (effective)", "Host ID", "Token", "Rack"]),
        row(["UN", &address, &size(node.load_bytes()), "100.0%", &node.host_id, &node.token, &node.rack]),
    ])
}

pub fn cluster(server: &mut Server) -> anyhow::Result<OutputLines> {
    let (node, address) = ask(server, None)?;
    Ok(vec![
        "Cluster Information:".into(),
        format!("\tName: {}", node.cluster_name),
        format!("\tSnitch: {}", server.send(calls::describe_snitch())?),
        format!("\tPartitioner: {}", server.send(calls::describe_partitioner())?),
        "\tSchema versions:".into(),
        format!("\t\t{}: [{address}]", node.schema_version),
        String::new(),
    ])
}

pub fn ranges(server: &mut Server, keyspace: String) -> anyhow::Result<OutputLines> {
    let (Status { schema_version, token, datacenter, rack, .. }, address) = ask(server, Some(keyspace))?;
    Ok(vec![
        format!("Schema Version:{schema_version}"),
        "TokenRange: ".into(),
        format!(
            "\tTokenRange(start_token:{token}, end_token:{token}, endpoints:[{address}], rpc_endpoints:[{address}], \
             endpoint_details:[EndpointDetails(host:{address}, datacenter:{datacenter}, rack:{rack})])"
        ),
    ])
}
