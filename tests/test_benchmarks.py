"""Each public set is read and scored by its protocol, as a plain computation scores it."""

import re
import shutil
from pathlib import Path
from typing import NamedTuple

import graphs
import numpy as np
import pytest
import trees
from PIL import Image
from scenes import write_video

import resight
from resight import ResightError, read_dataset
from resight.cli.main import main
from resight.data.protocols import single_shots
from resight.workflows import embedded as embedding

SETS = "viper", "flat_viper", "cuhk01", "prid", "grid", "veri", "prcc", "ltcc", "mars"


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets")
    return {name: getattr(trees, name)(folder / name) for name in SETS}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    out = folder / "cells.safetensors"
    resight.convert(graphs.write_onnx(folder / "cells.onnx"), out, input="rgb-imagenet")
    return out


class Item(NamedTuple):
    vector: np.ndarray
    person: object
    camera: object
    clothes: object = None


@pytest.fixture(scope="module")
def item(model):
    embedder = resight.load(model)

    def make(paths, *labels):
        mean = embedder.embed(paths).astype(float).mean(axis=0)
        return Item(mean / np.linalg.norm(mean), *labels)

    return make


def plain(*trials):
    """Rank-1, rank-5 and mAP by sorting, as the mean over (queries, gallery) pairs."""
    means = []
    for queries, gallery in trials:
        results = []
        for query in queries:
            hits = []
            for match in sorted(gallery, key=lambda match: -match.vector @ query.vector):
                same_clothes = query.clothes is not None and match.clothes == query.clothes
                if match.person != query.person:
                    hits.append(False)
                elif match.camera != query.camera and not same_clothes:
                    hits.append(True)
            if ranks := [rank for rank, hit in enumerate(hits, 1) if hit]:
                precision = [found / rank for found, rank in enumerate(ranks, 1)]
                results.append([ranks[0] == 1, ranks[0] <= 5, np.mean(precision)])
        means.append(np.mean(results, axis=0))
    expected = np.mean(means, axis=0)
    assert 0.2 < expected[2] < 0.99, "the pictures are too easy or too hard to show a fault"
    return pytest.approx(expected.tolist())


def measures(scores):
    return [scores["rank1"], scores["rank5"], scores["mAP"]]


def without(people, *sides):
    return tuple([each for each in side if each.person not in people] for side in sides)


def halves(root, count):
    """The training people of each of the ten splits."""
    found = [{s.person for s in read_dataset(root, split=n).train} for n in range(1, 11)]
    assert {len(half) for half in found} == {count}
    assert len(set(map(frozenset, found))) >= 9
    return found


def test_viper(sets, model, item, cli):
    root = sets["viper"]
    a, b = ([item(p, p.name[:3], side) for p in root.glob(f"cam_{side}/*")] for side in "ab")
    scores = cli("evaluate", "--data", root, "--model", model)
    trials = [without(half, a, b) for half in halves(root, 6)]
    assert measures(scores) == plain(*trials)
    assert (scores["queries"], scores["protocol"]["gallery"]) == (6, 6)
    assert (scores["protocol"]["layout"], scores["protocol"]["trials"]) == ("VIPeR", 10)
    assert measures(scores["others"]["everyone"]) == plain((a, b))
    assert measures(cli("evaluate", "--data", root, "--model", model, "--everyone")) == plain(
        (a, b)
    )
    each = [resight.evaluate(model, root, split=n).mAP for n in range(1, 11)]
    assert [scores["mAP"], scores["deviation"]["mAP"]] == pytest.approx(
        [np.mean(each), np.std(each)]
    )


def test_viper_in_one_folder_has_the_same_splits(sets, model, item):
    root = sets["flat_viper"]
    a, b = ([item(p, p.name[:4], side) for p in root.glob(f"*{side}.png")] for side in "12")
    found = halves(root, 6)
    assert measures(vars(resight.evaluate(model, root))) == plain(
        *(without(h, a, b) for h in found)
    )
    renumbered = [{f"{int(person) // 3 + 1:04d}" for person in h} for h in halves(sets["viper"], 6)]
    assert found == renumbered


def test_the_drawn_splits_never_change(sets):
    """Published figures, and models that were trained on a split, depend on them."""
    assert sorted(halves(sets["flat_viper"], 6)[0]) == [
        "0003",
        "0004",
        "0005",
        "0007",
        "0009",
        "0011",
    ]


