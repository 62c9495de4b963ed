//! `ilion hash-password`: makes an entry for passwd.properties.

use std::io::{IsTerminal, stdin};

use anyhow::{anyhow, ensure};

use crate::db::auth::hash_password;

pub fn run() -> anyhow::Result<()> {
    let password = if stdin().is_terminal() {
        rpassword::prompt_password("Password: ")?
    } else {
        stdin().lines().next().transpose()?.unwrap_or_default()
    };
    ensure!(!password.is_empty(), "the password is empty");
    println!("{}", hash_password(&password).map_err(|cause| anyhow!(cause))?);
    Ok(())
}
