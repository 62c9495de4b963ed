//! Reads a server's schema, and makes the same on the target.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::chunk::full_name;
use super::create::{create, create_user_type};
use super::filter::Filter;
use super::server::Server;
use super::system_tables::SystemTables;
use super::target::Target;
use crate::cassandra_files::node::{Node, SYSTEM_KEYSPACES, UnsupportedDefinition};
use crate::client::calls;
use crate::db::check_family_definition;
use crate::logging::WithSteps;
use crate::model::layout::Layout;
use crate::model::schema::{ColumnFamilyDef, KeyspaceDef, OptionMap, Strategy};
use crate::model::table_options::TABLE_OPTIONS;
use crate::model::types::Type;
use crate::protocol::thrift::definitions::from_cf_def;
use crate::protocol::thrift::generated::{CfDef, KsDef};

const REPLICATION_FACTOR: &str = "replication_factor";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Keyspace {
    pub name: String,
    strategy_class: String,
    strategy_options: OptionMap,
    durable_writes: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    user_types: Vec<Type>,
}

#[derive(Default)]
pub struct Schema {
    pub keyspaces: Vec<Keyspace>,
    pub families: Vec<Arc<ColumnFamilyDef>>,
    /// The definitions that cannot be copied. A keyspace among them is in `keyspaces` too.
    unsupported: Vec<UnsupportedDefinition>,
    /// Those of [`Node::warnings`].
    warnings: Vec<String>,
}

impl Schema {
    pub fn describe(server: &mut Server) -> anyhow::Result<Self> {
        let Some(mut system_tables) = SystemTables::open(server)? else {
            return Ok(Self::from_descriptions(server.send(None, calls::describe_keyspaces())?));
        };
        let mut node = system_tables.read_definitions()?;
        if system_tables.major_version == 1 {
            add_thrift_options(&mut node, &Self::from_descriptions(server.send(None, calls::describe_keyspaces())?));
        }
        Ok(Self::from_node(&node))
    }

    pub fn from_node(node: &Node) -> Self {
        let convert_keyspace = |definition: &KeyspaceDef| Keyspace {
            name: definition.name.clone(),
            strategy_class: definition.strategy.class_name(),
            strategy_options: definition.strategy_options.clone(),
            durable_writes: definition.durable_writes,
            user_types: definition.user_types.values().cloned().collect(),
        };
        let mut schema = Self {
            keyspaces: node.keyspaces.iter().map(convert_keyspace).collect(),
            families: Vec::new(),
            unsupported: node.unsupported.clone(),
            warnings: node.warnings.clone(),
        };
        schema.add_families(node.tables.iter().map(|table| table.definition.clone()).collect());
        schema
    }

    fn from_descriptions(keyspaces: Vec<KsDef>) -> Self {
        let (mut schema, mut families) = (Self::default(), Vec::new());
        for mut keyspace in keyspaces.into_iter().filter(|keyspace| !SYSTEM_KEYSPACES.contains(&&*keyspace.name)) {
            for description in std::mem::take(&mut keyspace.cf_defs) {
                let name_only = ColumnFamilyDef::new(&keyspace.name, &description.name);
                match from_cf_def(modern_family(description)) {
                    Ok(family) => families.push(family),
                    Err(cause) => {
                        schema.unsupported.push(UnsupportedDefinition::for_table(&name_only, vec![cause.to_string()]));
                    }
                }
            }
            schema.keyspaces.push(modern_keyspace(keyspace));
        }
        schema.add_families(families);
        schema
    }

    /// Adds a family that the target would reject to `unsupported` instead.
    fn add_families(&mut self, mut families: Vec<ColumnFamilyDef>) {
        families.sort_by_cached_key(full_name);
        for family in families {
            match check_family_definition(&family) {
                Ok(()) => self.families.push(Arc::new(family)),
                Err(cause) => self.unsupported.push(UnsupportedDefinition::for_table(&family, vec![cause.to_string()])),
            }
        }
    }

