//! The client's side of TLS.

use std::net::TcpStream;
use std::time::Duration;

use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{ClientConfig, ClientConnection, StreamOwned};

use super::socket::describe_timeout;
use super::{JavaKeystores, Tls};
use crate::server::{client_config, load_keystore_client_config};

/// A server without TLS takes the greeting for the start of a large frame, and waits for the rest.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

pub type TlsStream = StreamOwned<ClientConnection, TcpStream>;

impl Tls {
    /// `None` if TLS is not asked for.
    pub(super) fn config(&self) -> anyhow::Result<Option<ClientConfig>> {
        if let Some(JavaKeystores { truststore: Some(truststore), truststore_password, keystore, keystore_password }) =
            self.keystores.as_deref()
        {
            let keystore = keystore.as_deref().map(|path| (path, keystore_password.as_str()));
            return load_keystore_client_config((truststore, truststore_password), keystore).map(Some);
        }
        let identity = self.tls_cert.as_deref().zip(self.tls_key.as_deref());
        self.tls_ca.as_deref().map(|authorities| client_config(authorities, identity)).transpose()
    }
}

/// The server's certificate must name `host`.
pub(super) fn handshake(
    config: ClientConfig,
    host: &str,
    mut socket: TcpStream,
    timeout: Duration,
) -> anyhow::Result<TlsStream> {
    let mut connection = ClientConnection::new(config.into(), ServerName::try_from(host.to_owned())?)?;
    let handshake_timeout = timeout.min(HANDSHAKE_TIMEOUT);
    socket.set_read_timeout(Some(handshake_timeout))?;
    while connection.is_handshaking() {
        connection.complete_io(&mut socket).map_err(|error| describe_timeout(error, handshake_timeout))?;
    }
    socket.set_read_timeout(Some(timeout))?;
    Ok(StreamOwned::new(connection, socket))
}
