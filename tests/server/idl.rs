//! The fuzz targets use this too.

/// The name of each call that the IDL declares.
pub fn methods() -> impl Iterator<Item = &'static str> {
    let service = include_str!("../../thrift/cassandra.thrift").split_once("service Cassandra").unwrap().1;
    let heads = service.lines().filter(|line| !line.starts_with("    ")).filter_map(|line| line.split_once('('));
    heads.filter_map(|(head, _)| head.rsplit(' ').next())
}
