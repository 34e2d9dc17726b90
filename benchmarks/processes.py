"""One process against two under `accelerate launch`, on the processor: python benchmarks/processes.py DATA"""

import csv
import json
import sys
import tempfile
from pathlib import Path

from common import HILUM, shown, timed

# Without a GPU, --multi_gpu still starts the processes, and Hilum joins them on the processor.
LAUNCH = (Path(HILUM).with_name("accelerate"), "launch", "--multi_gpu", "--num_processes", 2, "-m", "hilum")
data = Path(sys.argv[1])
PAIR = (data / "radiography", "--classes", "COVID,Lung_Opacity")
jobs = {
    "frozen": ("train", *PAIR, "--set", "backbone=resnet18", "--set", "size=128"),
    "fine-tuned": ("train", *PAIR, *("--set", "size=96", "--set", "mode=finetune", "--set", "max_steps=72")),
    "GAN": ("gan", "train", data / "four-class-306", "--classes", "covid,normal", "--set", "max_steps=100"),
}
for name, arguments in jobs.items():
    for count, launcher in enumerate([(HILUM,), LAUNCH], 1):
        with tempfile.TemporaryDirectory() as out:
            timed(*launcher, *arguments, "--out", out)
            metrics = json.loads(Path(out, "metrics.json").read_text())
            if name == "GAN":
                found = "KID × 1000 {:.0f} ± {:.0f}".format(*(1000 * each for each in metrics["kid"]))
            else:
                files = [row["file"] for row in csv.DictReader(Path(out, "predictions.csv").read_text().splitlines())]
                found = f"accuracy {shown(metrics['accuracy'])}, {len(files)} rows for {len(set(files))} films"
            print(f"{name}, {count} process(es): {found}", flush=True)
