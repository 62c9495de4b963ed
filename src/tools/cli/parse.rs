//! The grammar: what any stock shell from 0.7 to 1.2 takes. No word is reserved.

use anyhow::{Context, Result, bail, ensure};

use super::statement::{CliStatement, Condition, Definition, Listing, Login, Path, Setting, Term};
use super::syntax::Input;
use crate::protocol::thrift::generated::IndexOperator;

/// The options of an index are a map in a map in a list, and may have brackets of their own.
const MAX_NESTING: usize = 4;
const KEYSPACE: &str = "a keyspace";
const FAMILY: &str = "a column family";

type Rule = fn(&mut Input) -> Result<CliStatement>;

/// Each statement by its first words. Of two that start alike, the longer comes first.
pub const RULES: &[(&str, Rule)] = &[
    ("assume", assume),
    ("connect", connect),
    ("consistencylevel as", |input| input.name("a consistency level").map(CliStatement::ConsistencyLevel)),
    ("count", |input| path(input).map(CliStatement::Count)),
    ("create column family", |input| definition(input, FAMILY).map(CliStatement::CreateFamily)),
    ("create keyspace", |input| definition(input, KEYSPACE).map(CliStatement::CreateKeyspace)),
    ("decr", |input| Ok(CliStatement::Decrement { path: path(input)?, by: amount(input)? })),
    ("del", |input| path(input).map(CliStatement::Delete)),
    ("describe cluster", |_| Ok(CliStatement::DescribeCluster)),
    ("describe keyspace", |input| last_name(input).map(CliStatement::Describe)),
    ("describe", |input| last_name(input).map(CliStatement::Describe)),
    ("drop column family", |input| input.name(FAMILY).map(CliStatement::DropFamily)),
    ("drop index on", drop_index),
    ("drop keyspace", |input| input.name(KEYSPACE).map(CliStatement::DropKeyspace)),
    ("exit", |_| Ok(CliStatement::Exit)),
    ("get", get),
    ("help", |input| Ok(CliStatement::Help(input.rest().into()))),
    ("incr", |input| Ok(CliStatement::Increment { path: path(input)?, by: amount(input)? })),
    ("list", list),
    ("quit", |_| Ok(CliStatement::Exit)),
    ("set trace probability", |_| bail!("The Thrift API has no call that sets the trace probability.")),
    ("set", set),
    ("show api version", |_| Ok(CliStatement::ShowApiVersion)),
    ("show cluster name", |_| Ok(CliStatement::ShowClusterName)),
    ("show keyspaces", |_| Ok(CliStatement::ShowKeyspaces)),
    ("show schema", |input| last_name(input).map(CliStatement::ShowSchema)),
    ("trace next query", |_| Ok(CliStatement::TraceNextQuery)),
    ("truncate", |input| input.name(FAMILY).map(CliStatement::Truncate)),
    ("update column family", |input| definition(input, FAMILY).map(CliStatement::UpdateFamily)),
    ("update keyspace", |input| definition(input, KEYSPACE).map(CliStatement::UpdateKeyspace)),
    ("use", |input| Ok(CliStatement::Use { keyspace: input.name(KEYSPACE)?, login: login(input)? })),
];

pub fn parse(text: &str) -> Result<CliStatement> {
    // The decoder puts this letter in place of bad bytes, and a comment may have those.
    ensure!(
        !text.contains([char::REPLACEMENT_CHARACTER, '\0']),
        "The statement is not valid text. Save the script as UTF-8, or as UTF-16 with a byte-order mark."
    );
    ensure!(text != "/*", "Syntax error: a comment is not closed");
    let input = &mut Input::new(text);
    if input.symbol("?") {
        return Ok(CliStatement::Help(input.rest().into()));
    }
    let Some((_, rule)) = RULES.iter().find(|(phrase, _)| input.keywords(phrase)) else {
        let start = text.split_whitespace().take(2).collect::<Vec<_>>().join(" ");
        bail!("Command not found: `{start:.40}`. Type 'help;' or '?' for help.")
    };
    let statement = rule(input)?;
    if input.is_at_end() { Ok(statement) } else { Err(input.expected("`;`")) }
}

