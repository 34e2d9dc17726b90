"""The contract that every balancer keeps."""

import numpy as np
import pytest

from hilum import recipes
from hilum.balancing import BALANCERS, TrainingPart
from hilum.balancing.gan import loss_falls
from hilum.clock import Deadline
from hilum.options import DataOptions
from hilum.pipeline.cohort import examine_for_training, read, task_of
from hilum.planning.budget import Budget
from hilum.planning.plan import preprocessing_of
from hilum.planning.planner import Workload, make_plan
from hilum.training.session import Session
from hilum.training.trainer import trainer_for


@pytest.mark.parametrize("name", BALANCERS)
def test_a_balancer_evens_out_the_classes_from_its_own_films_alone(name, films):
    request, session = recipes.request("auto", {"balance": name, "gan.max_steps": 1}), Session()
    dataset = read(DataOptions(films))
    cohort = examine_for_training(dataset, task_of(dataset), request.recipe)
    plan = make_plan(request, Workload(60, 30), session)
    trainer = trainer_for(plan, cohort.examples(preprocessing_of(plan)), session)
    rows, val = np.r_[0:24, 48:54], np.r_[24:28, 54:58]  # 24 clear films to 6 with opacities
    part = TrainingPart("fold", rows, val, False, cohort.dataset.pixels, plan, trainer, session)

    balancer, examples = BALANCERS[name], trainer.examples
    balance = balancer.balance(part, Budget())
    assert set(balance.rows) <= set(rows)
    for some in (rows, rows[3:-2]):  # an inner fold leaves patients out, and must get nothing made from them
        extra = balance.extra_rows(some)
        assert set(examples.groups[extra]) <= set(examples.groups[some])
        assert examples.synthetic[extra[extra >= len(cohort)]].all()
    assert (len(examples.strata) > len(cohort)) == balancer.adds_pictures

    (prior,) = part.fit(balance.rows, balance, Deadline()).priors
    assert prior == pytest.approx([0.5, 0.5] if balancer.evens_out else [0.8, 0.2])
    assert balancer.description and balancer.methods.endswith(".")


def test_a_trial_wants_a_real_gain_and_not_a_shifted_threshold():
    labels = np.arange(200) % 2
    noise = np.random.default_rng(0).normal(size=(200, 2))
    weak, strong = noise + 0.5 * np.eye(2)[labels], noise + 2 * np.eye(2)[labels]
    assert loss_falls(weak, strong, labels) and not loss_falls(strong, weak, labels)
    assert not loss_falls(weak + np.array([5, 0]), weak + noise[::-1] / 100, labels)
