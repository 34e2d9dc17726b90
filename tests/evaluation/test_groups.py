import numpy as np
import pandas as pd
from support import held_out

from hilum.evaluation.groups import SMALLER_SITES, within_groups


def test_a_group_on_which_the_model_fails_shows():
    truth, young = np.arange(60) % 2, np.arange(60) < 20
    predicted = np.where(young, 1 - truth, truth)
    sites = ["north"] * 20 + ["south"] * 30 + [""] * 4 + [*"uvwxyz"]
    table = pd.DataFrame({"group": np.arange(60), "site": sites, "age": np.where(young, 17.9, 65)})
    found = within_groups(
        table.assign(sex="", view="PA"), held_out(truth, np.eye(2)[predicted], predicted, np.arange(60), "ab")
    )
    assert {name: own["images"] for name, own in found["sites"].items()} == {"south": 30, "north": 20, SMALLER_SITES: 6}
    assert list(found["subgroups"]) == ["age"]
    ages = found["subgroups"]["age"]
    assert (ages["under 18"]["accuracy"]["value"], ages["65 and over"]["accuracy"]["value"]) == (0, 1)
