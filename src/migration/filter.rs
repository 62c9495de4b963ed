//! Which keyspaces and families to move.

use std::collections::BTreeSet;

use anyhow::bail;

use super::users::USERS_KEYSPACE;

#[derive(Debug, Default, clap::Args)]
pub struct Filter {
    /// Only this keyspace or family. Repeat it, or separate names with commas. system_auth stands for the users
    #[arg(long, value_name = "KEYSPACE[.FAMILY]", value_delimiter = ',', alias = "keyspace")]
    only: Vec<String>,
    /// Leave out this keyspace or family
    #[arg(long, value_name = "KEYSPACE[.FAMILY]", value_delimiter = ',')]
    skip: Vec<String>,
}

impl Filter {
    /// A misspelt name must not pass for a filter that matches nothing.
    pub fn check(&self, known: &BTreeSet<String>) -> anyhow::Result<()> {
        match self.only.iter().chain(&self.skip).find(|name| !known.contains(*name) && *name != USERS_KEYSPACE) {
            Some(name) => bail!("the source has no keyspace or family {name}; names are case-sensitive"),
            None => Ok(()),
        }
    }

    pub fn selects_users(&self) -> bool {
        self.wants(USERS_KEYSPACE, None)
    }

    /// Whether it wants a family, or with `None` the definition of the keyspace.
    pub fn wants(&self, keyspace: &str, family: Option<&str>) -> bool {
        let covers = |name: &String| split(name) == (keyspace, family) || name == keyspace;
        let needs = |name: &String| covers(name) || family.is_none() && split(name).0 == keyspace;
        (self.only.is_empty() || self.only.iter().any(needs)) && !self.skip.iter().any(covers)
    }
}

fn split(name: &str) -> (&str, Option<&str>) {
    name.split_once('.').map_or((name, None), |(keyspace, family)| (keyspace, Some(family)))
}
