"""A native request that waits for the cluster does not hold up those behind it."""

import socket
import struct

HEADER = struct.Struct(">BBhBi")
STARTUP, OPTIONS, QUERY, RESULT = 1, 5, 7, 8


def encode_request(stream_id, opcode, body=b""):
    return HEADER.pack(4, 0, stream_id, opcode, len(body)) + body


def encode_query(stream_id, text):
    return encode_request(stream_id, QUERY, struct.pack(">i", len(text)) + text + b"\0\1\0")


def read_response(stream):
    _, _, stream_id, opcode, length = HEADER.unpack(stream.read(HEADER.size))
    stream.read(length)
    return stream_id, opcode


def test_pipelined_requests_run_concurrently(cluster, client, keyspace):
    client.create_keyspace(keyspace, {"Rows": {}})
    with cluster.gateway() as gateway, socket.create_connection(gateway.native) as connection:
        responses = connection.makefile("rb")
        connection.sendall(encode_request(0, STARTUP, b"\0\1\0\x0bCQL_VERSION\0\0053.0.0"))
        read_response(responses)
        connection.sendall(encode_query(0, b'USE "%s"' % keyspace.encode()))
        assert read_response(responses) == (0, RESULT)

        select = b'SELECT * FROM "Rows" WHERE key = 0x01'
        queries = b"".join(encode_query(stream_id, select) for stream_id in range(1, 101))
        connection.sendall(queries + encode_request(101, OPTIONS))
        received = [read_response(responses) for _ in range(101)]
    assert received[-1][0] != 101, "OPTIONS waited for all the queries before it"
    assert sorted(received)[:100] == [(stream_id, RESULT) for stream_id in range(1, 101)]
