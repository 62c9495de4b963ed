"""The Linux binary needs no library, and resolves host names without one."""

import os
import random
import socket
import struct
import sys
from pathlib import Path
from socketserver import BaseRequestHandler, UDPServer
from threading import Thread

import pytest
from commands import run_server

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0, reason="chroot and mount need root on Linux"
)

DNS_TYPE_A = 1
# Fedora's, after a module that every glibc installs.
NSSWITCH = "hosts: compat files myhostname mdns4_minimal [NOTFOUND=return] resolve dns\n"


class DnsHandler(BaseRequestHandler):
    """Gives every name the address 127.0.0.3."""

    def handle(self):
        query, connection = self.request
        question = query[12 : query.index(b"\0", 12) + 5]
        is_type_a = int.from_bytes(question[-4:-2]) == DNS_TYPE_A
        header = query[:2] + struct.pack(">5H", 0x8180, 1, is_type_a, 0, 0)
        answer = struct.pack(">3HIH", 0xC00C, DNS_TYPE_A, 1, 0, 4) + socket.inet_aton("127.0.0.3")
        connection.sendto(header + question + answer * is_type_a, self.client_address)


@pytest.fixture
def name_server():
    # resolv.conf cannot name a port, so the address is random.
    with UDPServer((socket.inet_ntoa(b"\x7f\x35" + random.randbytes(2)), 53), DnsHandler) as server:
        Thread(target=server.serve_forever).start()
        yield server.server_address[0]
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "expected_address"), [("hosts.test", "127.0.0.2"), ("dns.test", "127.0.0.3")]
)
def test_binary_resolves_in_a_root_without_libraries(prefix, name_server, name, expected_address):
    (prefix / "etc").mkdir()
    (prefix / "etc/nsswitch.conf").write_text(NSSWITCH)
    (prefix / "etc/hosts").write_text("127.0.0.2 hosts.test\n")
    (prefix / "etc/resolv.conf").write_text(f"nameserver {name_server}\n")
    (prefix / "dev").mkdir()
    script = 'mount --bind /dev "$0/dev" && exec chroot "$0" /bin/ilion "$@"'
    command = ["unshare", "--mount", "sh", "-c", script, prefix, "serve", "--listen", name]
    with run_server(*command) as (_, host, _):
        assert host == expected_address


def test_binary_loads_no_module_that_nsswitch_names(prefix):
    Path("nsswitch.conf").write_text(NSSWITCH)
    script = 'mount --bind nsswitch.conf /etc/nsswitch.conf && exec "$0" "$@"'
    command = ["unshare", "--mount", "sh", "-c", script, prefix / "bin/ilion", "serve"]
    with run_server(*command, "--listen", "localhost") as (process, _, _):
        assert ".so" not in Path(f"/proc/{process.pid}/maps").read_text()
