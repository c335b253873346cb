"""Track and detection files, as other tools and spreadsheets write them."""

import numpy as np
import pytest
from scenes import abreast, film, track_file

from resight import Gallery, ResightError, VideoSettings
from resight.video.mot import read_mot

SIZE = 640, 360
WALK = [(frame, 7, 100 + 20 * frame, 120, 40, 100) for frame in range(1, 21)]
CAR = [(frame, 8, 400 - 10 * frame, 20, 120, 50) for frame in range(1, 21)]
EXPECTED = [[frame, 7, x, y, x + w, y + h] for frame, _, x, y, w, h in WALK]


@pytest.fixture
def read(tmp_path):
    def run(rows, header="", **settings):
        text = rows if isinstance(rows, str) else "\n".join(",".join(map(str, row)) for row in rows)
        (tmp_path / "t.txt").write_bytes(f"{header}\n{text}".lstrip("\n").encode())
        table = read_mot(tmp_path / "t.txt", SIZE, VideoSettings(**settings))
        ids = (
            [None] * len(table.frames)
            if table.tracks is None
            else [table.ids[n] for n in table.tracks]
        )
        return [
            [f, i, *box]
            for f, i, box in zip(table.frames.tolist(), ids, table.boxes.round(3).tolist())
        ]

    return run


@pytest.mark.parametrize(
    "text",
    [
        "1,7,10.5,20,30,40,1,-1,-1,-1\n2,7,11,20,30,40,1,-1,-1,-1\n2,8,1,1,5,5,0,-1,-1,-1",
        "\ufeffGate, Monday\r\nFrame;ID;X;Y;W;H\r\n1;7;10,5;20;30;40\r\n;;;;;\r\n2;7;11;20;30;40\r\n",
        "2 7 11 20 30 40\n1.0  7.0  10.5 20 30 40\n",
        '"1"\t"7"\t"10.5"\t20\t30\t40\n\n2\t7\t11\t20\t30\t40',
        "Bild,Spur,Links,Oben,Breite,Höhe\n1,7,10.5,20,30,40\n2,7,11,20,30,40",
        "frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n1,7,10.5,20,30,40,1,9,9,9\n2,7,11,20,30,40,1,9,9,9",
        "0,7,10.5,20,30,40\n1,7,11,20,30,40",
    ],
)
def test_files_as_people_save_them(read, text):
    assert read(text) == [[1, 7, 10.5, 20, 40.5, 60], [2, 7, 11, 20, 41, 60]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("-1,1,1,1,5,5", "line 1: the frame must be"),
        ("1,1,1,1,5,5\n2,1,1,x,5,5", "line 2: the top must be a number, not 'x'"),
        ("1,1.5,1,1,5,5", "the id must be a whole number"),
        ("1,1,1,1,5,5\n1,1,2,2,5,5", "two boxes"),
        ("id,frame,a,b,c,d\n1,1,1,1,5,5", "cannot tell the frame and the box"),
        ("Dear diary", "has no rows"),
    ],
)
def test_bad_files_name_the_cause(read, text, cause):
    with pytest.raises(ResightError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("person", "car"),
    [((0,), (2,)), ((0, 0.9), (2, 0.8)), ((0.9, 0, -1), (0.8, 2, -1)), (("person",), ("car",))],
)
def test_a_class_column_gives_the_people(read, person, car):
    assert read([(*row, *person) for row in WALK] + [(*row, *car) for row in CAR]) == EXPECTED


def test_a_class_column_never_gives_the_cars(read):
    assert read([(*row, 0) for row in WALK] + [(*row, 1) for row in CAR]) == EXPECTED
    rows = [(*row, 1) for row in WALK] + [(*row, 3) for row in CAR]
    for doubtful in (rows, [(*row, 2) for row in CAR]):
        with pytest.raises(ResightError, match="Say which is people, such as person_class="):
            read(doubtful)
    assert read(rows, person_class=1) == EXPECTED


