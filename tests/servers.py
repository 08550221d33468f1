"""An S3 server and a web server, on loopback, with made-up credentials."""

import os
import socket
import subprocess
import time
import uuid
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

KEY, SECRET = "made-up-key-for-tests", "made-up/secret-for-tests"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


@pytest.fixture(scope="session")
def object_store(program, tmp_path_factory):
    """MinIO. The environment leads to it, and to no real account or metadata service."""
    s3fs, minio = pytest.importorskip("s3fs"), program("minio")
    from botocore.exceptions import EndpointConnectionError

    home, address = tmp_path_factory.mktemp("minio"), f"127.0.0.1:{free_port()}"
    settings = {f"MINIO_{name}": "off" for name in ("UPDATE", "BROWSER", "CALLHOME_ENABLE")}
    settings |= {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "HOME": str(home)}
    command = [minio, "server", "--quiet", "--address", address, home / "data"]
    environment = {
        "AWS_ENDPOINT_URL": f"http://{address}",
        "AWS_ENDPOINT_URL_S3": f"http://{address}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }

    def ready():
        with suppress(OSError, EndpointConnectionError):
            return s3fs.S3FileSystem().ls("") == []

    server = subprocess.Popen(command, env=settings, stdout=subprocess.DEVNULL)
    try:
        with pytest.MonkeyPatch.context() as patch:
            for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_S3"))]:
                patch.delenv(name)
            for name, value in environment.items():
                patch.setenv(name, value)
            wait_for(ready)
            yield s3fs.S3FileSystem(use_listings_cache=False)
    finally:
        server.kill()
        server.wait()


@pytest.fixture
def bucket(object_store, tmp_path, monkeypatch):
    """The URL of a new bucket."""
    monkeypatch.setenv("TIMDATA_CACHE", str(tmp_path / "cache"))
    object_store.mkdir(name := uuid.uuid4().hex)
    return f"s3://{name}"


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        with suppress(ConnectionError):
            if not self.server.meddle(self):
                super().do_GET()

    def send_part(self, change):
        """Announce the whole file, and send what `change` makes of it."""
        with self.send_head() as file:
            self.wfile.write(change(file.read()))
        return True

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


@pytest.fixture
def web(tmp_path, monkeypatch):
    """Serves a folder. `meddle(handler)` may answer a request itself, and then returns True."""
    servers = []
    monkeypatch.setenv("TIMDATA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def serve(folder, meddle=lambda handler: False):
        server = Server(("127.0.0.1", 0), partial(Handler, directory=folder))
        server.meddle, server.asked = meddle, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.append(server)
        return server

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()
