//! Ring membership: the node's peers, and whether it is a replica of every row.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::system_table::SystemRow;
use crate::model::schema::{KeyspaceDef, Strategy};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Ring {
    /// This node's data center. Releases before 1.2 store none.
    pub datacenter: Option<String>,
    /// The other nodes that own tokens, each with its data center.
    pub peers: BTreeMap<IpAddr, Option<String>>,
    /// Whether the node was stopped before it had received its token ranges.
    pub is_bootstrapping: bool,
}

fn parse_address(bytes: &[u8]) -> Result<IpAddr, String> {
    let address = <[u8; 4]>::try_from(bytes).map(IpAddr::from).or(<[u8; 16]>::try_from(bytes).map(IpAddr::from));
    address.map_err(|_| format!("a peer's address has {} bytes; expected 4 or 16", bytes.len()))
}

impl Ring {
    /// Reads the row of `system.local` and the rows of `system.peers`, which exist from 1.2.
    pub(super) fn from_peers(local: &SystemRow, peer_rows: &[SystemRow]) -> Result<Self, String> {
        let token_owners = peer_rows.iter().filter(|row| row.get_elements("tokens").next().is_some());
        let peers = token_owners.map(|row| Ok((parse_address(&row.key)?, row.get_text("data_center"))));
        Ok(Self {
            datacenter: local.get_text("data_center"),
            peers: peers.collect::<Result<_, String>>()?,
            is_bootstrapping: matches!(local.get_text("bootstrapped").as_deref(), Some("IN_PROGRESS")),
        })
    }

    /// Reads `system.LocationInfo`, whose row `Ring` maps tokens to addresses. It can include this node's token.
    pub(super) fn from_location_info(rows: &[SystemRow]) -> Result<Self, String> {
        let own_token = rows.iter().find(|row| row.key == b"L").and_then(|row| row.get_bytes("Token"));
        let entries = rows.iter().filter(|row| row.key == b"Ring").flat_map(|row| &row.columns);
        let peers = entries.filter(|(token, _)| Some(token.as_slice()) != own_token);
        let peers = peers.map(|(_, address)| Ok((parse_address(address)?, None))).collect::<Result<_, String>>()?;
        Ok(Self { peers, ..Self::default() })
    }

    /// Whether this node is a replica of every row of `keyspace`. An unknown data center counts against that.
    pub fn is_full_replica(&self, keyspace: &KeyspaceDef) -> bool {
        if self.peers.is_empty() {
            return true;
        }
        let get_factor = |option: &str| keyspace.strategy_options.get(option)?.parse::<usize>().ok();
        let local_peer_count = (self.peers.values())
            .filter(|datacenter| datacenter.is_none() || self.datacenter.is_none() || **datacenter == self.datacenter)
            .count();
        let (replication_factor, peer_count) = match (keyspace.strategy, &self.datacenter) {
            (Strategy::Local, _) => return true,
            (Strategy::NetworkTopology, Some(datacenter)) => (get_factor(datacenter), local_peer_count),
            (Strategy::NetworkTopology, None) => {
                (keyspace.strategy_options.keys().map(|option| get_factor(option)).min().flatten(), local_peer_count)
            }
            _ => (get_factor("replication_factor"), self.peers.len()),
        };
        !self.is_bootstrapping && replication_factor.is_some_and(|factor| factor > peer_count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_keyspace(strategy: Strategy, option: &str, factor: u32) -> KeyspaceDef {
        let strategy_options = [(option.into(), factor.to_string())].into();
        KeyspaceDef { name: "shop".into(), strategy, strategy_options, durable_writes: true, user_types: [].into() }
    }

    #[test]
    fn a_full_replica_needs_a_factor_of_at_least_the_node_count() {
        let create_peer = |host, datacenter| SystemRow::new([10, 0, 0, host], &[]).with("data_center", datacenter);
        let peer_rows = [
            create_peer(2, "east").with_element("tokens", "1", ""),
            create_peer(3, "west").with_element("tokens", "2", ""),
            create_peer(4, "east"),
        ];
        let ring = Ring::from_peers(&SystemRow::new("local", &[]).with("data_center", "east"), &peer_rows).unwrap();
        for (strategy, option, factor, expected) in [
            (Strategy::Simple, "replication_factor", 2, false),
            (Strategy::Simple, "replication_factor", 3, true),
            (Strategy::NetworkTopology, "east", 1, false),
            (Strategy::NetworkTopology, "east", 2, true),
            (Strategy::NetworkTopology, "west", 3, false),
        ] {
            assert_eq!(ring.is_full_replica(&create_keyspace(strategy, option, factor)), expected, "{option} {factor}");
        }
    }

    #[test]
    fn the_own_token_in_location_info_is_not_a_peer() {
        let ring_row = SystemRow::new("Ring", &[]).with("a", [10, 0, 0, 1]).with("b", [10, 0, 0, 2]);
        let ring = Ring::from_location_info(&[SystemRow::new("L", &[]).with("Token", "a"), ring_row]).unwrap();
        assert_eq!(ring.peers, [([10, 0, 0, 2].into(), None)].into());
    }
}
