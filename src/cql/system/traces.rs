//! The traces that the session may see.

use uuid::Uuid;

use super::{Definition, Field, Filler, fields};
use crate::db::Result;
use crate::model::time_uuid;

pub(super) static TABLES: [Definition; 2] = [
    Definition {
        keyspace: "system_traces",
        ..Definition::new(
            "sessions",
            "session_id uuid PRIMARY KEY, coordinator inet, request text, started_at timestamp, \
             parameters map<text, text>, duration int",
            sessions,
        )
    },
    Definition {
        keyspace: "system_traces",
        ..Definition::new(
            "events",
            "session_id uuid, event_id timeuuid, source inet, thread text, activity text, source_elapsed int, \
             PRIMARY KEY (session_id, event_id)",
            events,
        )
    },
];

fn short(micros: i64) -> i32 {
    micros.try_into().unwrap_or(i32::MAX)
}

fn sessions(filler: &Filler<'_>) -> Result<()> {
    filler.session.traces()?.iter().filter(|trace| filler.wants(trace.id.as_bytes())).try_for_each(|trace| {
        filler.add(fields! {
            session_id: trace.id,
            coordinator: filler.address.ip(),
            request: trace.request.as_str(),
            started_at: trace.started_at / 1000,
            parameters: Field::Elements(trace.parameters.iter().map(|(name, value)| ((*name).into(), value.clone())).collect()),
            duration: short(trace.duration),
        })
    })
}

fn events(filler: &Filler<'_>) -> Result<()> {
    for trace in filler.session.traces()?.iter().filter(|trace| filler.wants(trace.id.as_bytes())) {
        for (number, event) in (0..).zip(&trace.events) {
            filler.add(fields! {
                session_id: trace.id,
                event_id: Uuid::from_bytes(time_uuid::numbered(trace.started_at + event.elapsed, number)),
                source: filler.address.ip(),
                thread: event.thread.as_str(),
                activity: event.activity.as_str(),
                source_elapsed: short(event.elapsed),
            })?;
        }
    }
    Ok(())
}
