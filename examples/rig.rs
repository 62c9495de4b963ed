//! Tests with a server in their own process: `cargo test --example rig`.
#![cfg(test)]

use std::net::TcpStream;
use std::time::Duration;

use ilion::protocol::thrift::generated::*;
use ilion::tools::rig::Rig;
use thrift::protocol::{TBinaryInputProtocol, TBinaryOutputProtocol};
use thrift::transport::{TFramedReadTransport, TFramedWriteTransport};

const SCHEMA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/schema.txt");
const HOUR: Duration = Duration::from_hours(1);

/// The code under test: sessions that last an hour.
struct Sessions(Box<dyn TCassandraSyncClient>);

impl Sessions {
    fn connect(rig: &Rig) -> anyhow::Result<Self> {
        let socket = TcpStream::connect(rig.address())?;
        let input = TBinaryInputProtocol::new(TFramedReadTransport::new(socket.try_clone()?), true);
        let output = TBinaryOutputProtocol::new(TFramedWriteTransport::new(socket), true);
        let mut client = CassandraSyncClient::new(input, output);
        client.set_keyspace("Shop".into())?;
        Ok(Self(Box::new(client)))
    }

    fn open(&mut self, user: &str, id: &str) -> thrift::Result<()> {
        let column = Column::new(id.into(), Vec::new(), 1, HOUR.as_secs() as i32);
        self.0.insert(user.into(), ColumnParent::new("Sessions".into(), None), column, ConsistencyLevel::ONE)
    }

    fn count(&mut self, user: &str) -> thrift::Result<i32> {
        let all = SlicePredicate::new(None, SliceRange::new(Vec::new(), Vec::new(), false, 100));
        self.0.get_count(user.into(), ColumnParent::new("Sessions".into(), None), all, ConsistencyLevel::ONE)
    }
}

#[test]
fn each_case_starts_from_the_same_data() -> anyhow::Result<()> {
    let rig = Rig::start(["--schema", SCHEMA])?;
    let mut sessions = Sessions::connect(&rig)?;
    sessions.open("ann", "desk")?;
    rig.checkpoint("seeded")?;
    for device in ["phone", "tablet"] {
        sessions.open("ann", device)?;
        assert_eq!(sessions.count("ann")?, 2);
        rig.rollback("seeded")?;
    }
    Ok(())
}

#[tokio::test]
async fn a_session_lasts_an_hour_in_an_async_test_too() -> anyhow::Result<()> {
    let rig = Rig::start(["--schema", SCHEMA])?;
    let mut sessions = Sessions::connect(&rig)?;
    sessions.open("ann", "desk")?;
    rig.advance_clock(HOUR / 2)?;
    assert_eq!(sessions.count("ann")?, 1);
    rig.advance_clock(HOUR / 2)?;
    assert_eq!(sessions.count("ann")?, 0);
    Ok(())
}

#[test]
#[cfg(feature = "metrics")]
fn flags_replace_the_rigs_own_and_add_listeners() -> anyhow::Result<()> {
    let rig = Rig::start(["--port", "0", "--metrics-port", "0"])?;
    assert_eq!(rig.address_of("thrift"), Some(rig.address()));
    assert!(rig.address_of("metrics").is_some_and(|metrics| metrics != rig.address()));
    Ok(())
}

#[test]
fn the_ports_of_a_config_file_beat_free_ports() -> anyhow::Result<()> {
    let config = tempfile::NamedTempFile::new()?;
    let start_rig = |settings: &str| {
        std::fs::write(&config, settings)?;
        Rig::start([format!("--config={}", config.path().display())])
    };
    // No other test listens on this address, so its ports stay free.
    let rig = start_rig("rpc_address: 127.0.0.171\nrpc_port: 9171\nnative_transport_port: 9142")?;
    assert_eq!((rig.address().port(), rig.address_of("native").map(|native| native.port())), (9171, Some(9142)));

    for settings in ["start_native_transport: true", "start_native_transport: true\nstart_rpc: false\nrpc_port: 9160"] {
        let rig = start_rig(settings)?;
        assert_ne!(rig.address_of("thrift").expect("Thrift is served").port(), 9160, "{settings}");
        assert_ne!(rig.address_of("native").expect("the native protocol is served").port(), 9042, "{settings}");
    }
    Ok(())
}

#[test]
fn a_cql_script_creates_the_schema() -> anyhow::Result<()> {
    let rig = Rig::start(["--schema", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/schema.cql")])?;
    let mut sessions = Sessions::connect(&rig)?;
    sessions.open("ann", "desk")?;
    assert_eq!(sessions.count("ann")?, 1);
    Ok(())
}

#[test]
#[cfg(not(any(feature = "metrics", feature = "tls")))]
fn a_setting_of_a_disabled_feature_is_an_error() -> anyhow::Result<()> {
    let config = tempfile::NamedTempFile::new()?;
    let config_flag = format!("--config={}", config.path().display());
    std::fs::write(&config, "client_encryption_options: {enabled: true, keystore: conf/.keystore}")?;
    for (flags, expected) in [
        (&["--metrics-port=0"][..], "--metrics-port requires the Cargo feature `metrics`"),
        (&["--tls-cert=cert.pem", "--tls-key=key.pem"], "--tls-cert requires the Cargo feature `tls`"),
        (&[&config_flag], "client_encryption_options requires the Cargo feature `tls`"),
    ] {
        let error = Rig::start(flags).err().expect("the server must not start");
        assert!(error.to_string().starts_with(expected), "{error}");
    }
    std::fs::write(&config, "client_encryption_options: {enabled: false, keystore: conf/.keystore}")?;
    Rig::start([config_flag])?;

    // A rig is ephemeral, which excludes --cluster.
    let options = clap::Parser::parse_from(["serve", "--port=0", "--cluster=127.0.0.1:0"]);
    let error = ilion::tools::serve::start(&options).err().expect("the server must not start");
    assert!(error.to_string().starts_with("--cluster requires the Cargo feature `cluster`"), "{error}");
    Ok(())
}
