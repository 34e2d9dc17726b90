import pytest

from hilum.data import positive_class
from hilum.errors import HilumError

HEALTH_THEN_DISEASE = [
    *("covid_negative/covid_positive", "neg/pos", "Normals/TB", "COVID-negative/Pneumonia", "No Finding/Nodule"),
    *("normal/abnormal", "0/1", "0.0/1.0", "-1/1", "N/Y", "no/yes", "False/True", "benign/malignant", "healthy/sick"),
    *("absent/present", "normal/other", "normal/benign", "Normal/Not Normal", "NonTB/TB", "other/covid", "-/+"),
    *("Pneumonia/COVID-19", "NoFinding/Mass"),
]


@pytest.mark.parametrize("pair", HEALTH_THEN_DISEASE)
def test_the_usual_names_are_known_in_either_order(pair):
    classes = pair.split("/")
    assert positive_class(classes, None, needed=True) == 1
    assert positive_class(classes[::-1], None, needed=True) == 0


def test_covid_is_detected_among_several():
    assert positive_class(["non-COVID", "COVID-19", "Viral"], None, needed=False) == 1


@pytest.mark.parametrize("classes", [["a", "b"], ["1", "2"], ["viral", "bacterial"], ["normal", "TB", "Mass"]])
def test_other_names_are_never_guessed(classes):
    assert positive_class(classes, None, needed=False) is None
    with pytest.raises(HilumError, match="--positive"):
        positive_class(classes, None, needed=True)


@pytest.mark.parametrize("classes", [["0", "1"], ["0.0", "1.0"], ["False", "True"], ["no", "yes"]])
def test_a_name_may_be_a_number_or_a_truth_value(classes):
    assert [positive_class(classes, name, needed=True) for name in (1, 1.0, True, "1", 0, False)] == [1, 1, 1, 1, 0, 0]
    with pytest.raises(HilumError, match="no class '2'"):
        positive_class(classes, 2, needed=False)
