"""How often the intervals hold the truth, and the tests cry wolf: python benchmarks/intervals.py [STUDIES]

Each simulated patient has one to six films, which share the patient's label and most of their noise.
"""

import sys
from collections import defaultdict

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr, ndtri

from hilum.evaluation.calibration_line import calibration_line
from hilum.evaluation.curves import FALSE_ALARMS, THRESHOLDS, net_benefit, roc_band
from hilum.evaluation.differences import LEVEL, against
from hilum.evaluation.groups import within_groups
from hilum.evaluation.held_out import HeldOut
from hilum.evaluation.metrics import against_rest, brier
from hilum.evaluation.readers import MATCHED, against_readers
from hilum.evaluation.resampling import FEWEST_DRAWS, Resampler, interval
from hilum.evaluation.task import Task

TASK = Task(("well", "ill"), positive=1)
FIRST_SEED = 10_000  # the methods were chosen on lower ones
PREVALENCE = 0.3
SKILL, WEAKER, READER = 1.5, 1.0, 1.8  # how far apart the two classes lie, in standard deviations
READER_CUT = 1.2
BAND_AT, BENEFIT_AT = 18, 6  # places in FALSE_ALARMS and THRESHOLDS: about 20 %, and 20 %


class Study:
    def __init__(self, patients, seed):
        self.random = np.random.default_rng(seed)
        self.groups = np.repeat(np.arange(patients), self.random.choice([1, 1, 1, 2, 3, 6], patients))
        self.ill = (self.random.permutation(patients) < self.random.binomial(patients, PREVALENCE))[self.groups]
        self.difficulty = self.noise()

    def noise(self):
        of_patient = self.random.normal(size=self.groups[-1] + 1)[self.groups]
        return np.sqrt(0.6) * of_patient + np.sqrt(0.4) * self.random.normal(size=len(self.groups))

    def evidence(self, skill):
        """Models and readers find the same films hard."""
        return skill * self.ill + np.sqrt(0.7) * self.difficulty + np.sqrt(0.3) * self.noise()

    def model(self, skill):
        """Its probabilities are perfectly calibrated."""
        evidence = self.evidence(skill)
        stated = expit(skill * (evidence - skill / 2) + logit(PREVALENCE))
        labels = (evidence > skill / 2).astype(int)[:, None]
        return HeldOut(TASK, self.ill.astype(int)[:, None], np.c_[1 - stated, stated], labels, labels < 0, self.groups)

    def reads(self):
        return {name: (self.evidence(READER) > READER_CUT).astype(int)[:, None] for name in "abc"}


def truths():
    """By formula where there is one, and otherwise from half a million patients."""
    huge = Study(500_000, 0)
    one, (first, second, _) = against_rest(huge.model(SKILL))[1], huge.reads().values()
    by_chance = first.mean() ** 2 + (1 - first.mean()) ** 2
    cut, readers_sensitivity = THRESHOLDS[BENEFIT_AT], ndtr(READER - READER_CUT)
    return {
        "AUC difference": ndtr(SKILL / np.sqrt(2)) - ndtr(WEAKER / np.sqrt(2)),
        "Sensitivity difference": ndtr(SKILL / 2) - ndtr(WEAKER / 2),
        "ROC band at 20 % false alarms": ndtr(SKILL + ndtri(FALSE_ALARMS[BAND_AT])),
        "Specificity at 90 % sensitivity": ndtr(SKILL - ndtri(0.9)),
        "Brier score": np.mean((one.probability - one.wanted) ** 2),
        "Calibration slope": 1,
        "Calibration intercept": 0,
        "Net benefit at 20 %": np.mean((one.probability >= cut) * (one.wanted - cut / (1 - cut) * one.others)),
        "Model minus readers, sensitivity": ndtr(SKILL / 2) - readers_sensitivity,
        "Model minus readers, specificity at their sensitivity": ndtr(SKILL - ndtri(readers_sensitivity))
        - ndtr(READER_CUT),
        "Readers' kappa": ((first == second).mean() - by_chance) / (1 - by_chance),
    }


def estimates(study, seed):
    """The intervals, in the order of `truths`; and p-values where there is no true difference."""
    held = study.model(SKILL)
    one, sampler = against_rest(held)[1], Resampler(study.groups, seed, FEWEST_DRAWS)
    paired, readers = against(held, study.model(WEAKER), seed), against_readers(held, study.reads(), seed)
    band, benefit = roc_band(sampler, one), net_benefit(sampler, one)
    intervals = [
        paired["auc"],
        paired["sensitivity"],
        {end: band[end][BAND_AT] for end in ("low", "high")},
        interval(sampler.specificity_at(0.9, one.wanted, one.probability, one.others)),
        interval(brier(sampler, one)),
        *calibration_line(one.wanted, one.probability, study.groups).values(),
        {end: benefit[end][BENEFIT_AT] for end in ("low", "high")},
        readers["mean"]["difference"]["sensitivity"],
        readers["mean"]["difference"][MATCHED],
        readers["kappa"],
    ]
    table = pd.DataFrame({"site": (study.groups % 3).astype(str), "sex": "", "view": "", "age": np.nan})
    p_values = {"Two equal models, AUC": against(held, study.model(SKILL), seed)["auc"]["p"]}
    if gap := within_groups(table, held, seed=seed)["site_gaps"].get("auc"):
        p_values["Three equal groups, AUC"] = gap["p"]
    # Six rare findings, which have nothing to do with the groups, scored by a model that is noise.
    present = (study.random.random((study.groups[-1] + 1, 6)) < 0.15)[study.groups].astype(int)
    stated = expit(np.transpose([study.noise() for _ in range(6)]))
    rare = HeldOut(
        Task(tuple("abcdef"), findings=True), present, stated, stated.round().astype(int), present < 0, study.groups
    )
    if gap := within_groups(table, rare, seed=seed)["site_gaps"].get("auc"):
        p_values["Three equal groups, mean AUC of six rare findings"] = gap["p"]
    return intervals, p_values


if __name__ == "__main__":
    studies, true_values = int(sys.argv[1]) if sys.argv[1:] else 400, truths()
    for patients in (60, 200):
        results = defaultdict(list)
        for seed in range(FIRST_SEED, FIRST_SEED + studies):
            intervals, p_values = estimates(Study(patients, seed), seed)
            for (name, truth), found in zip(true_values.items(), intervals, strict=True):
                if found["low"] is not None:
                    results[f"covered: {name}"].append(found["low"] <= truth <= found["high"])
            for name, p in p_values.items():
                results[f"false alarm: {name}"].append(p < LEVEL)
        print(f"{patients} patients, {studies} studies")
        for name, outcomes in results.items():
            print(f"  {np.mean(outcomes):6.1%} of {len(outcomes)}  {name}")
