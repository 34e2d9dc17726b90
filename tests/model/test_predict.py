import json
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file
from support import rows

import hilum
import hilum.recipes
from hilum.anatomy.encoder import ChestEncoder
from hilum.anatomy.lungs import IMPLAUSIBLE, usable
from hilum.images import read_film
from hilum.model.decide import FAR
from hilum.model.network import ExportedNetwork


@pytest.fixture(scope="module")
def model(run):
    return hilum.load(run)


def test_the_reported_predictions_are_the_saved_models(run, model):
    reported = rows(run / "predictions.csv")
    for row, answer in zip(reported, model.predict([row["file"] for row in reported]), strict=True):
        assert (row["predicted"], row["status"]) == (answer.label, answer.status)
        assert float(row["p_opacity"]) == pytest.approx(answer.probabilities["opacity"], abs=1e-4)


def test_prediction_needs_no_torch(run, films, tmp_path):
    code = "import hilum, sys; hilum.predict(*sys.argv[1:3], heatmaps=sys.argv[3]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, run, next(films.glob("*/*")), tmp_path], check=True)
    assert len(list(tmp_path.glob("*.png"))) == 1


def test_paths_bytes_arrays_and_pictures_agree(model, films):
    path = next(films.glob("opacity/*"))
    forms = [path, path.read_bytes(), Image.open(path), np.array(Image.open(path))]
    chances = [answer.probabilities["opacity"] for answer in model.predict(forms)]
    assert np.ptp(chances) < 1e-5


def test_every_form_of_one_picture_gets_one_answer(model, real):
    answers = model.predict(real / "file-forms")
    same, broken = ([a for a in answers if part in a.file] for part in ("same-picture", "unreadable"))
    assert len(same) == 13 and len({answer.label for answer in same}) == 1
    assert np.ptp([answer.probabilities["opacity"] for answer in same]) < 0.05
    assert {a.status for a in broken} == {"unreadable"} and len({a.reason for a in broken}) == 4


def test_refusals_can_be_overruled_and_are_then_uncertain(model, films):
    negative, blank = 255 - np.array(Image.open(next(films.glob("*/*")))), np.zeros((64, 64), np.uint8)
    refused = model.predict([negative, blank])
    assert [a.status for a in refused] == ["rejected"] * 2 and "negative" in refused[0].reason
    forced = model.predict([negative, blank], view_check=False)
    assert [a.status for a in forced] == ["uncertain"] * 2 and all(a.label for a in forced)
    assert FAR in forced[0].reason and IMPLAUSIBLE in forced[1].reason


def test_prevalence_moves_the_odds_and_not_the_label(model, films):
    path = next(films.glob("opacity/*"))
    (even,), (rare,) = (model.predict(path, prevalence=share) for share in (0.5, {"opacity": 0.1}))
    odds = [a.probabilities["opacity"] / a.probabilities["clear"] for a in (even, rare)]
    assert odds[0] / odds[1] == pytest.approx(9) and even.label == rare.label
    assert model.predict(path, prevalence="0.1") == model.predict(path, prevalence="opacity=0.1") == [rare]
    with pytest.raises(hilum.HilumError, match="between 0 and 1"):
        model.predict(path, prevalence=5)


