import gzip
import json
import lzma

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import timdata
from builders.narratives import streams
from builders.narratives.images import Images
from shards.labels import UNLABELLED
from shards.support.errors import InputError
from shards.tasks.traces import Recording
from tests.narrated import ID, box, classes, layout, recording, true_tags, write_coco, write_lines

SIZE = (64, 48)


@pytest.fixture(scope="module")
def coco(tmp_path_factory):
    return write_coco(tmp_path_factory.mktemp("narrated") / "coco", range(32))


def build(root, coco, **options):
    out = root.with_name(f"{root.name}-out")
    manifest = timdata.build_narratives(root, out, coco=coco, size=SIZE, **{"workers": 1} | options)
    splits = timdata.open_shards(out, "narratives").splits
    return manifest, [(name, item) for name, split in splits.items() for item in split]


def release(folder, *lines):
    folder.mkdir()
    for part, column in zip(("ids", "words", "cleaned_tags"), zip(*lines), strict=True):  # noqa: B905
        (folder / f"val_coco.{part}.txt").write_text("\r\n".join(column) + "\r\n", "utf-8-sig")
    return folder


def test_the_command_tags_traces_and_keeps_every_image(command, coco, tmp_path):
    records = [recording(n, annotator_id=who) for who in (1, 2) for n in range(30)]
    lines, out = write_lines(tmp_path / "a.jsonl", records), tmp_path / "out"
    command(
        "timdata", "build", "narratives", lines, "--coco", coco, "--out", out, "--size", "64x48"
    )
    assert timdata.verify(out, workers=1).samples == 62
    splits = timdata.open_shards(out, "narratives").splits
    scenes = [{item.meta.scene for item in split} for split in splits.values()]
    assert len(scenes) == 3
    assert sum(map(len, scenes)) == 32
    for item in (item for split in splits.values() for item in split):
        image = int(item.meta.scene)
        assert np.array_equal(item.layout, layout(image))
        assert np.array_equal(item.instances > 0, item.layout == ID[classes(image)[0]])
        assert item.tags.tolist() == (true_tags(image) if image < 30 else [])
        assert len(item.trace) == (60 if image < 30 else 0)


def test_neither_workers_nor_compression_change_the_shards(coco, tmp_path):
    plain = write_lines(tmp_path / "a.jsonl", map(recording, range(12)))
    (packed := tmp_path / "b.jsonl.gz").write_bytes(gzip.compress(plain.read_bytes()))
    assert build(plain, coco)[0].splits == build(packed, coco, workers=2)[0].splits


def test_inspect_takes_narratives_and_images_that_nobody_narrated(coco, tmp_path):
    build(write_lines(tmp_path / "a.jsonl", map(recording, range(28))), coco)
    report = timdata.inspect(tmp_path / "a.jsonl-out", html=tmp_path / "a.html", workers=1)
    assert sum(split.ops.get("image only", 0) for split in report.splits.values()) == 4
    assert report.splits["train"].wording.words.mean == 6
    assert "a dog on grass under sky" in (tmp_path / "a.html").read_text()


def test_official_val_is_test(coco, tmp_path):
    records = [
        recording(n, dataset_id=f"mscoco_{'val' if n < 3 else 'train'}2017") for n in range(9)
    ]
    _, items = build(write_lines(tmp_path / "a.jsonl", records), coco)
    assert {item.meta.scene for split, item in items if split == "test"} == {"0", "1", "2"}


def test_bad_lines_are_named_and_the_rest_is_kept(coco, tmp_path):
    records = [
        recording(0),
        recording(1, traces=None),
        recording(2, traces=[[{"x": "left"}]]),
        recording(99),
        recording(3, dataset_id="flickr30k"),
        recording(4, caption="", timed_caption=[]),
    ]
    lines = write_lines(tmp_path / "a.jsonl", records)
    lines.write_text(lines.read_text() + '\n{"image_id": "5", "capt')
    manifest, items = build(lines, coco)
    assert {item.meta.scene for _, item in items if item.words} == {"0", "1"}
    assert manifest.rejections == {
        "no masks for its image": 1,
        "no words": 1,
        "not of a COCO image": 1,
        "unreadable line": 2,
    }
    assert any("line 8 of" in line for line in manifest.rejected)


