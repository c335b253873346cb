"""Where a library does something other than one would assume."""

import functools
import signal
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import pytest
from scenes import abreast, film

import resight
from resight import ResightError
from resight.base import threads
from resight.gallery import store
from resight.gallery.cluster import Cluster
from resight.live.stream import Lost, Stream, check_address
from resight.video.decoder import DecodedFrame, Decoder


@pytest.fixture
def encrypted_camera(tmp_path):
    """Its address, and the certificate that it signed itself."""
    film(tmp_path / "door.ts", abreast([0]), 1)
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    subject = "-subj /CN=door -addext subjectAltName=IP:127.0.0.1"
    command = [*request.split(), *subject.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}/door.ts", certificate
        server.shutdown()


def first_frame(address):
    with closing(Stream(address, 5, threading.Event()).frames()) as frames:
        return next(frames)


def test_a_camera_is_trusted_if_python_trusts_it(encrypted_camera, monkeypatch):
    address, certificate = encrypted_camera
    with pytest.raises(Lost, match="SSL_CERT_FILE"):
        first_frame(address)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert first_frame(address).number == 1


def test_a_protocol_that_pyav_lacks_is_refused_at_once():
    with pytest.raises(ResightError, match="Camera door is neither"):
        check_address("door", "srt://127.0.0.1:1")


def test_threads_that_convert_one_frame_leave_it_as_it_was():
    decoded = av.VideoFrame(1280, 720, "yuv420p")
    decoded.colorspace, decoded.color_trc, decoded.color_primaries = 5, 1, 1
    frame = DecodedFrame(decoded, 1, 0, 0, 1)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: frame.resized(320, 180), range(60)))
    assert (decoded.colorspace, decoded.color_trc, decoded.color_primaries) == (5, 1, 1)


@pytest.mark.parametrize(("cores", "expected"), [(1, 1), (4, 5), (64, 16)])
def test_a_decoder_keeps_to_its_share_of_the_cores(tmp_path, monkeypatch, cores, expected):
    monkeypatch.setattr(threads, "_most_cores", cores)
    with av.open(film(tmp_path / "v.mp4", abreast([0]), 1)) as container:
        stream = container.streams.video[0]
        Decoder(stream)
        next(container.decode(stream))
        assert stream.cctx.thread_count == expected


def test_names_are_sought_in_a_catalogue_without_a_copy_of_it(tmp_path):
    with closing(store.start_afresh(tmp_path / "store", "model", 4)) as db:
        db.insert("people", name="Zoë")
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        with closing(db.connection), pytest.MonkeyPatch.context() as patch:
            patch.setattr(db, "connection", None)
            assert store._may_hold(db, {"Ann", "Zoë"})
            assert not store._may_hold(db, {"Ann", "Zoé"})


def test_the_programs_own_handler_of_sigterm_outlasts_ray(monkeypatch):
    def init(*_, **__):
        signal.signal(signal.SIGTERM, lambda *_: None)
        raise ConnectionError("no cluster")

    monkeypatch.setattr("ray.init", init)
    before = signal.getsignal(signal.SIGTERM)
    with pytest.raises(ResightError, match="no cluster"):
        Cluster("auto", None)
    assert signal.getsignal(signal.SIGTERM) == before


def test_int8_is_not_exported_for_tensorrt(tmp_path):
    model = next((Path(__file__).parent / "fixtures/format-1/gallery").glob("model-*"))
    with pytest.raises(ResightError, match="only symmetric int8"):
        resight.export(model, tmp_path / "m.onnx", target="deepstream", int8=True)
