"""Trees that could be misread are refused, and awkward sets are explained."""

import pytest
import trees
from trees import tree

import resight
from resight import ResightError, inspect_data, read_dataset
from resight.cli.main import main

NAMES = "ada", "ben", "cy", "dee", "eve", "flo"
PLACES = "door", "hall", "yard", "lift"


def names(pattern, outer, inner=NAMES):
    return [pattern.format(a=a, b=b, n=n) for a in outer for b in inner for n in (1, 2)]


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        (names("{a}/{b}/{n}.jpg", PLACES), "in door/ada/1.jpg, more than one folder"),
        (names("{a}/{b}_{n}.jpg", PLACES), r"ada_\.\.\. and ben_\.\.\. tell of 6 people"),
        (names("{a}/{b}{n}.jpg", ["cam1", "Cam 2", "cam_c", "c4"]), "named as a camera"),
        (names("{a}/{b}{n}.jpg", ["set_train", "set_test", "val", "probe"]), "part of a data set"),
        (names("{a}/cam{n}/{b}/1.jpg", ["stills", "clips"]), "more than one folder"),
        (names("P{a}/cam{n}/00{b}_0{n}.png", "1234", "123456"), "tell of 6 people"),
        (names("{a}/{a}{b}_c{n}.jpg", PLACES), "tell of 24 people"),
        (names("train/{a}/{b}/{n}.jpg", PLACES), "train is not plainly"),
        (names("{a}/cam{n}/{b}.jpg", ["query", "gallery"]), "cam1 is named as a camera"),
        (names("bbox_test/{a}/{b}{n}.jpg", PLACES), "MARS's folders, but not its names"),
        ([f"{n:07d}.png" for n in range(1, 5)], "Cannot tell who"),
    ],
)
def test_a_tree_that_is_not_a_folder_a_person_gets_no_score(tmp_path, paths, cause):
    with pytest.raises(SystemExit, match=cause) as refusal:
        main(["data", str(tree(tmp_path, *paths))])
    assert "CSV" in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "part"),
    [("MARS", "bbox_test"), ("PRCC", "rgb/train"), ("PRCC", "rgb/test"), ("LTCC", "test")],
)
def test_one_folder_of_a_benchmark_is_refused(tmp_path, name, part):
    root = getattr(trees, name.lower())(tmp_path)
    with pytest.raises(ResightError, match=f"named as {name}'s.*Give the folder that holds"):
        read_dataset(root / part)


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        (names("{a}/cam{n}/1.jpg", NAMES), "1 is a camera, not a person|cam1 is a camera"),
        (names("{a}/img_{b}{n}.jpg", PLACES), "would be of one person, img"),
        (names("wrap/{a}/{b}_{n}.jpg", PLACES), "tell of 6 people"),
    ],
)
def test_a_tree_that_is_not_a_folder_a_camera_is_refused(tmp_path, paths, cause):
    with pytest.raises(ResightError, match=cause):
        read_dataset(tree(tmp_path, *paths), "camera")


@pytest.mark.parametrize(
    ("paths", "folders", "cameras"),
    [
        (names("zip/inner/{b}/{a}{n}.jpg", "x"), "person", 0),
        (names("{b}/{a}_{n}.jpg", PLACES), "person", 0),
        (names("{b}/{a}_crop.jpg", range(20)), "person", 0),
        (names("{b}/2027010{a}_{n}.jpg", range(1, 10)), "person", 0),
        (names("{b}/{a}{n}.jpg", ["", "old/"]), "person", 0),
        (names("{b}/{a}/{b}_c{n}.jpg", ["monday"]), "person", 2),
        (names("zip/{b}_c{n}_{a}.jpg", "x"), "person", 2),
        (names("{a}/{b}_{n}.jpg", ["cam_a", "cam_b"]), "camera", 2),
        (names("zip/{a}/{b}_{n}.jpg", ["cam_a", "cam_b"]), "camera", 2),
        (names("zip/{a}/{b}/{n}.jpg", PLACES), "camera", 4),
        (names("{a}/{b}/{n}.jpg", ["door"]), "camera", 1),
    ],
)
def test_plain_trees_are_still_read(tmp_path, paths, folders, cameras):
    samples = read_dataset(tree(tmp_path, *paths), folders).samples
    assert {sample.path for sample in samples} == {str(tmp_path / path) for path in paths}
    assert {sample.person for sample in samples} == set(NAMES)
    assert len({sample.camera for sample in samples} - {None}) == cameras


def test_people_called_val_or_a_are_people(tmp_path):
    found = read_dataset(tree(tmp_path / "1", *names("{b}/{n}.jpg", "x", ["Val", "Cam", *NAMES])))
    assert len({sample.person for sample in found.samples}) == 8
    found = read_dataset(
        tree(tmp_path / "2", "train/D/1.jpg", *names("test/{b}/{n}.jpg", "x", "ABC"))
    )
    assert [sample.person for sample in found.query] == ["A", "B", "C"]


def test_one_camera_counts_the_queries_and_gives_the_option(tmp_path, cli):
    tree(tmp_path, *names("{a}/{b}_c1_{n}.jpg", ["query", "gallery"], NAMES[:3]))
    with pytest.raises(SystemExit, match=r"For 6 of 6 queries.*one camera.*--same-camera"):
        main(["evaluate", "--data", str(tmp_path)])
    scores = cli("evaluate", "--data", tmp_path, "--same-camera", "--model", "compact")
    assert (scores["queries"], scores["protocol"]["camera_filter"]) == (6, False)
    tree(tmp_path, "gallery/ada_c2_1.jpg")
    assert inspect_data(tmp_path)["problems"][-1] == (
        "4 of 6 queries have matches only from their own camera, and scoring skips them. "
        "Add pictures from another camera, or evaluate with same_camera."
    )


def test_one_camera_and_single_pictures_in_a_folder_a_person(tmp_path, cli):
    tree(tmp_path, *names("{b}/cam1/{n}.jpg", "x"), "gus/cam1/1.jpg", "hal/cam1/1.jpg")
    camera, single = cli("data", tmp_path)["problems"]
    assert "from one camera, so the same-camera filter is off for all 2 queries" in camera
    assert "--folders camera" in camera
    assert single.startswith("2 of 8 people have one picture, so they give no query")


def test_a_run_says_what_it_repeats_and_replaces_and_a_score_what_it_learnt(
    tmp_path, tiny, people, capsys
):
    first = tmp_path / "first"
    resight.train(tiny(), people, first, epochs=0.2)
    assert "repeat" not in capsys.readouterr().err
    sizes = dict(ada=1, ben=1, cy=3, dee=4, eve=9)
    shop = tree(tmp_path / "shop", *(f"train/{b}/{n}.jpg" for b in sizes for n in range(sizes[b])))
    resight.train(tiny(), shop, tmp_path / "second", init=str(first), pictures=4, epochs=1)
    said = capsys.readouterr().err
    assert "3 of 5 people have fewer than 4 pictures (2 have one), so batches repeat" in said
    assert "identity classifier of 12 people is replaced by one of 5 people" in said
    main(["evaluate", "--data", str(people), "--model", str(tmp_path / "second")])
    assert "The model was trained on shop, café people." in capsys.readouterr().out


def test_the_built_in_model_names_its_training_sets(tmp_path, cli):
    scores = cli("evaluate", "--data", trees.viper(tmp_path))
    assert (
        scores["protocol"]["trained_on"] == cli("info")["trained_on"] == ["Market-1501", "CUHK03"]
    )