def test_cuhk01(sets, model, item, cli):
    root = sets["cuhk01"]
    a, b = (
        [item(p, p.name[:4], shots) for p in root.glob(f"campus/*[{shots}].png")]
        for shots in ("12", "34")
    )
    scores = cli("evaluate", "--data", root, "--model", model)
    assert measures(scores) == plain(*(without(half, a, b) for half in halves(root, 5)))
    assert (scores["queries"], scores["protocol"]["gallery"]) == (12, 12)
    late = cli("evaluate", "--data", root, "--model", model, "--protocol", "second-half")
    assert measures(late) == plain(without({f"0{n}" for n in range(481, 486)}, a, b))
    assert not late["others"]
    single = scores["others"]["single-shot"]["protocol"]
    assert (single["gallery"], single["trials"]) == (6, 100)


@pytest.mark.parametrize("kind", ["single_shot", "multi_shot"])
def test_prid_people_above_200_differ_between_the_cameras(sets, model, item, kind):
    root = sets["prid"] if kind == "single_shot" else sets["prid"] / kind

    def view(camera):
        for path in sorted(sets["prid"].glob(f"{kind}/{camera}/*")):
            number = path.stem[-4:]
            pictures = sorted(path.iterdir()) if path.is_dir() else path
            yield item(pictures, number if int(number) <= 200 else (camera, number), camera)

    a, b = list(view("cam_a")), list(view("cam_b"))
    scores = resight.evaluate(model, root).as_dict()
    assert measures(scores) == plain(*(without(half, a, b) for half in halves(root, 5)))
    assert (scores["queries"], scores["skipped_queries"], scores["protocol"]["gallery"]) == (
        5,
        0,
        10,
    )
    everyone, back = scores["others"]["everyone"], scores["others"]["b-to-a"]
    assert (measures(everyone), measures(back)) == (plain((a, b)), plain((b, a)))
    assert (everyone["queries"], everyone["protocol"]["gallery"]) == (10, 15)
    sides = (read_dataset(root, protocol=name).gallery for name in ("everyone", "b-to-a"))
    assert len({s.person for side in sides for s in side if "person_0201" in s.path}) == 2


def test_grid_uses_the_makers_splits(sets, model, item, cli):
    root = sets["grid"]
    probe, gallery = (
        [item(p, int(p.name[:4]), side) for p in root.glob(f"{side}/*")]
        for side in ("probe", "gallery")
    )
    scores = cli("evaluate", "--data", root, "--model", model)
    assert measures(scores) == plain(*(without(h, probe, gallery) for h in trees.GRID_HALVES))
    assert (scores["queries"], scores["protocol"]["gallery"]) == (5, 11)
    assert scores["protocol"]["split"] == "given"
    assert {int(s.person) for s in read_dataset(root, split=4).train} == set(trees.GRID_HALVES[3])


def test_grid_without_a_sound_split_file(tmp_path, model, capsys):
    file = trees.grid(tmp_path) / "features_and_partitions.mat"
    file.write_bytes(file.read_bytes()[:300])
    with pytest.raises(ResightError, match=r"Cannot read trainIdxAll from .*partitions\.mat"):
        read_dataset(tmp_path)
    file.unlink()
    assert resight.evaluate(model, tmp_path).protocol["split"] == "seeded"
    assert "not the makers' own" in capsys.readouterr().err


def test_veri(sets, model, item, cli):
    root = sets["veri"]
    query, gallery = (
        [item(p, *p.name.split("_")[:2]) for p in root.glob(f"image_{side}/*")]
        for side in ("query", "test")
    )
    scores = cli("evaluate", "--data", root, "--model", model)
    assert measures(scores) == plain((query, gallery))
    assert (scores["protocol"]["layout"], scores["queries"]) == ("VeRi-776", 18)
    assert cli("data", root)["train"] == {"images": 24, "people": 4, "cameras": 3}


def test_prcc(sets, model, item, cli):
    root = sets["prcc"]
    a, b, c = (
        {str(p): item(p, p.parent.name, camera) for p in root.glob(f"rgb/test/{camera}/*/*")}
        for camera in "ABC"
    )
    draws = [[a[s.path] for s in draw] for draw in single_shots(read_dataset(root).gallery)]
    assert (
        [len({each.person for each in draw}) for draw in draws] == [len(draws[0])] * 10 == [6] * 10
    )
    assert len({id(each) for draw in draws for each in draw}) > 12
    scores = cli("evaluate", "--data", root, "--model", model)
    assert scores["protocol"]["name"] == "clothes-changing"
    every = scores["others"] | {"clothes-changing": scores}
    for name, query in (("clothes-changing", c.values()), ("same-clothes", b.values())):
        assert measures(every[name]) == plain(*((query, draw) for draw in draws))
        assert measures(every[f"{name}-multi-shot"]) == plain((query, a.values()))
    assert cli("data", root / "rgb")["train"] == {"images": 21, "people": 3, "cameras": 3}


