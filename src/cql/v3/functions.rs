//! CQL 3's functions.

use std::sync::{Arc, LazyLock};

use super::expression::Bytes;
use super::restrictions::row_key;
use crate::bail_invalid;
use crate::cql::{Release, type_names};
use crate::db::{DbError, Result, Session};
use crate::model::layout::{ColumnKind, Layout};
use crate::model::ordered::padded;
use crate::model::partitioner::Partitioner;
use crate::model::time_uuid;
use crate::model::types::{EPOCH_DAY, MILLIS_PER_DAY, Type, parse_json_members};

#[derive(Debug, Clone)]
pub enum Function {
    Now,
    RandomUuid,
    MinTimeUuid,
    MaxTimeUuid,
    /// From a `timeuuid`, a `timestamp` or a `date`, to a `date` or to milliseconds.
    ConvertTime {
        source: Type,
        is_to_date: bool,
    },
    FromJson(Type),
    /// Returns the JSON of one column, from an object of a table's columns.
    GetJsonMember(Arc<Layout>, ColumnKind),
    Token {
        is_composite: bool,
    },
    /// To or from a blob.
    Reinterpret(Type),
}

/// From 2.2 a function's name has its keyspace, and is in lower case.
pub fn format_function_name(name: &str, release: Release) -> String {
    let is_qualified = release >= Release::V2_2 && !["ttl", "writetime"].contains(&name);
    if is_qualified { format!("system.{}", name.to_ascii_lowercase()) } else { name.into() }
}

impl Function {
    /// With the types of its parameters and of its result.
    pub fn named(name: &str, table: &Layout, partitioner: Partitioner) -> Result<(Self, Vec<Type>, Type)> {
        let convertible =
            |name: Option<&str>| type_names::named(name?).filter(|data_type| **data_type != Type::Bytes).cloned();
        let millis_of_uuid = Self::ConvertTime { source: Type::TimeUuid, is_to_date: false };
        Ok(match name.to_ascii_lowercase().as_str() {
            "now" => (Self::Now, vec![], Type::TimeUuid),
            "uuid" => (Self::RandomUuid, vec![], Type::Uuid),
            "mintimeuuid" => (Self::MinTimeUuid, vec![Type::Date], Type::TimeUuid),
            "maxtimeuuid" => (Self::MaxTimeUuid, vec![Type::Date], Type::TimeUuid),
            "dateof" => (millis_of_uuid, vec![Type::TimeUuid], Type::Date),
            "unixtimestampof" => (millis_of_uuid, vec![Type::TimeUuid], Type::Long),
            "token" => {
                let key = table.key().iter().map(|column| column.data_type.clone()).collect();
                (Self::Token { is_composite: table.has_composite_key }, key, partitioner.token_type())
            }
            name if let Some(data_type) = convertible(name.strip_suffix("asblob")) => {
                (Self::Reinterpret(Type::Bytes), vec![data_type], Type::Bytes)
            }
            name if let Some(data_type) = convertible(name.strip_prefix("blobas")) => {
                (Self::Reinterpret(data_type.clone()), vec![Type::Bytes], data_type)
            }
            _ => bail_invalid!("Unknown function '{name:.100}'"),
        })
    }

    /// The result's type, if `name` is `toDate`, `toTimestamp` or `toUnixTimestamp`.
    pub fn get_time_conversion_type(name: &str) -> Option<Type> {
        let all = [("todate", Type::SimpleDate), ("totimestamp", Type::Date), ("tounixtimestamp", Type::Long)];
        all.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, result)| result)
    }

    pub fn call<'a>(&self, session: &Session, mut arguments: Vec<Bytes<'a>>) -> Result<Option<Bytes<'a>>> {
        static NODE: LazyLock<u64> = LazyLock::new(|| fastrand::u64(..));
        let micros = |millis: &[u8]| i64::from_be_bytes(padded(millis)).saturating_mul(1000);
        let result = match (self, &arguments[..]) {
            (Self::Token { is_composite }, parts) => {
                session.db().partitioner.token_value(&row_key(*is_composite, parts.iter().map(|part| &**part))?)
            }
            (Self::Reinterpret(data_type), [bytes]) => {
                return data_type
                    .validate(bytes)
                    .map(|()| arguments.pop())
                    .or_else(|cause| bail_invalid!("this blob does not convert: {cause}"));
            }
            (Self::FromJson(data_type), [json]) => {
                let value = data_type.parse_json(&String::from_utf8_lossy(json)).map_err(DbError::Invalid)?;
                return Ok(value.map(Into::into));
            }
            (Self::GetJsonMember(table, kind), [json]) => {
                let json = String::from_utf8_lossy(json);
                let members =
                    parse_json_members(&json, &|name| table.column(name).is_some()).map_err(DbError::Invalid)?;
                return Ok(members.get(&table.get_column(*kind).name).map(|member| Vec::from(member.get()).into()));
            }
            (Self::Now, _) => time_uuid::numbered(session.unique_client_micros(), *NODE).into(),
            (Self::RandomUuid, _) => uuid::Uuid::new_v4().into(),
            (_, [empty]) if empty.is_empty() => return Ok(None),
            (Self::MinTimeUuid, [millis]) => time_uuid::least(micros(millis)).into(),
            (Self::MaxTimeUuid, [millis]) => time_uuid::greatest(micros(millis).saturating_add(999)).into(),
            (Self::ConvertTime { source, is_to_date }, [time]) => {
                let millis = match source {
                    Type::TimeUuid => time_uuid::micros(&padded(time)).div_euclid(1000),
                    Type::SimpleDate => (i64::from(u32::from_be_bytes(padded(time))) - EPOCH_DAY) * MILLIS_PER_DAY,
                    _ => i64::from_be_bytes(padded(time)),
                };
                match u32::try_from(millis / MILLIS_PER_DAY + EPOCH_DAY) {
                    _ if !is_to_date => millis.to_be_bytes().into(),
                    Ok(day) => day.to_be_bytes().into(),
                    Err(_) => bail_invalid!("the timestamp {millis} is outside the range of date"),
                }
            }
            _ => unreachable!("the planner counts the arguments"),
        };
        Ok(Some(result.into()))
    }
}
