"""The pipeline that a user would write: OpenCV, YOLOX and ByteTrack on every frame.

python -m benchmarks.plain_tracking VIDEO YOLOX.onnx OUT.txt
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import supervision
from trackers import ByteTrackTracker

SIDE = 416


def track(video, detector, out):
    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(str(detector), providers=["CPUExecutionProvider"])
    cells = [(x, y, s) for s in (8, 16, 32) for y in range(SIDE // s) for x in range(SIDE // s)]
    grid, strides = np.split(np.array(cells, np.float32), [2], axis=1)
    capture = cv2.VideoCapture(str(video))
    tracker = ByteTrackTracker(
        frame_rate=capture.get(cv2.CAP_PROP_FPS),
        track_activation_threshold=0.5,
        high_conf_det_threshold=0.5,
    )
    lines, number = [], 0
    while (frame := capture.read()[1]) is not None:
        number += 1
        scale = SIDE / max(frame.shape[:2])
        small = cv2.resize(frame, None, fx=scale, fy=scale)
        padded = np.full((SIDE, SIDE, 3), 114, np.uint8)
        padded[: len(small), : small.shape[1]] = small
        batch = padded.transpose(2, 0, 1)[None].astype(np.float32)
        rows = session.run(None, {"images": batch})[0][0]
        scores = rows[:, 4] * rows[:, 5]
        keep = scores > 0.1
        centres = (rows[keep, :2] + grid[keep]) * strides[keep] / scale
        sides = np.exp(rows[keep, 2:4]) * strides[keep] / scale
        boxes = np.hstack([centres - sides / 2, centres + sides / 2])
        found = supervision.Detections(boxes, confidence=scores[keep])
        found = tracker.update(found.with_nms(0.45, class_agnostic=True))
        for (left, top, right, bottom), person in zip(found.xyxy, found.tracker_id):
            if person >= 0:
                lines.append(f"{number},{person},{left},{top},{right - left},{bottom - top}\n")
    Path(out).write_text("".join(lines))


if __name__ == "__main__":
    track(*sys.argv[1:])
