//! A file of statements.

use std::net::Ipv4Addr;
use std::ops::Range;

use super::syntax::{Tokens, line_at};
use super::{Caller, CqlStatement, Dialect, QueryOptions, Release, v2, v3};
use crate::db::{Consistency, DbError, Result, Session};

/// Calls `parse_statement` for each statement, and returns their offsets. An error comes with its statement's offset.
fn split_script(
    text: &str,
    parse_statement: impl Fn(&mut Tokens<'_>) -> Result<()>,
) -> std::result::Result<Vec<Range<usize>>, (usize, DbError)> {
    let (mut tokens, mut statements) = (Tokens::new(text), Vec::new());
    loop {
        while tokens.eat(";") {}
        let start = tokens.offset();
        if start == text.len() {
            return Ok(statements);
        }
        parse_statement(&mut tokens).map_err(|error| (start, error))?;
        statements.push(start..tokens.offset());
        if tokens.offset() < text.len() {
            tokens.expect(";").map_err(|error| (start, error))?;
        }
    }
}

/// The first statement of a script that a grammar does not accept. The greater of two is the better fit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ForeignStatement {
    pub line: usize,
    /// Whether it starts as one of the grammar's own statements does.
    pub is_recognized: bool,
}

/// Returns `None` if all statements are in `dialect`.
pub fn find_foreign_statement(dialect: Dialect, text: &str) -> Option<ForeignStatement> {
    let check_statement = |tokens: &mut Tokens<'_>| match dialect {
        Dialect::Two => v2::parse(tokens).and_then(|statement| v2::check_properties(&statement)),
        Dialect::Three => v3::parse(tokens).and_then(|statement| v3::check_properties(&statement)),
    };
    let (offset, _) = split_script(text, check_statement).err()?;
    let mut tokens = Tokens::new(&text[offset..]);
    let mut after_first_word = tokens.clone();
    after_first_word.advance();
    let _the_error_is_known = check_statement(&mut tokens);
    Some(ForeignStatement { line: line_at(text, offset), is_recognized: tokens.offset() > after_first_word.offset() })
}

/// Runs nothing unless all of it parses, and skips each `DROP` of something absent. An error names the line.
/// The writes are not yet durable.
pub async fn run_script(session: &mut Session, dialect: Dialect, text: &str) -> Result<()> {
    let parse_statement = |tokens: &mut Tokens<'_>| match dialect {
        Dialect::Two => v2::parse(tokens).map(drop),
        Dialect::Three => v3::parse(tokens).map(drop),
    };
    let statements = split_script(text, parse_statement).map_err(|(_, error)| error)?;

    let (address, reserve_reply_bytes) = ((Ipv4Addr::LOCALHOST, 0).into(), &mut |_| Ok(()));
    let mut caller =
        Caller { session, address, release: Release::default(), is_limited_to_1_2: false, reserve_reply_bytes };
    let options = QueryOptions { consistency: Consistency::One, ..QueryOptions::default() };
    for range in statements {
        let locate_error = |cause| DbError::Invalid(format!("line {}: {cause}", line_at(text, range.start)));
        let statement = CqlStatement::new(&caller, dialect, &text[range.clone()]).map_err(locate_error)?;
        if !statement.drops_absent_object(caller.session).map_err(locate_error)? {
            statement.execute(&mut caller, &options).await.map_err(locate_error)?;
        }
    }
    Ok(())
}
