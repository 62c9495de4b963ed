//! A server that does no work: it answers every frame with the same number of bytes.

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::thread;

use anyhow::Result;
use tokio::task::JoinSet;

use super::driver::{Script, asynchronous};

/// Opens loopback connections to a new floor server, whose thread ends when they are all closed.
pub fn connect<S: Script>(connections: usize, reply_bytes: usize) -> Result<Vec<TcpStream>> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let (mut clients, mut accepted) = (Vec::new(), Vec::new());
    for _ in 0..connections {
        clients.push(TcpStream::connect(listener.local_addr()?)?);
        accepted.push(listener.accept()?.0);
    }
    clients.iter().chain(&accepted).try_for_each(|stream| stream.set_nodelay(true))?;

    let answer = move |stream| async move { S::answer_as_floor(asynchronous(stream)?, reply_bytes).await };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    thread::spawn(move || {
        runtime.block_on(async { JoinSet::from_iter(accepted.into_iter().map(answer)).join_all().await })
    });
    Ok(clients)
}
