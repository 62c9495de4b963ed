//! Consistency levels on one node, which is one replica of each keyspace that wants any here.

use super::keyspace_rules::{replicas_in, replication_factor};
use super::{DbError, Node, Result};
use crate::bail_invalid;
use crate::model::consistency::Consistency;
use crate::model::schema::{ColumnFamilyDef, KeyspaceDef, Strategy};

impl Consistency {
    pub(super) fn check_read(self, keyspace: &KeyspaceDef, node: &Node) -> Result<()> {
        match self {
            Self::Any => bail_invalid!("consistency level ANY is only for writes"),
            Self::EachQuorum => bail_invalid!("consistency level EACH_QUORUM is only for writes"),
            _ => self.check_available(keyspace, node),
        }
    }

    pub(super) fn check_write(self, keyspace: &KeyspaceDef, node: &Node) -> Result<()> {
        if self.is_serial() {
            bail_invalid!("a serial consistency level is only for reads and for the condition of cas");
        }
        self.check_available(keyspace, node)
    }

    pub(super) fn check_counter_write(self, family: &ColumnFamilyDef) -> Result<()> {
        match self {
            Self::Any => {
                bail_invalid!("consistency level ANY is not supported for counter columnfamily {}", family.name)
            }
            Self::One | Self::LocalOne => Ok(()),
            _ if family.replicate_on_write => Ok(()),
            _ => {
                bail_invalid!("a consistency level above ONE needs replicate_on_write on columnfamily {}", family.name)
            }
        }
    }

    pub(super) fn check_available(self, keyspace: &KeyspaceDef, node: &Node) -> Result<()> {
        if node.skip_replica_check || self == Self::Any {
            return Ok(());
        }
        let required = self.count_required_replicas(keyspace, node);
        let alive = replicas_in(keyspace, &node.datacenter).min(1);
        if alive >= required.max(1) { Ok(()) } else { Err(DbError::Unavailable { level: self, required, alive }) }
    }

    /// The number of replicas that must respond at this level.
    pub fn count_required_replicas(self, keyspace: &KeyspaceDef, node: &Node) -> i32 {
        let (local, all) = (|| replicas_in(keyspace, &node.datacenter), || replication_factor(keyspace));
        let quorum = |replicas: i32| replicas / 2 + 1;
        match self {
            Self::Any | Self::One | Self::LocalOne => 1,
            Self::Two => 2,
            Self::Three => 3,
            Self::LocalQuorum | Self::LocalSerial => quorum(local()),
            Self::EachQuorum if keyspace.strategy == Strategy::NetworkTopology => keyspace
                .strategy_options
                .keys()
                .fold(0, |sum, datacenter| quorum(replicas_in(keyspace, datacenter)).saturating_add(sum)),
            Self::Quorum | Self::EachQuorum | Self::Serial => quorum(all()),
            Self::All => all(),
        }
    }
}
