"""The Methods section."""

from hilum.evaluation.groups import FEWEST_PATIENTS
from hilum.evaluation.resampling import FEWEST_DRAWS, MOST_DRAWS
from hilum.nets.registry import ENCODER
from hilum.paper.draft import Draft, for_author
from hilum.paper.scored_set import ScoredSet
from hilum.paper.sources import Sources
from hilum.report.audit_wording import PROBES
from hilum.report.calibration_wording import labelling_rule, sensitivity_shortfall
from hilum.report.methods import ENCODER_IN_WORDS, calibration_images, model_in_words, saved_model_in_words
from hilum.report.summary import RESAVINGS
from hilum.report.wording import listing, percent
from hilum.words import count


def write(draft: Draft, sources: Sources) -> None:
    sections = {
        "Design and data": [_design(sources), _data(sources)],
        "Reference standard": [_reference_standard(sources)],
        "Model": [_model(sources), _published_recipe(sources), _answers(sources)],
        "Separate testing": [_evaluation(one, sources) for one in sources.evaluations],
        "Checks for shortcuts and stability": [_checks(sources)],
        "Statistical analysis": [_measures(sources), _intervals(sources), _tests(sources), _software(sources)],
    }
    draft.heading("Methods", 1)
    for heading, paragraphs in sections.items():
        if any(paragraphs):
            draft.heading(heading)
        for sentences in paragraphs:
            draft.paragraph(*sentences, cite=True)


def in_brief(sources: Sources) -> list[str]:
    """For the abstract."""
    sentences = [
        f"We studied a deep learning model to {sources.goal} on frontal chest radiographs.",
        how_scored(sources.home),
    ]
    if sources.evaluations:
        sizes = listing([one.size for one in sources.evaluations], 99)
        where = "a separate set" if len(sources.evaluations) == 1 else "separate sets"
        sentences.append(f"It was then applied unchanged to {where} of {sizes}.")
    return sentences


def how_scored(home: ScoredSet) -> str:
    if home.kind == "adapt":
        return f"An existing model was adapted to a local set of {home.size}, and the adapting was cross-validated."
    if home.by_site:
        return f"Its training was repeated with each site held out in turn, which scored {home.size}."
    if home.cross_validated:
        return f"Its training was cross-validated on a development set of {home.size}."
    return f"It was scored on an internal test set of {home.size} that had been kept out of its training."


def grouping(one: ScoredSet) -> str:
    """What was kept together in a split, and resampled together."""
    if one.patients_known:
        return f"In {one.whole}, every image had a patient identifier."
    if one.patients_known is None:
        return for_author(f"the files do not say whether the images of the {one.name} had patient identifiers.")
    return (
        f"In {one.whole}, some or all images had no patient identifier. Those were grouped by folder or by study "
        "where possible, and otherwise each counted as a patient of its own."
    )


def _design(sources: Sources) -> list[str]:
    return [
        *in_brief(sources),
        "The checklists of CLAIM 2024 and TRIPOD+AI are appended.",
        for_author("say whether the study was retrospective, and give its ethical approval and consent."),
    ]


def _data(sources: Sources) -> list[str]:
    return [
        for_author(
            "for each set, give the source, setting, dates, eligibility, acquisition and de-identification, "
            "and how its size was decided."
        ),
        *map(grouping, sources.sets),
        "Images that could not be read, or had no usable label, were left out, and nothing was imputed.",
    ]


def _reference_standard(sources: Sources) -> list[str]:
    sentences = [for_author("say how the labels were obtained, by whom, whether blinded, and how well they agreed.")]
    sentences += sources.labels_after_seeing_model()
    if sources.manifest.findings:
        sentences.append("An image whose label for a finding was unknown was left out for that finding alone.")
    return sentences


