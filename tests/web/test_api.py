import base64
import io
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

import hilum
from hilum.report.wording import NOTICE
from hilum.web.about import describe


def post(server, paths, headers=None, **params):
    files = [("file", (path.name, path.read_bytes())) for path in paths]
    response = server.client.post("/api/predict", files=files, params=params, headers=headers)
    return response.raise_for_status().json()


def opened(url):
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))


def test_answers_and_csv_are_those_of_predict(server, run, batch, tmp_path, monkeypatch):
    monkeypatch.chdir(batch[0].parent)
    expected = hilum.predict(run, [path.name for path in batch], csv=tmp_path / "p.csv")
    found = post(server, batch)
    assert found["notice"] == NOTICE
    assert [answer["status"] for answer in found["predictions"]][3:] == ["rejected", "unreadable"]
    for answer, wanted in zip(found["predictions"], expected, strict=True):
        assert (answer["file"], answer["label"], answer["pictures"]) == (wanted.file, wanted.label, None)
        assert answer["probabilities"] == pytest.approx(wanted.probabilities)
    assert server.client.post("/api/csv", json=found).content == (tmp_path / "p.csv").read_bytes()


def test_pictures_keep_the_films_proportions(server, batch):
    dicom, turned, broken = post(server, batch[2:], heatmaps=True)["predictions"]
    assert opened(dicom["pictures"]["film"]).size == (300, 240)
    assert opened(dicom["pictures"]["outline"]).size == (800, 640)
    assert opened(dicom["pictures"]["heat"]).mode == "RGBA"
    assert turned["pictures"]["film"] and turned["pictures"]["heat"] is None
    assert broken["pictures"] is None


def test_prevalence_restates_probabilities_and_threshold(locked, batch):
    key = {"Authorization": f"Bearer {locked.token}"}
    about = locked.client.get("/api/model", headers=key).json()
    assert list(about["prevalence"].values()) == pytest.approx([0.9, 0.1])
    assert about["threshold"] == pytest.approx(1 / 37)  # odds of 1:4, times 1:9
    assert "restated" in about["decision"][-1]
    [wanted] = hilum.load(locked.run).predict(batch[1], prevalence=0.1)
    assert post(locked, batch[1:2], key)["predictions"][0]["probabilities"] == pytest.approx(wanted.probabilities)


def test_clients_at_once_each_get_their_own_answer(server, batch):
    alone = [post(server, [path]) for path in batch]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda path: post(server, [path]), batch * 3)) == alone * 3


def test_openapi_is_typed_and_no_page_loads_outside_scripts(server, locked):
    described = server.client.get("/openapi.json").json()
    assert set(described["paths"]) == {"/api/predict", "/api/csv", "/api/model"}
    assert "multipart/form-data" in described["paths"]["/api/predict"]["post"]["requestBody"]["content"]
    assert "uncertain" in described["components"]["schemas"]["Answer"]["properties"]["status"]["enum"]
    assert locked.client.get("/openapi.json").json()["paths"]["/api/predict"]["post"]["security"]
    assert [server.client.get(path).status_code for path in ("/docs", "/redoc")] == [404, 404]


@pytest.mark.parametrize(
    ("path", "sent", "status", "words"),
    [
        ("predict", {"content": b"raw"}, 415, "-F file=@"),
        ("predict", {"files": {"image": ("a.png", b"x")}}, 400, "-F file=@"),
        ("predict", {"files": {"file": ("a.png", b"x")}, "data": {"file": "b.png"}}, 400, "-F file=@"),
        ("predict", {"files": [("file", ("a.png", b"x"))] * 101}, 400, "100"),
        ("predict", {"content": b"x", "headers": {"Content-Type": "multipart/form-data"}}, 400, "boundary"),
        ("predict?heatmaps=perhaps", {"files": {"file": ("a.png", b"x")}}, 422, "heatmaps"),
        ("csv", {"json": {"predictions": [{"file": "a"}]}}, 422, "status"),
    ],
)
def test_a_wrong_request_is_told_why(server, path, sent, status, words):
    response = server.client.post(f"/api/{path}", **sent)
    assert response.status_code == status
    assert words in response.json()["detail"]


def test_findings_have_a_threshold_a_flag_a_heat_map_and_a_figure_each(chest, batch, tmp_path, monkeypatch):
    monkeypatch.chdir(batch[0].parent)
    expected = hilum.predict("chest", [path.name for path in batch], csv=tmp_path / "p.csv", prevalence="Effusion=0.02")
    about, found = chest.client.get("/api/model").json(), post(chest, batch, heatmaps=True)
    assert chest.client.post("/api/csv", json=found).content == (tmp_path / "p.csv").read_bytes()
    assert about["prevalence"]["Effusion"] == 0.02
    for answer, wanted in zip(found["predictions"][:3], expected, strict=False):
        reached = [name for name in about["classes"] if answer["probabilities"][name] >= about["thresholds"][name]]
        assert (answer["label"], answer["uncertain"]) == ("|".join(reached), wanted.uncertain)
        assert list(answer["pictures"]["heats"]) == about["classes"]

    results = hilum.load("chest").manifest.results
    for shown, metrics in zip(about["figures"], [results["metrics"], *results["elsewhere"].values()], strict=True):
        aucs = {each["finding"]: each["scores"]["auc"]["value"] for each in shown["findings"]}
        assert aucs == {name: own["auc"]["value"] for name, own in metrics["per_class"].items()}
    assert results["hospital"] in about["figures"][0]["title"]


def test_a_cross_validated_model_is_not_said_to_have_learnt_from_every_image(run):
    model = hilum.load(run)
    model.manifest.results.update(cross_validated=True)
    assert "this model is a refit, with no test images." in describe(model, None).scored_on


def test_an_adapted_model_and_unknown_patients_are_described_as_such(run):
    model = hilum.load(run)
    model.manifest.results.update(adapted=True, cross_validated=True, patients_known=False)
    about = describe(model, None)
    assert "was adapted to" in about.scored_on and "not all known" in about.scored_on
    assert "refit" not in about.scored_on and not re.search(r"\d patients", about.scored_on)
    assert "original model" in about.audit.meaning
