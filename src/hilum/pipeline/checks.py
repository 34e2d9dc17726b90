"""Refusing, before any film is read, a request that cannot be carried out."""

from contextlib import AbstractContextManager, nullcontext

from hilum.balancing import BALANCERS
from hilum.errors import HilumError
from hilum.extras import require_full
from hilum.planning.planner import encoder_views, uses_encoder
from hilum.recipes import Request


def check_request(request: Request, findings: bool) -> None:
    recipe = request.recipe
    if recipe.balance not in ("auto", *BALANCERS):
        raise HilumError(f"The recipe's balance cannot be '{recipe.balance}'; use auto, {', '.join(BALANCERS)}.")
    if findings and recipe.balance != "auto" and not BALANCERS[recipe.balance].works_with_findings:
        usable = " or ".join(name for name, balancer in BALANCERS.items() if balancer.works_with_findings)
        raise HilumError(f"balance = {recipe.balance} needs one class for each film; with --findings, use {usable}.")
    if findings and recipe.head in ("kernel", "xgboost"):
        raise HilumError(f"head = {recipe.head} chooses one class for each film; with --findings, use head = auto.")
    if need := _what_needs_torch(request):
        require_full(need)


def device_errors_explained(*requests: Request) -> AbstractContextManager[object]:
    """Within this, a GPU that runs out of memory gives a message that names the mends."""
    if not any(map(_what_needs_torch, requests)):
        return nullcontext()
    from hilum.training.machine import explaining_device_errors

    return explaining_device_errors()


def _what_needs_torch(request: Request) -> str:
    """What in the request needs PyTorch, as the subject of a sentence; or nothing."""
    recipe = request.recipe
    if not uses_encoder(request):
        if recipe.backbone != "auto":
            return f"The backbone {recipe.backbone}"
        if recipe.region != "lungs":
            return f"region = {recipe.region}"
        return "Fine-tuning, or any change to the default network,"
    if recipe.balance != "auto" and BALANCERS[recipe.balance].needs_torch:
        return f"balance = {recipe.balance}"
    if recipe.masks or recipe.train_anatomy:
        return "Training a lung or view model"
    if encoder_views(request) > 1:
        return "Augmentation"
    return ""