def test_ltcc(sets, model, item, cli, tmp_path, capsys):
    root, page = sets["ltcc"], tmp_path / "report.html"
    query, gallery = (
        [item(p, p.name[:3], p.name.split("_")[2], p.name[4]) for p in root.glob(f"{side}/*")]
        for side in ("query", "test")
    )
    scores = resight.evaluate(model, root, report=page).as_dict()
    assert "2 of 12 queries have matches only in the same clothes" in capsys.readouterr().err
    assert measures(scores) == plain((query, gallery))
    assert (scores["queries"], scores["skipped_queries"]) == (10, 2)
    any_clothes = ([each._replace(clothes=None) for each in side] for side in (query, gallery))
    assert measures(scores["others"]["standard"]) == plain(tuple(any_clothes))
    assert cli("data", root)["train"] == {"images": 18, "people": 3, "cameras": 3}
    # Of a person's six pictures, two are in other clothes and from another camera.
    rows = page.read_text(encoding="utf-8").split('class="query"')[1:]
    assert max(row.count('class="right"') for row in rows) == 2


def mars_tracklets(root, item):
    return {
        row: item(sorted(root.glob(f"bbox_test/*/{person}C{camera}T{number:04d}*")), person, camera)
        for row, (person, camera, number) in enumerate(trees.MARS_TRACKLETS, 1)
        if person != "00-1"
    }


def test_mars_is_scored_by_tracklet(sets, model, item, cli, embedded, monkeypatch):
    root = sets["mars"]
    monkeypatch.setattr(embedding, "CHUNK", 7)  # so that tracklets lie across chunks
    scores = cli("evaluate", "--data", root, "--model", model)
    assert len(embedded) == len(list(root.glob("bbox_test/00[01]?/*")))
    tracklets = mars_tracklets(root, item)
    query = [tracklets[row] for row in trees.MARS_QUERIES]
    rest = [each for row, each in tracklets.items() if row not in trees.MARS_QUERIES]
    assert measures(scores) == plain((query, tracklets.values()))
    assert measures(scores["others"]["queries-apart"]) == plain((query, rest))
    assert (scores["queries"], scores["protocol"]["gallery"]) == (10, 27)
    found = cli("info", root)
    assert (found["query"]["tracklets"], found["gallery"]["tracklets"]) == (10, 27)
    assert found["train"] == {"images": 12, "people": 3, "cameras": 2}


def test_mars_with_parts_missing(tmp_path, model, item, capsys):
    root = trees.mars(tmp_path / "mars")
    shutil.rmtree(root / "bbox_test/00-1")  # the makers' row numbers count the junk
    first = root / "bbox_test/0002/0002C1T0002F001.jpg"
    first.unlink()
    tracklets = mars_tracklets(root, item)
    first.touch()
    scores = resight.evaluate(model, root, report=tmp_path / "report.html")
    query = [tracklets[row] for row in trees.MARS_QUERIES]
    assert measures(vars(scores)) == plain((query, tracklets.values()))
    assert str(first) in capsys.readouterr().err
    for path in root.glob("bbox_test/0004/*T0001*"):
        path.unlink()
    with pytest.raises(ResightError, match=r"2 tracklet\(s\) of person 0004 in camera 1, .* has 1"):
        read_dataset(root)
    shutil.rmtree(root / "info")
    scores = resight.evaluate(model, root)
    assert (scores.protocol["name"], scores.queries) == ("first-tracklets", 15)
    assert "the queries are not the makers'" in capsys.readouterr().err


@pytest.mark.parametrize("name", SETS)
def test_a_tree_as_users_save_it_scores_the_same(sets, model, tmp_path, name):
    inner = tmp_path / "Downloads" / "a copy"
    for path in (path for path in sets[name].rglob("*") if path.is_file()):
        copy = inner / str(path.relative_to(sets[name])).swapcase()
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
        (copy.parent / "Thumbs.db").touch()
        (copy.parent / f"._{copy.name}").touch()
    trees.tree(tmp_path, "__MACOSX/a/b.jpg")
    clean, saved = (resight.evaluate(model, root).as_dict() for root in (sets[name], tmp_path))
    assert (measures(saved), saved["protocol"]) == (
        pytest.approx(measures(clean)),
        clean["protocol"],
    )


