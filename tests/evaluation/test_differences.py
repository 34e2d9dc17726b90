"""Paired tests, readers, curves and calibration, against R and by simulation."""

import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr
from sklearn import metrics as sk
from support import held_out

from hilum.evaluation.curves import FALSE_ALARMS, score_curves
from hilum.evaluation.differences import against
from hilum.evaluation.groups import RARER_VALUES, within_groups
from hilum.evaluation.held_out import HeldOut
from hilum.evaluation.metrics import score
from hilum.evaluation.readers import MATCHED, against_readers
from hilum.evaluation.task import UNKNOWN, Task
from hilum.evaluation.transfer import specificity_at_sensitivity

R_SCRIPT = """
suppressMessages(library(pROC)); set.seed(1); films <- read.csv(commandArgs(TRUE)[1])
one <- roc(films$truth, films$first, quiet = TRUE); two <- roc(films$truth, films$second, quiet = TRUE)
test <- roc.test(one, two, method = "delong", paired = TRUE)
west <- films[films$group == 0, ]; east <- films[films$group == 1, ]
apart <- roc.test(roc(west$truth, west$first, quiet = TRUE), roc(east$truth, east$first, quiet = TRUE))
band <- ci.se(one, specificities = 0.75, boot.n = 2000, progress = "none")
odds <- qlogis(films$first)
slope <- glm(films$truth ~ odds, family = binomial); level <- glm(films$truth ~ offset(odds), family = binomial)
cat(ci.auc(one), test$conf.int, test$p.value, apart$p.value, band[c(1, 3)],
    coef(slope)[2], confint.default(slope)[2, ], coef(level), confint.default(level))
"""
# What R_SCRIPT prints for `seeded_case`, with R 4.2 and pROC 1.18.
FROM_R = {
    "auc": [0.83052, 0.86615, 0.90179],
    "difference": [0.02784, 0.10322],
    "p": [0.00066],
    "p between groups": [0.36635],
    "band": [0.71631, 0.87943],
    "slope": [1.59629, 1.27166, 1.92092],
    "intercept": [-0.33136, -0.56606, -0.09667],
}


def model(truth, probability, groups=None):
    groups = np.arange(len(truth)) if groups is None else groups
    return held_out(truth, np.c_[1 - probability, probability], (probability > 0.5).astype(int), groups, "ab", 1)


def two_models(random, truth, skills, groups):
    """Their errors are alike, and so are those on one patient's films."""
    shared = random.normal(size=groups.max() + 1)[groups]
    return [expit(skill * truth + 0.8 * shared + 0.6 * random.normal(size=len(truth)) - 1) for skill in skills]


def seeded_case():
    random = np.random.RandomState(3)  # the legacy generator, whose stream never changes
    truth = (random.rand(400) < 0.35).astype(int)
    first, second = two_models(random, truth, (1.5, 1.25), np.arange(400))
    return pd.DataFrame({"truth": truth, "first": first, "second": second, "group": np.arange(400) % 2})


def ends(interval, *keys):
    return [interval[key] for key in keys or ("low", "high")]


def bare_table(rows):
    return pd.DataFrame({"site": "", "sex": "", "view": "", "age": np.full(rows, np.nan)})


def test_the_kept_values_are_those_that_r_gives(tmp_path):
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", "library(pROC)"], capture_output=True).returncode
    ):
        pytest.skip("R with pROC is not installed")
    seeded_case().to_csv(tmp_path / "films.csv")
    (tmp_path / "check.R").write_text(R_SCRIPT)
    printed = subprocess.check_output(["Rscript", tmp_path / "check.R", tmp_path / "films.csv"], text=True)
    kept = [number for numbers in FROM_R.values() for number in numbers]
    assert list(map(float, printed.split())) == pytest.approx(kept, abs=0.005)


