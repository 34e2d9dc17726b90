"""The limitations that the runs' own files show."""

from hilum.paper.draft import Draft, for_author
from hilum.paper.results import worst_resaving
from hilum.paper.scored_set import Saved, ScoredSet
from hilum.paper.sources import Sources
from hilum.report import difference_wording
from hilum.report.summary import NETWORKS, instability
from hilum.report.wording import listing, stated
from hilum.words import count

FALLS = {
    "threshold": "the model's threshold did not carry over, although its ranking of the images showed no clear fall",
    "ranking": "the model ranked the images worse than in development",
    "chance": "the model ranked the images no better than chance",
    "labels": "more of the model's labels were wrong than in development",
    "unclear": "there were too few patients to tell whether the model's performance held",
}


def write(draft: Draft, sources: Sources) -> None:
    draft.paragraph(*_design(sources), *(sentence for one in sources.evaluations for sentence in _transfer(one)))
    draft.paragraph(*sources.labels_after_seeing_model())
    for write_for in (_shortcuts, _overlap, _precision, _fairness, _comparisons):
        draft.paragraph(*(sentence for one in sources.sets for sentence in write_for(one)))
    draft.paragraph(
        "The intervals cover the luck of which patients were tested, not that of training.",
        "The model is for research, and is not a medical device.",
        for_author("add the limitations of the sampling and of the reference standard."),
    )


def _design(sources: Sources) -> list[str]:
    sentences = []
    if not sources.evaluations:
        sentences.append("We report no test on separate data, and performance at another hospital may be much lower.")
    if sources.home.cross_validated:
        sentences.append(
            f"The scores on the {sources.home.name} are an estimate for the procedure, since the saved model was "
            "made from all of its images."
        )
    return sentences


def _transfer(one: ScoredSet) -> list[str]:
    verdict = one.metrics.get("held_up", {}).get("verdict")
    return [f"On the {one.name}, {FALLS[verdict]}."] if verdict in FALLS else []


def _shortcuts(one: ScoredSet) -> list[str]:
    consequences = {
        "shortcut": f"In {one.whole} the label could be guessed without the lungs, so a high score there need not "
        "mean that the model sees disease.",
        "inconclusive": f"A shortcut in {one.whole} could not be ruled out.",
        "clear": f"The audit found no shortcut in {one.whole}, but a network can find what its simple probes miss.",
    }
    sentences = [consequences[one.metrics["audit"]["verdict"]]] if one.metrics.get("audit") else []
    if instability(one.metrics):
        sentences += ["The model's labels were unstable, and may change with another scanner.", worst_resaving(one)]
    return sentences


def _overlap(one: ScoredSet) -> list[str]:
    sentences = []
    seen = {role: number for role, number in one.metrics.get("seen_by_shipped_networks", {}).items() if number}
    if seen:
        each = listing([f"{NETWORKS[role]} on {number:,}" for role, number in seen.items()])
        sentences.append(
            f"Networks that came with Hilum had been trained on some of the {count(one.metrics['images'], 'image')} of "
            f"the {one.name}, or on copies of them ({each}), which may flatter its scores."
        )
    if "seen_by_shipped_networks" not in one.metrics:
        sentences.append(f"It was not recorded whether the networks that came with Hilum had seen the {one.name}.")
    if one.known_to_be_new is False:
        sentences.append(f"The {one.name} may hold images or patients that the model had been made from.")
    if one.patients_known is False:
        risk = "one patient may lie on both sides of a split, and " if one.kind != "evaluate" else ""
        sentences.append(f"For want of patient identifiers in the {one.name}, {risk}the intervals may be too narrow.")
    return sentences


def _precision(one: ScoredSet) -> list[str]:
    metrics, sentences = one.metrics, []
    patients = {name: own["patients"] for name, own in metrics.get("per_class", {}).items() if own["images"]}
    if patients and (more := metrics.get("more_patients_to_halve_intervals")):
        rarest = min(patients, key=patients.__getitem__)
        sentences.append(
            f"The {one.name} had {count(patients[rarest], 'patient')} labelled {rarest}, and about {more:,} more "
            "patients in all would be needed to halve its intervals."
        )
    counting_refusals = metrics.get("sensitivity_with_refusals")
    if counting_refusals and counting_refusals["value"] != metrics["sensitivity"]["value"]:
        strict = stated(counting_refusals)
        sentences.append(f"Counting unusable images as misses, sensitivity on the {one.name} was {strict}.")
    if _miscalibrated(metrics):
        sentences.append(f"On the {one.name}, the probabilities were measurably miscalibrated.")
    elif names := [name for name in one.curved if _miscalibrated(metrics["per_class"][name])]:
        sentences.append(f"On the {one.name}, the probabilities of {listing(names, 99)} were measurably miscalibrated.")
    return sentences


def _miscalibrated(scores: Saved) -> bool:
    ideals = {"calibration_slope": 1, "calibration_intercept": 0}
    known = {key: scores[key] for key in ideals if (scores.get(key) or {}).get("value") is not None}
    return any(not score["low"] <= ideals[key] <= score["high"] for key, score in known.items())


def _fairness(one: ScoredSet) -> list[str]:
    groupings, sentences = one.groupings(), []
    unequal = [column for column, (_, gaps) in groupings.items() if difference_wording.measurable_gaps(gaps)]
    if unequal:
        sentences.append(f"On the {one.name}, performance differed measurably by {listing(unequal, 99)}.")
    if missing := [column for column in ("sex", "age") if column not in one.metrics.get("subgroups", {})]:
        sentences.append(f"We give no scores by {' or '.join(missing)} for the {one.name}.")
    return sentences


def _comparisons(one: ScoredSet) -> list[str]:
    sentences = []
    for name, paired in one.metrics.get("against", {}).items():
        sentences += difference_wording.against_cautions(name, paired)
    if readers := one.metrics.get("readers"):
        sentences.append(f"The readers of the {one.name} were not resampled, so the results are about them alone.")
        sentences += difference_wording.reader_cautions(readers)
    return sentences
