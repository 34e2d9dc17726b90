"""A run in words: its plan, its methods paragraph, and how it differs from its paper."""

from importlib.metadata import version

from hilum import recipes
from hilum.data import SplitPlan
from hilum.recipes.schema import Recipe
from hilum.training.learner import Learner
from hilum.training.loop import History
from hilum.workflows.procedure import Trained

BALANCES = {
    "none": "Classes were not balanced",
    "weights": "Classes were balanced by weighting the loss",
    "oversample": "Classes were balanced by repeating images of the rarer ones",
    "classical": "Rarer classes were topped up with rotated, zoomed and re-exposed copies",
    "gan": "Training was augmented with samples from a GAN that saw the training patients only",
    "trial": "Classes were weighted, and samples from a GAN that saw the training patients only were added "
    "where they lowered the validation loss",
}
# Keys that the paper does not set, or whose change has a sentence of its own.
NO_DEPARTURE = {"time", "seed", "masks", "lung_model", "view_model", "fit.head_first", "fit.fixed_norm", "gan.most"}
MASKS = {"none": "", "chest": ", with all outside their convex hull blanked", "lungs": ", with all else blanked"}
NORMALISATIONS = {
    "standard": "standardised within the region shown",
    "unit": "scaled from the film's own range to the backbone's",
    "mean": "centred on the training set's mean",
    "sigmoid": "passed through a sigmoid about each image's mean",
    "minmax": "scaled to each image's range and standardised by the training set's mean and deviation",
}


def region_words(recipe: Recipe) -> str:
    if recipe.region == "lungs":
        return ("a crop to the lungs" if recipe.crop else "the lungs in place") + MASKS[recipe.mask]
    return "the whole image" if recipe.region == "whole" else "the image with the lungs blanked"


def plan_words(recipe: Recipe, splits: SplitPlan) -> str:
    how = f"frozen, with a {recipe.head} head" if recipe.fit.mode == "frozen" else "fine-tuned"
    balance = "weights, trying a GAN" if recipe.balance == "trial" else recipe.balance
    return (
        f"Plan: {recipe.backbone}, {how}, at {recipe.image.size} px, on {region_words(recipe)}; "
        f"balance: {balance}. {splits.description}"
    )


def explains(recipe: Recipe) -> str:
    if recipe.head == "xgboost":
        return "Grad-CAM explains the network's own softmax layer, which reads the same features as the trees."
    return "Grad-CAM shows what raised the score of the predicted class."


def paragraph(recipe: Recipe, splits: SplitPlan, trained: Trained, unread: int, quantising: str) -> str:
    fit, history, counts = recipe.fit, trained.fitted.history, splits.dataset.table["label"].value_counts()
    start = "from random weights" if recipe.weights == "random" or recipe.backbone == "small-cnn" else "pretrained"
    changes = [name for name, amount in recipe.augment if amount and (fit.mode != "frozen" or fit.views > 1)]
    if fit.mode == "frozen":
        head = "dense layers were" if recipe.net.hidden else "an L2-penalised logistic regression was"
        head = "a ridge regression with a Gaussian kernel was" if recipe.head == "kernel" else head
        fitting = f"The backbone ({recipe.backbone}, {start}) was kept fixed, and {head} fitted on its features."
    else:
        fitting = (
            f"The network ({recipe.backbone}, {start}) was fine-tuned for {sum(history.steps):,} steps of "
            f"{fit.batch} images with {fit.optimizer} at a learning rate of {fit.rate:g} (decay: {fit.decay})."
        )
    calibrated = f"on {len(trained.fold.calibration):,} images of patients that were used for nothing else"
    if trained.crossed:
        calibrated = "on cross-fitted predictions, after which the head was refitted on all non-test images"
    drawn = "at random" if recipe.balance == "none" else "at random from each class in turn"
    sentences = [
        f"We used Hilum {version('hilum')} (recipe {recipe.name}, seed {recipe.seed}) on "
        f"{len(splits.dataset):,} images ({', '.join(f'{n:,} {name}' for name, n in counts.items())}).",
        "Images that a view classifier did not take for upright frontal chests were excluded." * recipe.view_check,
        splits.description,
        "A U-Net outlined the lungs." * (recipe.region != "whole"),
        f"The classifier saw {region_words(recipe)}, at {recipe.image.size} px, "
        f"{NORMALISATIONS[recipe.image.normalize]}.",
        f"{BALANCES[recipe.balance]}.",
        f"Training images were varied at random ({', '.join(changes)})." * bool(changes),
        fitting,
        f"For lack of time, {unread:,} training images were left out; the others were drawn {drawn}." * bool(unread),
        "XGBoost, fitted on the pooled features, gave the final answer." * (recipe.head == "xgboost"),
        quantising,
        f"Probabilities were calibrated with a temperature and a bias {calibrated}.",
        "All fitting and choosing was repeated inside each fold, and the saved model is a refit on all images."
        * splits.cross_validated,
        "No synthetic image was scored, and 95 % intervals were resampled by patient.",
    ]
    return " ".join(filter(None, sentences))


def unread_note(learner: Learner, splits: SplitPlan) -> list[str]:
    rows, unread = len(splits.folds[0].train), len(learner.unread)
    note = f"There was time to learn from {rows - unread:,} of the {rows:,} training images."
    return [note] * bool(unread)


def gan_note(recipe: Recipe, in_folds: list[int], trained: Trained) -> list[str]:
    if recipe.balance == "gan":
        return [f"The saved model was trained with {trained.samples:,} GAN samples."]
    if recipe.balance != "trial":
        return []
    folds = f"Validation supported it in {sum(map(bool, in_folds))} of {len(in_folds)} folds. " * (len(in_folds) > 1)
    outcome = (
        f"keeps {trained.samples:,} of its samples" if trained.samples else "does without it: validation showed no gain"
    )
    return [f"A GAN was tried. {folds}The saved model {outcome}."]


def departures(recipe: Recipe, trained: Trained) -> list[str]:
    if not recipe.paper:
        return []

    def shortened(what: str, history: History) -> list[str]:
        if sum(history.steps) >= history.planned or history.stopped_early:
            return []
        return [f"The time limit cut the {what} to {sum(history.steps):,} of the paper's {history.planned:,} steps."]

    notes = ["Validation and test images are real, and no GAN saw them or their patients."]
    notes += [note for history in trained.gan_histories[:1] for note in shortened("GAN", history)]
    notes += shortened("classifier", trained.fitted.history)
    if recipe.name in recipes.names():
        published, ours = (recipes.flat(each) for each in (recipes.load(recipe.name), recipe))
        changed = [
            f"{key} is {ours[key]}, not {value}"
            for key, value in published.items()
            if ours[key] != value and key not in NO_DEPARTURE
        ]
        notes += [f"Against the paper's recipe, {'; '.join(changed)}."] * bool(changed)
    if recipe.fit.head_first:
        notes.append(
            "The head was first fitted on cached features of the real films, batch norms kept their pretrained "
            "statistics, and the weights with the lowest validation loss were kept."
        )
    if trained.samples >= recipe.gan.most - len(trained.fitted.prior):
        notes.append(f"GAN samples were capped at {recipe.gan.most:,}.")
    if recipe.region != "whole" and not recipe.lung_model:
        notes.append("Hilum's own lung model was used; give --masks to train the published U-Net.")
    if recipe.region != "whole" and recipe.view_check and not recipe.view_model:
        notes.append(
            "Hilum's own view check was used; a sheet with frontal and lateral views trains the published one."
        )
    return notes