def test_released_tags_are_imported_with_or_without_their_image(coco, tmp_path):
    lines = [("1_7", "a table", "other dining-table"), ("99_7", "cat", "cat"), ("2_7", "x", "yeti")]
    manifest, items = build(release(tmp_path / "tags", *lines), coco)
    told = {item.meta.scene: item for _, item in items if item.words}
    assert told["1"].tags.tolist() == [UNLABELLED, ID["dining-table"]]
    assert (told["1"].meta.op, told["99"].meta.op) == ("narrated", "words only")
    assert "line 3" in manifest.rejected[0]
    assert "yeti" in manifest.rejected[0]


def test_unusable_inputs_get_one_message(coco, tmp_path):
    with pytest.raises(InputError, match="no line of"):
        build(write_lines(tmp_path / "a.jsonl", [recording(99)]), coco)
    folder = release(tmp_path / "tags", ("1_7", "a", "dog"))
    with pytest.raises(InputError, match="has no masks"):
        build(folder, folder)
    (folder / "val_coco.ids.txt").write_text("1_7\n2_7\n")
    with pytest.raises(InputError, match="as many lines"):
        build(folder, coco)
    (folder / "val_coco.ids.txt").unlink()
    with pytest.raises(InputError, match=r"want of val_coco\.ids\.txt"):
        build(folder, coco)


def indexed(folder, size):
    images = Images(folder, size)
    images.index(lambda function, items, title: map(function, items))
    return images


def test_json_gives_the_masks_that_the_png_has(tmp_path):
    from pycocotools import mask

    labels, (left, top, right, bottom) = layout(0), box(0)
    sky = mask.encode(np.asfortranarray(labels == ID["sky-other"], np.uint8))
    stuff = {
        "sky-other": {"size": [48, 64], "counts": sky["counts"].decode()},
        "grass": {"size": [48, 64], "counts": [16, 32] * 64},
    }
    things = {"dog": [[left, top, right, top, right, bottom, left, bottom], [1, 1, 2, 2]]}
    for name, shapes in ("stuff", stuff), ("instances", things):
        rows = [
            {"image_id": 0, "category_id": ID[k] + 1, "segmentation": v} for k, v in shapes.items()
        ]
        content = {"annotations": rows, "images": [{"id": 0, "width": 64, "height": 48}]}
        (tmp_path / f"{name}_val2017.json").write_text(json.dumps(content, indent=1))
    found, instances = indexed(tmp_path, SIZE).masks(0)
    assert np.array_equal(found, labels)
    assert np.array_equal(instances, labels == ID["dog"])
    (cut := tmp_path / "stuff_val2017.json").write_text(cut.read_text()[:300])
    with pytest.raises(InputError, match="no whole list"):
        indexed(tmp_path, SIZE)


@given(st.lists(st.dictionaries(st.text(max_size=3), st.text(max_size=9)), max_size=6))
def test_elements_are_found_again_at_their_offsets(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "rows.json"
    path.write_bytes(data := json.dumps({"é": "}", "rows": rows}, ensure_ascii=False).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "WINDOW_BYTES", 7)
        spans = list(streams.elements(path, "rows"))
    assert [json.loads(data[offset : offset + size]) for _, offset, size in spans] == rows


def test_real_json_agrees_with_the_official_png(shared):
    folder = shared / "narratives"
    listed = json.loads(lzma.decompress((folder / "stuff_val2017.json.xz").read_bytes()))["images"]
    [image] = [n["id"] for n in listed if (folder / f"label_maps/{n['id']:012}.png").exists()]
    official = Image.open(folder / f"label_maps/{image:012}.png")
    found, _ = indexed(folder, official.size).masks(image)
    labelled = np.asarray(official) != 255  # which leaves out a crowd that the JSON has
    assert np.mean((found == np.asarray(official))[labelled]) > 0.995


def test_the_real_trace_parses(shared):
    told = Recording.parse(
        (shared / "narratives/ade20k_val_one_narrative.jsonl").read_bytes(), "it"
    )
    words, trace = told.words(), told.trace()
    assert len(words) == 37
    assert trace[trace[:, 2] == words.index("bed"), 0].mean() < 0.5
    assert trace[trace[:, 2] == words.index("light"), 1].mean() < 0.3
