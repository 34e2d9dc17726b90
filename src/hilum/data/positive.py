"""Which class a model should detect, judged by the classes' names and never by their sizes."""

import re
from collections.abc import Sequence
from enum import IntEnum

from hilum.data.labels import NO, YES, label_key
from hilum.data.listing import some
from hilum.errors import HilumError

# Each pair is health, then disease. These names say something only beside their partner.
PAIRS = [("f", "t"), ("-", "+"), ("-1", "1"), ("nein", "ja"), ("non", "oui"), ("gesund", "krank"), ("sano", "enfermo")]

HEALTH = {"normal", "normals", "healthy", "control", "controls", "unremarkable"}
ABSENCE = {"neg", "negative", "negatives", "absent", "none"}
NEGATIONS = {"no", "non", "not", "without"}
REST = {"other", "others", "rest", "benign", "clear"}
DISEASE = {
    *("abnormal", "abnormals", "sick", "ill", "unhealthy", "disease", "diseased", "infected", "malignant"),
    *("pathological", "pos", "positive", "positives", "present"),
}
# Enough to tell a class's name from a hospital's. Two of them do not say which to detect.
DIAGNOSIS = re.compile(
    r"covid|pneumo|neumon|tubercul|\btb\b|opacit|effusion|nodule|\bmass\b|cancer|tumou?r|cardiomegaly|edema"
    r"|atelectasis|consolidation|infiltrat|emphysema|fibrosis|fracture|viral|bacteria"
)


class Meaning(IntEnum):
    """What a name says, from the healthiest up."""

    HEALTHY = 0
    NOT_THE_DISEASE = 1  # such as `other`, `benign` or `non-COVID`
    UNKNOWN = 2
    DISEASE = 3


def positive_class(classes: Sequence[str], name: object | None, *, needed: bool) -> int | None:
    """The index of the class to detect: the one named, else COVID, else of two the one that is the disease.

    Where the names do not say, the result is None, or an error if a positive class is `needed`.
    """
    keys = [label_key(each) for each in classes]
    if name is not None:
        return _named(classes, keys, name)
    meanings = [_meaning(key) for key in keys]
    covid = [index for index, key in enumerate(keys) if "covid" in key and meanings[index] >= Meaning.UNKNOWN]
    if len(covid) == 1:
        return covid[0]
    if len(keys) == 2:
        for healthy, sick in ((0, 1), (1, 0)):
            if (keys[healthy], keys[sick]) in PAIRS or _negates(keys[healthy], keys[sick]):
                return sick
        if meanings[0] != meanings[1]:
            return meanings.index(max(meanings))
    if needed:
        raise HilumError(f"The names {some(classes)} do not say which class to detect; name it with --positive.")
    return None


def sounds_like_class(name: str) -> bool:
    """Whether a folder's name speaks of health or disease."""
    key = label_key(name)
    words = set(re.findall(r"[^\W\d_]+", key))
    return bool(words & (HEALTH | ABSENCE | DISEASE) or key in ("no finding", "benign") or DIAGNOSIS.search(key))


def _named(classes: Sequence[str], keys: list[str], name: object) -> int:
    wanted = label_key(str(name))
    if wanted in keys:
        return keys.index(wanted)
    # `positive=True` finds the class `1`, and `positive=1` the class `yes`.
    synonyms = next((words for words in (YES, NO) if wanted in words), set())
    matches = [index for index, key in enumerate(keys) if key in synonyms]
    if len(matches) != 1:
        raise HilumError(f"There is no class '{name}' to detect; choose from {', '.join(classes)}.")
    return matches[0]


def _meaning(key: str) -> Meaning:
    if key in NO or key.replace(" ", "") in ("nofinding", "nofindings"):
        return Meaning.HEALTHY
    if re.fullmatch(r"(no|non|not)[- ]?(normal|healthy)", key):
        return Meaning.DISEASE
    words = set(re.findall(r"[^\W\d_]+", key))
    if words & NEGATIONS or re.match("non?covid", key) or key.endswith("free"):
        return Meaning.NOT_THE_DISEASE
    if words & (HEALTH | ABSENCE):
        return Meaning.HEALTHY
    if words & REST:
        return Meaning.NOT_THE_DISEASE
    return Meaning.DISEASE if words & DISEASE else Meaning.UNKNOWN


def _negates(key: str, disease: str) -> bool:
    """`NonTB` beside `TB`, where no space sets the negation off; or `TB-` beside `TB+`."""
    if key.endswith("-") and disease == f"{key[:-1]}+":
        return True
    return _meaning(disease) >= Meaning.UNKNOWN and any(key == negation + disease for negation in NEGATIONS)