def test_a_partial_copy_and_a_stray_picture_are_named(tmp_path):
    stray = trees.draw(trees.cuhk01(tmp_path), "campus/0481001 (1).png", 0)
    found = resight.inspect_data(tmp_path)
    assert [each["path"] for each in found["skipped"]] == [str(stray)]
    assert "3,884 pictures and this copy has 44" in found["notes"][0]


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("viper", "--protocol all", "Choose from ten-splits, everyone"),
        ("viper", "--split 0", "--split one of 1, 2, .* 10"),
        ("viper", "--everyone --split 2", "Leave out --protocol and --split"),
        ("veri", "--split 2", "one way only. Leave out --split"),
        ("ltcc", "--everyone", "without a split of their own"),
        ("mars", "--same-camera", "would each find themselves"),
    ],
)
def test_a_wrong_choice_names_the_right_ones(sets, model, name, options, cause):
    with pytest.raises(SystemExit, match=cause):
        main(["evaluate", "--data", str(sets[name]), "--model", str(model), *options.split()])


SMALL = "--model.backbone test_resnet --weights random --model.input.height 64 --epochs 0"


def test_a_model_is_scored_only_on_the_split_that_it_did_not_learn(sets, tmp_path, cli, capsys):
    root, run = sets["viper"], tmp_path / "run"
    done = cli("train", "resnet50", "--data", root, "--out", run, "--split", 3, *SMALL.split())
    scores = resight.evaluate(run, root)
    assert "scored only on split 3 of ten-splits" in capsys.readouterr().err
    assert (scores.protocol["splits"], scores.others) == ([3], {})
    assert scores.mAP == pytest.approx(done["scores"][str(root)]["mAP"])
    resight.evaluate(run, root, everyone=True)
    assert "trained on 6 of the people who are queried" in capsys.readouterr().err
    resight.evaluate(run, sets["flat_viper"])
    assert "trained on VIPeR, but on none of these splits" in capsys.readouterr().err
    assert len(resight.evaluate(run, sets["cuhk01"]).protocol["splits"]) == 10


def test_adapting_to_a_benchmark_scores_its_other_people(tmp_path, model):
    for person, shot in np.ndindex(40, 4):
        trees.draw(tmp_path, f"set/{person + 1:04d}00{shot + 1}.png", person)
    done = resight.adapt(
        tmp_path / "set", tmp_path / "out", model, quick=True, data=tmp_path / "set"
    )
    assert done.before.protocol["splits"] == done.after.protocol["splits"] == [1]


def test_training_takes_each_sets_own_people(sets, tiny, tmp_path, capsys):
    model = resight.train(tiny(), list(sets.values()), tmp_path, epochs=0.05)
    # 6 + 6 + 5 + 5 + 5 + 4 + 3 + 3 + 3 people
    assert "Training on 139 pictures of 40 people" in capsys.readouterr().err
    assert resight.info(model)["trained_on"] == [
        *("VIPeR", "CUHK01", "PRID", "GRID", "VeRi-776", "PRCC", "LTCC", "MARS")
    ]


# MOT ground truth

BOXES = {track: (4 + 24 * track, 8 + track, 16, 32) for track in range(1, 9)}


def sequence(root, rows, frames=12):
    """Eight people stand in a row, at ten frames a second. Returns the frames."""
    images = []
    for frame in range(1, frames + 1):
        images.append(Image.new("RGB", (240, 64)))
        for track, box in BOXES.items():
            with Image.open(
                trees.draw(root.parent / ".looks", f"{track}-{frame}.png", track)
            ) as own:
                images[-1].paste(own, box[:2])
        (root / "img1").mkdir(parents=True, exist_ok=True)
        images[-1].save(root / f"img1/{frame:06d}.png")
    (root / "seqinfo.ini").write_text("[Sequence]\nframeRate=10\n")
    (root / "gt").mkdir()
    (root / "gt/gt.txt").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return images


def standing(rest=lambda frame, track: (1, 1, 1)):
    return [(n, t, *box, *rest(n, t)) for t, box in BOXES.items() for n in range(1, 13)]


