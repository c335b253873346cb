"""Small trees in the benchmarks' layouts, of pictures that a model tells apart only in part."""

import zlib

import numpy as np
from PIL import Image
from scipy.io import savemat


def draw(root, name, look):
    """Pictures of one look share a pattern, under noise of their own."""
    pattern, noise = (
        np.random.default_rng(zlib.crc32(str(seed).encode())).normal(0, 30, (8, 2, 3))
        for seed in (look, name)
    )
    pixels = (128 + pattern + 1.2 * noise).clip(0, 255).astype("u1")
    path = root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).resize((16, 32), Image.Resampling.NEAREST).save(path, "PNG")
    return path


def tree(root, *names):
    for name in names:
        draw(root, name, name)
    return root


def viper(root):
    for person in range(0, 36, 3):  # the makers' numbers have gaps
        draw(root, f"cam_a/{person:03d}_45.bmp", person)
        draw(root, f"cam_b/{person:03d}_180.bmp", person)
    return root


def flat_viper(root):
    for person, camera in np.ndindex(12, 2):
        draw(root, f"{person + 1:04d}000{camera + 1}.png", person)
    return root


def cuhk01(root):
    for person in range(481, 492):
        for shot in (1, 2, 3, 4):
            draw(root, f"campus/{person:04d}00{shot}.png", person)
    return root


def prid(root):
    """Above 200, a number's two pictures look the same, which must earn nothing."""
    for camera, last in (("cam_a", 202), ("cam_b", 205)):
        for person in range(191, last + 1):
            draw(root, f"single_shot/{camera}/person_{person:04d}.png", person)
            for frame in (1, 2):
                draw(root, f"multi_shot/{camera}/person_{person:04d}/{frame:04d}.png", person)
    return root


GRID_HALVES = [sorted(np.random.default_rng(n).permutation(10)[:5] + 1) for n in range(10)]


def grid(root):
    for person in range(1, 11):
        draw(root, f"probe/{person:04d}_{person % 3 + 1}_25004_107_32_106_221.jpeg", person)
        draw(root, f"gallery/{person:04d}_5_25100_229_94_99_249.jpeg", person)
    for frame in range(6):
        draw(root, f"gallery/0000_2_{frame}_10_20_30_40.jpeg", f"stranger {frame}")
    cells = np.empty((1, 10), object)
    cells[0] = [{"first": [[1]], "second": [[2]], "third": [half]} for half in GRID_HALVES]
    savemat(root / "features_and_partitions.mat", {"trainIdxAll": cells})
    return root


def veri(root):
    for vehicle, camera, frame in np.ndindex(10, 3, 2):
        name = f"{vehicle + 1:04d}_c{camera + 9:03d}_{frame:08d}_0.jpg"
        path = draw(root, f"image_{'train' if vehicle < 4 else 'test'}/{name}", vehicle)
        if vehicle >= 4 and not frame:  # each query is in the gallery too
            draw(root, f"image_query/{name}", vehicle).write_bytes(path.read_bytes())
    return root


def prcc(root):
    for kind in ("rgb", "sketch"):
        for person in range(1, 10):
            for camera, frame in zip("AAABBCC", range(7)):
                place = (
                    f"train/{person:03d}/{camera}_"
                    if person < 4
                    else f"test/{camera}/{person:03d}/"
                )
                draw(root, f"{kind}/{place}cropped_rgb{frame:03d}.jpg", person)
    draw(root, "rgb/val/001/A_cropped_rgb099.jpg", 1)
    return root


def ltcc(root):
    """Person 008 never changes clothes."""
    for person, clothes, camera in np.ndindex(9, 2, 3):
        name = f"{person:03d}_{1 if person == 8 else clothes + 1}_c{camera + 10}"
        draw(root, f"{'train' if person < 3 else 'test'}/{name}_00000{clothes}.png", person)
        if person >= 3 and (clothes, camera) in ((0, 0), (1, 2)):
            draw(root, f"query/{name}_000009.png", person)
    return root


MARS_TRACKLETS = [("00-1", 1, 1), ("00-1", 2, 2), ("0000", 1, 1), ("0000", 3, 2)] + [
    (f"{person:04d}", camera, number)
    for person in (2, 4, 6, 8, 10)
    for number, camera in enumerate((1, 1, 2, 2, 5), 1)
]
MARS_QUERIES = [row for row, each in enumerate(MARS_TRACKLETS, 1) if row > 4 and each[2] in (2, 3)]


def mars(root):
    table, start = [], 1
    for row, (person, camera, number) in enumerate(MARS_TRACKLETS):
        frames = 1 + row % 3
        for frame in range(1, frames + 1):
            draw(root, f"bbox_test/{person}/{person}C{camera}T{number:04d}F{frame:03d}.jpg", person)
        table.append([start, start + frames - 1, int(person.removeprefix("00-")), camera])
        table[-1][2] *= -1 if person == "00-1" else 1
        start += frames
    for person, camera, frame in np.ndindex(3, 2, 2):
        name = f"{2 * person + 1:04d}"
        draw(root, f"bbox_train/{name}/{name}C{camera + 1}T000{camera + 1}F00{frame + 1}.jpg", name)
    (root / "info").mkdir()
    savemat(root / "info/tracks_test_info.mat", {"track_test_info": np.int32(table)})
    savemat(root / "info/query_IDX.mat", {"query_IDX": np.uint16([MARS_QUERIES])})
    return root
