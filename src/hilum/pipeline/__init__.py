"""The one pipeline. To follow a film from its file to the report, read these in order:

1. cohort.py       read → check view → find lungs
2. training_run.py split by patient (splitting.py) → plan → run the experiment
3. experiment.py   `run_experiment`: every fold, then the model that is saved
4. fold.py         within one fold: balance → fit → calibrate
5. fold_result.py  within one fold: predict its test films
6. run_writing.py  save the model, and have it scored
7. scoring.py      evaluate, audit → metrics.json, predictions.csv and the report

The other files serve one command or one check each, and say which.
"""