def cut(dataset):
    found = {}
    for sample in dataset.train + dataset.query + dataset.gallery:
        paths = sorted(Path(sample.path).parent.iterdir())
        found[sample.person] = [int(path.stem) for path in paths]
    return found


@pytest.mark.parametrize(
    "header", [[], [["frame", "id", "x", "y", "w", "h", "conf", "class", "visibility"]]]
)
def test_mot_crops_are_the_visible_pedestrians(tmp_path, model, item, cli, header):
    def rest(frame, track):  # a car, an ignored row, and someone who is hidden at first
        return int(track != 2), 3 if track == 1 else 1, 0.2 if track == 3 and frame < 4 else 0.9

    root = tmp_path / "MOT16-02"
    frames = sequence(root, header + standing(rest))
    dataset = read_dataset(root)
    numbers = {t: list(range(4 if t == 3 else 1, 13, 2)) for t in range(3, 9)}
    assert cut(dataset) == {f"MOT16-02/{track}": own for track, own in numbers.items()}
    assert not {s.person for s in dataset.train} & {s.person for s in dataset.query}

    def crop(track, number, side):
        left, top, width, height = BOXES[track]
        return item(frames[number - 1].crop((left, top, left + width, top + height)), track, side)

    query = [crop(t, n, "early") for t, own in numbers.items() for n in own[: len(own) // 3]]
    gallery = [crop(t, n, "late") for t, own in numbers.items() for n in own[-(len(own) // 3) :]]
    scores = cli("evaluate", "--data", root, "--model", model, "--everyone")
    assert measures(scores) == plain((query, gallery))
    assert (scores["queries"], scores["protocol"]["camera_filter"]) == (11, False)


def test_mot_without_visibility_leaves_out_whoever_stands_behind(tmp_path):
    rows = standing(lambda *_: (1, -1, -1, -1))
    rows += [(frame, 9, 30, 16, 16, 32, 1, -1, -1, -1) for frame in range(1, 7)]  # before track 1
    sequence(tmp_path / "hall", rows)
    found = cut(read_dataset(tmp_path / "hall"))
    assert (found["hall/1"], found["hall/9"], len(found["hall/2"])) == ([7, 9, 11], [1, 3, 5], 6)


def test_mot_sequences_keep_their_people_apart_and_count_once(tmp_path, tiny, capsys):
    root = tmp_path / "MOT17"
    frames = sequence(root / "train/MOT17-02-DPM", standing())
    for copy in ("train/MOT17-02-SDP", "train/MOT17-04-DPM", "test/MOT17-01-DPM"):
        shutil.copytree(root / "train/MOT17-02-DPM", root / copy)
    shutil.rmtree(root / "test/MOT17-01-DPM/gt")
    shutil.rmtree(root / "train/MOT17-04-DPM/img1")
    write_video(root / "train/MOT17-04-DPM/clip.mp4", frames)
    assert cut(read_dataset(root)) == {
        f"MOT17-{name}/{track}": [1, 3, 5, 7, 9, 11] for name in ("02", "04") for track in BOXES
    }
    capsys.readouterr()
    resight.train(tiny(), root, tmp_path / "run", epochs=0.2)
    said = capsys.readouterr().err
    assert "Training on 72 pictures of 12 people" in said and "Cutting" not in said


def test_footage_beside_a_set_of_crops_is_not_the_set(tmp_path):
    sequence(trees.tree(tmp_path, "query/1_c1.jpg", "gallery/1_c2.jpg") / "hall", standing(), 1)
    assert read_dataset(tmp_path).layout == "three folders"


def test_mot_truth_that_does_not_fit_is_refused(tmp_path):
    sequence(tmp_path / "short", standing(), frames=9)
    with pytest.raises(ResightError, match="to frame 12, and the sequence has 9 frames"):
        read_dataset(tmp_path / "short")
    (tmp_path / "short/gt/gt.txt").write_text("1,-1,28,9,16,32,1,-1,-1,-1\n")
    with pytest.raises(ResightError, match="has no ids"):
        read_dataset(tmp_path / "short")


def test_the_printed_result_names_the_protocol_and_the_others(sets, model, capsys):
    main(["evaluate", "--data", str(sets["cuhk01"]), "--model", str(model)])
    said = capsys.readouterr().out
    assert "layout: CUHK01, name: ten-splits" in said and "The mean of 10 trials" in said
    assert re.findall(r"^(\S+) +rank1", said, re.M) == ["single-shot", "second-half", "everyone"]
