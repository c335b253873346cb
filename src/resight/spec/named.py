"""The models that have a name."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from resight.base.downloads import Download, Unavailable
from resight.base.errors import require
from resight.spec.model import Foreign, Model
from resight.spec.modelfile import read_file
from resight.spec.settings import Contract

BUILT_IN = Path(__file__).parents[1] / "builtin"
SOURCE_TOP = BUILT_IN.parents[2]
DEFAULT = "general"
USUAL_LENGTH = 0.75
"""A model's part of a joined vector, unless it is known to be stronger or weaker."""

_ZOO = "https://storage.openvinotoolkit.org/repositories/open_model_zoo/2023.0/models_bin/1"
_INTEL_TERMS = "Apache-2.0, by Intel. Part of its training data is private."
_INTEL_CONTRACT = Contract(256, 128, "bgr", 255, (0, 0, 0), (1, 1, 1))


@dataclass(frozen=True)
class Named:
    name: str
    about: str
    terms: str
    scores: tuple[float, float, float]
    """mAP with no adaptation on VIPeR, CUHK01 and Market-1501, as docs/figures.md measures it."""
    length: float = USUAL_LENGTH
    downloads: tuple[Download, ...] = ()
    """OpenVINO's XML and BIN files."""
    dimensions: int = 256
    """Of a model that is fetched."""
    kept: Download | None = None
    """Its place in the repository, if it is there and not in the package."""

    @property
    def file(self) -> Path:
        """Of a model that comes with resight."""
        return BUILT_IN / f"{self.name}.safetensors"

    @property
    def size(self) -> int:
        files = [self.kept] if self.kept else self.downloads
        return sum(each.size for each in files) or self.file.stat().st_size

    @property
    def is_at_hand(self) -> bool:
        if self.kept:
            return bool(_in_a_clone(self.kept)) or self.kept.is_at_hand
        return all(download.is_at_hand for download in self.downloads)

    def read(self) -> Model:
        if self.kept:
            return read_file(_in_a_clone(self.kept) or self._copy_of(self.kept))
        if not self.downloads:
            return read_file(self.file)
        try:
            return self.from_files([download.fetch() for download in self.downloads])
        except Unavailable as error:
            by_hand = " ".join(download.by_hand for download in self.downloads)
            raise Unavailable(f"{error} {by_hand}") from None

    def _copy_of(self, kept: Download) -> Path:
        """The cache's or the mirror's. The repository has no address of its own to ask."""
        if kept.is_at_hand or os.environ.get("RESIGHT_MIRROR"):
            with suppress(Unavailable):
                return kept.fetch()
        raise Unavailable(
            f"{self.name} is not in the package. It is {kept.url} in resight's repository "
            f"({kept.size / 1e6:.0f} MB): run this in a clone, or copy that file to {kept.home}."
        )

    def from_files(self, paths: list[Path]) -> Model:
        graph, tensors = (path.read_bytes() for path in paths)
        return Foreign(
            "openvino",
            _INTEL_CONTRACT,
            graph,
            tensors,
            self.dimensions,
            terms=(self.terms,),
            origin=self.name,
        )


def _in_a_clone(kept: Download) -> Path | None:
    """The file, if resight runs from a clone or is being run in one."""
    tops = [SOURCE_TOP]
    with suppress(OSError):  # the working folder may be gone
        tops += [Path.cwd(), *Path.cwd().parents]
    return next((top / kept.url for top in tops if kept.matches(top / kept.url)), None)


def _intel(number: str, xml: tuple[int, str], weights: tuple[int, str]) -> tuple[Download, ...]:
    stem = f"person-reidentification-retail-{number}"
    return tuple(
        Download(f"{_ZOO}/{stem}/FP16/{stem}{suffix}", size, checksum, "sha384")
        for suffix, (size, checksum) in ((".xml", xml), (".bin", weights))
    )


_0277 = _intel(
    "0277",
    (616_140, "554b403108fea776cb54c971c4c8acfaaeaae3884b5945eefbcbad8b9ed3c84f"
              "0382cb72c666c02c07129826a668d79e"),
    (4_178_806, "0466aa71c44a14aa902a609c6500f4bc087cabbfa09c1e5bfb309f0a7e89fcdd"
                "9971e0359663e31803e3611bfa4d2353"),
)  # fmt: skip
_0288 = _intel(
    "0288",
    (614_533, "18814c6445b35224987bc44bcbdb47da6c3826e5da0b6aa00a88c06bf71491a8"
              "c4f42e1f62424c077cce46e76a41f7a2"),
    (364_098, "0a5ca9d000ce63b078149a3aa3993cd6e92d52fdecf1ff58fbe717481c2043db"
              "348938c32fed964846817dc321825a4c"),
)  # fmt: skip
_BCDNET = Download(
    "weights/bcdnet.safetensors",
    35_467_263,
    "19043fab53f7715086a92abb52bd054191a7db39d5f04efd0543b97ed15c52e2",
)
_RESEARCH = "Research use only."

NAMED = {
    each.name: each
    for each in (
        Named("general", "Built in, and the default", _RESEARCH, (63.1, 73.5, 84.4)),
        Named("compact", "Built in, for Market-1501", _RESEARCH, (35.8, 50.5, 86.6), 0.5),
        Named("bcdnet", "BCD-Net, in a clone", _RESEARCH, (36.4, 50.9, 87.6), kept=_BCDNET),
        Named("intel-0277", "The best on new cameras", _INTEL_TERMS, (74.0, 90.2, 87.7), 1, _0277),
        Named("intel-0288", "The fastest", _INTEL_TERMS, (47.7, 78.5, 59.8), 0.7, _0288),
    )
}


def recognised(path: Path) -> Named | None:
    """The named model that has this file's checksum."""
    for named in NAMED.values():
        if any(download.matches(path) for download in named.downloads):
            return named
    return None


def read_copy(named: Named, path: Path) -> Model:
    """A named model from the folder in which one of its files lies."""
    neighbours = [path, *path.parent.iterdir()]
    paths = []
    for download in named.downloads:
        paths += [each for each in neighbours if download.matches(each)][:1]
    require(
        len(paths) == len(named.downloads),
        f"{path} is half of {named.name}. Put its .xml and .bin files in one folder.",
    )
    return named.from_files(paths)
