"""Lasting ids for Roboflow's trackers: python with_trackers.py VIDEO GALLERY [DETECTOR]"""

import sys
import time

import av
import numpy as np
import supervision as sv
from trackers import ByteTrackTracker

import resight

video, gallery, *detector = sys.argv[1:]
tracker, known, began = ByteTrackTracker(), {}, time.time()

with resight.Identifier(gallery) as identifier, av.open(video) as container:
    for decoded in container.decode(video=0):
        frame = decoded.to_ndarray(format="rgb24")
        boxes = np.reshape(resight.detect_people(frame, *detector), (-1, 4))  # or your own detector
        tracked = tracker.update(sv.Detections(boxes, confidence=np.ones(len(boxes))))

        people = identifier.update(
            frame, tracked.xyxy, tracked.tracker_id, camera="door", time=began + decoded.time
        )

        for track, person in zip(tracked.tracker_id, people):
            if person and known.get(track) != person:
                known[track] = person
                print(f"{decoded.time:.1f} s: track {track} is {person}")
