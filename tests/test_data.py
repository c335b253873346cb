import shutil
import struct

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.io import savemat

import resight
from resight import ResightError, inspect_data, read_dataset
from resight.data import pictures
from resight.data.public import parse_name
from resight.data.samples import camera_name
from resight.data.tables import to_csv


def tree(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 16)).save(root / name, "JPEG")
    return root


def labels(samples):
    return [(sample.person, sample.camera) for sample in samples]


def test_market_drops_junk_and_keeps_distractors(tmp_path):
    tree(
        tmp_path / "Market-1501-v15.09.15",
        "bounding_box_train/0002_c1s1_000451_03.jpg",
        "query/0001_c1s1_001051_00.jpg.jpg",
        "query/Thumbs.db",
        "query/._0001_c1s1_001051_00.jpg",
        "bounding_box_test/-1_c1s1_000401_03.jpg",
        "bounding_box_test/0000_c1s1_000151_01.jpg",
        "bounding_box_test/0001_c2s1_000301_00.JPG",
    )
    found = read_dataset(tmp_path)
    assert (found.layout, found.skipped) == ("Market-1501", {})
    assert labels(found.query) == [("0001", "1")]
    assert labels(found.gallery) == [("0000", "1"), ("0001", "2")]
    assert "Research use only" in found.terms[0]


def test_duke_and_occluded_lists(tmp_path):
    names = "0001_c1_f0000001.jpg", "0005_c2_f0000002.jpg", "0005_c3_f0000003.jpg"
    folders = "bounding_box_train", "query", "bounding_box_test"
    tree(tmp_path, *(f"{folder}/{name}" for folder, name in zip(folders, names)))
    assert read_dataset(tmp_path).layout == "DukeMTMC-reID"
    for split, name in zip(("train", "query", "gallery"), (names[0], names[2], names[2])):
        (tmp_path / f"{split}.list").write_text(name + "\r\n")
    found = read_dataset(tmp_path)
    assert found.layout == "Occluded-Duke"
    assert found.query[0].path == str(tmp_path / "bounding_box_test" / names[2])


@pytest.mark.parametrize(("version", "train"), [("V1", "train"), ("V2", "mask_train_v2")])
def test_msmt17(tmp_path, version, train):
    (tmp_path / train).mkdir()
    for split, camera in dict(train="12", val="04", query="01", gallery="02").items():
        line = f"0000/0000_045_{camera}_0303morning_0006_2_ex.jpg 0\n"
        (tmp_path / f"list_{split}.txt").write_text(line)
    found = read_dataset(tmp_path)
    assert found.layout == f"MSMT17 {version}"
    assert labels(found.train) == [("train-0", "12"), ("train-0", "4")]
    assert labels(found.query) == [("test-0", "1")]


def test_cuhk03_folders(tmp_path):
    tree(tmp_path, "detected/query/0001_c1_1.png", "labeled/query/0002_c2_6.png")
    assert read_dataset(tmp_path).layout == "CUHK03-NP detected"
    assert read_dataset(tmp_path / "labeled").layout == "CUHK03-NP labelled"


def test_cuhk03_matlab_file(tmp_path):
    cells = np.random.default_rng(0).integers(255, size=(2, 3, 10, 12, 5, 3), dtype=np.uint8)
    with h5py.File(tmp_path / "cuhk-03.mat", "w") as file:
        pairs = file.create_dataset("labeled", (1, 2), h5py.ref_dtype)
        for pair in range(2):
            table = file.create_dataset(f"pair{pair}", (10, 3), h5py.ref_dtype)
            for person, slot in np.ndindex(3, 10):
                cell = cells[pair, person, slot].T
                table[slot, person] = file.create_dataset(f"{pair}{person}{slot}", data=cell).ref
            pairs[0, pair] = table.ref
    names = np.array(["1_001_1_01.png", "2_003_1_02.png", "2_003_2_10.png"], object)
    split = dict(train_idx=[1], query_idx=[2], gallery_idx=[3], labels=[1, 6, 6], camId=[1, 1, 2])
    savemat(tmp_path / "cuhk03_new_protocol_config_labeled.mat", split | {"filelist": names})
    found = read_dataset(tmp_path / "labeled")
    assert found.layout == "CUHK03-NP labelled"
    assert labels(found.samples) == [("0001", "1"), ("0006", "1"), ("0006", "2")]
    assert np.array_equal(Image.open(found.gallery[0].path), cells[1, 2, 9])


def test_folder_a_person_is_split_by_person(tmp_path):
    names = ["guest-a", "007", "7", "访客", *"abcd"]
    found = read_dataset(tree(tmp_path, *(f"{name}/{n}.jpg" for name in names for n in range(3))))
    train, query, gallery = (
        {s.person for s in x} for x in (found.train, found.query, found.gallery)
    )
    assert train | query == set(names)
    assert not train & query
    assert query == gallery and len(query) == 2
    assert not set(found.query) & set(found.gallery)
    assert "same-camera filter is off" in inspect_data(tmp_path)["problems"][0]


def test_train_and_test_folders(tmp_path):
    names = (
        f"{split}/{split}-{n // 2}/{n}.jpg" for split in ("Train", "test", "val") for n in range(4)
    )
    found = read_dataset(tree(tmp_path, *names))
    assert (len(found.train), len(found.query), len(found.gallery)) == (4, 2, 2)
    assert found.notes == ("The pictures in val are not used.",)


