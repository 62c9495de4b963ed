//! `ALTER TYPE`.

use super::ast::TypeAlteration;
use crate::bail_invalid;
use crate::cql::type_names;
use crate::db::{Catalog, Result};
use crate::model::types::UserType;

pub fn alter_type(catalog: &Catalog, user_type: &mut UserType, alteration: &TypeAlteration) -> Result<()> {
    let require_field = |user_type: &UserType, name: &str| -> Result<usize> {
        let UserType { keyspace, name: type_name, .. } = user_type;
        user_type
            .find_field(name)
            .map_or_else(|| bail_invalid!("Unknown field {name:.100} in type {keyspace}.{type_name}"), Ok)
    };
    match alteration {
        TypeAlteration::Add(name, _) if user_type.find_field(name).is_some() => {
            let UserType { keyspace, name: type_name, .. } = user_type;
            bail_invalid!(
                "Cannot add new field {name} to type {keyspace}.{type_name}: a field of the same name already exists"
            )
        }
        TypeAlteration::Add(name, data_type) => {
            user_type.field_types.push(catalog.resolve_user_types(&user_type.keyspace, data_type)?);
            user_type.field_names.push(name.clone());
        }
        TypeAlteration::Retype(name, data_type) => {
            let index = require_field(user_type, name)?;
            let new_type = catalog.resolve_user_types(&user_type.keyspace, data_type)?.freeze();
            if !new_type.is_compatible_with(&user_type.field_types[index]) {
                let [old, new] = [&user_type.field_types[index], &new_type].map(type_names::name);
                bail_invalid!("field {name} cannot change from {old} to {new}: its values would not keep their order");
            }
            user_type.field_types[index] = new_type;
        }
        TypeAlteration::Rename(pairs) => {
            let indexes = pairs.iter().map(|(from, _)| require_field(user_type, from)).collect::<Result<Vec<_>>>()?;
            indexes.into_iter().zip(pairs).for_each(|(index, (_, to))| user_type.field_names[index].clone_from(to));
        }
    }
    Ok(())
}
