"""A small COCO: a thing on the ground under the sky, narrated by someone who circles each."""

import json

import numpy as np
from PIL import Image

from shards.tasks.narratives import tag_ids

ID = tag_ids()
THINGS, GROUNDS = ("dog", "car", "person"), ("grass", "sand")
WIDTH, HEIGHT = 64, 48


def classes(image):
    return THINGS[image % 3], GROUNDS[image // 3 % 2]


def box(image):
    left = 4 + image * 7 % 36
    return left, 20, left + 16, 36


def layout(image):
    (thing, ground), (left, top, right, bottom) = classes(image), box(image)
    labels = np.full((HEIGHT, WIDTH), ID[ground], np.uint8)
    labels[:16] = ID["sky-other"]
    labels[top:bottom, left:right] = ID[thing]
    return labels


def ring(x, y, radius=0.08):
    angles = np.linspace(0, 2 * np.pi, 20)
    return np.column_stack([x + radius * np.cos(angles), y + radius * np.sin(angles)])


def recording(image, **changes):
    """A word takes a second, and so does the pause after each of the three phrases."""
    (thing, ground), (left, _, right, _) = classes(image), box(image)
    words = ["A", thing, "on", f"{ground},", "under", "sky."]
    centres = [((left + right) / 2 / WIDTH, 0.58), (0.5, 0.9), (0.5, 0.15)]
    points = np.concatenate([ring(*centre) for centre in centres]).tolist()
    return {
        "dataset_id": "mscoco_train2017",
        "image_id": str(image),
        "annotator_id": 1,
        "caption": " ".join(words),
        "timed_caption": [
            {"utterance": word, "start_time": start, "end_time": start + 1}
            for start, word in zip((0, 1, 3, 4, 6, 7), words, strict=True)
        ],
        "traces": [[{"x": x, "y": y, "t": n / 10 + n // 20} for n, (x, y) in enumerate(points)]],
    } | changes


def true_tags(image):
    thing, ground = classes(image)
    return [ID[name] for name in (thing, thing, ground, ground, "sky-other", "sky-other")]


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def write_coco(folder, images):
    folder.mkdir()
    for image in images:
        Image.fromarray(labels := layout(image)).save(folder / f"{image:012}.png")
        photo = np.stack([labels, 255 - labels, np.full_like(labels, image)], axis=2)
        Image.fromarray(photo).save(folder / f"{image:012}.jpg")
    return folder
