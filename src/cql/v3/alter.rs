//! `ALTER TABLE`.

use super::ast::{Alteration, ColumnDeclaration};
use super::planner::{Clause, find_column};
use crate::cql::properties::{self, Named};
use crate::cql::type_names;
use crate::db::{Catalog, Result};
use crate::model::layout::{ColumnKind, Layout, TableColumn, TableKind};
use crate::model::schema::{ColumnDef, ColumnFamilyDef};
use crate::model::types::Type;
use crate::{bail_configuration, bail_invalid};

pub fn apply(catalog: &Catalog, def: &mut ColumnFamilyDef, alteration: &Alteration) -> Result<()> {
    let keyspace = def.keyspace.clone();
    let resolve = |data_type| catalog.resolve_user_types(&keyspace, data_type);
    match alteration {
        Alteration::Add(ColumnDeclaration { name, data_type, is_static }) => {
            add(def, name, &resolve(data_type)?, *is_static)?
        }
        Alteration::Retype(name, data_type) => retype(def, name, &resolve(data_type)?)?,
        Alteration::Rename(pairs) => pairs.iter().try_for_each(|(from, to)| rename(def, from, to))?,
        Alteration::With(all) => {
            all.iter().try_for_each(|(name, value)| properties::apply_to_table(def, Named(name, value)))?
        }
    }
    def.declare_collections();
    Ok(())
}

fn add(def: &mut ColumnFamilyDef, name: &str, data_type: &Type, is_static: bool) -> Result<()> {
    let table = Layout::from_definition(def);
    match table.table_kind {
        TableKind::Dense => bail_invalid!("a compact table with clustering columns takes no new column"),
        TableKind::StaticCompact if data_type.is_collection() => {
            bail_invalid!("a compact table does not take collections")
        }
        _ if table.column(name).is_some() => {
            bail_invalid!("Invalid column name {name} because it conflicts with an existing column")
        }
        _ => {}
    }
    // The name is text that the comparator reads, so that the column shows under it.
    let name = def
        .declared_comparator()
        .from_text(name)
        .or_else(|cause| -> Result<_> { bail_invalid!("invalid column name: {cause}") })?;
    def.columns.push(ColumnDef { is_static, ..ColumnDef::new(&name, data_type.clone()) });
    Ok(())
}

fn retype(def: &mut ColumnFamilyDef, name: &str, new: &Type) -> Result<()> {
    let table = Layout::from_definition(def);
    let old = find_column(&table, name, Clause::AlterTable)?;
    if !new.is_value_compatible_with(&old.data_type) {
        let [old, new] = [&old.data_type, new].map(type_names::name);
        bail_configuration!("{name} cannot change from {old} to {new}: the values that it holds would not fit");
    }
    fn part(data_type: &mut Type, index: usize, is_composite: bool) -> &mut Type {
        match (data_type, is_composite) {
            (Type::Composite(parts), true) => &mut parts[index],
            (whole, _) => whole,
        }
    }
    // `db` checks that the order of names stays.
    let slot = match (old.kind, &mut def.subcomparator) {
        (ColumnKind::PartitionKey(index), _) => part(&mut def.key_validator, index, true),
        (ColumnKind::Clustering(1), Some(inner)) => inner,
        (ColumnKind::Clustering(index), _) => part(&mut def.comparator, index, table.has_composite_names),
        (ColumnKind::Regular(_), _) => match def.columns.iter_mut().find(|column| column.name == old.declared_name) {
            Some(declared) => &mut declared.validator,
            None => &mut def.default_validator,
        },
    };
    *slot = if old.is_descending() { Type::Reversed(new.clone().into()) } else { new.clone() };
    Ok(())
}

fn rename(def: &mut ColumnFamilyDef, from: &str, to: &str) -> Result<()> {
    let table = Layout::from_definition(def);
    let kind = find_column(&table, from, Clause::AlterTable)?.kind;
    if table.column(to).is_some() {
        bail_invalid!(
            "Cannot rename column {from} in table {} to {to}; another column of that name already exist",
            table.name
        );
    }
    let renamed = |columns: &[TableColumn]| {
        columns.iter().map(|column| if column.kind == kind { to.to_owned() } else { column.name.clone() }).collect()
    };
    match kind {
        ColumnKind::PartitionKey(_) => def.set_key_aliases(renamed(table.key())),
        ColumnKind::Clustering(_) => def.aliases.clustering = renamed(table.clustering()),
        ColumnKind::Regular(_) if table.table_kind == TableKind::Dense => def.aliases.value = Some(to.into()),
        ColumnKind::Regular(_) => bail_invalid!("only a part of the PRIMARY KEY can be renamed, and {from} is not"),
    }
    Ok(())
}
