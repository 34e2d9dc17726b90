"""The one pipeline. To follow a film from its file to the report, read these in order:

1. cohort.py       read → check view → find lungs
2. training_run.py split by patient → plan → (experiment) → save, report: all that `train` does
3. experiment.py   `run_experiment`: every fold, then the model that is saved
4. fold.py         within one fold: balance → fit → calibrate → predict
5. scoring.py      evaluate, audit → metrics.json, predictions.csv and the report

The other files serve one command or one check each, and say which.
"""
