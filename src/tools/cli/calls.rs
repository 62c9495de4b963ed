//! The shell's connection, which reports errors as the stock shell does.

use anyhow::{Result, anyhow};

use crate::client::{Call, CallError, Client};

pub struct Connection(pub Client);

impl Connection {
    /// The error for a rejected call is the server's message alone.
    pub fn send<C: Call>(&mut self, call: C) -> Result<C::Output> {
        self.0.send(call).map_err(convert_error)
    }

    /// Returns `None` for a `NotFoundException`.
    pub fn send_lookup<C: Call>(&mut self, call: C) -> Result<Option<C::Output>> {
        match self.0.send(call) {
            Err(CallError::NotFound) => Ok(None),
            result => result.map(Some).map_err(convert_error),
        }
    }
}

fn convert_error(error: CallError) -> anyhow::Error {
    match error {
        CallError::Refused(message) => anyhow!(message),
        other => other.into(),
    }
}
