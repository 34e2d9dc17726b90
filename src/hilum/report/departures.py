"""How a run differs from the paper that its recipe follows."""

from collections.abc import Mapping, Sequence

from hilum import recipes
from hilum.nets.registry import RANDOM
from hilum.recipes.schema import Recipe
from hilum.report.gan_wording import assisted
from hilum.report.methods import TrainingFacts
from hilum.training.history import History, steps_by_network

# Keys that a paper does not set, or whose change has a sentence of its own.
NO_DEPARTURE = {
    *("time", "seed", "masks", "lung_model", "view_model"),
    *("fit.head_first", "fit.fixed_norm", "gan.assisted", "gan.layout", "gan.most", "gan.judged"),
}
OWN_FILES = {"weights", "gan.start"}  # their values may be paths


def of_run(plan: Recipe, facts: TrainingFacts) -> list[str]:
    if not plan.paper:
        return []
    return [
        "No GAN that this run trained saw a validation or test image, or its patient.",
        *cut_short("GAN training", facts.gan_histories),
        *cut_short("the classifier's training", [facts.history]),
        *_of_plan(plan, facts.gan_start, facts.samples),
    ]


def of_arm(plan: Recipe, steps: Mapping[str, Sequence[int]], gan_start: str, samples: int) -> list[str]:
    """For an arm of a comparison. `samples` is the most that a fold had."""
    if not plan.paper:
        return []
    of_gans, by_classifier = steps_by_network(steps)
    by_gan = sum(of_gans)
    taken = f"Over all folds, the classifiers took {by_classifier:,} steps"
    taken += f", and the GANs {by_gan:,}." if by_gan else "."
    return [f"It follows the recipe {plan.name}.", taken, *_of_plan(plan, gan_start, samples)]


def cut_short(what: str, histories: Sequence[History]) -> list[str]:
    if not any(history.cut_short for history in histories):
        return []
    taken, planned = sum(sum(each.steps) for each in histories), sum(each.planned for each in histories)
    return [f"The time limit cut {what} to {taken:,} of the {planned:,} steps that the recipe calls for."]


def _of_plan(plan: Recipe, gan_start: str, samples: int) -> list[str]:
    notes = _changed_keys(plan)
    if plan.gan.departs_from_paper and gan_start:
        notes.append(assisted(gan_start))
    if plan.fit.head_first:
        notes.append(
            f"The head was first fitted alone, on up to {plan.fit.head_first:,} training images, and the weights "
            "with the lowest validation loss were kept."
        )
    if plan.fit.fixed_norm:
        notes.append("Batch norms kept their pretrained statistics.")
    if samples >= plan.gan.most:
        notes.append(f"GAN samples were capped at {plan.gan.most:,}.")
    if plan.region != "whole" and not plan.lung_model:
        notes.append("Hilum's own lung model was used; give --masks to train the published U-Net.")
    if plan.region != "whole" and plan.view_check and not plan.view_model:
        notes.append(
            "Hilum's own view check was used; a sheet with frontal and lateral views trains the published one."
        )
    return notes


def _changed_keys(plan: Recipe) -> list[str]:
    if plan.name not in recipes.names():
        return []
    ours = plan.flat()
    changed = [
        f"{key} is {_without_path(key, ours[key])}, not {'as published' if key in OWN_FILES else published}"
        for key, published in recipes.load(plan.name).flat().items()
        if ours[key] != published and key not in NO_DEPARTURE
    ]
    return [f"Against the paper's recipe, {'; '.join(changed)}."] if changed else []


def _without_path(key: str, value: object) -> object:
    """These sentences go into a manuscript."""
    return "the user's own" if key in OWN_FILES and value not in (RANDOM, "", "shipped") else value
