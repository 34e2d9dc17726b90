import numpy as np
import pytest
from images.samples import dicom, encoded, picture, put
from PIL import Image

from hilum.data import Fingerprints, copies, load_dataset
from hilum.errors import HilumError
from hilum.images import read_film


def test_the_search_finds_planted_copies_and_nothing_else():
    random = np.random.default_rng(0)
    originals = random.normal(0, 30, (2000, copies.LENGTH)) + random.normal(0, 15, copies.LENGTH)
    source = np.concatenate([np.arange(2000), np.arange(300), np.zeros(200, int)])
    noisy = originals[source] + random.normal(0, 10, (len(source), copies.LENGTH))
    sets = copies.copy_sets(noisy.clip(-127, 127).astype(np.int8))
    assert np.array_equal(sets, sets[source])
    assert len(set(sets)) == 2000


def test_real_chests_match_their_copies_and_not_each_other(real):
    files = sorted((real / "radiography" / "Normal").iterdir())[:60]
    again = [encoded(Image.open(file).resize((128, 140)), "JPEG", quality=60) for file in files]
    sets = copies.copy_sets(np.stack([copies.signature(read_film(one).pixels) for one in files + again]))
    assert np.array_equal(sets[:60], sets[60:])
    assert len(set(sets)) == 60


def test_seen_knows_films_and_patients_from_a_folder_in_a_sheet(tmp_path):
    first = {"a/1.png": 1, "a/person5_virus_1.png": 2, "b/x": dicom(picture(3), PatientID="MRN-778"), "b/4.png": 4}
    trained = load_dataset(put(tmp_path / "first", first), side=64)
    Fingerprints.of(trained, np.flatnonzero(~trained.table["file"].str.endswith("4.png"))).save(tmp_path / "seen")
    assert b"mrn-778" not in (tmp_path / "seen").read_bytes().lower()

    rows = ["0.jpg,a,1", "1.png,a,1", "2.png,a,person5", "3.png,b,MRN-778", "4.png,b,2"]
    sheet = "file,label,patient,site\n" + "".join(f"{row},North\n" for row in rows)
    second = {"0.jpg": encoded(picture(1), "JPEG"), "1.png": 11, "2.png": 12, "3.png": 13, "4.png": 4}
    later = load_dataset(put(tmp_path / "second", second | {"s.csv": sheet}) / "s.csv", side=96)
    same_image, same_patient = Fingerprints.load(tmp_path / "seen").overlap(later)
    assert same_image.tolist() == [True, False, False, False, False]
    assert same_patient.tolist() == [True, True, True, True, False]


def test_another_hospitals_patient_1_is_another_person(tmp_path):
    def hospital(site, seed):
        files = {"a/x": dicom(picture(seed), PatientID="1", InstitutionName=site)}
        return load_dataset(put(tmp_path / str(seed), files), side=64, min_classes=1)

    seen = Fingerprints.of(hospital("North", 0), [0])
    assert [seen.overlap(hospital(site, n))[1][0] for n, site in enumerate(["North", "South", ""], 1)] == [1, 0, 0]


def test_a_damaged_record(tmp_path):
    with pytest.raises(HilumError, match="damaged"):
        Fingerprints.load(put(tmp_path, {"seen": "junk"}) / "seen")
