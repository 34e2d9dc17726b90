import asyncio
import http.client
import socket
import tempfile

import httpx
import pytest

import hilum
from hilum.web import limits
from hilum.web.app import create_app

BOUNDARY = {"Content-Type": "multipart/form-data; boundary=b"}
OPENING = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.png"\r\n\r\n'


@pytest.fixture(scope="module")
def model(run):
    return hilum.load(run)


def in_process(model, talk, local=True, token=None):
    """For what needs patching, or would need a port that other machines can reach."""

    async def main():
        transport = httpx.ASGITransport(create_app(model, local=local, token=token, prevalence=None))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return await talk(client)

    return asyncio.run(main())


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),  # through a tunnel
        ({"Host": "[::1]:9"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:9"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin(server, headers, status):
    response = server.client.post("/api/predict", headers=headers, files={"file": ("a", b"x")})
    assert response.status_code == status
    assert response.headers["content-security-policy"].startswith("default-src 'none'")
    assert response.headers["cache-control"] == "no-store"


@pytest.mark.parametrize("key", [b"", b"Bearer s3cre", b"Basic s3cret", b"Bearer \xff"])
def test_the_api_needs_the_token(locked, key):
    for method, path in (("GET", "model"), ("POST", "predict"), ("POST", "csv"), ("GET", "page/opening")):
        assert locked.client.request(method, f"/api/{path}", headers={"Authorization": key}).status_code == 401


def test_beyond_loopback_the_token_decides_under_any_name(model):
    async def talk(client):
        asked = [{}, {"Authorization": "Bearer t"}, {"Authorization": "Bearer t", "Origin": "http://other.example"}]
        return [(await client.get("/api/model", headers={"Host": "ward.example"} | h)).status_code for h in asked]

    assert in_process(model, talk, local=False, token="t") == [401, 200, 403]


def test_a_declared_excess_is_refused_unread(server):
    connection = http.client.HTTPConnection(server.address.removeprefix("http://"), timeout=20)
    connection.request("POST", "/api/predict", headers=BOUNDARY | {"Content-Length": limits.MAX_BYTES + 1})
    assert connection.getresponse().status == 413
    connection.close()


def test_an_undeclared_excess_is_refused(server):
    chunks = iter([OPENING, *[bytes(10**6)] * (limits.MAX_BYTES // 10**6)])
    response = server.client.post("/api/predict", content=chunks, headers=BOUNDARY)
    assert "content-length" not in response.request.headers
    assert response.status_code == 413
    assert "100 MB" in response.json()["detail"]


def test_a_large_upload_stays_off_the_disk(model, monkeypatch):
    monkeypatch.setattr(tempfile.SpooledTemporaryFile, "rollover", lambda self: pytest.fail("spooled"))
    response = in_process(model, lambda client: client.post("/api/predict", files={"file": b"x" * 5_000_000}))
    assert response.json()["predictions"][0]["status"] == "unreadable"


def test_uploads_take_turns_and_stalled_ones_give_way(model, monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_SECONDS", 0.1)
    reading, most = 0, 0

    async def stalled():
        nonlocal reading, most
        reading += 1
        most = max(most, reading)
        yield OPENING
        try:
            await asyncio.sleep(30)
        finally:
            reading -= 1

    def talk(client):
        posts = (client.post("/api/predict", content=stalled(), headers=BOUNDARY) for _ in range(9))
        return asyncio.gather(*posts)

    assert {response.status_code for response in in_process(model, talk)} == {408}
    assert most == limits.UPLOADS


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"host": "0.0.0.0"}, "HILUM_TOKEN"),
        ({"host": "", "token": ""}, "HILUM_TOKEN"),
        ({"token": "two words"}, "ASCII"),
    ],
)
def test_unsafe_settings_are_refused_first(tmp_path, options, words):
    with pytest.raises(hilum.HilumError, match=words):
        hilum.serve(tmp_path, **options)


def test_a_busy_port_is_one_sentence(run):
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(hilum.HilumError, match="--port"):
        hilum.serve(run, port=busy.getsockname()[1])
