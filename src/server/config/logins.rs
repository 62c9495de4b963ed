//! Turns Cassandra's authenticator and authorizer classes into the flags for logins.

use anyhow::{Context, anyhow, bail, ensure};
use clap::ValueEnum;

use super::Sources;
use crate::db::auth::PasswordMode;
use crate::model::simple_class_name;
use crate::server::Security;

const PACKAGE: &str = "org.apache.cassandra.auth.";

impl Sources<'_> {
    pub(super) fn logins(&mut self, security: &mut Security) -> anyhow::Result<()> {
        if !security.needs_login() {
            self.authenticator(security)?;
        }
        if security.passwd_file.is_some()
            && let Some(mode) = self.properties.take::<String>("passwd.mode")?
            && !self.given.has("passwd_mode")
        {
            security.passwd_mode = PasswordMode::from_str(&mode, true)
                .map_err(|_| anyhow!("-Dpasswd.mode must be PLAIN or MD5, not {mode:?}"))?;
        }
        if security.access_file.is_none() && !security.grants {
            self.authorizer(security)?;
        }
        ensure!(
            security.access_file.is_none() || security.passwd_file.is_some(),
            "rights need logins: set authenticator to SimpleAuthenticator, or give --passwd-file"
        );
        ensure!(security.users || !security.grants, "CassandraAuthorizer needs PasswordAuthenticator, or --users");
        Ok(())
    }

    fn authenticator(&mut self, security: &mut Security) -> anyhow::Result<()> {
        match self.file.authenticator.as_deref().map(|class| simple_class_name(class, PACKAGE)) {
            None => security.passwd_file = self.properties.take("passwd.properties")?,
            Some("AllowAllAuthenticator") => {}
            Some("SimpleAuthenticator") => {
                let missing =
                    "SimpleAuthenticator needs its users: give -Dpasswd.properties=FILE or --passwd-file FILE";
                security.passwd_file = Some(self.properties.take("passwd.properties")?.context(missing)?);
            }
            Some("PasswordAuthenticator") => security.users = true,
            Some(class) => bail!("unknown authenticator {class:?}; --passwd-file FILE requires logins in its place"),
        }
        Ok(())
    }

    fn authorizer(&mut self, security: &mut Security) -> anyhow::Result<()> {
        let classes: Vec<_> = [&self.file.authority, &self.file.authorizer].into_iter().flatten().collect();
        let access_file = |properties: &mut super::Properties| properties.take("access.properties");
        if classes.is_empty() {
            security.access_file = access_file(&mut self.properties)?;
        }
        // A file that has the setting under both names gets the stricter.
        for class in classes {
            match simple_class_name(class, PACKAGE) {
                "AllowAllAuthority" | "AllowAllAuthorizer" => {}
                "SimpleAuthority" | "SimpleAuthorizer" if security.access_file.is_some() => {}
                class @ ("SimpleAuthority" | "SimpleAuthorizer") => {
                    let missing =
                        format!("{class} needs its rights: give -Daccess.properties=FILE or --access-file FILE");
                    security.access_file = Some(access_file(&mut self.properties)?.context(missing)?);
                }
                "CassandraAuthorizer" => security.grants = true,
                class => bail!("unknown authorizer {class:?}; --access-file FILE limits rights in its place"),
            }
        }
        Ok(())
    }
}