/// Whether `text` starts as a statement of the shell does, and lacks CQL 3's keyspace property.
pub fn is_recognized(text: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    RULES.iter().any(|(phrase, _)| Input::new(text).keywords(phrase))
        && !words.any(|word| word.eq_ignore_ascii_case("replication"))
}

fn last_name(input: &mut Input) -> Result<Option<String>> {
    (!input.is_at_end()).then(|| input.name("a name")).transpose()
}

fn connect(input: &mut Input) -> Result<CliStatement> {
    let host = input.text("a host")?;
    input.require("/")?;
    Ok(CliStatement::Connect { host, port: input.number("a port")?, login: login(input)? })
}

fn login(input: &mut Input) -> Result<Option<Login>> {
    if input.is_at_end() {
        return Ok(None);
    }
    Ok(Some(Login { user: input.text("a user")?, password: input.text("a password in quotes")? }))
}

fn assume(input: &mut Input) -> Result<CliStatement> {
    let (family, part) = (input.name(FAMILY)?, input.name("keys, comparator, sub_comparator or validator")?);
    input.require("as")?;
    Ok(CliStatement::Assume { family, part, type_name: class(input, "a type")? })
}

fn drop_index(input: &mut Input) -> Result<CliStatement> {
    let family = input.name(FAMILY)?;
    input.require(".")?;
    Ok(CliStatement::DropIndex { family, column: term(input, "a column")? })
}

fn get(input: &mut Input) -> Result<CliStatement> {
    let mut search = *input;
    let family = search.name(FAMILY)?;
    if search.keywords("where") {
        *input = search;
        let mut conditions = vec![condition(input)?];
        while input.keywords("and") {
            conditions.push(condition(input)?);
        }
        return Ok(CliStatement::GetWhere { family, conditions, limit: limit(input)? });
    }
    let path = path(input)?;
    let shown_as = input.keywords("as").then(|| class(input, "a type")).transpose()?;
    Ok(CliStatement::Get { path, shown_as, limit: limit(input)? })
}

fn condition(input: &mut Input) -> Result<Condition> {
    const OPERATORS: [(&str, IndexOperator); 5] = [
        ("=", IndexOperator::EQ),
        (">=", IndexOperator::GTE),
        (">", IndexOperator::GT),
        ("<=", IndexOperator::LTE),
        ("<", IndexOperator::LT),
    ];
    let column = term(input, "a column")?;
    let found = OPERATORS.into_iter().find(|(symbol, _)| input.symbol(symbol));
    let (_, operator) = found.ok_or_else(|| input.expected("one of = > >= < <="))?;
    Ok(Condition { column, operator, value: term(input, "a value")? })
}

fn limit(input: &mut Input) -> Result<Option<i32>> {
    let limit = input.keywords("limit").then(|| input.number("a limit")).transpose()?;
    ensure!(limit.is_none_or(|limit| limit > 0), "A limit must be above zero.");
    Ok(limit)
}

fn list(input: &mut Input) -> Result<CliStatement> {
    let mut listing = Listing { family: input.name(FAMILY)?, ..Listing::default() };
    if input.symbol("[") && !input.symbol("]") {
        listing.start = bound(input, ":")?;
        listing.end = bound(input, "]")?;
    }
    listing.rows = limit(input)?;
    if input.keywords("columns") {
        listing.columns = Some(input.number("a number of columns")?);
        listing.reversed = input.keywords("reversed");
    }
    Ok(CliStatement::List(listing))
}

/// A key, if there is one, and the symbol after it.
fn bound(input: &mut Input, end: &str) -> Result<Option<Term>> {
    if input.symbol(end) {
        return Ok(None);
    }
    let key = term(input, "a key")?;
    input.require(end).map(|()| Some(key))
}

fn set(input: &mut Input) -> Result<CliStatement> {
    let path = path(input)?;
    input.require("=")?;
    let value = term(input, "a value")?;
    let ttl = input.keywords("with ttl").then(|| input.require("=").and_then(|()| input.number("seconds")));
    Ok(CliStatement::Set { path, value, ttl: ttl.transpose()? })
}

fn amount(input: &mut Input) -> Result<i64> {
    if input.keywords("by") { input.number("a whole number") } else { Ok(1) }
}