ROWS = [
    ["path", "person", "camera", "split"],
    ["a/1.jpg", "007", "c1", "query"],
    ["a/2.jpg", "7", "2", "gallery"],
]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", ", ").replace("query", "Query").replace("path", "PATH"),
        lambda text: "Our people,,,\n\n" + text.replace("\n", "\n,,,\n"),
        lambda text: text.replace("/", "\\"),
    ],
)
def test_csv_as_spreadsheets_save_it(tmp_path, saved):
    (tmp_path / "list.csv").write_bytes(saved("\n".join(map(",".join, ROWS))).encode())
    found = read_dataset(tmp_path)
    assert found.query == [(str(tmp_path / "a/1.jpg"), "007", "1")]
    assert labels(found.gallery) == [("7", "2")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"file,person\na,b", "header row"),
        (b"path,person\na.jpg,", "line 2: the person is empty"),
        (b"path,person\na.jpg,Smith, J", "more cells"),
        (b"path,person\na.jpg,x\na.jpg,y", "another person"),
        (b"path,person,split\na.jpg,x,dev", "'dev'"),
        (b"path,person\na.jpg,Ren\xe9", "UTF-8"),
    ],
)
def test_bad_csv_names_the_cause(tmp_path, content, cause):
    (tmp_path / "list.csv").write_bytes(content)
    with pytest.raises(ResightError, match=cause):
        read_dataset(tmp_path / "list.csv")


def test_written_csv_holds_no_formula():
    assert to_csv(["a", "b"], [["=cmd()", -0.5]]) == "a,b\r\n'=cmd(),-0.5\r\n"


def test_broken_pictures_are_named_and_counted(tmp_path, people, cli):
    shutil.copytree(people, tmp_path / "set")
    empty, cut = sorted((tmp_path / "set/bounding_box_train").iterdir())[:2]
    empty.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:900])
    found = cli("data", tmp_path / "set")
    assert [each["path"] for each in found["skipped"]] == [str(empty), str(cut)]
    assert found["train"] == {"images": 70, "people": 12, "cameras": 2}


@pytest.mark.parametrize(
    ("match", "cause"), [("1_c1_b", "one camera"), ("2_c2_b", "No query's person")]
)
def test_unscorable_sets_say_why(tmp_path, match, cause):
    tree(tmp_path, "query/1_c1_a.jpg", f"bounding_box_test/{match}.jpg")
    assert cause in inspect_data(tmp_path)["problems"][-1]
    with pytest.raises(ResightError, match=cause):
        resight.evaluate(None, tmp_path)


def test_every_kind_of_picture_decodes_like_its_plain_twin(tmp_path):
    plain = Image.fromarray(np.random.default_rng(0).integers(255, size=(16, 8, 3), dtype="u1"))
    exif = Image.Exif()
    exif[0x0112] = 6
    plain.rotate(90, expand=True).save(tmp_path / "turned.png", exif=exif)
    plain.convert("RGBA").save(tmp_path / "alpha.png")
    plain.save(tmp_path / "web.webp", lossless=True)
    grey, palette = plain.convert("L"), plain.quantize()
    grey.save(tmp_path / "grey.png")
    palette.save(tmp_path / "palette.png")
    Image.fromarray(np.asarray(grey).astype("u2") * 257).save(tmp_path / "deep.png")
    twins = {"grey": grey, "deep": grey, "palette": palette}
    for path in tmp_path.iterdir():
        twin = twins.get(path.stem, plain).convert("RGB")
        assert np.array_equal(pictures.open_picture(path), twin), path


@pytest.mark.parametrize(
    "odd", [(0x11A, 2, 3, b"72"), (0x128, 2, 2, b"2"), (0x213, 4, 1, b"\0\0\1")]
)
def test_a_turned_picture_with_an_odd_tag_is_turned_once(tmp_path, odd):
    tags = b"".join(struct.pack("<HHI4s", *tag) for tag in ((0x112, 3, 1, b"\6"), odd))
    exif = b"Exif\0\0II*\0\x08\0\0\0\2\0" + tags + bytes(4)
    Image.new("RGB", (8, 4)).save(tmp_path / "a.jpg", exif=exif)
    upright = pictures.open_picture(tmp_path / "a.jpg")
    assert upright.size == pictures.open_picture(upright.copy()).size == (4, 8)


def test_huge_picture_is_refused_before_decoding(tmp_path):
    (tmp_path / "huge.ppm").write_bytes(b"P6 12000 12000 255 ")
    with pytest.raises(ResightError, match="the limit is 120,000,000"):
        pictures.open_picture(tmp_path / "huge.ppm")


@given(
    st.text("abc019-é访 ", min_size=1), st.integers(0, 999), st.sampled_from(["", "s1_4", "_f7_c9"])
)
def test_names_give_back_their_person_and_camera(person, camera, rest):
    assert parse_name(f"/a_c5/{person}_c{camera:03d}{rest}.jpg")[1:] == (person, str(camera))


def test_spellings_of_a_camera():
    assert set(map(camera_name, ["c1", "cam1", "Camera_01", "1", 1, "1.0"])) == {"1"}
    assert [camera_name(name) for name in ("c10", "cam0", "Cafe", "")] == ["10", "0", "cafe", None]


def test_generator_is_seeded(tmp_path):
    def first(name, seed):
        return next(resight.generate(tmp_path / name, 1, 1, 1, seed).glob("query/*")).read_bytes()

    assert first("a", 1) == first("b", 1) != first("c", 2)