def test_scores_and_tests_agree_with_r():
    films = seeded_case()
    first, second = (model(films["truth"].to_numpy(), films[name].to_numpy()) for name in ("first", "second"))
    scores, paired = score(first), against(first, second)
    assert scores["auc"]["value"] == pytest.approx(FROM_R["auc"][1], abs=1e-5)
    assert ends(scores["auc"]) == pytest.approx(FROM_R["auc"][::2], abs=0.012)
    assert ends(paired["auc"]) == pytest.approx(FROM_R["difference"], abs=0.003)
    # The imaginary patient makes these tests a little more cautious than DeLong's.
    assert FROM_R["p"][0] * 0.9 < paired["auc"]["p"] < FROM_R["p"][0] * 1.5
    by = {"group": films["group"].to_numpy(str)}
    gap = within_groups(bare_table(400), first, by=by)["subgroup_gaps"]["group"]["auc"]
    assert FROM_R["p between groups"][0] * 0.9 < gap["p"] < FROM_R["p between groups"][0] * 1.5

    band, place = score_curves(first)["each"]["b"]["band"], list(FALSE_ALARMS).index(0.25)
    assert [band[end][place] for end in ("low", "high")] == pytest.approx(FROM_R["band"], abs=0.025)
    for key in ("slope", "intercept"):
        assert scores[f"calibration_{key}"]["value"] == pytest.approx(FROM_R[key][0], abs=1e-4)
        assert ends(scores[f"calibration_{key}"]) == pytest.approx(FROM_R[key][1:], abs=0.04)
    assert scores["brier"]["value"] == pytest.approx(sk.brier_score_loss(films["truth"], films["first"]))


def test_intervals_cover_the_truth_when_patients_repeat_and_would_not_by_film():
    true_gap, covered = ndtr(1.5 / np.sqrt(2)) - ndtr(0.7 / np.sqrt(2)), {"patient": [], "film": []}
    true_specificity, at_sensitivity = ndtr(1.5 - 0.8416), []  # at a sensitivity of 80 %
    for seed in range(60):
        random, patients = np.random.default_rng(seed), np.arange(50)
        truth = (patients % 5 < 2).astype(int)
        # Each patient's four films are alike, so they are worth one.
        both = [np.repeat(each, 4) for each in two_models(random, truth, (1.5, 0.7), patients)]
        for unit, groups in (("patient", np.repeat(patients, 4)), ("film", np.arange(200))):
            first, second = (model(np.repeat(truth, 4), each, groups) for each in both)
            gap = against(first, second, seed)["auc"] if unit == "patient" or seed < 25 else None
            if gap:
                covered[unit].append(gap["low"] <= true_gap <= gap["high"])
                assert (gap["p"] < 0.05) == (gap["low"] > 0 or gap["high"] < 0)
            if unit == "patient":
                found = specificity_at_sensitivity(first, 0.8)
                at_sensitivity.append(found["low"] <= true_specificity <= found["high"])
    assert np.mean(covered["patient"]) >= 0.9 and np.mean(at_sensitivity) >= 0.9
    assert np.mean(covered["film"]) < 0.85


def test_repeating_a_patients_films_changes_no_interval():
    films = seeded_case()[:120]
    once = model(films["truth"].to_numpy(), films["first"].to_numpy())
    often = once.select(np.repeat(np.arange(120), 3))
    for key in ("brier", "calibration_slope", "calibration_intercept"):
        assert score(often)[key] == pytest.approx(score(once)[key], abs=1e-4)
    assert score(often)["more_patients_to_halve_intervals"] == 360
    for curve in ("band", "decision"):
        first, second = (score_curves(held)["each"]["b"][curve] for held in (once, often))
        assert first["low"] == pytest.approx(second["low"], abs=1e-3)


def test_net_benefit_is_that_of_its_definition():
    truth, stated = np.array([1, 1, 1, 0, 0, 0, 0, 0]), np.array([0.9, 0.3, 0.1, 0.8, 0.3, 0.1, 0.1, 0.1])
    curve = score_curves(model(truth, stated))["each"]["b"]["decision"]
    place = curve["threshold"].index(0.2)
    assert curve["model"][place] == pytest.approx(2 / 8 - 2 / 8 * 0.25)
    assert curve["all"][place] == pytest.approx(3 / 8 - 5 / 8 * 0.25, abs=1e-4)
    assert curve["low"][place] < curve["model"][place] < curve["high"][place]


