"""The paper's equations and sizes, held against plain loops and plain layers."""

import math

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

import timmodel
from timmodel.editing.config import ModelConfig, preset_config
from timmodel.editing.interface import AuxInputs
from timmodel.editing.operator.heads import AttentionHead
from timmodel.editing.operator.how import How
from timmodel.editing.operator.tim_gan import TimGan
from timmodel.editing.operator.where import Where
from timmodel.layers.folded import FromRgb, ToRgb, Upsampling
from timmodel.text.encoder import Words

seeds = st.integers(0, 2**16)
few = settings(max_examples=5)


def close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=2e-4, rtol=1e-3)


def some_words():
    present = torch.tensor([[0, 1, 1, 1, 0], [0, 1, 0, 0, 0]], dtype=torch.bool)
    return Words(torch.randn(2, 5, 12), present)


@pytest.mark.parametrize(
    ("operator", "params", "macs"),
    [("sharing", 4.46e6, 4.08e9), ("routing", 13.91e6, 4.09e9), ("softmax", 13.91e6, 12.24e9)],
)
def test_operator_matches_table_3(operator, params, macs, small_bert):
    changes = {"model.operator": operator, "model.text_encoder": str(small_bert)}
    counts = timmodel.info(preset="paper", settings=changes)
    assert counts["size"] == [192, 144]
    assert counts["operator"] == pytest.approx({"params": params, "macs": macs}, rel=0.01)


@few
@given(seeds)
def test_equation_2_gates_how_by_where(seed):
    torch.manual_seed(seed)
    method = TimGan(ModelConfig(channels=16, text_width=16, context_layers=0), 12).eval()
    features, words = torch.randn(2, 16, 3, 4), some_words()
    edited = method(features, words, AuxInputs())
    how = method.how(features, method.how_text(words, features)[0])[0]
    for b, y, x in torch.cartesian_prod(*map(torch.arange, (2, 3, 4))):
        mask = edited.mask_logits[b, 0, y, x].sigmoid()
        expected = (1 - mask) * features[b, :, y, x] + mask * how[b, :, y, x]
        close(edited.features[b, :, y, x], expected)


@pytest.mark.parametrize("preset", ["fast", "tiny"])
@few
@given(seed=seeds)
def test_equation_2_holds_with_context_layers(preset, seed):
    """`where` and `how` read the placed view. What the mask leaves is the encoder's own feature."""
    torch.manual_seed(seed)
    narrow = {"model.channels": 16, "model.text_width": 16, "model.prototypes": 4}
    config = preset_config(preset, narrow).model
    assert config.context_layers
    method = TimGan(config, 12).eval()
    for weight in method.parameters():  # some start at zero, which would hide what they read
        weight.data += 0.1 * torch.randn_like(weight)
    features, words, noise = torch.randn(2, 16, 3, 4), some_words(), torch.zeros(1, 16)
    edited = method(features, words, AuxInputs(noise=noise))
    where_text, how_text = (h(words, features)[0] for h in (method.where_text, method.how_text))
    seen = method.context(features, words, where_text)
    view = method.placer(features, seen, how_text, None, noise)[0]
    logits, how = method.where(view, where_text), method.how(view, how_text)[0]
    close(edited.mask_logits, logits)
    for b, y, x in torch.cartesian_prod(*map(torch.arange, (2, 3, 4))):
        mask = logits[b, 0, y, x].sigmoid()
        expected = (1 - mask) * features[b, :, y, x] + mask * how[b, :, y, x]
        close(edited.features[b, :, y, x], expected)


@few
@given(seeds)
def test_equation_4_attends_over_the_words(seed):
    torch.manual_seed(seed)
    head, features, words = AttentionHead(12, 6, 8), torch.randn(2, 6, 3, 4), some_words()
    summary, weights = head(words, features)
    for b in range(2):
        sentence, image = words.features[b, words.present[b]], features[b].mean((1, 2))
        query = sum(head.query(torch.cat([word, image])) for word in sentence) / len(sentence)
        scores = [(head.key(word) @ query / math.sqrt(8)).exp() for word in sentence]
        shares = torch.stack(scores) / sum(scores)
        close(weights[b, words.present[b]], shares)
        close(summary[b], sum(s * head.value(w) for s, w in zip(shares, sentence, strict=True)))


@few
@given(seeds)
def test_equation_5_is_a_gated_convolution(seed):
    torch.manual_seed(seed)
    where, view, text = Where(6, 8), torch.randn(2, 6, 3, 4), torch.randn(2, 8)
    logits = where(view, text)
    for b, y, x in torch.cartesian_prod(*map(torch.arange, (2, 3, 4))):
        gated = where.mlp(text[b]) * view[b, :, y, x]
        close(logits[b, 0, y, x], where.head.weight.flatten() @ gated + where.head.bias[0])


@few
@given(seeds, st.sampled_from(["routing", "softmax", "sharing"]))
def test_equation_10_sums_adaptively_normalised_blocks(seed, strategy):
    torch.manual_seed(seed)
    how = How(strategy, 4, 8, layers=2, blocks=3).eval()
    features, text = torch.randn(5, 4, 3, 6), 8 * torch.randn(5, 8)
    output, routes = how(features, text)

    def adapted(o, gamma, beta):
        channels = zip(o, gamma, beta, strict=True)
        return torch.stack(
            [
                (1 + g) * (c - c.mean()) / (c.var(correction=0) + 1e-5).sqrt() + b
                for c, g, b in channels
            ]
        )

    for b, a in enumerate(features):
        for i, layer in enumerate(how.layers):
            alphas = torch.ones(1) if routes is None else routes[b, i]
            if strategy == "routing":
                alphas = F.one_hot(alphas.argmax(), 3)
            total = 0
            for alpha, block in zip(alphas, layer, strict=True):
                style = block.style(text[b]).chunk(4)
                hidden = adapted(block.first(a), *style[:2]).relu()
                total = total + alpha * (a + adapted(block.second(hidden), *style[2:]))
            a = total
        close(output[b], a)


def test_routing_trains_its_gates_and_only_the_chosen_kernels():
    torch.manual_seed(0)
    how = How("routing", 4, 8, layers=1, blocks=3)
    output, _ = how(torch.randn(1, 4, 3, 3), torch.randn(1, 8))
    (output * torch.randn_like(output)).sum().backward()
    assert sum(block.first.weight.grad.abs().max() > 1e-5 for block in how.layers[0]) == 1
    assert how.gates[-1].weight.grad.abs().sum(1).all()


@few
@given(seeds)
def test_folded_convolutions_equal_plain_ones(seed):
    torch.manual_seed(seed)
    picture, features = torch.randn(2, 3, 9, 10), torch.randn(2, 8, 5, 6)
    first, last, up = FromRgb(8, 7), ToRgb(8, 7), Upsampling(8)
    close(first(picture), F.conv2d(picture, first.weight, padding=3))
    close(last(features), F.conv2d(features, last.weight, last.bias, padding=3))
    plain = up.conv(F.interpolate(features, scale_factor=2))
    close(up(features), F.layer_norm(plain, plain.shape[1:]).relu())
