"""Build the wheel, install it with no extra into a clean environment, and use it there with no network."""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

MOST_BYTES = 1e9
SERVE = """
import subprocess, sys, urllib.request
server = subprocess.Popen([sys.argv[1], "serve", "chest", "--port", "0"], stdout=subprocess.PIPE, text=True)
try:
    address = server.stdout.readline().split()[2]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert b"Effusion" in direct.open(address + "/api/model").read()
finally:
    server.kill()
"""
# Every Python process in the environment runs this first.
NO_NETWORK = """
import sys
def refuse(event, arguments):
    host = arguments[0] if event == "socket.getaddrinfo" else arguments[1][0] if event == "socket.connect" else None
    if host not in (None, "127.0.0.1"):
        raise RuntimeError(f"the light install reached for {host}")
sys.addaudithook(refuse)
"""

with tempfile.TemporaryDirectory() as folder:
    scratch = Path(folder)
    programs = scratch / "venv" / "bin"

    def run(*command, check=True, **options):
        environment = os.environ | {"HILUM_CACHE": str(scratch / "cache"), "PYTHONPATH": ""}
        return subprocess.run(list(map(str, command)), cwd=scratch, env=environment, check=check, **options)

    run(sys.executable, "-m", "pip", "--quiet", "wheel", "--no-deps", Path(__file__).resolve().parents[1])
    venv.create(scratch / "venv", with_pip=True)
    run(programs / "pip", "--quiet", "install", *scratch.glob("*.whl"))

    files = [file for file in (scratch / "venv").rglob("*") if file.is_file() and not file.is_symlink()]
    size = sum(file.stat().st_size for file in files)
    print(f"The light install takes {size / 1e6:.0f} MB.")
    (site,) = (scratch / "venv" / "lib").glob("python*/site-packages")
    assert size < MOST_BYTES and not (site / "torch").exists()
    (site / "sitecustomize.py").write_text(NO_NETWORK)

    hilum, run_folder, films = programs / "hilum", "runs/demo", "runs/demo/images"
    run(hilum, "demo")
    run(hilum, "inspect", films)
    run(hilum, "predict", run_folder, films, "--csv", "answers.csv", "--heatmaps", "heat")
    run(hilum, "predict", "chest", films)
    run(hilum, "evaluate", run_folder, films, "--out", "runs/evaluated")
    run(hilum, "adapt", run_folder, films, "--out", "runs/adapted")
    run(programs / "python", "-c", SERVE, hilum)
    refusal = run(hilum, "gan", "train", films, "--out", "runs/gan", check=False, capture_output=True, text=True)
    assert refusal.returncode == 2 and "pip install 'hilum[full]'" in refusal.stderr, refusal.stderr
