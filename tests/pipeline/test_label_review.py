import pytest
from support import rows, table_of

import hilum


@pytest.mark.parametrize(("folds", "large_set"), [(2, 1500), (1, 20)], ids=["cross-validated", "large"])
def test_a_run_lists_every_film_with_wrong_labels_first(films, tmp_path, monkeypatch, folds, large_set):
    monkeypatch.setattr("hilum.pipeline.experiment.LARGE_SET", large_set)
    table, wrong = table_of(films), [3, 20, 41]
    table.loc[wrong, "label"] = "opacity"
    result = hilum.train(table, tmp_path / "run", folds=folds)

    listed = rows(result.folder / "label-review.csv")
    assert sorted(row["file"] for row in listed) == sorted(table["file"])
    first = {row["file"]: (row["label"], row["alternative"]) for row in listed[:20]}
    assert [first.get(file) for file in table["file"][wrong]] == [("opacity", "clear")] * 3
    assert not any("flattering" in sentence for sentence in result.summary)


def test_scores_on_labels_given_after_seeing_the_model_are_called_flattering(run, tmp_path):
    scored = [row for row in rows(run / "split.csv") if row["split"] == "test"]
    lines = [f"{row['file']},{row['label']},{'Yes' if place < 5 else 'no'}" for place, row in enumerate(scored)]
    (tmp_path / "reviews.csv").write_text("\n".join(["file,label,saw_model", *lines]))
    result = hilum.evaluate(run, tmp_path / "reviews.csv", tmp_path / "out")
    [sentence] = [sentence for sentence in result.summary if "flattering" in sentence]
    assert f"5 of the {len(scored)} films" in sentence
    assert "These scores are flattering" in result.report.read_text()