def test_classes_under_any_header_or_none(read):
    flickering = [(*row, 0) for row in WALK] + [(*row, 2 + 5 * (row[0] % 2)) for row in CAR]
    for header in (
        "",
        "frame,id,left,top,width,height,conf",
        "frame,id,x,y,w,h,obj_type",
        "frame,id,x,y,w,h,what",
    ):
        assert read(flickering, header) == EXPECTED
    assert read([(*row[:6], 0.9, -1, row[6]) for row in flickering]) == EXPECTED
    flagged = [(*row, 1) for row in WALK] + [(*row, 0) for row in CAR]
    assert read(flagged, "frame,id,left,top,width,height,use") == EXPECTED


def test_centres_under_other_names(read):
    centres = [(f, i, x + w / 2, y + h / 2, w, h) for f, i, x, y, w, h in WALK]
    assert read(centres, "frame,obj_id,x_center_px,centroid_y,w,h") == EXPECTED
    assert read(centres, "frame,id,x,y,w,h", boxes="centres") == EXPECTED
    with pytest.raises(ResightError, match="cannot tell"):
        read(centres, "frame,id,mid_across,mid_down,w,h")


def test_columns_are_read_by_name(read):
    centres = [(h, w, y + h / 2, x + w / 2, i, f) for f, i, x, y, w, h in WALK]
    assert read(centres, "Height,Width,y_center,x_center,Track ID,Frame") == EXPECTED
    corners = [(x, x + w, y, y + h, 0.9, "Person", i, f) for f, i, x, y, w, h in WALK]
    car = [(1, 90, 1, 30, 0.9, "car", 9, 1)]
    assert (
        read(corners + car, "x1,x2,y1,y2,confidence,class_name,tracker_id,frame_number") == EXPECTED
    )


def test_corners_with_no_header(read):
    assert read(EXPECTED) == EXPECTED
    near = [(f, 7, 5 * f, 10, 5 * f + 40, 110) for f in range(1, 21)]
    with pytest.raises(ResightError, match="boxes='sizes' or boxes='corners'"):
        read(near)
    assert read(near, boxes="corners") == list(map(list, near))


def test_boxes_from_0_to_1(read):
    assert (
        read([(f, i, x / 640, y / 360, w / 640, h / 360) for f, i, x, y, w, h in WALK]) == EXPECTED
    )


def test_boxes_made_at_another_size(read):
    large = [(f, i, *(3 * n for n in box)) for f, i, *box in WALK]
    with pytest.raises(ResightError, match=r"1920×1080.*640×360.*boxes_size=\(1920, 1080\)"):
        read(large)
    assert read(large, boxes_size=(1920, 1080)) == EXPECTED


def test_rows_without_an_id(read, capsys):
    bare = [(f, -1, *box) for f, _, *box in WALK]
    assert read(bare) == [[f, None, *box] for f, _, *box in EXPECTED]
    assert read([*WALK, (3, -1, 5, 5, 9, 20), (3, -1, 50, 5, 9, 20)]) == EXPECTED
    assert "2 row(s) have no id" in capsys.readouterr().err


def test_mot16_ground_truth_gives_pedestrians_only(read):
    others = [
        (f, kind, *box, flag, kind, 0.5)
        for f, _, *box in CAR
        for kind, flag in ((3, 1), (9, 0), (12, 0))
    ]
    assert read([(*row, 1, 1, 0.8) for row in WALK] + others) == EXPECTED


def test_ids_above_2_to_the_53_are_kept_exactly(tmp_path, embedder, cli):
    ids, walks = [2**53, 2**53 + 1, 2**64 - 2], abreast([0, 1, 2])
    tracks = track_file(tmp_path / "t.txt", walks, 1, ids=ids)
    Gallery(tmp_path / "g", embedder).add(
        film(tmp_path / "v.mp4", walks, 1), video=VideoSettings(tracks=tracks)
    )
    people = cli("link", "--gallery", tmp_path / "g")
    assert sorted(track["track"] for person in people for track in person["tracks"]) == ids


def test_scores_on_another_scale_keep_their_order(tmp_path):
    (tmp_path / "t.txt").write_text(
        "".join(f"{n},-1,9,9,5,20,{30.5 * n - 40}\n" for n in (1, 2, 3))
    )
    scores = read_mot(tmp_path / "t.txt", SIZE).scores
    assert (np.diff(scores) > 0).all() and scores[0] > 0 and scores[-1] <= 1
