//! Keeps the catalog on as many nodes as the data, which cannot be found without it.
//!
//! The first gateway may have met a cluster that was still forming, or one that has grown since.

use std::collections::BTreeMap;
use std::sync::Weak;
use std::time::Duration;

use scylla::cluster::ClusterState;
use scylla::cluster::metadata::Strategy as Replication;
use scylla::statement::{Consistency, Statement};

use super::batch_log;
use super::catalog::CatalogTable;
use super::failure::fault;
use super::query::run_query;
use super::table_mapping::replication;
use crate::model::schema::Strategy;
use crate::store::Result;

const MAX_REPLICAS_PER_DATACENTER: usize = 3;
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(60);

/// A number of replicas for each data centre.
type Factors = BTreeMap<String, usize>;

/// As many as the catalog can have.
pub(super) fn get_max_factors(state: &ClusterState) -> Factors {
    let mut factors = Factors::new();
    for datacenter in state.get_nodes_info().iter().filter_map(|node| node.datacenter.clone()) {
        let factor = factors.entry(datacenter).or_default();
        *factor = MAX_REPLICAS_PER_DATACENTER.min(*factor + 1);
    }
    factors
}

pub(super) fn in_cql(factors: &Factors) -> String {
    replication(Strategy::NetworkTopology, factors.iter().map(|(datacenter, factor)| (datacenter, factor.to_string())))
}

fn factor(replication: &Replication, datacenter: &str) -> usize {
    match replication {
        Replication::SimpleStrategy { replication_factor } => *replication_factor,
        Replication::NetworkTopologyStrategy { datacenter_repfactors } => {
            datacenter_repfactors.get(datacenter).copied().unwrap_or(0)
        }
        _ => 0,
    }
}

/// The catalog's factors with one more replica, if some data has more. With only one more, every
/// quorum of the new replicas meets every quorum of the old.
fn increment_factors(catalog: &Replication, data: &[&Replication], max_factors: Factors) -> Option<Factors> {
    // Any other strategy is an operator's choice.
    let Replication::NetworkTopologyStrategy { datacenter_repfactors } = catalog else { return None };
    let (short, _) = max_factors.into_iter().find(|(datacenter, max_factor)| {
        let has = factor(catalog, datacenter);
        has < *max_factor && data.iter().any(|data| has < factor(data, datacenter))
    })?;
    let mut factors = Factors::from_iter(datacenter_repfactors.clone());
    *factors.entry(short).or_default() += 1;
    Some(factors)
}

/// The cluster repairs what a read at ALL finds missing.
pub(super) async fn fill_replicas(CatalogTable { session, name, .. }: &CatalogTable) -> Result<()> {
    session.await_schema_agreement().await.map_err(fault)?;
    let mut read = Statement::new(format!("SELECT * FROM {name} WHERE id = 0"));
    read.set_consistency(Consistency::All);
    run_query(session, read, &()).await?;
    Ok(())
}

async fn alter(catalog: &CatalogTable, from: &Replication, to: &Factors) -> Result<()> {
    let (CatalogTable { session, keyspace, .. }, to) = (catalog, in_cql(to));
    if catalog.tables_in(keyspace).await?.iter().any(|table| !["catalog", batch_log::TABLE_NAME].contains(&&**table)) {
        return Err(fault(format_args!("{keyspace} also has a table that ilion did not make")));
    }
    // Another gateway may have been quicker.
    session.await_schema_agreement().await.map_err(fault)?;
    session.refresh_metadata().await.map_err(fault)?;
    if session.get_cluster_state().get_keyspace(keyspace).is_some_and(|now| now.strategy == *from) {
        run_query(session, format!("ALTER KEYSPACE \"{keyspace}\" WITH replication = {to}").into(), &()).await?;
        log::info!("the catalog's replication is now {to}");
    }
    Ok(())
}

/// Adds replicas and fills them, in turn. `filled` is the replication under which this gateway last did so.
async fn widen(catalog: &CatalogTable, filled: &mut Option<Replication>) -> Result<()> {
    loop {
        let state = catalog.session.get_cluster_state();
        let get_strategy = |keyspace: &str| Some(&state.get_keyspace(keyspace)?.strategy);
        // A new replica on a node that is down could cost the catalog its quorum.
        let is_whole = state.get_nodes_info().iter().all(|node| node.is_connected());
        let Some(current) = get_strategy(&catalog.keyspace).filter(|_| is_whole) else { return Ok(()) };
        if filled.as_ref() != Some(current) {
            fill_replicas(catalog).await?;
            *filled = Some(current.clone());
        }
        let data: Vec<_> = catalog.data_keyspaces().iter().filter_map(|keyspace| get_strategy(keyspace)).collect();
        let Some(wider) = increment_factors(current, &data, get_max_factors(&state)) else { return Ok(()) };
        alter(catalog, current, &wider).await?;
    }
}

/// Runs for as long as the catalog is open.
pub(super) async fn maintain_replication(catalog: Weak<CatalogTable>) {
    let (mut filled, mut pause) = (None, CHECK_INTERVAL);
    loop {
        tokio::time::sleep(pause).await;
        let Some(catalog) = catalog.upgrade() else { return };
        pause = match widen(&catalog, &mut filled).await {
            Ok(()) => CHECK_INTERVAL,
            Err(error) => {
                log::warn!("cannot keep the catalog on as many nodes as the data: {error}");
                MAX_RETRY_DELAY.min(2 * pause)
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn factors(east: usize, west: usize) -> Factors {
        [("east", east), ("west", west)].into_iter().filter(|(_, n)| *n > 0).map(|(name, n)| (name.into(), n)).collect()
    }

    fn by_datacenter(east: usize, west: usize) -> Replication {
        Replication::NetworkTopologyStrategy { datacenter_repfactors: factors(east, west).into_iter().collect() }
    }

    #[test]
    fn the_catalog_gains_one_replica_where_data_has_more_and_a_node_is_free() {
        let simple = Replication::SimpleStrategy { replication_factor: 5 };
        let next =
            |catalog, data: &Replication| increment_factors(&catalog, &[&by_datacenter(1, 0), data], factors(3, 2));
        assert_eq!(next(by_datacenter(1, 0), &by_datacenter(3, 3)), Some(factors(2, 0)));
        assert_eq!(next(by_datacenter(3, 0), &by_datacenter(5, 3)), Some(factors(3, 1)));
        assert_eq!(next(by_datacenter(3, 1), &simple), Some(factors(3, 2)));
        assert_eq!(next(by_datacenter(3, 2), &simple), None);
        // So an operator can take a data centre out of service.
        assert_eq!(next(by_datacenter(2, 0), &by_datacenter(2, 0)), None);
        assert_eq!(next(Replication::SimpleStrategy { replication_factor: 1 }, &simple), None);
    }
}
