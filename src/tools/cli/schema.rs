//! The statements that change the schema.

use anyhow::{Context, Result, bail, ensure};

use super::attributes::{self, AttributeMap};
use super::family::bytes;
use super::keyspace::{find_keyspace, new_definition, require_keyspace};
use super::output::say;
use super::shell::Shell;
use super::statement::{Definition, Setting, Term};
use crate::client::{Call, calls};
use crate::db::Node;
use crate::model::schema::Strategy;
use crate::protocol::thrift::generated::KsDef;

const FACTOR: &str = "replication_factor";
pub const KEYSPACE_ATTRIBUTES: [&str; 4] = ["placement_strategy", "strategy_options", "durable_writes", FACTOR];

impl Shell {
    /// Prints the new version of the schema.
    fn change_schema(&mut self, call: impl Call<Output = String>) -> Result<()> {
        self.keyspaces.forget_families();
        let version = self.server.get()?.send(call)?;
        say!(self.out, "{version}");
        Ok(())
    }

    pub fn create_keyspace(&mut self, Definition { name, attributes }: Definition) -> Result<()> {
        let def = self.with_attributes(KsDef::new(name, String::new(), None, None, Vec::new(), true), attributes)?;
        self.change_schema(calls::system_add_keyspace(&def))
    }

    pub fn update_keyspace(&mut self, Definition { name, attributes }: Definition) -> Result<()> {
        let present = KsDef { cf_defs: Vec::new(), ..require_keyspace(self.server.get()?, &name)? };
        let def = self.with_attributes(present, attributes)?;
        self.change_schema(calls::system_update_keyspace(&def))
    }

    fn with_attributes(&mut self, mut def: KsDef, attributes: Vec<(String, Setting)>) -> Result<KsDef> {
        let (mut factor, mut given_options) = (None::<i32>, None);
        for (name, setting) in attributes {
            match name.as_str() {
                "placement_strategy" => def.strategy_class = setting.text().context(name)?,
                "strategy_options" => given_options = Some(setting.options().context(name)?),
                "durable_writes" => def.durable_writes = Some(setting.flag().context(name)?),
                FACTOR => factor = Some(setting.parse("a whole number").context(name)?),
                _ => bail!("A keyspace has no attribute '{name:.50}'. Available: {}.", KEYSPACE_ATTRIBUTES.join(", ")),
            }
        }
        let has_given_options = given_options.is_some();
        let mut options: AttributeMap = given_options.or(def.strategy_options).unwrap_or_default();
        if def.strategy_class.is_empty() {
            // A plain factor is how scripts for 0.7 ask for its default.
            let is_simple = factor.is_some() || options.contains_key(FACTOR);
            def.strategy_class = if is_simple { Strategy::Simple } else { Strategy::NetworkTopology }.class_name();
        }
        let has_datacenters = def.strategy_class.rsplit('.').next() == Some(&Strategy::NetworkTopology.simple_name());
        if options.is_empty() {
            options.insert(if has_datacenters { self.local_datacenter()? } else { FACTOR.into() }, "1".into());
        }
        match factor {
            Some(factor) if !has_datacenters => _ = options.insert(FACTOR.into(), factor.to_string()),
            // 0.7 wanted the sum of the options as well.
            Some(factor) if !has_given_options => {
                ensure!(options.len() == 1, "The keyspace is in several data centres, so give strategy_options.");
                options.values_mut().for_each(|replicas| *replicas = factor.to_string());
            }
            _ => {}
        }
        def.replication_factor = options.get(FACTOR).and_then(|factor| factor.parse().ok()).or(factor);
        def.strategy_options = Some(options);
        Ok(def)
    }

    /// The stock shell always says `datacenter1`, which leaves no replica on a server that is elsewhere.
    fn local_datacenter(&mut self) -> Result<String> {
        let ring = self.server.get()?.send(calls::describe_local_ring("system_traces"));
        let mut nodes = ring.into_iter().flatten().flat_map(|range| range.endpoint_details.unwrap_or_default());
        Ok(nodes.find_map(|node| node.datacenter).unwrap_or_else(|| Node::default().datacenter))
    }

    pub fn drop_keyspace(&mut self, name: &str) -> Result<()> {
        // Many schema scripts start by dropping what they create. A new server never has it.
        if self.is_inside_server() && find_keyspace(self.server.get()?, name)?.is_none() {
            return Ok(());
        }
        let name = require_keyspace(self.server.get()?, name)?.name;
        self.change_schema(calls::system_drop_keyspace(&name))?;
        if self.keyspaces.current().is_ok_and(|current| current == name) {
            self.keyspaces.leave();
        }
        Ok(())
    }

    pub fn create_family(&mut self, Definition { name, attributes }: Definition) -> Result<()> {
        self.server.get()?;
        let mut def = new_definition(self.keyspaces.current()?, &name);
        attributes::apply(&mut def, attributes)?;
        self.change_schema(calls::system_add_column_family(&def))
    }

    pub fn update_family(&mut self, Definition { name, attributes }: Definition) -> Result<()> {
        let mut def = self.keyspaces.definition(self.server.get()?, &name)?;
        attributes::apply(&mut def, attributes)?;
        self.change_schema(calls::system_update_column_family(&def))
    }

    pub fn drop_family(&mut self, name: &str) -> Result<()> {
        if self.is_inside_server() && self.keyspaces.find_definition(self.server.get()?, name)?.is_none() {
            return Ok(());
        }
        self.keyspaces.forget_families();
        let name = self.keyspaces.family(self.server.get()?, name)?.name.clone();
        self.change_schema(calls::system_drop_column_family(&name))
    }

    pub fn drop_index(&mut self, family: &str, column: &Term) -> Result<()> {
        let server = self.server.get()?;
        let mut def = self.keyspaces.definition(server, family)?;
        let comparator = &self.keyspaces.family(server, family)?.comparator;
        let name = bytes(column, comparator)?;
        let mut columns = def.column_metadata.iter_mut().flatten();
        let column = columns.find(|column| column.name == name && column.index_type.is_some());
        let column =
            column.with_context(|| format!("Column '{:.100}' does not have an index.", comparator.text(&name)))?;
        (column.index_type, column.index_name) = (None, None);
        self.change_schema(calls::system_update_column_family(&def))
    }
}
