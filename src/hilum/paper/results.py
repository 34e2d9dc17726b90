"""The Results section, with its tables and figures."""

import numpy as np

from hilum.evaluation.groups import FEWEST_PATIENTS
from hilum.paper import tables
from hilum.paper.draft import Draft, for_author
from hilum.paper.flow_chart import flow_chart
from hilum.paper.scored_set import Saved, ScoredSet
from hilum.paper.sources import Sources
from hilum.report import curve_plots, difference_wording, plots
from hilum.report import tables as shared_tables
from hilum.report.audit_wording import PROBES
from hilum.report.summary import RESAVINGS
from hilum.report.wording import listing, percent, stated
from hilum.words import count

INTERVALS = "Ranges are 95 % intervals."
DIFFERENCES = "Differences of percentages are in points. " + INTERVALS
VERDICTS = {
    "shortcut": "the audit found a shortcut",
    "clear": "the audit found no shortcut",
    "inconclusive": "the audit could not rule out a shortcut",
}


def write(draft: Draft, sources: Sources) -> None:
    draft.heading("Results", 1)
    _images(draft, sources)
    _discrimination(draft, sources)
    for heading, write_for, sets in (
        ("Calibration and net benefit", _calibration, [one for one in sources.sets if one.curved]),
        ("Sites and subgroups", _groups, [one for one in sources.sets if tables.groups(one).rows]),
        ("Comparison with other models", _other_models, sources.having("against")),
        ("Comparison with readers", _readers, sources.having("readers")),
    ):
        if sets:
            draft.heading(heading)
        for one in sets:
            write_for(draft, one)
    if sources.having("audit") or sources.having("stability"):
        _checks(draft, sources)


def in_brief(sources: Sources) -> list[str]:
    """For the abstract. A shortcut belongs there, as do unblinded labels, since they change what the scores mean."""
    sentences = [main_scores(one) for one in sources.sets]
    for one in sources.sets:
        if one.metrics.get("audit", {}).get("verdict") == "shortcut":
            sentences.append(audit_finding(one))
    return [*sentences, *sources.labels_after_seeing_model(), INTERVALS]


def main_scores(one: ScoredSet) -> str:
    metrics = one.metrics
    figures = [_figure(metrics, key) for key in ("auc", "sensitivity", "specificity") if one.has(key)]
    opening = "In cross-validation on" if one.cross_validated else "On"
    return f"{opening} the {one.name}, {listing(figures)}."


def _figure(metrics: Saved, key: str) -> str:
    """Such as `the mean sensitivity was 80.0 % (70.0 to 90.0)`. It says what an overall score is over."""
    name = "Brier score" if key == "brier" else difference_wording.in_sentence(key)
    several = metrics["findings"] or len(metrics["classes"]) > 2
    is_mean = several if key == "auc" else not metrics["positive"]
    if is_mean:
        name = f"mean {name}"
    elif several:
        name += f" for {metrics['positive']}"
    return f"the {name} was {stated(metrics[key], shared_tables.MEASURES[key][1])}"


def audit_finding(one: ScoredSet) -> str:
    audit = one.metrics["audit"]
    sentence = f"In {one.whole}, {VERDICTS[audit['verdict']]}"
    if probes := audit["probes"]:
        best = max(probes, key=lambda probe: (probes[probe]["low"] > audit["limit"], probes[probe]["value"]))
        auc = stated(probes[best], "decimal")
        about = f" for {probes[best]['class']}" if probes[best].get("class") else ""
        sentence += f": the most telling probe, which saw {PROBES[best]}, had an AUC{about} of {auc}"
    if sites := audit["one_class_sites"]:
        sentence += f"; {count(len(sites), 'site')} held one class only"
    if audit["too_few"]:
        sentence += f"; {listing(audit['too_few'])} had too few patients to probe"
    return f"{sentence}."


def worst_resaving(one: ScoredSet) -> str:
    changed = one.metrics["stability"]
    worst, images = max(changed, key=changed.get), count(one.metrics["stability_images"], "image")
    if not changed[worst]:
        return f"On {images} of the {one.name}, no kind of processing changed any of the model's labels."
    share = percent(changed[worst])
    return f"On {images} of the {one.name}, {RESAVINGS[worst]} changed the most of the model's labels, {share}."


def _images(draft: Draft, sources: Sources) -> None:
    draft.heading("Images and patients")
    sentences = []
    for one in sources.sets:
        what, chart = one.whole, ""
        if one.usable:
            chart = f" ({draft.exhibit('flow', f'Flow of images in {what}.', flow_chart(one))})"
        if one.left_out is not None and one.usable:
            lost = sum(one.left_out.values())
            outcome = f"{lost:,} {'was' if lost == 1 else 'were'}" if lost else "none was"
            sentences.append(f"Of {count(one.usable + lost, 'image')} listed for {what}, {outcome} left out{chart}.")
        sentences.append(f"The {one.name} held {one.size}{chart if one.left_out is None else ''}.")
        if one.left_out is None:
            sentences.append(for_author(f"give the number of images that were left out of {what}, and why."))
    caption = (
        "Characteristics of each set. Counts and shares are of images, but for patients and sites. "
        "An image without a patient identifier may count as a patient. A dash marks what was not recorded."
    )
    labels = [draft.exhibit("cohorts", caption, table) for table in tables.cohorts(sources.sets)]
    draft.paragraph(*sentences, f"Their characteristics are in {listing(labels, 99)}.")


