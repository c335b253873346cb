"""Lasting ids for a tracker's output: python own_tracker.py GALLERY CAMERA START VIDEO MOT_FILE"""

import sys
from datetime import datetime

import av
import numpy as np

import resight

gallery, camera, start, video, mot_file = sys.argv[1:]
rows = np.loadtxt(mot_file, delimiter=",")  # frame, track, left, top, width, height
began, known = datetime.fromisoformat(start).timestamp(), {}

with resight.Identifier(gallery) as identifier, av.open(video) as container:
    for number, decoded in enumerate(container.decode(video=0), 1):
        frame = decoded.to_ndarray(format="rgb24")
        own = rows[rows[:, 0] == number]  # your tracker goes here
        boxes = np.hstack([own[:, 2:4], own[:, 2:4] + own[:, 4:6]])
        tracks = own[:, 1].astype(int)

        people = identifier.update(frame, boxes, tracks, camera=camera, time=began + decoded.time)

        for track, person in zip(tracks, people):
            if person and known.get(track) != person:
                known[track] = person
                print(f"track {track} is {identifier.name(person) or person}")
