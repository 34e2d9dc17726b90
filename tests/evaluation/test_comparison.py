import json

import numpy as np
import pytest
from support import held_out

from hilum.evaluation.comparison import Arm, compare_arms

TRUTH = np.arange(200) % 2


def compare(**mistakes):
    arms = {}
    for name, wrong in mistakes.items():
        predicted = np.where(np.arange(200) < wrong, 1 - TRUTH, TRUTH)
        arms[name] = Arm(
            held_out(TRUTH, np.eye(2)[predicted], predicted, np.arange(200), "ab"), uses_gan=name.startswith("gan")
        )
    return compare_arms(arms)


@pytest.mark.parametrize(
    ("mistakes", "reference", "verdict"),
    [
        ({"none": 60, "weights": 30, "gan": 27}, "weights", "No measurable gain from the GAN"),
        ({"none": 60, "weights": 30, "gan": 10}, "weights", "The GAN helps"),
        ({"weights": 30, "gan": 60}, "weights", "The GAN does harm"),
        ({"whole": 10, "lungs": 40}, "whole", "'whole' is measurably the best"),
        ({"gan_a": 12, "gan_b": 10, "gan_c": 70}, "gan_b", "No measurable gain: 'gan_b' scores highest"),
        ({"alone": 3}, "alone", "Only 'alone'"),
    ],
)
def test_verdict(mistakes, reference, verdict):
    result = json.loads(json.dumps(compare(**mistakes), allow_nan=False))
    assert result["reference"] == reference
    assert result["verdict"].startswith(verdict)
    for name, arm in result["arms"].items():
        gap = (mistakes[reference] - mistakes[name]) / 200
        assert arm["difference"]["balanced_accuracy"]["value"] == pytest.approx(gap)
