//! TCP connections on which no operation waits for ever.

use std::io::{self, ErrorKind, Read};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};

use super::CallError;

/// After this idle time, TCP keepalive checks that the server still has the connection.
const KEEPALIVE_TIME: Duration = Duration::from_mins(1);

/// Tries each address of `host`. `timeout` applies to each attempt, and to each later read and write.
pub fn connect_socket(host: &str, port: u16, timeout: Duration) -> io::Result<TcpStream> {
    let mut result = Err(io::Error::new(ErrorKind::NotFound, "the host has no address"));
    for address in (host, port).to_socket_addrs()? {
        result = result.or_else(|_| TcpStream::connect_timeout(&address, timeout));
    }
    let socket = result?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(timeout))?;
    socket.set_write_timeout(Some(timeout))?;
    SockRef::from(&socket).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE_TIME))?;
    Ok(socket)
}

/// Whether a read or a write reached the socket's timeout.
pub fn is_timeout(error: &io::Error) -> bool {
    error.kind() == ErrorKind::WouldBlock
}

/// Replaces the operating system's error for an expired `timeout` with one that names it.
pub fn describe_timeout(error: impl Into<CallError>, timeout: Duration) -> CallError {
    match error.into() {
        CallError::Io(error) if is_timeout(&error) => CallError::NoResponse(timeout),
        other => other,
    }
}

/// A reader that waits again after each timeout, as long as `should_wait` returns true.
pub struct RetryingReader<R, F> {
    pub reader: R,
    pub should_wait: F,
}

impl<R: Read, F: Fn() -> bool> Read for RetryingReader<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.reader.read(buffer) {
                Err(error) if is_timeout(&error) && (self.should_wait)() => {}
                // Linux ends a read that has a timeout when the process is stopped and continued.
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => return result,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct FailingReader(Vec<ErrorKind>);

    impl Read for FailingReader {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            self.0.pop().map_or(Ok(1), |kind| Err(kind.into()))
        }
    }

    #[test]
    fn an_interrupted_read_is_repeated_and_a_timeout_is_not() {
        let reader = FailingReader(vec![ErrorKind::Interrupted, ErrorKind::WouldBlock]);
        let mut reader = RetryingReader { reader, should_wait: || false };
        assert!(is_timeout(&reader.read(&mut [0]).unwrap_err()));
        assert_eq!(reader.read(&mut [0]).unwrap(), 1);
    }
}
