import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from shards.images.pixels import encode_png, open_image, resize
from shards.labels import cityscapes
from shards.sample import Record
from shards.support.errors import InputError
from tests.toy import toy_sample


def record(**changed):
    members = toy_sample().encode(cityscapes())
    members |= {name.replace("_", "."): data for name, data in changed.items()}
    return Record("k", members, "a.tar", cityscapes())


@given(st.text().map("a{}".format), st.booleans())
def test_a_sample_comes_back_as_it_went_in(text, rgb):
    space = None if rgb else cityscapes()
    sample = toy_sample(rgb=rgb, instruction=text, scene=text, extra={text: [1.5, None]})
    back = Record("k", sample.encode(space), "a.tar", space).decode()
    assert (back.instruction, back.meta, back.digest()) == (text, sample.meta, sample.digest())
    assert np.array_equal(back.mask, sample.mask)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"source_png": encode_png(np.full((16, 32), 255, np.uint8))}, "id 255.*0 to 33"),
        ({"source_png": encode_png(np.zeros((16, 32, 3), np.uint8))}, "RGB, not a label map"),
        ({"target_png": record().members["target.png"][:-60]}, "cut short"),
        ({"mask_png": encode_png(np.zeros((4, 4), np.uint8))}, "4x4 and 32x16"),
        ({"instruction_txt": b" \n"}, "is empty"),
        ({"instruction_txt": "süd".encode("latin-1")}, "not UTF-8"),
        ({"json": b'{"source_box": [1]}'}, "source_box"),
    ],
)
def test_a_bad_member_is_named(changed, message):
    with pytest.raises(InputError, match=f"sample k in a.tar.*{message}"):
        record(**changed).decode()


def test_other_peoples_json_is_welcome():
    assert record(json=b'{"scene": 12, "theirs": [1]}').meta().scene == "12"


def test_ids_that_share_a_colour_stay_apart():
    ids = np.arange(34, dtype=np.uint8)[None]
    image = open_image(encode_png(ids, cityscapes()), "x")
    assert np.array_equal(image, ids)
    assert image.convert("RGB").getpixel((26, 0)) == (0, 0, 142)


def test_sixteen_bit_ids_are_read_unconverted():
    file = io.BytesIO()
    Image.fromarray(np.array([[26001, 33002]], np.uint16)).save(file, "PNG")
    assert np.asarray(open_image(file.getvalue(), "x")).tolist() == [[26001, 33002]]


@given(st.integers(1, 200), st.integers(1, 200))
def test_labels_are_resized_by_the_nearest_pixel_centre(old, new):
    columns = resize(np.arange(old, dtype=np.uint8)[None], (new, 1))[0]
    assert np.abs(columns + 0.5 - (np.arange(new) + 0.5) * old / new).max() <= 0.5 + 1e-9
