"""CUHK03's original MATLAB file, unpacked once into the CUHK03-NP layout."""

from pathlib import Path

import numpy as np
from PIL import Image

from resight.base.errors import ResightError, first_line, require_extra
from resight.data.derived import derived_folder
from resight.data.public import FOLDERS
from resight.data.samples import SPLITS


def unpack(root: Path, boxes: str) -> Path | None:
    """The three folders for `boxes` (detected or labeled), if `root` holds cuhk-03.mat."""
    places = (root / "cuhk-03.mat", root / "cuhk03_release" / "cuhk-03.mat")
    if (pictures := next((path for path in places if path.is_file()), None)) is None:
        return None
    splits = root / f"cuhk03_new_protocol_config_{boxes}.mat"
    if not splits.is_file():
        raise ResightError(f"CUHK03 needs its new-protocol split file: {splits}.")
    require_extra("papers", "h5py")

    def write(target: Path) -> None:
        try:
            _write_folders(pictures, splits, boxes, target)
        except (OSError, KeyError, IndexError, ValueError) as error:
            raise ResightError(f"Cannot unpack {pictures}: {first_line(error)}") from None

    return derived_folder("cuhk03", boxes, (pictures, splits), write, "Unpacking CUHK03")


def _write_folders(pictures: Path, splits: Path, boxes: str, target: Path) -> None:
    import h5py
    from scipy.io import loadmat

    protocol = loadmat(splits, squeeze_me=True)
    with h5py.File(pictures) as file:
        pairs = [file[reference][:] for reference in file[boxes][:].ravel()]
        for split, folder in zip(SPLITS, FOLDERS):
            (target / folder).mkdir(parents=True)
            for row in np.atleast_1d(protocol[f"{split}_idx"]).astype(int) - 1:
                name = Path(str(protocol["filelist"][row]))
                pair, person, _, slot = map(int, name.stem.split("_"))
                pixels = file[pairs[pair - 1][slot - 1, person - 1]][:].T
                label, camera = int(protocol["labels"][row]), int(protocol["camId"][row])
                path = target / folder / f"{label:04d}_c{camera}_{slot}.png"
                Image.fromarray(pixels).save(path, compress_level=1)
