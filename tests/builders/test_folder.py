import csv
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

import timdata
from builders.folder.rows import Columns
from builders.folder.tables import table_rows

HEADER = "source,instruction,target\n"
TEXT = "paint it blue, café style"
CLEAN = f'{HEADER}img/a.v1.png,"{TEXT}",img/b.png\n'
RED, BLUE = (200, 0, 0), (0, 0, 200)


@pytest.fixture
def root(tmp_path):
    (tmp_path / "in/img").mkdir(parents=True)
    Image.new("RGB", (12, 8), RED).save(tmp_path / "in/img/a.v1.png")
    Image.new("RGB", (12, 8), BLUE).save(tmp_path / "in/img/b.png")
    return tmp_path / "in"


def build(root, table=None, name="triples.csv", **settings):
    if table is not None:
        (root / name).write_bytes(table.encode(settings.get("encoding", "utf-8")))
    timdata.build_folder(root, root.parent / "out", workers=1, overwrite=True, **settings)
    return timdata.open_shards(root.parent / "out")


def assert_is_the_triple(split):
    (sample,) = split
    assert sample.instruction == TEXT
    assert (tuple(sample.source[0, 0]), tuple(sample.target[0, 0])) == (RED, BLUE)
    assert sample.mask.all()


@pytest.mark.parametrize(
    "table",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        f"sep=;\nSource;Instruction;Target;;\nimg\\a.v1.png;{TEXT};img\\b.png;;\n;;;;\n",
        f"My edits\n\nInput Image\tedit_prompt\tedited-image\nimg/a.v1.png \t{TEXT}\timg/b.png",
        f'id, target, source, text\n1, img/b.png, img/a.v1.png, "{TEXT}"\n\n',
        f"source;input_image_file_name;prompt;Target path\nweb;img/a.v1.png;{TEXT};img/b.png",
    ],
)
def test_tables_as_spreadsheets_save_them(root, table):
    built = build(root, table)
    assert_is_the_triple(built.split("train"))
    assert built.split("train")[0].meta.scene == "img/a.v1.png"
    assert (built.manifest.rejections, built.manifest.size) == ({}, (12, 8))


@given(
    texts=st.lists(st.text('ab ,;"\n\t=é', min_size=1).map(str.strip).filter(bool), max_size=4),
    delimiter=st.sampled_from(",;\t"),
)
def test_any_text_survives_a_table(tmp_path_factory, texts, delimiter):
    file, content = tmp_path_factory.getbasetemp() / "texts.csv", io.StringIO()
    rows = [["source", "instruction", "target"], *(["a", text, "b"] for text in texts)]
    csv.writer(content, delimiter=delimiter).writerows(rows)
    file.write_bytes(content.getvalue().encode())
    assert [row.cells["instruction"] for row in table_rows(file, Columns(), "utf-8")] == texts


def test_other_encodings_must_be_named(root):
    assert_is_the_triple(build(root, CLEAN, encoding="cp1252").split("train"))
    with pytest.raises(timdata.InputError, match="--encoding"):
        build(root)


def test_bad_rows_are_counted_and_named(root, command):
    (root / "img/cut.png").write_bytes((root / "img/b.png").read_bytes()[:50])
    Image.new("RGB", (8, 12)).save(root / "img/tall.png")
    rows = ["img/no.png,x,img/b.png", "img/b.png,,img/b.png", "img/b.png,x,y,img/b.png"]
    rows += ["img/b.png,x,img/cut.png", "img/b.png,x,img/tall.png"]
    (root / "t.csv").write_text(CLEAN + "\n".join(rows), "utf-8")
    printed = command("timdata", "build", "folder", root, "--out", root.parent / "out").stdout
    assert all(f"t.csv, line {line}" in printed for line in range(3, 8))
    built = timdata.open_shards(root.parent / "out")
    assert_is_the_triple(built.split("train"))
    assert sum(built.manifest.rejections.values()) == 5


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("source,words,target\n", "no instruction column.*'words'.*--instruction-column"),
        ("", "no source column"),
        (HEADER, "lists no triples"),
        (f'{HEADER}a,"open,b\nc,d,e\n', "line 2: a quotation mark is not closed"),
        ("source,text,text,target\n", "two columns named 'text'"),
        (f"{HEADER}gone.png,x,gone.png", "no samples.*gone.png"),
    ],
)
def test_a_bad_table_is_one_message(root, table, message):
    with pytest.raises(timdata.InputError, match=message):
        build(root, table)


