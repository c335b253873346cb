"""Footage of drawn people, and a real ONNX detector that finds them.

Each person wears a magenta square, an eighth of their height across. The detector has a YOLOX's
input and output, and works each box out from the square's area and centre.
"""

from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
from onnx import TensorProto, helper, numpy_helper
from PIL import Image, ImageDraw

from resight.data.generated import draw_person, make_person

GROUND, MARK = (150, 150, 150), (255, 0, 255)


@dataclass(frozen=True)
class Walk:
    person: int
    start: float
    end: float
    x: float
    speed: float = 0
    """Pixels a second."""
    y: float = 16
    height: float = 128

    def box(self, seconds):
        left = self.x + self.speed * (seconds - self.start)
        return left, self.y, left + self.height / 2, self.y + self.height


def draw(walks, seconds, size, ground=GROUND):
    image = Image.new("RGB", size, ground)
    for walk in walks:
        if walk.start <= seconds < walk.end:
            left, top, right, bottom = walk.box(seconds)
            x, y, side = (left + right) / 2, (top + bottom) / 2, walk.height / 16
            step = np.sin(6 * seconds) if walk.speed else 0.3
            draw_person(image, make_person(3, walk.person), x, top + 2, walk.height / 250, step)
            ImageDraw.Draw(image).rectangle((x - side, y - side, x + side - 1, y + side - 1), MARK)
    return image


def write_video(path, frames, stamps=None, rotation=0, codec="libx264", rate=10, **options):
    """`stamps` are in frames. `options` are the encoder's, or `format`, `tags` and `aspect`."""
    form, tags, aspect = (options.pop(name, None) for name in ("format", "tags", "aspect"))
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", form) as container:
        container.metadata.update(tags or {})
        stream = container.add_stream(codec, rate, {k: str(v) for k, v in options.items()})
        stream.cctx.width, stream.cctx.height = frames[0].size
        if codec == "mjpeg":
            stream.cctx.pix_fmt = "yuvj420p"
        if aspect:
            stream.cctx.sample_aspect_ratio = aspect
        if rotation:
            stream.set_display_rotation(rotation)
        for number, image in enumerate(frames):
            frame = av.VideoFrame.from_image(image)
            frame.pts, frame.time_base = stamps[number] if stamps else number, Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def film(path, walks, seconds, rate=10, size=(448, 160), since=0, **options):
    frames = [draw(walks, since + n / rate, size) for n in range(round(seconds * rate))]
    return write_video(path, frames, rate=rate, **{"preset": "veryfast"} | options)


def track_file(path, walks, seconds, rate=10, ids=None):
    rows = [
        f"{n + 1},{id},{w.box(n / rate)[0]:.1f},{w.y},{w.height / 2},{w.height},1,-1,-1,-1\n"
        for n in range(round(seconds * rate))
        for id, w in zip(ids or range(1, len(walks) + 1), walks)
        if w.start <= n / rate < w.end
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(rows))
    return path


def abreast(people, start=0.1, end=100):
    return [Walk(person, start, end, 10 + 100 * slot, 10) for slot, person in enumerate(people)]


def clip(path, people, length=12, **options):
    """People walking side by side after an empty frame. Returns their MOT file, beside it."""
    film(path, abreast(people), length / 10, size=(100 * len(people) + 20, 160), **options)
    return track_file(path.with_suffix(".txt"), abreast(people), length / 10)


class Nodes:
    def __init__(self):
        self.nodes, self.constants = [], []

    def __call__(self, kind, *inputs, out=None, **attributes):
        names = []
        for each in inputs:
            if not isinstance(each, str):
                value = each if isinstance(each, np.ndarray) else np.array(each, np.float32)
                self.constants.append(numpy_helper.from_array(value, f"c{len(self.constants)}"))
                each = self.constants[-1].name
            names.append(each)
        out = out or f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [out], **attributes))
        return out

    def save(self, path, inputs, outputs, tags=None):
        ends = [
            helper.make_tensor_value_info(
                name, TensorProto.INT64 if len(shape) == 2 else TensorProto.FLOAT, shape
            )
            for name, shape in inputs.items()
        ]
        kinds = {
            name: TensorProto.INT64 if name == "labels" else TensorProto.FLOAT for name in outputs
        }
        results = [helper.make_tensor_value_info(name, kind, None) for name, kind in kinds.items()]
        graph = helper.make_graph(self.nodes, "test", ends, results, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        helper.set_model_props(model, tags or {})
        path.write_bytes(model.SerializeToString())
        return path


def write_detector(path):
    op = Nodes()
    magenta = op("Conv", "images", np.array([1, -2, 1], np.float32).reshape(1, 3, 1, 1), [-300])
    mask = op("Clip", op("Div", magenta, 60), 0, 1)
    # The mark's area and centre in the 40 pixels around each cell of stride 8.
    places = np.arange(40, dtype=np.float32) - 15.5
    kernels = np.stack([np.ones((40, 40)), np.tile(places, (40, 1)), np.tile(places, (40, 1)).T])
    sums = op("Conv", mask, kernels[:, None].astype(np.float32), strides=[8, 8], pads=[16] * 4)
    area, x, y = (op("Gather", sums, np.array([n]), axis=1) for n in range(3))
    x, y = (op("Div", op("Div", each, op("Add", area, 1e-3)), 8) for each in (x, y))
    off_centre = op("Max", op("Abs", op("Sub", x, 0.5)), op("Abs", op("Sub", y, 0.5)))
    sure = op("And", op("Less", off_centre, 0.6), op("Greater", area, 12))
    score = op("Mul", op("Cast", sure, to=TensorProto.FLOAT), 0.95)
    height = op("Log", op("Sqrt", op("Add", area, 1e-3)))
    columns = op("Concat", x, y, op("Sub", height, np.log(2)), height, score, score, axis=1)
    levels = [
        columns,
        *(
            op("Mul", op("MaxPool", columns, kernel_shape=[n, n], strides=[n, n]), 0)
            for n in (2, 4)
        ),
    ]
    rows = op("Concat", *(op("Reshape", each, np.array([1, 6, -1])) for each in levels), axis=2)
    op("Transpose", rows, perm=[0, 2, 1], out="output")
    return op.save(path, {"images": [1, 3, 416, 416]}, ["output"])
