"""How much each training row counts in the loss."""

import numpy as np

from hilum.evaluation.task import UNKNOWN
from hilum.training.examples import Examples

FEWEST_AT_SITE = 5  # films of each of two options, for a site to show what sets them apart within one hospital


def loss_weights(examples: Examples, rows: np.ndarray, balanced: bool) -> np.ndarray:
    """(rows, questions), and 0 where the label is unknown.

    When `balanced`, every option counts the same overall, and a film's site says nothing about its option.
    """
    weights = np.zeros((len(rows), len(examples.task.questions)))
    for index, question in enumerate(examples.task.questions):
        known = examples.targets[rows, index] != UNKNOWN
        truth, options = examples.targets[rows[known], index], len(question.options)
        own = np.ones(len(truth))
        if balanced and len(truth):
            own = _site_weights(truth, examples.sites[rows[known]], options)
            totals = np.bincount(truth, own, options)
            own *= own.sum() / (options * totals[truth])
        weights[known, index] = own
    return weights


def evens_out_sites(examples: Examples, rows: np.ndarray) -> bool:
    """Whether balanced weights for these rows make up for their sites too."""
    return any(
        _can_even_out(_counts_by_site(truth, examples.sites[rows], len(question.options)))
        for question, truth in zip(examples.task.questions, examples.targets[rows].T, strict=True)
    )


def priors(examples: Examples, rows: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """For each question, the shares of its options that training in effect sees."""
    shares = []
    for index, question in enumerate(examples.task.questions):
        totals = np.bincount(examples.targets[rows, index].clip(0), weights[:, index], len(question.options))
        shares.append(totals / max(totals.sum(), 1e-12))
    return shares


def evidence_share(examples: Examples, rows: np.ndarray, weights: np.ndarray) -> float:
    """Kish's effective sample size for the classes' weights, as a share of the real films.

    Weights or copies can make 10 films count as much as 190, but the 200 then hold the evidence of only 38.
    Findings share one prior, so they are left at 1.
    """
    films = examples.counts(np.unique(examples.real(rows)))
    if examples.task.findings or not films.any():
        return 1.0
    (shares,) = priors(examples, rows, weights)
    return float(min(1, 1 / (shares**2 / films.clip(1)).sum() / films.sum()))


def _site_weights(truth: np.ndarray, sites: np.ndarray, options: int) -> np.ndarray:
    """Overlap weights, which leave every site with the same mix of options.

    A film counts for less, the better its site predicts its option. A site that holds one option alone
    therefore counts for little, since nothing in it can tell that option from the look of the site.
    """
    counts = _counts_by_site(truth, sites, options)
    if not _can_even_out(counts):
        return np.ones(len(truth))

    # A few imaginary films in the overall mix keep a small site's shares from reaching 0.
    overall = (counts.sum(0) + 1) / (counts.sum() + options)
    at_site = (counts + options * overall) / (counts.sum(1, keepdims=True) + options)
    # Dividing by the weights for the overall mix gives 1 wherever a site is typical.
    relative = _overlap(at_site) / _overlap(overall[None])
    return np.where(sites >= 0, relative[sites, truth], 1)


def _counts_by_site(truth: np.ndarray, sites: np.ndarray, options: int) -> np.ndarray:
    """(sites, options)"""
    counted = (sites >= 0) & (truth != UNKNOWN)  # a GAN's sample has no site
    counts = np.zeros((sites.max() + 1, options))
    np.add.at(counts, (sites[counted], truth[counted]), 1)
    return counts


def _can_even_out(counts: np.ndarray) -> bool:
    """It takes two sites, of which one holds two options."""
    mixed = (counts >= FEWEST_AT_SITE).sum(1) > 1
    return bool(counts.any(1).sum() > 1 and mixed.any())


def _overlap(shares: np.ndarray) -> np.ndarray:
    inverse = 1 / shares
    return inverse / inverse.sum(1, keepdims=True)
