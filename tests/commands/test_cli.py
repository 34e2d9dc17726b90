import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time

import pytest
from support import TUNED, cli, rows, sets

import hilum
import hilum.commands
from hilum.cli import main


@pytest.fixture
def call(monkeypatch, capsys):
    """The command line, in this process."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["hilum", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return call


def test_help_imports_no_heavy_library():
    code = "import sys, hilum.cli; hilum.cli.build_app(); assert not {'numpy', 'torch', 'pydantic'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert "train-lungs" in cli("--help").stdout


def test_predict_answers_the_rest_of_a_batch(call, run, films, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(next(films.glob("*/*")), "=SUM(1).png")
    (tmp_path / "broken.png").write_text("<html>")
    assert call("predict", run, "=SUM(1).png", "broken.png", "--csv", "out.csv")[0] == 1
    first, second = rows(tmp_path / "out.csv")
    assert list(first) == ["file", "status", "label", "reason", "p_clear", "p_opacity"]
    assert first["file"] == "'=SUM(1).png" and second["status"] == "unreadable"
    code, out, _ = call("predict", run, "=SUM(1).png")
    assert code == 0 and first["label"] in out


def test_inspect_and_recipes_print_their_results(call, films):
    code, out, _ = call("inspect", films, "--json")
    assert code == 0 and json.loads(out)["classes"] == {"clear": 48, "opacity": 32}
    assert len(call("recipes")[1].splitlines()) == 6 and 'name = "cgan-vgg16"' in call("recipes", "cgan-vgg16")[1]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--classes", "clear"], "at least 2 classes"),
        (["--classes", "clear,covid"], "covid"),
        (["--positive", "covid"], "choose from clear, opacity"),
        (["--set", "colour=red"], "not a recipe key"),
        (["--set", "backbone=nonesuch"], "not a backbone"),
        (["--set", "balance=magic"], "use auto, none, weights"),
        (["--set", "backbone=chest", "--set", "fit.mode=finetune"], "cannot take fit.mode"),
        (["--findings", "all", "--set", "balance=gan"], "with --findings, use none or weights"),
        (["--folds", "site"], "site"),
        (["--folds", "many"], "folds cannot be"),
        (["--folds", "40"], "too small to split"),
        (["--recipe", "nonesuch"], "no recipe"),
    ],
)
def test_bad_input_is_one_sentence(call, films, tmp_path, options, words):
    code, out, error = call("train", films, "--out", tmp_path / "run", *options)
    assert code == 2 and not out and words in error.splitlines()[-1]
    assert not (tmp_path / "run").exists()


def test_ctrl_c_a_kill_and_a_full_disk_resume_to_the_same_result(films, tmp_path):
    settings, out = TUNED | {"backbone": "small-cnn", "fit.max_steps": 6}, tmp_path / "run"
    arguments = ["train", films, "--out", out, "--folds", 2, *sets(settings)]

    def stopped(checkpoint, how):
        process = subprocess.Popen(
            [sys.executable, "-m", "hilum", *map(str, arguments)],
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
        )
        while not (out / ".work" / checkpoint).exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(how)
        return process.communicate()[1], process.returncode

    said, code = stopped("fold1.pt", signal.SIGINT)
    assert code == 130 and "the same command resumes it" in said and "Traceback" not in said
    assert "being resumed" in stopped("fold2-result.npz", signal.SIGKILL)[0]

    full = cli(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)))
    assert full.returncode == 2 and "disk is full" in full.stderr
    with pytest.raises(hilum.HilumError, match="no finished model"):
        hilum.load(out)
    resumed = hilum.train(films, out, folds=2, settings=settings)
    unbroken = hilum.train(films, tmp_path / "other", folds=2, settings=settings)
    assert rows(resumed.folder / "predictions.csv") == rows(unbroken.folder / "predictions.csv")


@pytest.mark.parametrize(
    ("folds", "settings"),
    [(1, TUNED | {"fit.batch": 16, "split.test": 0.4}), (2, {"balance": "gan", "gan.max_steps": 2, "gan.judged": 0})],
)
def test_two_processes_make_one_run(films, tmp_path, folds, settings):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    launcher += ["--master-port=29731", "-m", "hilum"]
    arguments = ["train", str(films), "--out", str(tmp_path / "two"), "--folds", str(folds), *sets(settings)]
    done = subprocess.run([*launcher, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Report:") == 1 and "2 × CPU" in (tmp_path / "two" / "report.html").read_text()
    alone = hilum.train(films, tmp_path / "one", folds=folds, settings=settings)
    scored = [sorted(row["file"] for row in rows(tmp_path / name / "predictions.csv")) for name in ("one", "two")]
    assert scored[0] == scored[1] == sorted(set(scored[1]))
    auc = json.loads((tmp_path / "two" / "metrics.json").read_text())["auc"]["value"]
    assert auc > alone.metrics["auc"]["low"] - 0.05


def test_a_windows_pipe_can_take_what_is_printed(run, films, tmp_path):
    film = shutil.copy(next(films.glob("*/*")), tmp_path / "肺−1.png")
    done = cli("predict", run, film, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert done.returncode == 0 and "\\u80ba-1.png" in done.stdout


def test_a_new_file_in_commands_is_a_new_command(tmp_path, monkeypatch, call):
    (tmp_path / "say_hello.py").write_text('def command_line(name: str):\n    """Greet."""\n    print("hello", name)\n')
    monkeypatch.setattr(hilum.commands, "__path__", [*hilum.commands.__path__, str(tmp_path)])
    assert call("say-hello", "you")[:2] == (0, "hello you\n")


def test_without_torch_the_defaults_run_and_the_rest_give_the_command_to_install_it(films, tmp_path):
    script = """
import socket, sys
from importlib.machinery import PathFinder
find = PathFinder.find_spec
absent = {"torch", "torchvision", "timm", "accelerate", "onnx", "xgboost", "huggingface_hub"}
PathFinder.find_spec = lambda name, *rest: None if name in absent else find(name, *rest)
socket.getaddrinfo = socket.socket.connect = None
import hilum
import hilum.commands
films, out = sys.argv[1:]
hilum.load(hilum.train(films, out + "/run", folds=1))
for wanted in ({"recipe": "cgan-vgg16"}, {"settings": {"balance": "gan"}}, {"settings": {"fit.mode": "finetune"}}):
    try:
        hilum.train(films, out + "/other", **wanted)
    except hilum.HilumError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", script, films, tmp_path], capture_output=True, text=True)
    assert done.stdout.count("-m pip install 'hilum[full]'") == 3, done.stderr
    assert not (tmp_path / "other").exists()


def test_an_earlier_releases_unfinished_run_is_refused_and_left_whole(films, tmp_path):
    (tmp_path / ".work").mkdir()
    kept = {"run.json": '{"format": 1, "key": "earlier"}', ".work/hilum": "", ".work/model-gan.pt": "weights"}
    for name, text in kept.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(hilum.HilumError, match="another release"):
        hilum.train(films, tmp_path)
    assert all((tmp_path / name).read_text() == text for name, text in kept.items())