    /// Accepts any replication strategy in a keyspace that `target` has, because that keyspace is not created.
    pub fn accept_existing_keyspaces(&mut self, target: &mut Target) -> anyhow::Result<()> {
        let existing = target.server.send(None, calls::describe_keyspaces())?;
        self.unsupported.retain(|definition| {
            definition.name.is_some() || !existing.iter().any(|keyspace| keyspace.name == definition.keyspace)
        });
        Ok(())
    }

    /// Keeps what `filter` selects, and logs the warnings about it. Fails if any of it cannot be copied.
    pub fn select(mut self, filter: &Filter) -> anyhow::Result<Self> {
        let keyspace_names = self.keyspaces.iter().map(|keyspace| keyspace.name.clone());
        let family_names = self.families.iter().map(|family| full_name(family));
        let unsupported_names = self.unsupported.iter().map(UnsupportedDefinition::get_qualified_name);
        filter.check(&keyspace_names.chain(family_names).chain(unsupported_names).collect())?;
        self.keyspaces.retain(|keyspace| filter.wants(&keyspace.name, None));
        self.families.retain(|family| filter.wants(&family.keyspace, Some(&family.name)));
        self.unsupported.retain(|definition| filter.wants(&definition.keyspace, definition.name.as_deref()));
        if !self.unsupported.is_empty() {
            let names: Vec<_> = self.unsupported.iter().map(UnsupportedDefinition::get_qualified_name).collect();
            let problem = format!(
                "ilion cannot represent the definitions below, and nothing was written. To copy the rest, pass --skip {}",
                names.join(" --skip ")
            );
            return Err(WithSteps { problem, steps: self.unsupported.iter().map(ToString::to_string).collect() }.into());
        }
        for warning in std::mem::take(&mut self.warnings) {
            let table_name = warning.strip_prefix("table ").and_then(|text| text.split_once(':')?.0.split_once('.'));
            if table_name.is_none_or(|(keyspace, name)| filter.wants(keyspace, Some(name))) {
                log::warn!("{warning}");
            }
        }
        Ok(self)
    }

    /// The target's definitions of those families that it has, by full name. Fails if one is different.
    pub fn find_on(&self, target: &mut Target, merge: bool) -> anyhow::Result<BTreeMap<String, Arc<ColumnFamilyDef>>> {
        let theirs = Self::describe(&mut target.server)?.families;
        let mut theirs: BTreeMap<_, _> = theirs.into_iter().map(|family| (full_name(&family), family)).collect();
        let mut existing = BTreeMap::new();
        for ours in &self.families {
            let Some((name, theirs)) = theirs.remove_entry(&full_name(ours)) else { continue };
            ensure!(
                layout(ours) == layout(&theirs),
                "{name} exists on the target with another column type or comparator, or differs in having counters. \
                 Drop it there, or pass --skip {name}"
            );
            ensure!(
                merge || rules(ours) == rules(&theirs),
                "{name} exists on the target with other validators or indexes, or other names in CQL. Drop it there, \
                 or pass --merge to keep its definition"
            );
            existing.insert(name, theirs);
        }
        Ok(existing)
    }