def _model(sources: Sources) -> list[str]:
    manifest, home, recipe = sources.manifest, sources.home, sources.recipe
    sentences = [home.methods] if home.methods else _model_from_its_files(sources)
    if manifest.backbone == ENCODER and not (home.methods and recipe):
        sentences.append(f"The encoder is {ENCODER_IN_WORDS}.")
    if "lungs" in home.metrics.get("seen_by_shipped_networks", {}):
        sentences.append(
            "The lung model came with Hilum, and had learnt chiefly from the Montgomery and Shenzhen sets."
        )
    if home.metrics.get("sites_held_out") and not home.by_site:
        sentences.append("The whole procedure was also repeated without each site in turn, and tested on that site.")
    return sentences


def _model_from_its_files(sources: Sources) -> list[str]:
    """Where the run has left no methods paragraph."""
    manifest, recipe = sources.manifest, sources.recipe
    sentences = [f"The model, made with Hilum, used {saved_model_in_words(manifest)}."]
    if manifest.results.get("pretraining") and not manifest.results.get("adapted"):
        sentences.append("It is the ready-made model that comes with Hilum, and its internal test is its makers'.")
    if manifest.view_check:
        sentences.append("A view classifier refused images that it did not take for upright frontal chests.")
    if manifest.preprocessing.needs_lungs:
        sentences.append("A U-Net outlined the lungs.")
    if recipe:
        sentences.append(
            f"It was trained by the recipe {recipe.name} with seed {recipe.seed} ({model_in_words(recipe)}; "
            f"class balancing: {recipe.balance})."
        )
    calibration = calibration_images(manifest.task, manifest.decisions)
    return [
        *sentences,
        f"Probabilities were calibrated with a temperature and a bias, out of sample, on {calibration}.",
        labelling_rule(manifest.task, manifest.decisions),
        for_author("the files hold no fuller account of the training; add its data, split and schedule."),
    ]


def _published_recipe(sources: Sources) -> list[str]:
    if not (sources.recipe and sources.recipe.paper):
        return []
    return [f"The recipe follows “{sources.recipe.paper}”.", for_author("cite that paper."), *sources.home.departures]


def _answers(sources: Sources) -> list[str]:
    manifest = sources.manifest
    coverage = percent(min(decision.coverage for decision in manifest.decisions))
    causes = [f"when conformal thresholds, set for a coverage of {coverage} or more, did not single out the label"]
    if manifest.preprocessing.needs_lungs:
        causes.append("when the lungs could not be outlined")
    return [
        *sensitivity_shortfall(manifest.task, manifest.decisions),
        f"An answer was marked uncertain {', '.join(causes)}, or when the image's features were unfamiliar.",
        "Such answers kept their labels, and were scored with the rest.",
    ]


def _evaluation(one: ScoredSet, sources: Sources) -> list[str]:
    sentences = [f"The saved model, with its thresholds, was applied unchanged to the {one.name}."]
    if one.known_to_be_new:
        sentences.append(
            "Images that it had been made from, and their copies, were left out, as were other images known to be of "
            "the same patients."
        )
        if sources.manifest.results.get("pretraining"):
            sentences.append(
                "The ready-made model's record holds images and no patient identifiers, so one of its patients was "
                "recognised only if this set also held a recorded image of them."
            )
    elif one.known_to_be_new is None:
        sentences.append(for_author("confirm that this evaluation was of this model, on patients who were new to it."))
    else:
        sentences.append("Overlap with its training data could not be checked.")
    sentences.append(for_author("say whether this set is external, and how it differs from the development data."))
    for name, paired in one.metrics.get("against", {}).items():
        sentences += [
            f"{name} ({paired['model']}) was applied to the same images, for comparison.",
            for_author(f"say how {name} differs from the model."),
        ]
    if readers := one.metrics.get("readers"):
        sentences += [
            f"The model was compared with {count(len(readers['each']), 'reader')}, on the images that they had read.",
            for_author("give the readers' experience, what they were shown, and whether they also set the labels."),
        ]
    return sentences