def test_pictures_as_people_have_them(root):
    upright = np.zeros((8, 12), np.uint8)
    upright[:, 8:] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(upright)).save(root / "turned.jpg", exif=exif, quality=100)
    Image.new("RGBA", (24, 16)).save(root / "clear.png")
    rows = [
        {"source": "turned.jpg", "instruction": "whiten", "target": "clear.png"},
        {"source": "clear.png", "instruction": "redden", "target": "img/a.v1.png"},
    ]
    built = build(root, "\n".join([*map(json.dumps, rows), "{broken"]), "t.jsonl")
    first, second = built.split("train")
    assert np.array_equal(first.source > 127, np.dstack([upright > 127] * 3))
    assert (first.target == 255).all()
    assert np.array_equal(first.mask, 255 - upright)
    assert (second.target.shape, built.manifest.size) == ((16, 24, 3), None)
    assert built.manifest.rejections == {"malformed row": 1}
    assert {sample.source.shape for sample in build(root, size="6x4").split("train")} == {(4, 6, 3)}


def painted(mode, colour, background=0):
    image = Image.new(mode, (12, 8), background)
    image.paste(colour, (2, 2, 7, 5))
    return image


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("ones.png", painted("L", 1)),
        ("red.png", painted("RGB", RED)),
        ("layer.png", painted("RGBA", "white")),
        ("ringing.jpg", painted("L", 255)),
    ],
)
def test_masks_as_people_draw_them(root, name, image):
    image.save(root / name)
    built = build(root, f"source,text,target,mask\nimg/b.png,x,img/b.png,{name}")
    assert np.array_equal(built.split("train")[0].mask, painted("L", 255))


def test_a_float_picture_is_refused_and_not_read_as_black(root):
    Image.new("F", (12, 8), 0.5).save(root / "f.tiff")
    assert "f.tiff holds floats" in build(root, CLEAN + "f.tiff,x,img/b.png").manifest.rejected[0]


def test_wrapping_folders_are_looked_through(root, tmp_path):
    (root / "t.csv").write_text(CLEAN, "utf-8")
    (tmp_path / "unpacked/__MACOSX").mkdir(parents=True)
    root.rename(tmp_path / "unpacked/my edits")
    assert_is_the_triple(build(tmp_path / "unpacked").split("train"))


@pytest.mark.parametrize("name", ["{}.csv", "edits_{}.csv", "{}/metadata.csv"])
def test_a_table_for_each_split_and_a_leak_between_them_is_named(root, name):
    for split in ("train", "test"):
        (table := root / name.format(split)).parent.mkdir(exist_ok=True)
        table.write_text(CLEAN.replace("img/", f"{root}/img/"), "utf-8")
    built = build(root)
    assert_is_the_triple(built.split("train"))
    assert_is_the_triple(built.split("test"))
    (note,) = built.manifest.notes
    assert note.startswith("train and test share 2 pictures") and note.endswith(".csv, line 2.")


@pytest.mark.parametrize(("name", "cure"), [("t.xlsx", "Save it as CSV"), ("t.zip", "Unpack it")])
def test_a_workbook_or_an_archive_gets_its_cure(root, name, cure):
    (root / name).write_bytes(b"PK")
    with pytest.raises(timdata.InputError, match=cure):
        build(root / name)


def test_val_is_held_out_by_source_image(root):
    for number in range(40):
        Image.new("L", (12, 8), number // 2).save(root / f"{number}.png")
        Image.new("L", (12, 8), 100 + number).save(root / f"to-{number}.png")
    built = build(root, HEADER + "".join(f"{n}.png,x,to-{n}.png\n" for n in range(40)))
    first, second = built.split("val")
    assert np.array_equal(first.source, second.source)


def test_label_maps_keep_their_ids(root):
    for label in (7, 26, 200):
        Image.new("L", (4, 4), label).save(root / f"{label}.png")
    built = build(root, f"{HEADER}7.png,add a car,26.png\n7.png,x,200.png", labels="cityscapes")
    assert (built.split("train")[0].target == 26).all()
    assert "label id 200" in built.manifest.rejected[0]


def test_a_hugging_face_dataset_with_named_columns(root):
    import datasets

    images = {"x": [Image.new("RGB", (12, 8), RED)], "y": [Image.new("RGB", (12, 8), BLUE)]}
    dataset = datasets.Dataset.from_dict(images | {"says": [TEXT]})
    datasets.DatasetDict(train=dataset, validation=dataset).save_to_disk(root)
    built = build(root, columns={"source": "x", "target": "y", "instruction": "says"})
    assert_is_the_triple(built.split("train"))
    assert_is_the_triple(built.split("val"))


@pytest.mark.parametrize("name", ["1.png", "CLEVR_new_000002_0000.png"])
def test_the_tim_gan_layout_finds_text_by_file_name(root, name):
    for folder, colour in [("test_A", RED), ("test_B", BLUE)]:
        (root / folder).mkdir()
        Image.new("RGB", (12, 8), colour).save(root / folder / name)
    Image.new("RGB", (12, 8)).save(root / "test_A/0.png")
    np.save(
        root / "test_text.npy", np.array([b"its target is lost", TEXT.encode(), b"both are lost"])
    )
    built = build(root)
    assert_is_the_triple(built.split("test"))
    assert built.manifest.rejected == (
        "no target: test_text.npy, text 0",
        "no source: test_text.npy, text 2",
    )