    /// Creates what the target lacks.
    pub fn create_on(&self, Target { server, .. }: &mut Target) -> anyhow::Result<()> {
        let theirs = Self::describe(server)?;
        let is_new = |ours: &&Keyspace| !theirs.keyspaces.iter().any(|theirs| theirs.name == ours.name);
        for Keyspace { name, strategy_class, strategy_options, durable_writes, .. } in
            self.keyspaces.iter().filter(is_new).cloned()
        {
            let def = KsDef::new(name, strategy_class, strategy_options, None, Vec::new(), durable_writes);
            let created = server.send(None, calls::system_add_keyspace(&def));
            created.with_context(|| format!("creating keyspace {}", def.name))?;
        }

        for data_type in self.keyspaces.iter().flat_map(|keyspace| &keyspace.user_types) {
            if let Type::User(user_type) = data_type {
                create_user_type(server, user_type).with_context(|| format!("creating type {}", user_type.name))?;
            }
        }

        let present: BTreeSet<_> = theirs.families.iter().map(|family| full_name(family)).collect();
        let columns = theirs.families.iter().flat_map(|family| family.get_indexed_columns());
        let mut index_names: BTreeSet<_> = columns.filter_map(|column| column.index_name.clone()).collect();
        for family in self.families.iter().filter(|family| !present.contains(&full_name(family))) {
            let mut def = ColumnFamilyDef::clone(family);
            // Old releases let indexes share a name. One without a name gets a free one.
            for column in def.get_indexed_columns_mut() {
                if let Some(name) = column.index_name.take_if(|name| !index_names.insert(name.clone())) {
                    log::warn!(
                        "table {}: index {name} gets a default name, because its name is in use",
                        full_name(family)
                    );
                }
            }
            create(server, &def).with_context(|| format!("creating {}", full_name(family)))?;
        }
        Ok(())
    }
}

/// ilion passes for 1.2, but keeps the options of older releases too, which its system tables lack.
fn add_thrift_options(node: &mut Node, described: &Schema) {
    let described: BTreeMap<_, _> = described.families.iter().map(|family| (full_name(family), family)).collect();
    for table in &mut node.tables {
        let Some(family) = described.get(&full_name(&table.definition)) else { continue };
        for option in TABLE_OPTIONS.iter().filter(|option| option.thrift_id.is_some() && option.system_column.is_none())
        {
            if let Some(value) = option.get_value(family) {
                option.set_value(&mut table.definition, value);
            }
        }
    }
}

/// What decides the meaning and order of a family's names.
fn layout(family: &ColumnFamilyDef) -> impl PartialEq {
    (&family.comparator, &family.subcomparator, family.storage, family.is_counter())
}

/// What decides which values a family takes, and how they are found.
fn rules(family: &ColumnFamilyDef) -> impl PartialEq {
    let columns = family.columns.iter().chain(&family.indexed_key_columns);
    let columns =
        columns.map(|column| (&column.name, (&column.validator, column.get_indexed_part(), column.is_static)));
    let names: Vec<_> = Layout::from_definition(family).columns.into_iter().map(|column| column.name).collect();
    (&family.key_validator, &family.default_validator, columns.collect::<BTreeMap<_, _>>(), names)
}

/// 0.7 has the replication factor in a field, and 0.8 has it as an option of every strategy.
fn modern_keyspace(def: KsDef) -> Keyspace {
    let mut strategy_options = def.strategy_options.unwrap_or_default();
    if def.strategy_class == Strategy::NetworkTopology.class_name() {
        strategy_options.remove(REPLICATION_FACTOR);
    } else if let Some(factor) = def.replication_factor {
        strategy_options.entry(REPLICATION_FACTOR.into()).or_insert_with(|| factor.to_string());
    }
    let durable_writes = def.durable_writes.unwrap_or(true);
    Keyspace {
        name: def.name,
        strategy_class: def.strategy_class,
        strategy_options,
        durable_writes,
        user_types: Vec::new(),
    }
}

/// Drops what old releases store and ignore, and 1.2 refuses.
fn modern_family(mut def: CfDef) -> CfDef {
    for trigger in def.triggers.take().into_iter().flatten() {
        log::warn!("ilion does not support triggers, so {:?} is left out of {:?}", trigger.name, def.name);
    }
    def.bloom_filter_fp_chance.take_if(|chance| chance.0 == 0.0);
    def.subcomparator_type.take_if(|_| def.column_type.as_deref() != Some("Super"));
    for column in def.column_metadata.iter_mut().flatten() {
        column.index_name.take_if(|name| name.is_empty() || column.index_type.is_none());
    }
    def
}
