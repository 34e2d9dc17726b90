"""A run in words: its plan, its methods paragraph, and how it differs from its paper."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version

from hilum.evaluation.decision import Decision
from hilum.evaluation.samples import GanQuality
from hilum.evaluation.task import Task
from hilum.model.manifest import Manifest
from hilum.nets.registry import ENCODER, is_pretrained
from hilum.recipes.schema import Recipe
from hilum.report.calibration_wording import labelling_rule
from hilum.report.gan_wording import remarks_on_gan, start_in_words
from hilum.report.wording import REGIONS, interval_unit, listing, named
from hilum.training.history import History
from hilum.words import count

MASKS = {"none": "", "chest": ", with all outside their convex hull blanked", "lungs": ", with all else blanked"}
NORMALISATIONS = {
    "standard": "standardised within the region shown",
    "unit": "scaled from the film's own range to the backbone's",
    "mean": "centred on the training set's mean",
    "sigmoid": "passed through a sigmoid about each image's mean",
    "minmax": "scaled to each image's range and standardised by the training set's mean and deviation",
}
ENCODER_IN_WORDS = (
    "Hilum's MobileNetV3, pretrained on ImageNet and then on public chest films, chiefly NIH ChestX-ray14"
)
MIXED_IN = (
    "The data holds synthetic images, which trained but were not scored. If their GAN saw the patients that were "
    "scored, the scores are too high; balance=gan keeps the two apart."
)


@dataclass(frozen=True)
class TrainingFacts:
    """What happened in a run, beyond what its plan says."""

    task: Task
    counts: Mapping[str, int]  # films of each class, or with each finding
    images: int
    patients_known: bool
    has_synthetic: bool
    simulated: bool  # it is the demo
    split: str  # a sentence
    cross_validated: bool
    training_images: int
    unread: int  # of those, the ones that there was no time for
    sites_held_out: bool
    # The rest are of the saved model.
    balancing: str  # a sentence
    sites_weighted: bool
    counted_as: int  # the films that a shortcut held the head to, or 0
    cross_fitted: bool
    history: History
    gan_histories: Sequence[History]
    samples: int
    samples_in_folds: Sequence[int]
    quantising: str  # a sentence, or nothing
    chests_in_folds: Sequence[float] = ()  # for each fit, the share of its GAN's samples that pass as chests
    gan_start: str = ""  # as `gan.start` names it, if a GAN was trained
    gan_quality: GanQuality | None = None
    undersampled: int = 0  # training films that the GAN saw, and the classifier did not


def what_was_read(counts: Mapping[str, int], left_out: int) -> str:
    return f"Read {_counted(counts)}; left out {left_out:,}."


def plan_in_words(plan: Recipe, split: str) -> str:
    return (
        f"Plan: {model_in_words(plan)}, at {plan.image.size} px, on {_region(plan)}; balance: {plan.balance}. {split}"
    )


def model_in_words(plan: Recipe) -> str:
    if plan.backbone == ENCODER:
        return "Hilum's chest encoder with a linear head"
    if plan.fit.mode == "frozen":
        return f"{plan.backbone}, frozen, with a {plan.head} head"
    return f"{plan.backbone}, {'fine-tuned' if is_pretrained(plan.backbone, plan.weights) else 'from random weights'}"


def saved_model_in_words(manifest: Manifest) -> str:
    backbone = "Hilum's chest encoder" if manifest.backbone == ENCODER else manifest.backbone
    made = f", made on {manifest.made}" if manifest.made else ""
    return f"{backbone} on {REGIONS[manifest.preprocessing.region]} at {manifest.preprocessing.size} px{made}"


def what_heat_shows(plan: Recipe) -> str:
    if plan.backbone == ENCODER:
        return "The heat map shows how much each part of the chest raised the label's score."
    if plan.head == "xgboost":
        return "Grad-CAM explains the network's own softmax layer, which reads the same features as the trees."
    return "Grad-CAM shows what raised the label's score."


def time_to_learn(training_images: int, unread: int) -> str:
    return f"There was time to learn from {training_images - unread:,} of the {training_images:,} training images."


def paragraph(plan: Recipe, facts: TrainingFacts, decisions: Sequence[Decision]) -> str:
    sentences = [
        f"We used Hilum {version('hilum')} (recipe {plan.name}, seed {plan.seed}) on "
        f"{facts.images:,} images ({_counted(facts.counts)})."
    ]
    if plan.view_check:
        sentences.append("Images that a view classifier did not take for upright frontal chests were excluded.")
    sentences.append(facts.split)
    if plan.region != "whole":
        sentences.append("A U-Net outlined the lungs.")
    # The encoder standardises its input itself, whatever the recipe says.
    normalisation = NORMALISATIONS["standard" if plan.backbone == ENCODER else plan.image.normalize]
    sentences.append(f"The classifier saw {_region(plan)}, at {plan.image.size} px, {normalisation}.")
    if plan.image.median:
        sentences.append(f"A {plan.image.median} × {plan.image.median} median filter was applied.")
    sentences += [*_balancing(plan, facts), *_fitting(plan, facts)]

    images = calibration_images(facts.task, decisions)
    calibrated = f"on {images} of patients that were not fitted on"
    if facts.cross_fitted:
        calibrated = f"on out-of-fold predictions for {images}, which then also trained the head"
    sentences.append(f"Probabilities were calibrated with a temperature and a bias {calibrated}.")
    sentences.append(labelling_rule(facts.task, decisions))
    if facts.cross_validated:
        sentences.append(
            "All fitting and choosing was repeated inside each fold, and then once more, on all images, to make "
            "the saved model."
        )
    sentences.append("Every image was simulated." if facts.simulated else "No synthetic image was scored.")
    sentences.append(_intervals(facts.patients_known))
    return " ".join(sentences)


def calibration_images(task: Task, decisions: Sequence[Decision]) -> str:
    """Each finding is calibrated on the films where it is known."""
    most = count(max(sum(decision.counts) for decision in decisions), "image")
    return f"up to {most}" if task.findings else most


def of_evaluation(manifest: Manifest, images: int, known_to_be_new: bool, patients_known: bool) -> str:
    overlap = "Overlap with its training data could not be checked."
    if known_to_be_new:
        overlap = "Images that it was trained on, their copies, and other images of its known patients were left out."
    applied = f"A saved model ({saved_model_in_words(manifest)}) was applied unchanged to {images:,} images."
    return f"{applied} {overlap} {_intervals(patients_known)}"


def of_adaptation(manifest: Manifest, images: int, head_moved: bool, patients_known: bool) -> str:
    head = "Its head was left as it was."
    if head_moved:
        head = (
            "An L2-penalised linear correction was added to its head, since that lowered the loss on held-out patients."
        )
    return (
        f"A saved model ({saved_model_in_words(manifest)}) was adapted on {images:,} local images. {head} Its "
        "temperature, bias, thresholds and out-of-distribution detector were fitted anew. The scores come from "
        f"cross-validating that whole procedure. {_intervals(patients_known)}"
    )


def of_comparison(varied: str, seed: int, images: int, patients_known: bool) -> str:
    return (
        f"We used Hilum {version('hilum')} (seed {seed}) to compare values of {varied}. Each arm ran the whole "
        f"procedure of training and calibration, and all were scored on the same {images:,} held-out images. "
        "The reference is the arm with the best balanced accuracy, among those without a GAN if there is one. "
        f"Each difference from it is paired, and is not corrected for the number of arms. {_intervals(patients_known)}"
    )


def remarks(plan: Recipe, facts: TrainingFacts) -> list[str]:
    """For the summary."""
    found = []
    if plan.balance == "gan":
        found.append(f"The saved model was trained with {facts.samples:,} GAN samples.")
    if plan.balance == "trial":
        found.append("A GAN was tried.")
        if len(facts.samples_in_folds) > 1:
            supported = sum(samples > 0 for samples in facts.samples_in_folds)
            found[-1] += f" Validation supported it in {supported} of {len(facts.samples_in_folds)} folds."
        if facts.samples:
            found[-1] += f" The saved model keeps {facts.samples:,} of its samples."
        else:
            found[-1] += " The saved model does without it, since it showed no gain."
    found += remarks_on_gan(plan.gan, facts.gan_start, facts.chests_in_folds, facts.gan_quality)
    if plan.paper and any(history.cut_short for history in (facts.history, *facts.gan_histories)):
        found.append("The time limit shortened the paper's method; the report lists how the run differs from it.")
    if facts.has_synthetic:
        found.append(MIXED_IN)
    if facts.unread:
        found.append(time_to_learn(facts.training_images, facts.unread))
        if facts.sites_held_out:
            found.append("The films that there was no time for are missing from the held-out sites' scores too.")
    return found


def remarks_on_adaptation(head_moved: bool, fitted_on: bool, unchanged_findings: Sequence[str]) -> list[str]:
    found = ["Probabilities now assume the mix of these films; give predict a --prevalence for another."]
    if head_moved:
        found.append("The head was moved, since held-out local films supported that.")
    elif not fitted_on:
        found.append("The head was left as it is, since held-out local films did not support moving it.")
    if unchanged_findings:
        found.append(
            f"Too few patients are known to have, or to lack, {listing(unchanged_findings, 8)}, so those are unchanged."
        )
    return found


def _balancing(plan: Recipe, facts: TrainingFacts) -> list[str]:
    sentences = [facts.balancing, *_gan(plan, facts)]
    if facts.samples and plan.gan.kind == "projected":
        sentences.append("The loss was also weighted by class.")
        if plan.fit.mode == "frozen":
            sentences.append(
                "The samples were not used as images: each one's difference from its class's mean sample was added "
                "to the features of a real film."
            )
    if facts.sites_weighted:
        sentences.append("Where sites held more than one class, overlap weights gave every site the same mix.")
    changes = [name for name, amount in plan.augment if amount]
    if changes and (plan.fit.mode != "frozen" or plan.fit.views > 1):
        sentences.append(f"Training images were varied at random ({', '.join(changes)}).")
    return sentences


def _gan(plan: Recipe, facts: TrainingFacts) -> list[str]:
    if not facts.samples:
        return ["The saved model does without them."] if plan.balance == "trial" else []
    gan, start = plan.gan, start_in_words(facts.gan_start)
    which = "The GANs, one for each class," if gan.per_class else "The GAN was conditional on the class. It"
    steps = count(sum(sum(history.steps) for history in facts.gan_histories), "step")
    in_all = " in all" if gan.per_class else ""
    sentences = [
        f"{which} started from {start}, and drew at {gan.size} px.",
        f"For the saved model, {steps} of GAN training{in_all} gave {count(facts.samples, 'sample')}.",
    ]
    if facts.undersampled:
        dropped = count(facts.undersampled, "training image")
        sentences.append(f"The largest class was undersampled at random, which kept {dropped} from the classifier.")
    return sentences


def _fitting(plan: Recipe, facts: TrainingFacts) -> list[str]:
    fit, network = plan.fit, f"{plan.backbone}, {_pretraining(plan)}"
    if fit.mode == "frozen":
        head = "dense layers were" if plan.net.hidden else "an L2-penalised logistic regression was"
        if plan.head == "kernel":
            head = "a ridge regression with a Gaussian kernel was"
        sentences = [f"The backbone ({network}) was kept fixed, and {head} fitted on its features."]
        if facts.counted_as:
            sentences.append(
                "The training images held a shortcut, so the penalty was raised until they counted as "
                f"{facts.counted_as} images."
            )
    else:
        sentences = _whole_network(plan, facts, network)
    if facts.unread:
        drawn = "at random" if plan.balance == "none" else "at random from each class in turn"
        sentences.append(
            f"For lack of time, {facts.unread:,} training images were left out; the others were drawn {drawn}."
        )
    if plan.head == "xgboost":
        sentences.append("XGBoost, fitted on the pooled features, gave the final answer.")
    if facts.quantising:
        sentences.append(facts.quantising)
    return sentences


def _whole_network(plan: Recipe, facts: TrainingFacts, network: str) -> list[str]:
    history = facts.history
    fit, verb = plan.fit, "fine-tuned" if is_pretrained(plan.backbone, plan.weights) else "trained"
    sentences = [
        f"The network ({network}) was {verb} for {count(sum(history.steps), 'step')} of {fit.batch} images "
        f"with {fit.optimizer} at a learning rate of {fit.rate:g} (decay: {fit.decay})."
    ]
    if len(history.sizes) > 1:
        sizes = listing([str(size) for size in history.sizes], len(history.sizes))
        sentences.append(f"The schedule was divided evenly between pictures of {sizes} px, in that order.")
    if fit.frozen_stages:
        sentences.append(f"Its earliest layers ({count(fit.frozen_stages, 'stage')}) were kept fixed.")
    if history.stopped_early:
        sentences.append("Training stopped early, when the validation loss no longer fell.")
    if history.kept_best:
        sentences.append("The weights with the lowest validation loss were kept.")
    return sentences


def _pretraining(plan: Recipe) -> str:
    if plan.backbone == ENCODER:
        return ENCODER_IN_WORDS
    if not is_pretrained(plan.backbone, plan.weights):
        return "from random weights"
    return "from the user's own weights" if plan.weights else "with its published pretrained weights"


def _region(plan: Recipe) -> str:
    if plan.region == "lungs":
        return ("a crop to the lungs" if plan.crop else "the lungs in place") + MASKS[plan.mask]
    return "the whole image" if plan.region == "whole" else "the image with the lungs blanked"


def _counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{number:,} {named(name)}" for name, number in counts.items())


def _intervals(patients_known: bool) -> str:
    return f"95 % intervals were resampled by {interval_unit(patients_known)}."
