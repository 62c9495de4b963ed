//! Statements with semicolons between, each tried in both dialects. After a zero byte come the
//! values for their markers, with 0xfe between.

#![no_main]

use std::cell::RefCell;

use futures::executor::block_on;
use ilion::cql::{Caller, CqlStatement, Dialect, Outcome, QueryOptions, Release, Value};
use ilion::db::{DbError, Session};

thread_local! {
    /// Most inputs change nothing, and leave their database to the next.
    static UNCHANGED: RefCell<Option<Session>> = const { RefCell::new(None) };
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.splitn(2, |&byte| byte == 0);
    let Some(Ok(text)) = parts.next().map(str::from_utf8) else { return };
    let given = parts.next().unwrap_or(b"\0\0\0\x01").split(|&byte| byte == 0xfe).map(|bytes| match bytes {
        b"N" => Value::Null,
        b"U" => Value::Unset,
        _ => Value::Bytes(bytes),
    });
    let mut session = UNCHANGED.take().unwrap_or_else(ilion_fuzz::session_with_tables);
    let reserve_reply_bytes =
        &mut |bytes| if bytes < 1 << 20 { Ok(()) } else { Err(DbError::Overloaded("full".into())) };
    let mut caller = Caller {
        session: &mut session,
        address: ([127, 0, 0, 1], 9042).into(),
        release: Release::V2_2,
        is_limited_to_1_2: false,
        reserve_reply_bytes,
    };

    let mut is_changed = false;
    for (text, dialect) in text.split(';').flat_map(|text| [(text, Dialect::Three), (text, Dialect::Two)]) {
        let Ok(statement) = CqlStatement::new(&caller, dialect, text) else { continue };
        let values: Vec<_> = given.clone().cycle().take(statement.marker_count()).collect();
        let options = QueryOptions { values: &values, ..QueryOptions::default() };
        match block_on(statement.execute(&mut caller, &options)).map(|answer| answer.outcome) {
            Ok(Outcome::Rows(whole)) if statement.columns().is_some() => {
                assert_eq!(count_in_pages(&statement, &mut caller, options), whole.count);
            }
            Err(DbError::Store(fault)) => panic!("{fault}"),
            Ok(Outcome::CellRows(_)) | Err(_) => {}
            Ok(_) => is_changed = true,
        }
    }
    UNCHANGED.set((!is_changed).then_some(session));
});

fn count_in_pages(statement: &CqlStatement, caller: &mut Caller<'_>, options: QueryOptions<'_>) -> usize {
    let (mut count, mut state) = (0, None);
    loop {
        let options = QueryOptions { page_size: Some(2), paging_state: state.as_deref(), ..options };
        let Outcome::Rows(page) = block_on(statement.execute(caller, &options)).unwrap().outcome else {
            unreachable!()
        };
        (count, state) = (count + page.count, page.paging_state);
        if state.is_none() {
            return count;
        }
    }
}
