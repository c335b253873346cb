"""Lasting ids for ultralytics' trackers: python with_ultralytics.py VIDEO GALLERY [WEIGHTS]"""

import sys
import time

import cv2
from ultralytics import YOLO

import resight

video, gallery, weights = [*sys.argv[1:], "yolo26n.pt"][:3]
rate, known, began = cv2.VideoCapture(video).get(cv2.CAP_PROP_FPS), {}, time.time()

with resight.Identifier(gallery) as identifier:
    results = YOLO(weights).track(video, classes=[0], stream=True, verbose=False)
    for number, result in enumerate(results):
        boxes = result.boxes.cpu().numpy()
        frame = result.orig_img[:, :, ::-1]  # from BGR

        people = identifier.update(
            frame, boxes.xyxy, boxes.id, camera="door", time=began + number / rate
        )

        for row, person in enumerate(people):
            if person and known.get(track := int(boxes.id[row])) != person:
                known[track] = person
                print(f"{number / rate:.1f} s: track {track} is {person}")