def test_heat_finds_a_planted_lesion_and_depends_on_the_weights(films, tmp_path):
    import onnx

    random, spots = np.random.default_rng(0), {}
    for index, film in enumerate(sorted(films.glob("clear/*"))):
        pixels, path = np.array(Image.open(film)), tmp_path / "data" / ("normal", "lesion")[index % 2] / f"{index}.png"
        if index % 2:
            spots[path] = (int(random.choice([40, 88])), int(random.integers(40, 75)))
            cv2.circle(pixels, spots[path], 7, 255, cv2.FILLED)
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)
    settings = {"backbone": "resnet18", "image.size": 160}
    model = hilum.load(hilum.train(tmp_path / "data", tmp_path / "run", folds=1, settings=settings))

    def hits():
        heats = [answer.heat for answer in model.predict(list(spots), heatmaps=True)]
        peaks = [np.unravel_index(heat.argmax(), heat.shape)[::-1] for heat in heats]
        return np.mean(np.linalg.norm(np.subtract(peaks, list(spots.values())), axis=1) < 16)

    assert hits() >= 0.8
    graph = onnx.load(model.folder / "classifier.onnx")
    for weights in graph.graph.initializer:
        if len(weights.dims) == 4:
            weights.raw_data = random.permutation(np.frombuffer(weights.raw_data, np.float32)).tobytes()
    model.network = ExportedNetwork(graph.SerializeToString())
    assert hits() < 0.5


def test_outputs_never_replace_the_users_files(run, films, tmp_path):
    film = shutil.copy(next(films.glob("*/*")), tmp_path / "=cmd.png")
    (tmp_path / "labels.csv").write_text("file,label\n")
    with pytest.raises(hilum.HilumError, match="would be overwritten"):
        hilum.predict(run, film, heatmaps=tmp_path)
    with pytest.raises(hilum.HilumError, match="other than predictions"):
        hilum.predict(run, film, csv=tmp_path / "labels.csv")


def test_the_model_names_no_patient_or_path(run, films):
    for file in (run / "model").iterdir():
        assert file.suffix in {".json", ".onnx", ".safetensors"}
        for private in (str(films), str(Path(hilum.__file__).parent), "simulated-", "P00001"):
            assert private.encode() not in file.read_bytes()


def test_a_damaged_or_newer_model_says_so(run, tmp_path):
    copy = shutil.copytree(run / "model", tmp_path / "model")
    with (copy / "encoder.onnx").open("r+b") as file:
        file.seek(100_000)
        file.write(b"damage")
    with pytest.raises(hilum.HilumError, match=r"encoder\.onnx is damaged"):
        hilum.load(copy)
    (copy / "manifest.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(hilum.HilumError, match="upgrade Hilum"):
        hilum.load(copy)


@pytest.mark.parametrize(("fixture", "backbone"), [("format-1", "small-cnn"), ("format-2", "chest")])
def test_a_released_run_still_gives_its_answers(tmp_path, fixture, backbone):
    folder = Path(__file__).parent / fixture
    expected = rows(folder / "expected.csv")
    for row, answer in zip(expected, hilum.load(folder).predict(folder / "films"), strict=True):
        assert (row["status"], row["label"]) == (answer.status, answer.label)
        assert float(row["p_opacity"]) == pytest.approx(answer.probabilities["opacity"], abs=0.01)
    assert hilum.evaluate(folder, folder / "films", tmp_path / "out").metrics["seen_in_training"]["images"] == 2
    assert hilum.recipes.load(folder / "recipe.toml").backbone == backbone


def test_the_default_model_is_the_same_size_however_many_films_it_learnt_from(run):
    """So it keeps nothing for each of them."""
    head, encoder = load_file(run / "model" / "head.safetensors"), ChestEncoder()
    assert {name: array.shape for name, array in head.items()} == {"weights": (encoder.width, 2), "bias": (2,)}
    assert (run / "model" / "encoder.onnx").read_bytes() == encoder.path.read_bytes()
    assert encoder.path.stat().st_size < 15e6


def test_the_encoders_heat_adds_up_to_its_logits_and_finds_the_opacities(model, films):
    paths = sorted(films.glob("opacity/*"))[:12]
    pixels = np.stack([read_film(path).pixels for path in paths])
    inputs = model.manifest.preprocessing.apply(pixels, usable(model.lungs.masks(pixels))[0])
    features, cells = model.network.encoder.features_and_cells(inputs)
    np.testing.assert_allclose(cells.sum((2, 3)), features, atol=1e-4)
    assert np.mean([answer.heat_in_lungs for answer in model.predict(paths, heatmaps=True)]) > 0.6
