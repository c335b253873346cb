"""H.264 files made from a MOT sequence."""

import configparser

import av
import numpy as np
from PIL import Image, ImageChops, ImageFilter

CODINGS = {
    "no noise, x264's defaults": ({}, 0),
    "noise, x264's defaults": ({}, 3),
    "noise, as a camera codes": (
        {"g": "60", "bf": "0", "b": "4M", "maxrate": "4M", "bufsize": "4M"},
        3,
    ),
}
VISITS = ((13.3, 1), (30.1, 0.5), (49.7, 0.2))
"""When someone is in view for two seconds of a minute, and at what share of their size."""


def frames_of(sequence):
    return sorted((sequence / "img1").glob("*.jpg"))


def truth_of(sequence):
    return np.loadtxt(sequence / "gt/gt.txt", delimiter=",")


def write(path, frames, rate, options):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, options)
        for frame in frames:
            if not stream.cctx.is_open:
                stream.cctx.width, stream.cctx.height = frame.width, frame.height
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def encode(sequence, path):
    info = configparser.ConfigParser()
    info.read(sequence / "seqinfo.ini")
    frames = (av.VideoFrame.from_image(Image.open(file)) for file in frames_of(sequence))
    write(path, frames, info.getint("Sequence", "frameRate"), {})


def mostly_empty(sequence, path, options, noise):
    """A minute of a MOT16 sequence's background, at 30 frames a second, with three visits."""
    files, truth, rng = frames_of(sequence), truth_of(sequence), np.random.default_rng(0)
    empty = Image.fromarray(np.median([Image.open(file) for file in files[::25]], 0).astype("u1"))
    clear = truth[(truth[:, 7] == 1) & (truth[:, 8] > 0.8)]
    walks = (clear[clear[:, 1] == person][:60].astype(int) for person in np.unique(clear[:, 1]))
    walks = [rows for rows in walks if rows[-1, 0] - rows[0, 0] == len(rows) - 1 == 59]
    shown = {
        round(30 * start) + n: (row, share)
        for (start, share), rows in zip(VISITS, walks)
        for n, row in enumerate(rows.tolist())
    }
    plain = av.VideoFrame.from_image(empty).to_ndarray(format="yuv420p")
    grain = rng.normal(0, noise, (len(plain) + 400, plain.shape[1])).astype(np.int16)

    def frame(number):
        planes = plain
        if number in shown:
            (source, _, left, top, width, height, *_), share = shown[number]
            box = left, top, left + width, top + height
            person = Image.open(files[source - 1]).crop(box)
            differs = ImageChops.difference(person, empty.crop(box)).convert("L")
            outline = differs.point(lambda n: 255 * (n > 12)).filter(ImageFilter.MedianFilter(7))
            image, shrink = empty.copy(), round(1 / share)
            place = round(500 + left * share / 2), round(0.9 * empty.height - height * share)
            image.paste(person.reduce(shrink), place, outline.reduce(shrink))
            planes = av.VideoFrame.from_image(image).to_ndarray(format="yuv420p")
        noisy = planes + grain[rng.integers(400) :][: len(planes)]
        return av.VideoFrame.from_ndarray(noisy.clip(0, 255).astype("u1"), format="yuv420p")

    write(path, map(frame, range(1800)), 30, {"preset": "veryfast"} | options)


def repeated(source, path, seconds):
    """The same packets again and again."""
    with av.open(str(path), "w") as container:
        stream, offset, time_base = None, 0, 1
        while offset * time_base < seconds:
            with av.open(str(source)) as given:
                own = given.streams.video[0]
                stream, time_base = stream or container.add_stream_from_template(own), own.time_base
                for packet in filter(lambda packet: packet.size, given.demux(own)):
                    packet.pts, packet.dts = packet.pts + offset, packet.dts + offset
                    packet.stream = stream
                    container.mux(packet)
                offset += own.duration