def _checks(sources: Sources) -> list[str]:
    sentences = []
    if audited := sources.having("audit"):
        probes = [
            words for probe, words in PROBES.items() if any(probe in one.metrics["audit"]["probes"] for one in audited)
        ]
        limit = audited[0].metrics["audit"]["limit"]
        seen = f", from each of: {'; '.join(probes)}" if probes else ""
        sentences += [
            f"To look for shortcuts, extremely randomised trees tried to guess the label without the lungs{seen}.",
            f"A cross-validated AUC whose whole interval lay above {limit} counted as a shortcut.",
            "So did a site that held one class only, beyond what chance would explain.",
        ]
    if sources.having("stability"):
        sentences.append(
            f"To test stability, a random sample of the scored images was predicted again after each of "
            f"{listing(list(RESAVINGS.values()), 99)}."
        )
    if heat := next((one.heat for one in sources.sets if one.heat), None):
        sentences += [heat["explains"], "We measured the share of that heat inside the lungs, on a random sample."]
    return sentences


def _measures(sources: Sources) -> list[str]:
    task = sources.manifest.task
    sentences = [
        "We report the area under the receiver operating characteristic curve (AUC), sensitivity and specificity."
    ]
    if task.findings:
        sentences.append(
            "Each finding was scored on its own, and overall scores are unweighted means over the findings."
        )
    elif len(task.names) > 2:
        sentences.append("Each class was scored against the rest, and the overall AUC is their unweighted mean.")
    if task.positive is not None:
        sentences.append(f"Sensitivity, specificity and predictive values are for {task.names[task.positive]}.")
    elif not task.findings:
        sentences.append("Overall sensitivity, specificity and predictive values are means over the classes.")
    if any(one.curved for one in sources.sets):
        sentences.append(
            "Probabilities were judged by the Brier score, by the calibration slope and intercept, and by "
            "decision curve analysis."
        )
    return sentences


def _intervals(sources: Sources) -> list[str]:
    sentences = [
        f"Ranges in brackets are 95 % intervals from a Bayesian bootstrap with {FEWEST_DRAWS} to {MOST_DRAWS:,} draws, "
        "in which all of a patient's images shared one weight.",
        "So that a perfect score keeps some width, each end also counted an imaginary patient, answered wrongly for "
        "the lower end and rightly for the upper.",
    ]
    if any(one.curved for one in sources.sets):
        sentences.append("The calibration slope and intercept have Wald intervals, with variance clustered by patient.")
    return sentences


def _tests(sources: Sources) -> list[str]:
    sentences = []
    if sources.having("against") or sources.having("readers"):
        sentences.append(
            "Differences on the same images were paired, by giving both sides the same weights in each draw."
        )
    if studies := sources.having("readers"):
        several = any(len(one.metrics["readers"]["each"]) > 1 for one in studies)
        among_readers = ", and agreement among the readers by its mean over their pairs" if several else ""
        sentences += [
            "The model's specificity was also taken at each reader's sensitivity, which every draw estimated anew.",
            f"A reader's agreement with the model was measured by Cohen's kappa{among_readers}.",
        ]
    if sources.having("site_gaps") or sources.having("subgroup_gaps"):
        sentences.append(
            "Among sites or subgroups we report the pair with the smallest P value, with Bonferroni's correction for "
            f"the number of pairs. A label counted where both groups had at least {FEWEST_PATIENTS} patients of it."
        )
    if sentences:
        sentences += [
            "P values are two-sided. They and the intervals of differences come from a normal approximation to the "
            "draws, and were not corrected for the number of measures, models, readers or groupings.",
            "Both counted the imaginary patient against the difference, so a small difference has a P value near 1.",
        ]
    return sentences


def _software(sources: Sources) -> list[str]:
    described = [one for one in sources.sets if one.software]
    sentences = []
    for number, one in enumerate(described):
        if not number or not one.software.items() <= described[0].software.items():
            used = listing([f"{name} {release}" for name, release in one.software.items()], 99)
            sentences.append(f"For the {one.name} we used {used}." if number else f"We used {used}.")
    return sentences or [for_author("give the versions of Hilum and its libraries, which these files do not record.")]
