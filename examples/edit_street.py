"""Edit a generated street's photo and maps in four ways, and draw the results."""

import sys
from pathlib import Path

from PIL import Image

import timdata


def main(folder: Path) -> None:
    frames = timdata.find_frames(timdata.sample_data(folder / "streets", frames=48))
    library = timdata.Library(frames)
    street = timdata.Street.read(frames["ahornau_000001_000019"], library=library)
    car = [thing for thing in street.objects if thing.kind == "car"][1]
    streets = {
        "the frame": street,
        f"remove({car.id})": street.remove(car.id),
        f"pull({car.id})": street.pull(car.id),
        'add("person")': street.add("person"),
    }
    paint = timdata.cityscapes().paint
    rows = [(call, [edited.photo, paint(edited.labels)]) for call, edited in streets.items()]
    Image.fromarray(timdata.captioned_grid(rows, across=2)).save(folder / "streets.png")
    print(f"The picture is {folder / 'streets.png'}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "data/example"))
