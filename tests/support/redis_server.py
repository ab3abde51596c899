"""A real Redis on a free loopback port. Import the fixtures into a test module or conftest."""

import shutil
import socket
import subprocess
from pathlib import Path

import pytest
import redis
import trustme

from support.processes import wait_until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def tls_settings(folder):
    """Settings for a TLS port of `localhost`, and the part of a URL from the host on."""
    authority, port = trustme.CA(), free_port()
    trusted, own = folder / "ca.pem", folder / "redis.pem"
    authority.cert_pem.write_to_path(trusted)
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(own)
    files = ("--tls-cert-file", own, "--tls-key-file", own)
    place = f"localhost:{port}/0?ssl_ca_certs={trusted}"
    return ("--tls-port", port, "--tls-auth-clients", "no", *files), place


class RedisServer:
    def __init__(self, folder, *settings, password=None):
        """`settings` are more arguments for `redis-server`."""
        self.port = free_port()
        self.url = f"redis://{f':{password}@' if password else ''}127.0.0.1:{self.port}/0"
        self.client = redis.Redis("127.0.0.1", self.port, password=password, protocol=2)
        self._folder = Path(folder)
        self._folder.mkdir(parents=True, exist_ok=True)
        program = shutil.which("redis-server")
        assert program, "redis-server is needed. On Debian: apt-get install redis-server"
        self._command = [
            *(program, "--port", str(self.port), "--bind", "127.0.0.1"),
            *("--save", "", "--dir", str(folder), *map(str, settings)),
            *(("--requirepass", password) if password else ()),
        ]
        self.start()

    def start(self):
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        wait_until(self._is_listening)
        self.client.ping()

    def _is_listening(self):
        assert self.process.poll() is None, "redis-server did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        """Whatever was not saved is lost."""
        self.process.kill()
        self.process.wait()
        self.client.connection_pool.disconnect()

    def snapshot(self):
        """Save what it holds, for its next start. Gives the file's bytes."""
        self.client.save()
        return (self._folder / "dump.rdb").read_bytes()

    def names(self):
        return sorted(name.decode() for name in self.client.scan_iter(count=1000))


@pytest.fixture
def new_redis(tmp_path):
    started = []

    def start(*settings, password=None):
        folder = tmp_path / f"redis-{len(started)}"
        started.append(RedisServer(folder, *settings, password=password))
        return started[-1]

    yield start
    for server in started:
        server.stop()


@pytest.fixture
def redis_server(new_redis):
    """An empty Redis of the test's own. It needs `new_redis` to be imported too."""
    return new_redis()
