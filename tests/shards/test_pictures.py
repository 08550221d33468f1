import base64

import numpy as np

from shards.images.pixels import open_image
from shards.images.sheets import captioned_grid, data_uri, mask_overlay
from shards.labels import cityscapes


def test_the_overlay_colours_the_mask_alone_whatever_its_type():
    image, mask = np.full((4, 4, 3), (0, 0, 142), np.uint8), np.eye(4, dtype=bool)
    overlay = mask_overlay(image, mask)
    assert np.array_equal(overlay[..., 0] != overlay[..., 2], mask)
    for same in (mask.astype(float), mask * np.uint8(255)):
        assert np.array_equal(mask_overlay(image, same), overlay)


def test_a_grid_hides_no_picture_of_any_size():
    sizes = [(10, 90), (40, 20), (25, 25), (5, 5), (60, 7)]
    images = [np.full((*size, 3), (n, 200, 0), np.uint8) for n, size in enumerate(sizes)]
    rows = [("long 句 " * 80, images[:2]), ("", images[2:3]), ("a\nb", images[3:])]
    grid = captioned_grid(rows, ["one", "two"], across=2)
    for image in images:
        assert (grid == image[0, 0]).all(2).sum() == image.size // 3


def test_a_data_uri_keeps_label_ids():
    ids = np.array([[7, 26]], np.uint8)
    png = base64.b64decode(data_uri(ids, cityscapes()).removeprefix("data:image/png;base64,"))
    assert np.array_equal(open_image(png, "x"), ids)
