"""Calibration slope and intercept: logistic regressions of the truth on the log-odds that the model stated."""

import numpy as np
from scipy.special import expit, logit, stdtrit

from hilum.evaluation.resampling import Interval, interval

UNDEFINED = {"calibration_slope": interval(None), "calibration_intercept": interval(None)}
SUREST = 1e-7  # probabilities are kept this far from 0 and 1
FEWEST_PATIENTS = 5  # on each side
MOST_STEPS, LONGEST_STEP, SETTLED = 60, 2.0, 1e-8


def calibration_line(happened: np.ndarray, stated: np.ndarray, groups: np.ndarray) -> dict[str, Interval]:
    """The slope is ideally 1. The intercept, fitted with the slope held at 1, is ideally 0."""
    sides = [len(np.unique(groups[side])) for side in (happened, ~happened)]
    if min(sides) < FEWEST_PATIENTS:
        return dict(UNDEFINED)
    odds = logit(stated.astype(float).clip(SUREST, 1 - SUREST))
    patients, ones = np.unique(groups, return_inverse=True)[1], np.ones((len(odds), 1))
    slope = interval(None)
    # Where one threshold parts the two sides, the best slope is infinite.
    if odds[happened].min() < odds[~happened].max() and odds[~happened].min() < odds[happened].max():
        slope = _last_coefficient(np.c_[ones, odds], np.zeros(len(odds)), happened, patients, min(sides))
    intercept = _last_coefficient(ones, odds, happened, patients, min(sides))
    return {"calibration_slope": slope, "calibration_intercept": intercept}


def _last_coefficient(
    inputs: np.ndarray, offset: np.ndarray, happened: np.ndarray, patients: np.ndarray, rarer_side: int
) -> Interval:
    """By Newton's method. The interval comes from the sandwich variance, with each patient as one cluster."""
    coefficients = np.zeros(inputs.shape[1])
    for _ in range(MOST_STEPS):
        fitted = expit(inputs @ coefficients + offset)
        gradients = inputs * (happened - fitted)[:, None]
        inverse = np.linalg.pinv(inputs.T @ (inputs * (fitted * (1 - fitted))[:, None]))
        step = inverse @ gradients.sum(0)
        if np.abs(step).max() < SETTLED:
            break
        coefficients += step / max(1, np.abs(step).max() / LONGEST_STEP)
    else:
        return interval(None)
    influences = np.bincount(patients, gradients @ inverse[-1])
    # The rarer side holds most of the information, so it sets the degrees of freedom.
    reach = stdtrit(rarer_side - 1, 0.975) * np.sqrt((influences**2).sum() * rarer_side / (rarer_side - 1))
    value = float(coefficients[-1])
    return {"value": value, "low": value - float(reach), "high": value + float(reach)}
