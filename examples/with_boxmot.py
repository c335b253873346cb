"""Lasting ids for BoxMOT's trackers: python with_boxmot.py VIDEO GALLERY [DETECTOR]"""

import sys
import time

import cv2
import numpy as np
from boxmot import ByteTrack

import resight

video, gallery, *detector = sys.argv[1:]
capture, tracker, known, began = cv2.VideoCapture(video), ByteTrack(), {}, time.time()

with resight.Identifier(gallery) as identifier:
    while (bgr := capture.read()[1]) is not None:
        frame, seconds = bgr[:, :, ::-1], capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        boxes = resight.detect_people(frame, *detector)  # or your own detector
        tracks = tracker.update(np.reshape([(*box, 0.9, 0) for box in boxes], (-1, 6)), bgr)

        people = identifier.update(
            frame, tracks[:, :4], tracks[:, 4], camera="door", time=began + seconds
        )

        for track, person in zip(tracks[:, 4].astype(int), people):
            if person and known.get(track) != person:
                known[track] = person
                print(f"{seconds:.1f} s: track {track} is {person}")
