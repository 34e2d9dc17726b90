"""Fitting classifiers and exporting them. `trainer.py` says what a trainer is; the default one needs no torch."""
