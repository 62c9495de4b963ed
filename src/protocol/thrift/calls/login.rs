//! The `login` call.

use super::{Context, Handled, only_struct};
use crate::protocol::thrift::Reply;
use crate::protocol::thrift::failure::Outcome;
use crate::protocol::thrift::generated::AuthenticationRequest;
use crate::protocol::thrift::wire::Reader;
use crate::protocol::{Cost, check_login_size};

/// Returns the user and the password.
fn read_credentials(r: &mut Reader<'_>) -> Outcome<[Option<String>; 2]> {
    check_login_size(r.remaining().len())?;
    let AuthenticationRequest { mut credentials } = only_struct(r)?;
    Ok(["username", "password"].map(|key| credentials.remove(key)))
}

pub fn get_cost(context: &Context, mut r: Reader<'_>) -> Option<Cost> {
    let [user, password] = read_credentials(&mut r).ok()?;
    Some(Cost::for_login(context.session.db(), &user?, &password?))
}

pub fn log_in(context: &mut Context, r: &mut Reader<'_>, _: &mut Reply) -> Handled {
    let [user, password] = read_credentials(r)?;
    context.session.login(user.as_deref(), password.as_deref())?;
    Ok(None)
}
