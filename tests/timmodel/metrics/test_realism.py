import numpy as np
import pytest
import scipy.linalg
import torch

from shards.support.errors import InputError
from timmodel.metrics import backbones
from timmodel.metrics.backbones import load_backbone
from timmodel.metrics.inception import Inception
from timmodel.metrics.realism import frechet_distance, inception_score


def features(count, width, seed):
    random = np.random.default_rng(seed)
    mixed = random.normal(size=(count, width)) @ random.normal(size=(width, width)) / width**0.5
    return (mixed + random.normal(size=width)).clip(0).astype(np.float32)


def by_scipy(a, b):
    a, b = a.astype(float), b.astype(float)
    first, second = np.cov(a, rowvar=False), np.cov(b, rowvar=False)
    roots = np.sqrt(scipy.linalg.eigvals(first @ second)).real  # `sqrtm` may fail at a low rank
    return np.square(a.mean(0) - b.mean(0)).sum() + np.trace(first + second) - 2 * roots.sum()


@pytest.mark.parametrize("counts", [(500, 400), (500, 50), (50, 50)])
def test_frechet_distance_agrees_with_scipy(counts):
    a, b = features(counts[0], 96, 0), features(counts[1], 96, 1)
    assert frechet_distance(a, b) == pytest.approx(by_scipy(a, b), abs=1e-4)


def test_fifty_images_of_2048_features_give_a_finite_distance():
    a, b = features(50, 2048, 0), features(50, 2048, 1)
    assert 0 < frechet_distance(a, b) < np.inf
    assert frechet_distance(a, a) == pytest.approx(0, abs=1e-8)
    assert frechet_distance(a, a + 1) == pytest.approx(2048)


def test_one_image_is_too_few():
    with pytest.raises(InputError, match="two images"):
        frechet_distance(features(1, 8, 0), features(9, 8, 0))


def test_inception_score_runs_from_one_to_the_number_of_classes():
    sure = 99 * np.eye(4).repeat(500, 0)
    assert inception_score(sure, splits=1) == pytest.approx((4, 0))
    assert inception_score(sure)[0] == pytest.approx(4, abs=0.1)
    assert inception_score(np.ones((40, 4))) == pytest.approx((1, 0))


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    """Save random weights, laid out as the 2015 file is, which has no counts of batches."""
    torch.manual_seed(0)
    state = {k: v for k, v in Inception(1008).state_dict().items() if "num_batches" not in k}
    path = tmp_path_factory.mktemp("hub") / "checkpoints" / backbones.FID_FILE
    path.parent.mkdir()
    torch.save(state, path)
    return path


def test_only_the_2015_weights_are_called_fid(weights, monkeypatch):
    monkeypatch.setattr(torch.hub, "get_dir", lambda: weights.parents[1])
    backbone = load_backbone(device="cpu")
    assert backbone.title() == f"FD ({backbones.FID_FILE})"
    monkeypatch.setattr(backbones, "FID_DIGEST", backbone.weights[:8])
    assert (backbone.title(), backbone.title("IS")) == ("FID", "IS")
    found = backbone(np.zeros((*size, 3), np.uint8) for size in [(20, 30), (400, 300)])
    assert (found.features.shape, found.logits.shape) == ((2, 2048), (2, 1008))


def test_inception_has_the_published_size():
    with torch.device("meta"):
        assert sum(p.numel() for p in Inception(1000).parameters()) == 23_834_568


@pytest.mark.parametrize("keep", [0, 5, 10_000])
def test_damaged_weights_get_one_message(weights, tmp_path, keep):
    (cut := tmp_path / "cut.pth").write_bytes(weights.read_bytes()[:keep])
    with pytest.raises(InputError, match=r"cut\.pth is damaged"):
        load_backbone(cut, "cpu")