fn path(input: &mut Input) -> Result<Path> {
    let family = input.name(FAMILY)?;
    input.require("[")?;
    let mut path = Path { family, key: term(input, "a key")?, names: Vec::new() };
    input.require("]")?;
    while path.names.len() < 2 && input.symbol("[") {
        path.names.push(term(input, "a column")?);
        input.require("]")?;
    }
    Ok(path)
}

fn term(input: &mut Input, what: &str) -> Result<Term> {
    let text = input.text(what)?;
    if !input.symbol("(") {
        return Ok(Term::Literal(text));
    }
    let mut argument = String::new();
    if !input.symbol(")") {
        argument = input.text("an argument")?;
        input.require(")")?;
    }
    Ok(Term::Call { function: text, argument })
}

fn class(input: &mut Input, what: &str) -> Result<String> {
    Ok(input.text(what)? + input.type_parameters())
}

fn definition(input: &mut Input, what: &str) -> Result<Definition> {
    let mut definition = Definition { name: input.name(what)?, attributes: Vec::new() };
    while input.keywords("with") || input.keywords("and") {
        let attribute = input.name("an attribute")?.to_ascii_lowercase();
        input.require("=")?;
        definition.attributes.push((attribute, setting(input, MAX_NESTING)?));
    }
    Ok(definition)
}

fn setting(input: &mut Input, depth_left: usize) -> Result<Setting> {
    let deeper = || depth_left.checked_sub(1).context("Syntax error: brackets nest too deep");
    if input.symbol("[") {
        let depth_left = deeper()?;
        items(input, "]", |input| setting(input, depth_left)).map(Setting::List)
    } else if input.symbol("{") {
        let depth_left = deeper()?;
        items(input, "}", |input| entry(input, depth_left)).map(Setting::Map)
    } else {
        class(input, "a value").map(|text| Setting::Term(Term::Literal(text)))
    }
}

fn entry(input: &mut Input, depth_left: usize) -> Result<(String, Setting)> {
    let key = input.text("a name")?;
    input.require(":")?;
    let value =
        if key == "column_name" { Setting::Term(term(input, "a column")?) } else { setting(input, depth_left)? };
    Ok((key, value))
}

/// Items up to `end`. The commas between them may be left out, as the stock shell allows in a list.
fn items<T>(input: &mut Input, end: &str, mut item: impl FnMut(&mut Input) -> Result<T>) -> Result<Vec<T>> {
    let mut items = Vec::new();
    while !input.symbol(end) {
        items.push(item(input)?);
        input.symbol(",");
    }
    Ok(items)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spellings_of_one_statement_agree() {
        for (usual, other) in [
            ("describe Ks", "DESCRIBE  KEYSPACE 'Ks'"),
            ("list cf", "list cf[]"),
            ("list cf limit 5", "list cf [ : ] LIMIT 5"),
            ("incr cf[k][c]", "incr 'cf'['k']['c'] by 1"),
            ("set set[set][set]=-1.5", "set 'set'['set']['set'] = '-1.5'"),
            ("assume cf keys as 'CompositeType(A, B(c))'", "assume cf keys as CompositeType(A, B(c))"),
            ("create keyspace k with a=[{b:1},{c:2}]", "create keyspace k and A = [{'b':'1'} {c:2},]"),
        ] {
            assert_eq!(parse(usual).unwrap(), parse(other).unwrap());
        }
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, cause) in [
            ("select * from a", "Command not found: `select *`"),
            ("del cf[k] [a] [b] [c]", "expected `;` at `[c]`"),
            ("get cf[k", "expected `]` at the end"),
            ("get cf[k] limit 0", "above zero"),
            ("get cf[k] limit 9999999999", "expected a limit at `9999999999`"),
            ("get cf where a ~ 1", "expected one of = >"),
            ("set cf[k][c] = 'v", "quote is not closed"),
            (r"set cf[k][c] = '\ud800'", "half of a pair"),
            (r"set cf[k][c] = '\u12'", "four hex digits"),
            ("set cf[k][c] = '\u{fffd}'", "not valid text"),
            ("use ks alice", "expected a password"),
            ("create keyspace k with a = {b:1", "expected a name at the end"),
            (&format!("create keyspace k with a = {}", "[{a:".repeat(100_000)), "nest too deep"),
        ] {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.contains(cause), "{text:.50}: {error}");
        }
    }
}
