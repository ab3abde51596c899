"""What benchmarks run against, and how whole processes are measured."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import trustme

PYTHON_DOCS = Path("/usr/share/doc/python3.11/html")
HANDBOOK = Path("/usr/share/doc/debian-handbook/html")
ROOT = Path(__file__).parent.parent

_NGINX_CONFIG = """
daemon off; master_process off; pid {folder}/nginx.pid; error_log {folder}/error.log;
events {{ worker_connections 4096; }}
http {{
    types {{ text/html html; application/json json; text/css css; text/javascript js;
             text/xml xml; text/plain txt; }}
    default_type application/octet-stream;
    access_log {folder}/access.log;
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    keepalive_requests 10000000; sendfile on; tcp_nodelay on;
    server {{ listen 127.0.0.1:{port} {listen}; root {root}; {extra} }}
}}
"""


def needed(program, package):
    found = shutil.which(program, path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
    return found or sys.exit(f"{program} is needed. On Debian: apt-get install {package}")


def doc_pages(site=PYTHON_DOCS, package="python3.11-doc"):
    """The paths of a Debian documentation site's HTML pages."""
    if not site.is_dir():
        sys.exit(f"{site} is needed. On Debian: apt-get install {package}")
    return sorted(f"/{page.relative_to(site).as_posix()}" for page in site.rglob("*.html"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(command, port):
    """Runs a server's command while the block lasts, once it accepts connections."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=ROOT) as server:
        try:
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                if server.poll() is not None:
                    sys.exit(f"{command[0]} did not start")
                time.sleep(0.02)
            yield server
        finally:
            server.terminate()


@dataclass
class Site:
    url: str
    access_log: Path

    @property
    def requests(self):
        """How many it has answered so far."""
        with self.access_log.open("rb") as log:
            return sum(1 for _ in log)


@contextmanager
def nginx(root, extra="", listen=""):
    """Serves a folder. `extra` goes in the server block, and `listen` after the address."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "nginx.conf")
        fields = {"folder": folder, "port": port, "root": root, "extra": extra, "listen": listen}
        config.write_text(_NGINX_CONFIG.format(**fields))
        program = needed("nginx", "nginx-light")
        with serving([program, "-e", f"{folder}/error.log", "-c", str(config)], port):
            scheme = "https" if "ssl" in listen else "http"
            yield Site(f"{scheme}://127.0.0.1:{port}", Path(folder, "access.log"))


@contextmanager
def secure_nginx(folder, root, extra="", listen=""):
    """`nginx` with TLS, under an authority that every client trusts while the block lasts."""
    authority, pem = trustme.CA(), folder / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trusted = dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"), str(folder / "ca.pem"))
    settings = f"ssl_certificate {pem}; ssl_certificate_key {pem}; {extra}"
    with patch.dict(os.environ, trusted), nginx(root, settings, f"ssl {listen}") as site:
        yield site


@contextmanager
def redis_server(folder):
    """Gives its URL."""
    port = free_port()
    settings = ["--port", str(port), "--bind", "127.0.0.1", "--save", "", "--dir", str(folder)]
    with serving([needed("redis-server", "redis-server"), *settings], port):
        yield f"redis://127.0.0.1:{port}/0"


@dataclass
class Finished:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    """Of the largest single process."""
    output: str


# A child's peak memory starts at its parent's size, so a small process does the starting.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
figures = time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss
with open(sys.argv[1], "w") as file:
    print(*figures, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def run_python(*arguments, cwd=ROOT, env=None, statuses=(0,)):
    """Runs Python with these arguments as a whole process, and measures it."""
    with tempfile.NamedTemporaryFile("r") as figures:
        launcher = [sys.executable, "-S", "-c", _LAUNCHER, figures.name]
        done = subprocess.run(
            [*launcher, sys.executable, *map(str, arguments)],
            capture_output=True,
            text=True,
            cwd=cwd,
            env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        )
        if done.returncode not in statuses:
            sys.exit(f"{arguments[:3]} failed:\n{done.stderr[-4000:]}")
        seconds, cpu_seconds, peak = map(float, figures.read().split())
    peak_bytes = peak * (1 if sys.platform == "darwin" else 1024)
    return Finished(seconds, cpu_seconds, peak_bytes / 1e6, done.stdout)


def megabytes_on_disk(folder):
    """As `du` counts them."""
    return sum(path.lstat().st_blocks * 512 for path in Path(folder).rglob("*")) / 1e6
