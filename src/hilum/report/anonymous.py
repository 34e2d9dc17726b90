"""Numbers in place of the names that users gave to runs, readers, sites and groups, which may be paths or ids."""

from collections.abc import Mapping
from typing import Any

from hilum.evaluation.groups import RARER_VALUES, SMALLER_SITES


def numbered(named: Mapping[str, Any], noun: str, first: int = 1) -> dict[str, Any]:
    return {f"{noun} {number}": value for number, value in enumerate(named.values(), first)}


def numbered_groups(groups: Mapping[str, Any], gaps: Mapping[str, Any], noun: str) -> tuple[dict[str, Any], ...]:
    """The scores of some groups and the gaps between them, under the same new names."""
    names = {old: new for new, old in numbered({name: name for name in groups}, noun).items()}
    names |= {pooled: pooled for pooled in (RARER_VALUES, SMALLER_SITES)}
    renamed = {key: gap | {end: names[gap[end]] for end in ("higher", "lower")} for key, gap in gaps.items()}
    return {names[name]: scores for name, scores in groups.items()}, renamed


def numbered_comparisons(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """`against` and `readers`, where there are any. The evaluated model counts as the first."""
    found = {}
    if "against" in metrics:
        found["against"] = numbered(metrics["against"], "Model", first=2)
    if "readers" in metrics:
        found["readers"] = metrics["readers"] | {"each": numbered(metrics["readers"]["each"], "Reader")}
    return found
