"""A PACS for tests: Debian's `orthanc`, with scratch storage. It refuses other machines, and has no DICOM port."""

import json
import shutil
import socket
import subprocess
from contextlib import contextmanager

import httpx
import pytest

CONNECTION_RETRIES = 7  # the waits double, and add up to half a minute


@contextmanager
def orthanc(folder):
    """Yield a client of a new, empty Orthanc, or skip the test."""
    program = shutil.which("Orthanc") or shutil.which("Orthanc", path="/usr/sbin")
    if not program:
        pytest.skip("orthanc is not installed")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {
        "StorageDirectory": str(folder / "orthanc"),
        "HttpPort": port,
        "RemoteAccessAllowed": False,
        "DicomServerEnabled": False,
    }
    (folder / "orthanc.json").write_text(json.dumps(settings))
    transport = httpx.HTTPTransport(retries=CONNECTION_RETRIES)
    with subprocess.Popen([program, folder / "orthanc.json"], stderr=subprocess.DEVNULL) as server:
        try:
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", transport=transport, timeout=30) as client:
                yield client
        finally:
            server.kill()
