"""What the runs' files answer of the checklists, and where the manuscript says so."""

from hilum.paper.draft import Draft
from hilum.paper.methods import how_scored
from hilum.paper.sources import Sources
from hilum.report.calibration_wording import labelling_rule
from hilum.report.methods import saved_model_in_words
from hilum.report.wording import REGIONS, capitalised, listing

IN_MODEL = "See Methods, Model."


def answers_from(draft: Draft, sources: Sources) -> dict[str, str]:
    """An answer that is empty or missing is the author's to supply."""

    def shown(opening: str, *topics: str) -> str:
        labels = draft.labels(*topics)
        return f"{opening}: {labels}." if labels else ""

    home, manifest = sources.home, sources.manifest
    has_sites = sources.having("sites") or sources.having("sites_held_out")
    rule = labelling_rule(manifest.task, manifest.decisions)
    sizes = listing([f"{one.size} in the {one.name}" for one in sources.sets], 99)
    return {
        "title": "The title names deep learning and the outcome.",
        "abstract": "Its methods and results are drafted.",
        "goal": f"A model to {sources.goal}.",
        "flow": shown("Images left out, by cause", "flow")
        if any(one.left_out is not None for one in sources.sets)
        else "",
        "missing": "Nothing was imputed. See Methods, Design and data.",
        "size": f"There were {sizes}.",
        "split": f"{how_scored(home)} {IN_MODEL}" if home.methods else "",
        "internal": f"{how_scored(home)} See Results, Discrimination.",
        "separate": "See Methods, Separate testing, and Results." if sources.evaluations else "None is reported.",
        "statistics": "See Methods, Statistical analysis.",
        "software": "See the end of Methods." if any(one.software for one in sources.sets) else "",
        "robustness": shown("The shortcut audit or the stability check", "audit", "stability"),
        "heat": "See Results, Shortcuts and stability." if any(one.heat for one in sources.sets) else "",
        "cohorts": shown("Numbers, labels and what demographics were recorded", "cohorts"),
        "scores": shown("With 95 % intervals", "scores", "roc", "calibration", "subgroups"),
        "errors": shown("Counts", "confusion"),
        "sites": shown("Sites are among the groups", "subgroups", "gaps") if has_sites else "",
        "subgroups": shown("Scores by subgroup", "subgroups", "gaps") if sources.having("subgroups") else "",
        "limitations": "See Discussion, Limitations.",
        "output": f"A calibrated probability, a label and an uncertainty flag. {rule}",
        **_about_the_model(sources),
    }


def _about_the_model(sources: Sources) -> dict[str, str]:
    home, manifest, recipe = sources.home, sources.manifest, sources.recipe
    trained_here = bool(home.methods and recipe)
    region, size = REGIONS[manifest.preprocessing.region], manifest.preprocessing.size
    refused = "Unreadable files, and images that are not frontal chests," if manifest.view_check else "Unreadable files"
    answers = {
        "model": f"{capitalised(saved_model_in_words(manifest))}. {IN_MODEL}",
        "preprocessing": f"The model saw {region}, at {size} px. {IN_MODEL}",
        "predictors": "The image's pixels alone, with no human reading.",
        "predictions": "By Hilum, from the saved model's folder.",
        "refusals": f"{refused} are refused, and unfamiliar images are marked uncertain.",
        "updating": "The model was not updated.",
        "ensemble": "One model gave each answer.",
    }
    if home.kind == "adapt":
        answers["updating"] = f"{how_scored(home)} See Methods, Model, and Results."
    if "+" in manifest.backbone:
        answers["ensemble"] = f"The features of several backbones were joined. {IN_MODEL}"
    if trained_here:
        answers["training"] = IN_MODEL
        answers["final"] = "The model that was scored is the one saved."
        if home.cross_validated:
            answers["final"] = "The procedure was run once more on all the images."
    if recipe:
        answers["imbalance"] = f"Balancing: {recipe.balance}. Probabilities were then calibrated. {IN_MODEL}"
    if home.methods and home.patients_known is not None:
        answers["disjoint"] = "Patients, and near-copies of an image."
        if not home.patients_known:
            answers["disjoint"] = "Near-copies of an image, and patients only where they were known."
    return answers
