//! What a keyspace's definition may say.

use super::Result;
use crate::model::schema::{KeyspaceDef, OptionMap, Strategy};
use crate::model::{format_missing_class, simple_class_name};
use crate::{bail_configuration, bail_invalid};

const REPLICATION_FACTOR: &str = "replication_factor";
const MAX_NAME_BYTES: usize = 48;

/// A keyspace as a client of any generation defines it.
#[derive(Debug, Clone)]
pub struct KeyspaceRequest {
    pub name: String,
    pub strategy_class: String,
    pub strategy_options: OptionMap,
    /// The field that 0.7 has instead of the option.
    pub replication_factor: Option<i32>,
    pub durable_writes: bool,
}

impl KeyspaceRequest {
    pub fn simple(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            strategy_class: Strategy::Simple.simple_name(),
            strategy_options: OptionMap::new(),
            replication_factor: Some(1),
            durable_writes: true,
        }
    }

    /// `stored` is the definition that it replaces, if any.
    pub(super) fn check(self, stored: Option<&KeyspaceDef>) -> Result<KeyspaceDef> {
        let Self { name, strategy_class, mut strategy_options, replication_factor: field, durable_writes } = self;
        check_name("keyspace", &name)?;
        let simple_name = simple_class_name(&strategy_class, Strategy::PACKAGE);
        let strategy = match Strategy::ALL.into_iter().find(|known| known.simple_name() == simple_name) {
            None => {
                let message = format_missing_class("replication strategy", &strategy_class, Strategy::PACKAGE);
                bail_configuration!("{message}")
            }
            Some(Strategy::Local) => bail_configuration!("LocalStrategy is reserved for the system keyspace"),
            Some(strategy) => strategy,
        };

        if strategy == Strategy::NetworkTopology {
            if strategy_options.keys().any(|datacenter| datacenter.eq_ignore_ascii_case(REPLICATION_FACTOR)) {
                bail_configuration!(
                    "{REPLICATION_FACTOR} is an option of SimpleStrategy; NetworkTopologyStrategy takes data centres"
                );
            }
            strategy_options.values().try_for_each(|factor| check_factor(factor))?;
        } else {
            // A client that edits a described keyspace sends both forms, and one of them is stale.
            let stored = stored.map(|stored| replication_factor(stored).to_string());
            let option = strategy_options.get(REPLICATION_FACTOR);
            if let Some(field) = field.filter(|_| option.is_none() || option == stored.as_ref()) {
                strategy_options.insert(REPLICATION_FACTOR.into(), field.to_string());
            }
            match strategy_options.get(REPLICATION_FACTOR) {
                Some(factor) => check_factor(factor)?,
                None => bail_configuration!("{simple_name} needs the strategy option {REPLICATION_FACTOR}"),
            }
        }
        let user_types = stored.map(|stored| stored.user_types.clone()).unwrap_or_default();
        Ok(KeyspaceDef { name, strategy, strategy_options, durable_writes, user_types })
    }
}

fn check_factor(factor: &str) -> Result<()> {
    match factor.parse::<i32>() {
        Ok(0..) => Ok(()),
        _ => bail_configuration!("a replication factor must be a number that is not negative; found '{factor:.50}'"),
    }
}

pub(super) fn is_word(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

pub(super) fn check_name(object_kind: &str, name: &str) -> Result<()> {
    if !is_word(name) || name.len() > MAX_NAME_BYTES {
        bail_invalid!(
            "a {object_kind} name must be 1 to {MAX_NAME_BYTES} letters, digits or underscores; found \"{name:.100}\""
        );
    }
    Ok(())
}

/// How many replicas the keyspace wants, in all.
pub fn replication_factor(keyspace: &KeyspaceDef) -> i32 {
    match keyspace.strategy {
        Strategy::NetworkTopology => keyspace
            .strategy_options
            .keys()
            .fold(0, |sum, datacenter| replicas_in(keyspace, datacenter).saturating_add(sum)),
        _ => replicas_in(keyspace, ""),
    }
}

/// How many it wants in a data centre, which only `NetworkTopologyStrategy` tells apart.
pub(super) fn replicas_in(keyspace: &KeyspaceDef, datacenter: &str) -> i32 {
    let option = match keyspace.strategy {
        Strategy::Local => return 1,
        Strategy::NetworkTopology => datacenter,
        Strategy::Simple | Strategy::OldNetworkTopology => REPLICATION_FACTOR,
    };
    keyspace.strategy_options.get(option).and_then(|factor| factor.parse().ok()).unwrap_or(0)
}
