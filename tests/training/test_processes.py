import os
import subprocess
import sys

import pytest

# As on a busy machine, the exchange's threads get no turn until Python is shutting down.
STARVED = """
import os, time
from hilum.training.machine import this_machine

machine = this_machine()
cores = sorted(os.sched_getaffinity(0))
for thread in map(int, os.listdir("/proc/self/task")):
    os.sched_setaffinity(thread, {cores[machine.rank % len(cores)]})
    if thread != os.getpid():
        os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))

class SlowToGo:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)

last = SlowToGo()
machine.once(lambda: time.sleep(0.3))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it sets the priorities of threads")
def test_processes_end_cleanly_straight_after_an_exchange(tmp_path):
    (tmp_path / "starved.py").write_text(STARVED)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command = [*launcher, "--master-port=29732", tmp_path / "starved.py"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"HILUM_DEVICE": "cpu"})
    assert done.returncode == 0, done.stderr
