"""A camera on loopback that the test controls."""

import io
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
from scenes import draw


class Camera(ThreadingHTTPServer):
    """/mjpeg and /ts show `walks` from the moment of connecting. It also takes a webhook's posts."""

    daemon_threads = True

    def __init__(self, walks, size=(448, 160)):
        super().__init__(("127.0.0.1", 0), Handler)
        self.walks, self.size, self.mode, self.posts = walks, size, "sound", []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def address(self, path="mjpeg", user=""):
        return f"http://{user}127.0.0.1:{self.server_port}/{path}"

    def __exit__(self, *_):
        self.mode = "off"
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        pass


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.append((self.headers["Authorization"], body))
        self.send_response(204)
        self.end_headers()

    def do_GET(self):
        if self.server.mode == "off":
            self.send_error(503)
            return
        self.send_response(200)
        if self.path.startswith("/ts"):
            self.end_headers()
            self.send_ts()
            return
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        for image in self.frames():
            image.save(stream := io.BytesIO(), "JPEG", quality=90)
            body = b"junk" * 900 if self.server.mode == "garbage" else stream.getvalue()
            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(body)}\r\n\r\n"
            self.wfile.write(head.encode() + body + b"\r\n")

    def send_ts(self):
        with av.open(self.wfile, "w", "mpegts", container_options={"flush_packets": "1"}) as out:
            stream = out.add_stream("libx264", 10, {"tune": "zerolatency", "g": "5"})
            stream.cctx.width, stream.cctx.height = self.server.size
            for image in self.frames():
                out.mux(stream.encode(av.VideoFrame.from_image(image)))

    def frames(self):
        camera, began = self.server, time.monotonic()
        for number in range(10**6):
            time.sleep(max(0, began + number / 10 - time.monotonic()))
            if camera.mode == "off":
                return
            if camera.mode != "stalled":
                yield draw(camera.walks, number / 10, camera.size)