def _discrimination(draft: Draft, sources: Sources) -> None:
    draft.heading("Discrimination")
    means = _means(sources.home.metrics)
    caption = f"Performance on each set. {means}Predictive values hold only at that set's prevalence. {INTERVALS}"
    labels = [draft.exhibit("scores", caption, table) for table in tables.scores(sources.sets)]
    draft.paragraph(f"The main scores are in {listing(labels, 99)}.")
    for one in sources.sets:
        draft.paragraph(main_scores(one), *_each_name(draft, one), *_operating_points(one), *_pictured(draft, one))


def _each_name(draft: Draft, one: ScoredSet) -> list[str]:
    metrics = one.metrics
    if not metrics.get("per_class") or not (metrics["findings"] or len(metrics["classes"]) > 2):
        return []
    noun = shared_tables.kind_of_name(metrics).lower()
    label = draft.exhibit(
        "scores", f"Performance for each {noun} on the {one.name}. {INTERVALS}", tables.each_name(one)
    )
    aucs = {name: own["auc"] for name, own in metrics["per_class"].items() if own["auc"]["value"] is not None}
    if len(aucs) < 2:
        return [f"{label} gives each {noun}."]
    worst, *_, best = sorted(aucs, key=lambda name: aucs[name]["value"])
    ends = [f"{stated(aucs[name], 'decimal')} for {name}" for name in (worst, best)]
    return [f"The AUC ranged from {ends[0]} to {ends[1]}, as {label} shows."]


def _operating_points(one: ScoredSet) -> list[str]:
    metrics, sentences = one.metrics, []
    mean = "mean " if metrics["findings"] else ""
    if one.has("specificity_at_sensitivity"):
        point = metrics["specificity_at_sensitivity"]
        sentences.append(
            f"With a threshold set on these same images for a sensitivity of {100 * point['sensitivity']:g} %, "
            f"the {mean}specificity was {stated(point)}."
        )
    if one.has("error_when_ok"):
        subject = "For the average finding, the model" if mean else "The model"
        sentences.append(
            f"{subject} answered {stated(metrics['answered_ok'])} of the images without marking them uncertain, "
            f"and was wrong on {stated(metrics['error_when_ok'])} of those."
        )
    return sentences


def _pictured(draft: Draft, one: ScoredSet) -> list[str]:
    metrics, shown = one.metrics, []
    if one.curved:
        caption = (
            f"Receiver operating characteristic on the {one.name}, headed by the AUC and its 95 % interval. "
            "The band is a pointwise 95 % interval, the dot the model's own threshold, and the dotted line chance."
        )
        if readers := metrics.get("readers"):
            mean = ", and the cross is their mean" if len(readers["each"]) > 1 else ""
            caption += f" Each triangle is a reader, on the images that they read{mean}."
        shown.append(f"{draft.exhibit('roc', caption, curve_plots.roc(one.curves, metrics))} shows every threshold")
    if "confusion" in metrics and metrics["findings"]:
        label = draft.exhibit("confusion", f"Right and wrong answers on the {one.name}.", tables.errors(one))
        shown.append(f"{label} counts the errors")
    elif "confusion" in metrics:
        caption = f"Confusion matrix on the {one.name}. Images are shaded by their share of the true class."
        label = draft.exhibit("confusion", caption, plots.confusion(np.array(metrics["confusion"]), metrics["classes"]))
        shown.append(f"{label} counts the errors")
    return [f"{', and '.join(shown)}."] if shown else []


def _calibration(draft: Draft, one: ScoredSet) -> None:
    metrics = one.metrics
    figures = [_figure(metrics, "brier")]
    for part in ("slope", "intercept"):
        if one.has(f"calibration_{part}"):
            figures.append(f"the calibration {part} was {stated(metrics[f'calibration_{part}'], 'number')}")
    sentences = [f"On the {one.name}, {listing(figures)}."]
    if len(one.curved) > 1:
        noun = shared_tables.kind_of_name(metrics).lower()
        caption = (
            f"Calibration for each {noun} on the {one.name}. The slope is ideally 1 and the intercept 0. "
            f"A dash marks what too few patients, or a perfect separation, left undefined. {INTERVALS}"
        )
        label = draft.exhibit("calibration", caption, shared_tables.calibration(metrics, one.curved))
        sentences.append(f"{label} gives the calibration of each {noun}.")
    pooled = ", with all findings pooled" if metrics["findings"] else ""
    reliability = draft.exhibit(
        "calibration",
        f"Calibration on the {one.name}, in bins of stated probability{pooled}. "
        "Larger dots hold more images, bars are 95 % intervals, and the dotted line is perfect calibration.",
        curve_plots.reliability(one.curves, metrics),
    )
    benefit = draft.exhibit(
        "decision-curve",
        f"Decision curve on the {one.name}: the net benefit of acting on the model's probability (solid, with a "
        "pointwise 95 % band), on every image (dashed) and on none (dotted), at this set's prevalence.",
        curve_plots.decision_curve(one.curves),
    )
    draft.paragraph(
        *sentences, f"{reliability} sets stated against observed probabilities, and {benefit} shows the net benefit."
    )


