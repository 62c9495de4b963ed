//! Old forms of certificates, checked by the server and by ilion's own client.

use std::sync::Arc;

use der::asn1::{AnyRef, BitStringRef};
use der::{Decode, Encode};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, GeneralSubtree, IsCa, Issuer, KeyPair,
    NameConstraints, SanType, SigningKey, date_time_ymd,
};
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned, version};

use crate::client::assert_has;
use crate::config::Site;
use crate::cql::native::Native;
use crate::process::{Server, run};

const HOST: &str = "localhost";

struct Identity {
    params: CertificateParams,
    key: KeyPair,
    /// From its own certificate to the root.
    chain: Vec<Vec<u8>>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Version {
    V1,
    V3,
}

/// Without an `issuer` it is self-signed. It has no `subjectAltName` unless `edit` adds one.
fn issue(version: Version, name: &str, issuer: Option<&Identity>, edit: fn(&mut CertificateParams)) -> Identity {
    let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
    params.distinguished_name.push(DnType::CommonName, name);
    edit(&mut params);
    let (issuer_params, issuer_key) = issuer.map_or((&params, &key), |issuer| (&issuer.params, &issuer.key));
    let mut der = params.signed_by(&key, &Issuer::from_params(issuer_params, issuer_key)).unwrap().der().to_vec();
    if version == Version::V1 {
        let parts = Vec::<AnyRef>::from_der(&der).unwrap();
        let signed_part = parts[0].decode_as::<Vec<AnyRef>>().unwrap()[1..7].to_vec().to_der().unwrap();
        let signature = BitStringRef::from_bytes(&issuer_key.sign(&signed_part).unwrap()).unwrap().to_der().unwrap();
        der = vec![AnyRef::from_der(&signed_part).unwrap(), parts[1], AnyRef::from_der(&signature).unwrap()]
            .to_der()
            .unwrap();
    }
    let chain = [der].into_iter().chain(issuer.into_iter().flat_map(|issuer| issuer.chain.clone())).collect();
    Identity { params, key, chain }
}

fn keep_defaults(_: &mut CertificateParams) {}

fn set_authority(params: &mut CertificateParams) {
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
}

fn set_expired(params: &mut CertificateParams) {
    params.not_after = date_time_ymd(2012, 1, 1);
}

fn set_not_yet_valid(params: &mut CertificateParams) {
    params.not_before = date_time_ymd(3000, 1, 1);
}

fn encode_pem(certificates: &[Vec<u8>]) -> String {
    let encode = |der: &Vec<u8>| der::pem::encode_string("CERTIFICATE", der::pem::LineEnding::LF, der).unwrap();
    certificates.iter().map(encode).collect()
}

/// Returns the flags of `own`, which trusts `trusted` through `trust_flag`.
fn write_files(site: &Site, side: &str, own: &Identity, trust_flag: &str, trusted: &Identity) -> [String; 3] {
    let files = [
        ("tls-cert", encode_pem(&own.chain)),
        ("tls-key", own.key.serialize_pem()),
        (trust_flag, encode_pem(&trusted.chain[..1])),
    ];
    files.map(|(flag, pem)| {
        site.write(&format!("{side}-{flag}"), pem);
        format!("--{flag}={}", site.path(&format!("{side}-{flag}")).display())
    })
}

fn start_server(own: &Identity, trusted: &Identity) -> Server {
    let site = Site::new("");
    Server::ephemeral(&write_files(&site, "server", own, "tls-client-ca", trusted).each_ref().map(String::as_str))
}

/// Each side is its identity and the one that it trusts. Returns what both sides printed, if the call fails.
fn connect(host: &str, server: [&Identity; 2], client: [&Identity; 2]) -> Result<(), String> {
    let (mut server, site) = (start_server(server[0], server[1]), Site::new(""));
    let flags = write_files(&site, "client", client[0], "tls-ca", client[1]);
    let port = server.address.port().to_string();
    let (output, text) = run(&["nodetool", "-h", host, "-p", &port, &flags[0], &flags[1], &flags[2], "version"]);
    // A clean stop waits for the connection, and so for its line in the log.
    server.signal(rustix::process::Signal::TERM);
    if output.status.success() { Ok(()) } else { Err(text + &server.log()) }
}

#[track_caller]
fn assert_outcome(outcome: Result<(), String>, expected_error: Option<&str>) {
    match expected_error {
        Some(cause) => assert_has(&outcome.unwrap_err(), cause),
        None => outcome.unwrap(),
    }
}

/// Presents `identity` as the server's and as the client's, to a peer that trusts only `trusted`.
#[track_caller]
fn check_both_sides(identity: &Identity, trusted: &Identity, expected_error: Option<&str>) {
    let peer = issue(Version::V3, HOST, None, keep_defaults);
    assert_outcome(connect(HOST, [identity, &peer], [&peer, trusted]), expected_error);
    assert_outcome(connect(HOST, [&peer, trusted], [identity, &peer]), expected_error);
}

#[test]
fn a_certificate_of_either_version_needs_a_valid_path_to_a_root_of_either_version() {
    for (version, root_version) in [(Version::V1, Version::V1), (Version::V1, Version::V3), (Version::V3, Version::V1)]
    {
        let root = issue(root_version, "root", None, set_authority);
        let issue_by = |issuer: &Identity, edit| issue(version, HOST, Some(issuer), edit);
        let through = |version, edit| issue_by(&issue(version, "intermediate", Some(&root), edit), keep_defaults);
        let impostor = issue(root_version, "root", None, set_authority);
        let stranger = issue(Version::V3, "stranger", None, set_authority);
        let expired_authority = |params: &mut _| (set_authority(params), set_expired(params)).0;

        check_both_sides(&issue_by(&root, keep_defaults), &root, None);
        check_both_sides(&through(Version::V3, set_authority), &root, None);
        for (identity, cause) in [
            (issue_by(&root, set_expired), "Expired"),
            (issue_by(&root, set_not_yet_valid), "NotValidYet"),
            (issue_by(&impostor, keep_defaults), "BadSignature"),
            (issue_by(&stranger, keep_defaults), "UnknownIssuer"),
            (through(Version::V3, expired_authority), "Expired"),
            (through(Version::V3, keep_defaults), "EndEntityUsedAsCa"),
            (through(Version::V1, keep_defaults), "UnsupportedCertVersion"),
        ] {
            check_both_sides(&identity, &root, Some(cause));
        }
    }
}

#[test]
fn a_self_signed_certificate_must_itself_be_trusted_and_valid() {
    let kinds: [(_, fn(&mut _)); _] =
        [(Version::V1, keep_defaults), (Version::V3, keep_defaults), (Version::V3, set_authority)];
    for (version, edit) in kinds {
        let [identity, namesake] = [(); 2].map(|()| issue(version, HOST, None, edit));
        check_both_sides(&identity, &identity, None);
        check_both_sides(&namesake, &identity, Some("invalid peer certificate"));
    }
    let sign_code_only =
        |params: &mut CertificateParams| params.extended_key_usages = vec![ExtendedKeyUsagePurpose::CodeSigning];
    for (identity, cause) in [
        (issue(Version::V1, HOST, None, set_expired), "Expired"),
        (issue(Version::V3, HOST, None, set_not_yet_valid), "NotValidYet"),
        (issue(Version::V3, HOST, None, sign_code_only), "InvalidPurpose"),
    ] {
        check_both_sides(&identity, &identity, Some(cause));
    }
    let root = issue(Version::V3, "root", None, set_authority);
    check_both_sides(&issue(Version::V3, HOST, Some(&root), set_authority), &root, Some("CaUsedAsEndEntity"));
    check_both_sides(&issue(Version::V3, HOST, Some(&root), sign_code_only), &root, Some("InvalidPurpose"));
}

#[test]
fn a_common_name_counts_only_without_alternative_names_and_within_the_name_constraints() {
    const WRONG_NAME: Option<&str> = Some("not valid for name");
    let root = issue(Version::V3, "root", None, set_authority);
    let client = issue(Version::V3, "client", None, keep_defaults);
    let add_extension = |params: &mut CertificateParams| params.is_ca = IsCa::ExplicitNoCa;
    let add_dns_name: fn(&mut CertificateParams) =
        |params| params.subject_alt_names = vec![SanType::DnsName("other.example".try_into().unwrap())];
    let add_address: fn(&mut CertificateParams) =
        |params| params.subject_alt_names = vec![SanType::IpAddress([127, 0, 0, 1].into())];
    let cases: [(_, _, fn(&mut _), _, _); _] = [
        (Version::V3, "LocalHost", add_extension, HOST, None),
        (Version::V1, "127.0.0.1", keep_defaults, "127.0.0.1", None),
        (Version::V3, HOST, add_address, "127.0.0.1", None),
        (Version::V1, "other.example", keep_defaults, HOST, WRONG_NAME),
        (Version::V1, "localhost\0.example", keep_defaults, HOST, WRONG_NAME),
        (Version::V1, "*", keep_defaults, HOST, WRONG_NAME),
        (Version::V3, "127.0.0.2", keep_defaults, "127.0.0.1", WRONG_NAME),
        (Version::V3, HOST, add_dns_name, HOST, WRONG_NAME),
        (Version::V3, HOST, add_address, HOST, WRONG_NAME),
    ];
    for (version, name, edit, host, expected_error) in cases {
        let (issued, self_signed) = (issue(version, name, Some(&root), edit), issue(version, name, None, edit));
        assert_outcome(connect(host, [&issued, &client], [&client, &root]), expected_error);
        assert_outcome(connect(host, [&self_signed, &client], [&client, &self_signed]), expected_error);
    }

    let constrained = issue(Version::V3, "constrained", Some(&root), |params| {
        set_authority(params);
        let permitted_subtrees = vec![GeneralSubtree::DnsName("example".into())];
        params.name_constraints = Some(NameConstraints { permitted_subtrees, excluded_subtrees: Vec::new() });
    });
    for version in [Version::V1, Version::V3] {
        let server = issue(version, HOST, Some(&constrained), keep_defaults);
        assert_outcome(connect(HOST, [&server, &client], [&client, &root]), Some("NameConstraintViolation"));
    }
}

#[test]
fn a_trusted_certificate_is_of_no_use_without_its_key() {
    let add_name: fn(&mut CertificateParams) =
        |params| params.subject_alt_names = vec![SanType::DnsName(HOST.try_into().unwrap())];
    let (host, client) = (issue(Version::V3, HOST, None, add_name), issue(Version::V1, "client", None, keep_defaults));
    let server = start_server(&host, &client);
    let (mut roots, provider) = (RootCertStore::empty(), Arc::new(aws_lc_rs::default_provider()));
    roots.add(host.chain[0].clone().into()).unwrap();
    for version in [&version::TLS12, &version::TLS13] {
        let accepted = [&client.key, &host.key].map(|key| {
            let signer = provider.key_provider.load_private_key(key.serialize_der().try_into().unwrap()).unwrap();
            let identity = SingleCertAndKey::from(CertifiedKey::new(vec![client.chain[0].clone().into()], signer));
            let config = (ClientConfig::builder_with_provider(provider.clone()).with_protocol_versions(&[version]))
                .unwrap()
                .with_root_certificates(roots.clone())
                .with_client_cert_resolver(Arc::new(identity));
            let connection = ClientConnection::new(config.into(), HOST.try_into().unwrap()).unwrap();
            Native::over(StreamOwned::new(connection, server.native_socket()), 4).start(&[]).is_ok()
        });
        assert_eq!(accepted, [true, false]);
    }

    let site = Site::new("");
    let flags = write_files(
        &site,
        "server",
        &Identity { key: host.key, ..client },
        "tls-client-ca",
        &issue(Version::V3, HOST, None, add_name),
    );
    assert_has(&site.get_start_error(&flags.each_ref().map(String::as_str)), "cannot be used with the key");
}