def test_a_perfect_separation_has_no_slope():
    truth = np.arange(40) % 2
    scores = score(model(truth, 0.1 + 0.8 * truth))
    assert scores["calibration_slope"]["value"] is None
    assert scores["calibration_intercept"]["value"] == pytest.approx(0, abs=1e-6)


def test_each_reader_is_compared_on_the_films_that_they_read():
    films = seeded_case()
    truth, held = films["truth"].to_numpy(), model(films["truth"].to_numpy(), films["first"].to_numpy())
    whole, partial = (films["second"].to_numpy() > cut for cut in (0.5, 0.4))
    reads = {"whole": whole.astype(int), "partial": np.where(np.arange(400) < 150, partial, UNKNOWN)}
    found = against_readers(held, {name: labels[:, None] for name, labels in reads.items()})
    json.dumps(found, allow_nan=False)

    own, read, called = found["each"]["partial"], slice(150), held.labels[:, 0]
    assert own["images"] == 150
    assert own["sensitivity"]["value"] == pytest.approx(sk.recall_score(truth[read], partial[read]))
    assert own["model"]["sensitivity"]["value"] == pytest.approx(sk.recall_score(truth[read], called[read]))
    assert own["kappa_with_model"]["value"] == pytest.approx(sk.cohen_kappa_score(partial[read], called[read]))
    assert found["kappa"]["value"] == pytest.approx(sk.cohen_kappa_score(whole[read], partial[read]))
    false_alarms, hits, _ = sk.roc_curve(truth[read], films["first"][read], drop_intermediate=False)
    expected = 1 - false_alarms[hits >= own["sensitivity"]["value"] - 1e-9].min()
    assert own["model"][MATCHED]["value"] == pytest.approx(expected)
    assert own["difference"][MATCHED]["value"] == pytest.approx(expected - own["specificity"]["value"])
    each = [reader["specificity"]["value"] for reader in found["each"].values()]
    assert found["mean"]["specificity"]["value"] == pytest.approx(np.mean(each))


def test_any_column_is_grouped_and_a_planted_gap_is_found():
    films, rows = seeded_case(), np.arange(400)
    failing = rows % 4 == 0
    held = model(films["truth"].to_numpy(), np.where(failing, 1 - films["first"], films["first"]))
    wards = np.where(failing, "icu", np.where(rows < 4, [f"bed {row}" for row in rows], "ward"))
    by = {"ward": wards, "weight": (50 + rows / 8).astype(str), "id": np.char.add("p", rows.astype(str))}
    found = within_groups(bare_table(400), held, by=by)
    assert list(found["subgroups"]["ward"]) == ["ward", "icu", RARER_VALUES]
    assert list(found["subgroups"]["weight"])[::3] == ["up to 62.5", "over 87.4"]
    assert "id" not in found["subgroups"]
    gaps = found["subgroup_gaps"]
    assert (
        ends(gaps["ward"]["auc"], "higher", "lower", "pairs") == ["ward", "icu", 1] and gaps["ward"]["auc"]["p"] < 1e-6
    )
    assert gaps["weight"]["auc"]["pairs"] == 6 and gaps["weight"]["auc"]["p"] > 0.05


def test_findings_that_a_group_has_too_few_of_are_not_tested():
    random = np.random.default_rng(0)
    present, stated = np.eye(15, dtype=int)[np.arange(60) // 4], random.random((60, 15))
    task = Task(tuple("abcdefghijklmno"), findings=True)
    held = HeldOut(task, present, stated, stated.round().astype(int), present < 0, np.arange(60))
    gaps = within_groups(bare_table(60), held, by={"half": (np.arange(60) % 2).astype(str)})["subgroup_gaps"]
    assert list(gaps["half"]) == ["specificity"]


def test_a_few_patients_cannot_vouch_for_the_specificity_at_a_high_sensitivity():
    truth = np.arange(100) < 20
    found = specificity_at_sensitivity(model(truth.astype(int), 0.1 + 0.8 * truth), 0.99)
    assert ends(found, "low", "value") == [0, 1]
