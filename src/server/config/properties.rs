//! Java's system properties, which Cassandra takes as `-Dname=value`.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use anyhow::anyhow;

/// Each is taken out as it is used, so those without effect remain.
pub struct Properties(BTreeMap<String, String>);

impl Properties {
    /// Of two with one name, the later counts.
    pub fn new(definitions: &[String]) -> Self {
        let pairs = definitions.iter().map(|definition| definition.split_once('=').unwrap_or((definition, "")));
        Self(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }

    pub fn take<T: FromStr<Err: Display>>(&mut self, name: &str) -> anyhow::Result<Option<T>> {
        self.0.remove(name).map(|value| value.parse().map_err(|cause| anyhow!("-D{name}: {cause}"))).transpose()
    }

    /// Only names, because a value can be a password.
    pub fn remaining(&self) -> impl Iterator<Item = String> {
        self.0.keys().map(|name| format!("-D{name}"))
    }
}
