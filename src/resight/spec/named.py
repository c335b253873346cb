"""The models that have a name."""

from dataclasses import dataclass
from pathlib import Path

from resight.base.downloads import Download, Unavailable
from resight.base.errors import require
from resight.spec.model import Foreign, Model
from resight.spec.modelfile import read_file
from resight.spec.settings import Contract

BUILT_IN = Path(__file__).parents[1] / "builtin"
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
    """OpenVINO's XML and BIN files. Without them, the model comes with resight."""
    dimensions: int = 256
    """Of a model that is fetched."""

    @property
    def file(self) -> Path:
        return BUILT_IN / f"{self.name}.safetensors"

    def read(self) -> Model:
        if not self.downloads:
            return read_file(self.file)
        try:
            return self.from_files([download.fetch() for download in self.downloads])
        except Unavailable as error:
            by_hand = " ".join(download.by_hand for download in self.downloads)
            raise Unavailable(f"{error} {by_hand}") from None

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
_RESEARCH = "Research use only."

NAMED = {
    each.name: each
    for each in (
        Named("general", "Built in, and the default", _RESEARCH, (63.1, 73.5, 84.4)),
        Named("compact", "Built in, for Market-1501", _RESEARCH, (35.8, 50.5, 86.6), 0.5),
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