def _groups(draft: Draft, one: ScoredSet) -> None:
    caption = (
        f"Performance by site and subgroup on the {one.name}. Groups of under {FEWEST_PATIENTS} patients are "
        f"not shown, and a dash marks a score that needs a class that the group lacks. {INTERVALS}"
    )
    sentences = [f"{draft.exhibit('subgroups', caption, tables.groups(one))} divides the {one.name} into groups."]
    if (table := tables.gaps(one)).rows:
        caption = f"The clearest gap between any two groups of the {one.name}, corrected for the number of pairs."
        sentences.append(f"{draft.exhibit('gaps', f'{caption} {DIFFERENCES}', table)} tests the gaps between them.")
    tested = {column: gaps for column, (_, gaps) in one.groupings().items() if gaps}
    level = [column for column, gaps in tested.items() if not difference_wording.measurable_gaps(gaps)]
    sentences += [difference_wording.gap(column, gaps) for column, gaps in tested.items() if column not in level]
    if level:
        sentences.append(f"By {listing(level, 99)}, no gap was measurable, which does not show that there is none.")
    draft.paragraph(*sentences, *_held_out_sites(one.metrics.get("sites_held_out", {})))


def _held_out_sites(sites: Saved) -> list[str]:
    aucs = {site: own["auc"] for site, own in sites.items() if own["auc"]["value"] is not None}
    if not aucs:
        return []
    worst = min(aucs, key=lambda site: aucs[site]["value"])
    return [f"When a site was held out of training, the lowest AUC was {stated(aucs[worst], 'decimal')}, at {worst}."]


def _other_models(draft: Draft, one: ScoredSet) -> None:
    for name, paired in one.metrics["against"].items():
        caption = f"The model minus {name}, on {count(paired['images'], 'image')} of the {one.name}. {DIFFERENCES}"
        label = draft.exhibit("models", caption, shared_tables.against(paired, name))
        opening = f"{label} compares the model with {name} on the {one.name}."
        draft.paragraph(opening, *difference_wording.against(name, paired))


def _readers(draft: Draft, one: ScoredSet) -> None:
    metrics, readers = one.metrics, one.metrics["readers"]
    means = _means(metrics)
    scores, differences = shared_tables.readers(readers), shared_tables.reader_differences(readers)
    exhibits = {
        f"Readers and the model on the images of the {one.name} that each read. {means}{INTERVALS}": scores,
        f"The model minus each reader on the {one.name}. {means}{DIFFERENCES}": differences,
    }
    if len(one.curved) > 1:
        noun = shared_tables.kind_of_name(metrics).lower()
        caption = f"The model minus the mean reader, for each {noun} of the {one.name}. {DIFFERENCES}"
        exhibits[caption] = shared_tables.readers_by_name(metrics)
    labels = listing([draft.exhibit("readers", caption, table) for caption, table in exhibits.items()])
    draft.paragraph(
        f"{labels} compare the model with the readers of the {one.name}.",
        means.strip(),
        *difference_wording.readers(readers),
    )


def _means(metrics: Saved) -> str:
    """For a caption."""
    if not metrics["positive"]:
        return f"Scores are means over the {'findings' if metrics['findings'] else 'classes'}. "
    return "" if len(metrics["classes"]) == 2 else f"All but the AUC and the accuracies are for {metrics['positive']}. "


def _checks(draft: Draft, sources: Sources) -> None:
    draft.heading("Shortcuts and stability")
    sets = sources.having("audit")
    sentences = [audit_finding(one) for one in sets]
    caption = f"Shortcut audit: the AUC of guessing the label without the lungs, where 0.5 is chance. {INTERVALS}"
    if sources.manifest.findings or len(sources.manifest.classes) > 2:
        caption += " Each probe is shown for the label that it gave away most."
    if labels := [draft.exhibit("audit", caption, table) for table in tables.audits(sets)]:
        sentences.append(f"All the probes are in {listing(labels, 99)}.")
    draft.paragraph(*sentences)

    sets = sources.having("stability")
    sentences = [worst_resaving(one) for one in sets]
    caption = (
        "Stability: the share of the model's labels that changed when the same images were processed in another way."
    )
    if labels := [draft.exhibit("stability", caption, table) for table in tables.stability(sets)]:
        sentences.append(f"Every kind of processing is in {listing(labels, 99)}.")
    for one in sources.sets:
        if one.heat:
            sentences.append(
                f"On {count(one.heat['images'], 'image')} of the {one.name}, {percent(one.heat['inside_lungs'], 0)} of "
                f"the heat fell inside the lungs, which took up {percent(one.heat['lung_area'], 0)} of the area shown."
            )
    draft.paragraph(*sentences)
