"""The whole job on generated street scenes: build, train, score, edit and render.

Each step resumes, so a second run only redraws the picture.
"""

from pathlib import Path

from PIL import Image

import timdata
import timmodel

DATA, RUNS = Path("data/demo"), Path("runs/demo")
OPERATIONS = ("add", "remove", "pull", "push")


def main() -> None:
    streets = timdata.sample_data(DATA / "streets")
    timdata.build_cityscapes(streets, DATA / "edits", size="256x128", edits_per_frame=24)
    timdata.build_photos(streets, DATA / "photos", size="256x128")
    timmodel.train(DATA / "edits", RUNS / "editor", preset="tiny", minutes=2)
    timmodel.train_renderer(DATA / "photos", RUNS / "renderer", preset="tiny", minutes=1.5)

    scores = timmodel.evaluate(RUNS / "editor", DATA / "edits")
    for name in "model", "copy":
        recall, iou = scores[name]["recall@1"], scores[name]["change_iou"]
        print(f"{name:<5}  Recall@1 {recall:5.1f}  change IoU {iou:.2f}")

    picture = RUNS / "demo.png"
    draw_edits(picture)
    print(f"The picture is {picture}. To try your own: timmodel serve {RUNS / 'editor'}")


def draw_edits(picture: Path) -> None:
    """One held-out instruction of each kind, each in a scene of its own."""
    editor, renderer = timmodel.Editor(RUNS / "editor"), timmodel.Renderer(RUNS / "renderer")
    test, paint = timdata.open_shards(DATA / "edits").split("test"), renderer.label_space.paint
    rows, scenes = [], set()
    for op in OPERATIONS:
        sample = next(s for s in test if s.meta.op == op and s.meta.scene not in scenes)
        scenes.add(sample.meta.scene)
        edited = editor.apply([sample.source], [sample.instruction])[0].image
        pictures = [*map(paint, (sample.source, sample.target, edited)), renderer.render(edited)]
        rows.append((sample.instruction, pictures))
    headings = ["source", "true target", "model's edit", "that edit, rendered"]
    Image.fromarray(timdata.captioned_grid(rows, headings)).save(picture)


if __name__ == "__main__":
    main()
