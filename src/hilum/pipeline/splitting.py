"""Stage 4: dividing the patients. It comes before anything is fitted or chosen."""

from dataclasses import replace

from hilum.data import Dataset, Fold, SplitPlan, plan_splits, site_folds
from hilum.recipes.schema import Recipe


def split(dataset: Dataset, recipe: Recipe, use_supplied_test: bool = True) -> SplitPlan:
    """The result's data set can lack some rows, such as those that would leak into a supplied test split."""
    return plan_splits(
        dataset,
        folds=recipe.folds or None,
        seed=recipe.seed,
        test_share=recipe.split.test,
        use_supplied_test=use_supplied_test,
        **_shares_after_test(recipe),
    )


def leave_one_site_out(splits: SplitPlan, recipe: Recipe) -> list[Fold]:
    """A fold for each site that can be held out, unless the splits are those folds already."""
    if recipe.folds == "site":
        return []
    return site_folds(splits.dataset, seed=recipe.seed, **_shares_after_test(recipe))


def described_as(first: SplitPlan, again: SplitPlan) -> SplitPlan:
    """`again` kept the test films of `first` by treating them as a supplied split. This undoes that pretence."""
    table, as_given = again.dataset.table, first.dataset.table.set_index("file")["split"]
    dataset = replace(again.dataset, table=table.assign(split=table["file"].map(as_given)))
    refused = len(first.folds[0].test) - len(again.folds[0].test)
    note = f" The recipe's view check then refused {refused:,} of the test images." if refused else ""
    return replace(again, dataset=dataset, description=first.description + note)


def _shares_after_test(recipe: Recipe) -> dict[str, float]:
    """A recipe's shares are of all the films, and the splitter's are of those that the test leaves."""
    rest = 1 - recipe.split.test
    return {"val_share": recipe.split.val / rest, "calibration_share": recipe.split.calibration / rest}
