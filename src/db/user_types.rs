//! Changes to a keyspace's user types.
//!
//! A table, or another type, holds the whole definition of each type that it uses, so a change is made in all of them.

use std::sync::Arc;

use super::auth::Permission;
use super::{Catalog, ColumnFamily, DbError, Result, Session, family_rules};
use crate::bail_invalid;
use crate::model::types::{Type, UserType};

impl Catalog {
    /// Replaces each reference in `data_type` with its definition. One without a keyspace is in `keyspace`.
    pub fn resolve_user_types(&self, keyspace: &str, data_type: &Type) -> Result<Type> {
        let mut resolved = data_type.clone();
        resolved.replace_user_types(&|reference| -> Result<_> {
            if !reference.field_types.is_empty() {
                return Ok(None);
            }
            if !reference.keyspace.is_empty() && reference.keyspace != keyspace {
                bail_invalid!(
                    "keyspace {keyspace} cannot use the type {:.100} of keyspace {:.100}",
                    reference.name,
                    reference.keyspace
                );
            }
            let found = self.keyspaces.get(keyspace).and_then(|found| found.def.user_types.get(&reference.name));
            found.map_or_else(
                || bail_invalid!("Unknown type {keyspace}.{:.100}", reference.name),
                |found| Ok(Some(found.clone())),
            )
        })?;
        Ok(resolved)
    }

    pub fn find_user_type(&self, keyspace: &str, name: &str) -> Option<&UserType> {
        if let Type::User(found) = self.keyspaces.get(keyspace)?.def.user_types.get(name)? { Some(found) } else { None }
    }

    /// Stores `user_type`, and rewrites the types and tables that use it.
    fn put_user_type(&mut self, user_type: UserType) -> Result<()> {
        let (keyspace, name, new_type) = (user_type.keyspace.clone(), user_type.name.clone(), check_fields(user_type)?);
        let replace = |other: &UserType| {
            Ok::<_, DbError>(((&other.keyspace, &other.name) == (&keyspace, &name)).then(|| new_type.clone()))
        };
        let mut changed = self.keyspace(&keyspace)?.clone();
        let user_types = &mut Arc::make_mut(&mut changed.def).user_types;
        user_types.insert(name.clone(), new_type.clone());
        for other_type in user_types.values_mut() {
            other_type.replace_user_types(&replace)?;
            // It is stored as text, which limits its size and nesting.
            other_type.to_string().parse::<Type>().map_err(DbError::Invalid)?;
        }
        let families: Vec<_> = changed.families.values().cloned().collect();
        self.keyspaces.insert(keyspace.clone(), changed);
        for family in families {
            let (mut def, mut indexes) = (family.def.clone(), family.indexes.clone());
            let index_types = indexes.iter_mut().map(|index| &mut index.validator);
            def.get_types_mut().chain(index_types).try_for_each(|data_type| data_type.replace_user_types(&replace))?;
            if def != family.def {
                let def = family_rules::check(def, Some(&family.def), self)?;
                self.put(ColumnFamily::new(def, family.table.clone(), indexes));
            }
        }
        Ok(())
    }
}

fn check_fields(user_type: UserType) -> Result<Type> {
    let mut seen_names = std::collections::HashSet::new();
    if let Some(name) = user_type.field_names.iter().find(|name| !seen_names.insert(*name)) {
        bail_invalid!("Duplicate field name {name:.100} in type {}", user_type.name);
    }
    for field_type in &user_type.field_types {
        if field_type.contains(|part| *part == Type::Counter) {
            bail_invalid!("the type {} cannot hold a counter", user_type.name);
        }
        if uses_type(field_type, &user_type.keyspace, &user_type.name) {
            bail_invalid!("the type {} cannot contain itself", user_type.name);
        }
    }
    Ok(user_type.into())
}

fn uses_type(data_type: &Type, keyspace: &str, name: &str) -> bool {
    matches!(data_type, Type::User(other) if other.keyspace == keyspace && other.name == name)
        || data_type.parameters().into_iter().any(|part| uses_type(part, keyspace, name))
}

impl Session {
    /// The types of `user_type`'s fields may be references.
    pub async fn create_user_type(&self, user_type: &UserType) -> Result<String> {
        let UserType { keyspace, name, .. } = user_type;
        self.check_keyspace_change(keyspace, Permission::Create)?;
        let create = |catalog: &mut Catalog| {
            if catalog.find_user_type(keyspace, name).is_some() {
                let why = format!("A user type of name {keyspace}.{name} already exists");
                return Err(DbError::AlreadyExists { why, subject: None });
            }
            let resolve = |field_type| catalog.resolve_user_types(keyspace, field_type);
            let field_types = user_type.field_types.iter().map(resolve).collect::<Result<_>>()?;
            catalog.put_user_type(UserType { field_types, ..user_type.clone() })
        };
        self.db.change_schema(create).await
    }

    /// `change` must keep the stored values valid and in order.
    pub async fn alter_user_type(
        &self,
        keyspace: &str,
        name: &str,
        change: &(dyn Fn(&Catalog, &mut UserType) -> Result<()> + Sync),
    ) -> Result<String> {
        self.check_keyspace_change(keyspace, Permission::Alter)?;
        let alter = |catalog: &mut Catalog| {
            let mut user_type = require_user_type(catalog, keyspace, name)?.clone();
            change(catalog, &mut user_type)?;
            catalog.put_user_type(user_type)
        };
        self.db.change_schema(alter).await
    }

    pub async fn drop_user_type(&self, keyspace: &str, name: &str) -> Result<String> {
        self.check_keyspace_change(keyspace, Permission::Drop)?;
        let remove = |catalog: &mut Catalog| {
            require_user_type(catalog, keyspace, name)?;
            let mut changed = catalog.keyspace(keyspace)?.clone();
            let user_types = &mut Arc::make_mut(&mut changed.def).user_types;
            user_types.remove(name);
            let is_use = |data_type: &Type| uses_type(data_type, keyspace, name);
            if let Some((other, _)) = user_types.iter().find(|(_, other_type)| is_use(other_type)) {
                bail_invalid!("Cannot drop user type {keyspace}.{name} as it is still used by user type {other}");
            }
            let has_use =
                |family: &&Arc<ColumnFamily>| family.layout.columns.iter().any(|column| is_use(&column.data_type));
            if let Some(family) = changed.families.values().find(has_use) {
                let table = &family.def.name;
                bail_invalid!(
                    "Cannot drop user type {keyspace}.{name} as it is still used by table {keyspace}.{table}"
                );
            }
            catalog.keyspaces.insert(keyspace.into(), changed);
            Ok(())
        };
        self.db.change_schema(remove).await
    }
}

fn require_user_type<'a>(catalog: &'a Catalog, keyspace: &str, name: &str) -> Result<&'a UserType> {
    let found = catalog.find_user_type(keyspace, name);
    found.map_or_else(|| bail_invalid!("No user type named {keyspace:.100}.{name:.100} exists."), Ok)
}
