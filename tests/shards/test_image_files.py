import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from shards.images.files import read_image
from shards.labels import UNLABELLED, cityscapes, class_ids, coco_stuff
from shards.support.errors import InputError
from shards.support.outputs import output_file

SPACE = cityscapes()
ROAD, SKY, CAR = 7, 23, 26


@pytest.fixture(scope="module")
def instances(streets):
    return np.asarray(Image.open(min(streets.rglob("*_instanceIds.png"))))


@pytest.fixture(scope="module")
def labels(instances):
    return class_ids(instances).astype(np.uint8)


def palette(labels):
    image = Image.fromarray(labels)
    image.putpalette(SPACE.palette.tobytes())
    return image


def optimised(image):
    """As a PNG optimiser leaves it: only the colours in use, in an order of its own."""
    pixels = np.asarray(image.convert("RGB"))
    colours, indices = np.unique(pixels.reshape(-1, 3), axis=0, return_inverse=True)
    image = Image.fromarray(indices.reshape(pixels.shape[:2]).astype(np.uint8))
    image.putpalette(colours.tobytes())
    return image


BY_ID = {
    "ids": Image.fromarray,
    "ids as RGB": lambda labels: Image.fromarray(labels).convert("RGB"),
    "ids in 16 bits": lambda labels: Image.fromarray(labels.astype(np.uint16)),
    "optimised ids": lambda labels: optimised(Image.fromarray(labels)),
    "palette": palette,
}
BY_COLOUR = {
    "optimised palette": lambda labels: optimised(palette(labels)),
    "colour": lambda labels: palette(labels).convert("RGB"),
    "RGBA": lambda labels: palette(labels).convert("RGBA"),
}
FORMS = BY_ID | BY_COLOUR


def saved(image, path, **options):
    image.save(path, **options)
    return path


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_read_and_written_back(form, labels, tmp_path):
    original = FORMS[form](labels)
    image = read_image(saved(original, tmp_path / "in.png"), SPACE)
    assert np.array_equal(SPACE.paint(image.pixels), SPACE.paint(labels))
    assert (image.pixels == labels).mean() >= (1 if form in BY_ID else 0.98)
    edited = image.pixels.copy()
    edited[20:40, 100:140] = ROAD
    image.save(edited, tmp_path / "out.png")
    assert np.array_equal(read_image(tmp_path / "out.png", SPACE).pixels, edited)
    written = Image.open(tmp_path / "out.png")
    assert written.mode == original.mode or form.startswith("optimised")
    assert np.array_equal(*(np.asarray(x.convert("RGBA"))[40:] for x in (written, original)))


@pytest.mark.parametrize(("quality", "share"), [(95, 0.98), (75, 0.97)])
def test_a_jpeg_gives_nearly_the_clean_map(labels, tmp_path, quality, share):
    path = saved(palette(labels).convert("RGB"), tmp_path / "in.jpg", quality=quality)
    found = read_image(path, SPACE).pixels
    assert (SPACE.paint(found) == SPACE.paint(labels)).all(2).mean() > share


def test_instances_keep_their_numbers_and_a_new_object_gets_its_own(instances, labels, tmp_path):
    image = read_image(saved(Image.fromarray(instances), tmp_path / "in.png"), SPACE)
    assert np.array_equal(image.pixels, labels)
    edited = labels.copy()
    edited[5:15, 250:260] = CAR
    image.save(edited, tmp_path / "out.png")
    written = np.asarray(Image.open(tmp_path / "out.png"))
    assert np.array_equal(written[edited == labels], instances[edited == labels])
    assert written[10, 255] // 1000 == CAR
    assert written[10, 255] not in instances


def test_official_coco_maps_keep_their_255(tmp_path):
    values = np.array([[0, 255, 181]], np.uint8)
    image = read_image(saved(Image.fromarray(values), tmp_path / "in.png"), coco_stuff())
    assert image.pixels.tolist() == [[0, UNLABELLED, 181]]
    image.save(np.array([[5, UNLABELLED, 181]], np.uint8), tmp_path / "out.png")
    assert np.asarray(Image.open(tmp_path / "out.png")).tolist() == [[5, 255, 181]]


@pytest.mark.parametrize(
    ("name", "pixels", "message"),
    [
        ("a.png", np.array([[SKY, 99]], np.uint8), "label id 99"),
        ("a.png", np.array([[SKY, 40_001]], np.uint16), "label id 40"),
        (
            "a.png",
            np.array([[[0, 0, 142], [1, 200, 3]]], np.uint8),
            r"colour \(1, 200, 3\) at \(1, 0\)",
        ),
        ("a.jpg", np.full((8, 8), SKY, np.uint8), "grey JPEG"),
        ("a.jpg", np.full((8, 8, 3), (0, 255, 0), np.uint8), "no cityscapes class"),
        ("a.tiff", np.full((8, 8), 7.5, np.float32), "fractions"),
    ],
)
def test_what_is_no_map_is_named(tmp_path, name, pixels, message):
    with pytest.raises(InputError, match=message):
        read_image(saved(Image.fromarray(pixels), tmp_path / name), SPACE)


def test_ids_are_never_saved_lossily_nor_over_an_input(labels, tmp_path):
    path = saved(Image.fromarray(labels), tmp_path / "in.png")
    with pytest.raises(InputError, match=r"use \.png"):
        read_image(path, SPACE).save(labels, tmp_path / "out.jpg")
    (tmp_path / "link.png").symlink_to(path)
    with pytest.raises(InputError, match="would replace"):
        output_file(tmp_path / "link.png", [".png"], [None, path])


@settings(max_examples=25)
@given(st.sampled_from(list(BY_ID)), st.lists(st.integers(1, 33), min_size=12, max_size=12))
def test_any_edit_of_any_ids_survives_saving(tmp_path_factory, form, ids):
    before, after = np.array(ids, np.uint8).reshape(2, 2, 3)
    path = saved(BY_ID[form](before), tmp_path_factory.mktemp("map") / "a.png")
    read_image(path, SPACE).save(after, path)
    assert np.array_equal(read_image(path, SPACE).pixels, after)
