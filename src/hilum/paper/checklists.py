"""CLAIM 2024 and TRIPOD+AI, item by item. The topics are in our own words, and the numbers are the checklists'."""

from typing import NamedTuple

from hilum.paper.checklist_answers import answers_from
from hilum.paper.draft import Draft, for_author
from hilum.paper.sources import Sources
from hilum.report.tables import Table


class Item(NamedTuple):
    number: str
    topic: str
    answer: str = ""  # a key of `answers_from`; without one, the item is wholly the author's
    rest: str = ""  # what the author must add to that answer


CLAIM = [
    Item("1", "The title names the kind of AI", "title"),
    Item("2", "Abstract", "abstract", "background and conclusion"),
    Item("3", "Background and intended use"),
    Item("4", "Aims and hypotheses"),
    Item("5", "Prospective or not"),
    Item("6", "What the study set out to do", "goal"),
    Item("7", "Where the data came from"),
    Item("8", "Who was eligible", "flow", "the clinical criteria"),
    Item("9", "How images were prepared", "preprocessing"),
    Item("10", "Which parts of the data were used", "preprocessing", "any selection before Hilum"),
    Item("11", "How identities were removed"),
    Item("12", "What was done about gaps", "missing"),
    Item("13", "How images were acquired"),
    Item("14", "How labels were set"),
    Item("15", "Why that reference standard"),
    Item("16", "Who labelled"),
    Item("17", "How the test images were labelled"),
    Item("18", "How far labellers agreed"),
    Item("19", "How the data were split", "split"),
    Item("20", "What the split keeps together", "disjoint"),
    Item("21", "Planned size of the test", "size", "how the size was planned"),
    Item("22", "The model", "model"),
    Item("23", "Software", "software"),
    Item("24", "Starting weights", "training"),
    Item("25", "Training", "training"),
    Item("26", "Choice of the final model", "final", "any other runs that were tried"),
    Item("27", "Ensembles", "ensemble"),
    Item("28", "Measures", "statistics"),
    Item("29", "Intervals and tests", "statistics"),
    Item("30", "Robustness", "robustness"),
    Item("31", "Explanations", "heat"),
    Item("32", "Internal test", "internal"),
    Item("33", "External test", "separate", "whether any set is external, or why none is"),
    Item("34", "Registration"),
    Item("35", "Numbers in and out", "flow"),
    Item("36", "Who is in each set", "cohorts", "clinical characteristics"),
    Item("37", "Scores and their uncertainty", "scores"),
    Item("38", "Diagnostic accuracy", "scores"),
    Item("39", "Errors", "errors", "a review of the cases; report.html shows the worst"),
    Item("40", "Limitations", "limitations", "those of sampling and labels"),
    Item("41", "Meaning for practice"),
    Item("42", "Protocol"),
    Item("43", "Access to code, model and data"),
    Item("44", "Funding"),
]
TRIPOD = [
    Item("1", "Title", "title", "the population, and development or evaluation"),
    Item("2", "Abstract", "abstract", "background and conclusion"),
    Item("3a", "Clinical context"),
    Item("3b", "Intended patients and users"),
    Item("3c", "Known inequalities"),
    Item("4", "Aims"),
    Item("5a", "Where the data came from"),
    Item("5b", "Dates"),
    Item("6a", "Setting and centres"),
    Item("6b", "Who was eligible", "flow", "the clinical criteria"),
    Item("6c", "Treatments"),
    Item("7", "Preparation and checks", "preprocessing"),
    Item("8a", "The outcome", "goal", "how and when it was established"),
    Item("8b", "Who judged the outcome"),
    Item("8c", "Blinding of the outcome"),
    Item("9a", "Choice of predictors", "predictors"),
    Item("9b", "The predictors", "predictors", "when the images were taken"),
    Item("9c", "Who judged the predictors", "predictors"),
    Item("10", "Study size", "size", "how the size was planned"),
    Item("11", "What was done about gaps", "missing"),
    Item("12a", "How the data were used", "split"),
    Item("12b", "Handling of predictors", "preprocessing"),
    Item("12c", "Building the model", "training", "why this model"),
    Item("12d", "Handling of sites", "sites"),
    Item("12e", "Measures and plots", "statistics"),
    Item("12f", "How the model was updated", "updating"),
    Item("12g", "How predictions were made", "predictions"),
    Item("13", "Class imbalance", "imbalance"),
    Item("14", "Fairness", "subgroups", "why these groups"),
    Item("15", "Output and thresholds", "output"),
    Item("16", "How the sets differ", "cohorts", "setting, eligibility and labels"),
    Item("17", "Ethics and consent"),
    Item("18a", "Funding"),
    Item("18b", "Conflicts of interest"),
    Item("18c", "Protocol"),
    Item("18d", "Registration"),
    Item("18e", "Access to data"),
    Item("18f", "Access to code"),
    Item("19", "Patients' and the public's part"),
    Item("20a", "Flow", "flow"),
    Item("20b", "Who is in each set", "cohorts", "dates and clinical characteristics"),
    Item("20c", "Test against development data", "cohorts"),
    Item("21", "Numbers in each analysis", "cohorts"),
    Item("22", "The full model", "predictions", "where it can be had"),
    Item("23a", "Scores and intervals", "scores"),
    Item("23b", "Differences between sites", "sites"),
    Item("24", "Results of updating", "updating"),
    Item("25", "Interpretation"),
    Item("26", "Limitations", "limitations", "those of sampling and labels"),
    Item("27a", "Poor inputs in use", "refusals", "what users should then do"),
    Item("27b", "What users must do and know"),
    Item("27c", "Next steps"),
]


def write(draft: Draft, sources: Sources) -> None:
    answers = answers_from(draft, sources)
    draft.heading("Appendix: reporting checklists", 1)
    for number, (name, topic, items) in enumerate((("CLAIM 2024", "claim", CLAIM), ("TRIPOD+AI", "tripod", TRIPOD)), 1):
        rows = [[item.number, item.topic, _answer(item, answers.get(item.answer, ""))] for item in items]
        draft.exhibit(topic, f"{name}.", Table(["Item", "Topic", "Answer"], rows), label=f"Checklist {number}")
    draft.paragraph("The topics are abridged. Copy the answers to the official forms, which give each item in full.")


def _answer(item: Item, known: str) -> str:
    if not known:
        return for_author("to supply.")
    return f"{known} {for_author(f'add {item.rest}.')}" if item.rest else known
