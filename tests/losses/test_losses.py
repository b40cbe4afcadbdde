import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from hf_selfood import idil_loss
from hf_selfood.losses import LOSSES, Step


def batch(seed, rows=9, classes=4):
    generator = torch.Generator().manual_seed(seed)
    logits = 2 * torch.randn(rows, classes, generator=generator, dtype=torch.float64)
    return logits.requires_grad_(), torch.randint(classes, (rows,), generator=generator)


def assert_same(fast, slow, *inputs):
    torch.testing.assert_close(fast, slow)
    torch.testing.assert_close(torch.autograd.grad(fast, inputs), torch.autograd.grad(slow, inputs))


def slow_differences(logits, labels, gradient="minuend", intra_document=False):
    p = logits.softmax(1)
    pairs = [
        (p[j, labels[i]], p[i, labels[i]])
        for i, j in itertools.permutations(range(len(p)), 2)
        if labels[i] != labels[j]
    ]
    if intra_document:
        pairs += [(p[i, c], p[i, y]) for i, y in enumerate(labels) for c in range(p.shape[1]) if c != y]
    return torch.stack(
        [
            (a.detach() if gradient == "subtrahend" else a) - (b.detach() if gradient == "minuend" else b)
            for a, b in pairs
        ]
    )


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_idil_is_equation_1(seed, reduction):
    logits, labels = batch(seed)
    gaps = slow_differences(logits, labels)
    assert_same(idil_loss(logits, labels, reduction), getattr(gaps * gaps.sigmoid(), reduction)(), logits)


@pytest.mark.parametrize("options", [{}, {"gradient": "subtrahend"}, {"gradient": "both"}, {"intra_document": True}])
@pytest.mark.parametrize("silu", [True, False])
def test_the_ablations_of_both_forms(options, silu):
    logits, labels = batch(0)
    gaps = slow_differences(logits, labels, **options)
    assert_same(
        LOSSES["idil"](silu=silu, **options)(logits, labels), (F.silu(gaps) if silu else gaps.relu()).mean(), logits
    )
    hinge = slow_differences(logits, labels, **options).relu().mean()
    assert_same(LOSSES["idil_released"](silu=silu, **options)(logits, labels), F.silu(hinge) if silu else hinge, logits)


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("rows", [1, 4])
def test_a_batch_of_one_label_has_a_finite_loss_and_gradient(name, rows):
    logits, _ = batch(0, rows)
    loss = LOSSES[name]()(logits, torch.zeros(rows, dtype=torch.long))
    assert loss.isfinite() and torch.autograd.grad(loss, logits)[0].isfinite().all()


@pytest.mark.parametrize("name", LOSSES)
def test_right_logits_cost_less_than_wrong_ones(name):
    labels = torch.arange(8) % 4
    assert LOSSES[name]()(5.0 * F.one_hot(labels), labels) < LOSSES[name]()(5.0 * F.one_hot(labels.roll(1)), labels)


def test_the_default_loss_written_the_slow_way():
    (logits, labels), (vectors, _) = batch(0), batch(1, 9, 6)
    loss = LOSSES["idil_ce"](ranking_weight=0.7, scale=5)
    loss.means = means = batch(3, 4, 6)[0].detach()
    value = loss(logits, labels, Step(vectors=vectors))
    scores = 5 * F.cosine_similarity(vectors[:, None], means, dim=2)
    ranked = sum(
        (1 + sum((scores[j, y] - scores[i, y]).exp() for j in range(9) if labels[j] != y)).log()
        for i, y in enumerate(labels)
    )
    assert_same(
        value,
        F.cross_entropy(logits, labels) + F.cross_entropy(scores, labels) + 0.7 * ranked / 9,
        logits,
        vectors,
    )
    label = labels[0]
    kept = 0.97 ** int((labels == label).sum())
    torch.testing.assert_close(
        loss.means[label], kept * means[label] + (1 - kept) * F.normalize(vectors)[labels == label].mean(0)
    )


def test_logit_norm_and_one_vs_rest_follow_their_formulas():
    logits, labels = batch(0)
    slow = -sum((row / (0.04 * row.norm())).softmax(0)[y].log() for row, y in zip(logits, labels, strict=True)) / 9
    assert_same(LOSSES["logit_norm"]()(logits, labels), slow, logits)
    p = logits.sigmoid()
    slow = -sum((p[i, c] if c == y else 1 - p[i, c]).log() for i, y in enumerate(labels) for c in range(4)) / 9
    assert_same(LOSSES["one_vs_rest"]()(logits, labels), slow, logits)


def test_crl_ranks_each_row_against_the_next_by_its_history():
    (logits, labels), loss = batch(0), LOSSES["crl"]()
    loss.correct = torch.tensor([1.0, 5, 3, 3, 2, 5, 1, 4, 2, 3])
    counts, confidence, slow = loss.correct.clone(), logits.softmax(1).amax(1), F.cross_entropy(logits, labels)
    for i in range(9):
        better, worse = sorted([i, (i + 1) % 9], key=lambda row: -counts[row])
        if counts[better] > counts[worse]:
            slow = slow + ((counts[better] - counts[worse]) / 4 - confidence[better] + confidence[worse]).relu() / 9
    assert_same(loss(logits, labels, Step(rows=torch.arange(9))), slow, logits)
    assert (loss.correct - counts).tolist() == [*(logits.argmax(1) == labels).tolist(), 0]


def test_rcl_goes_through_its_four_stages():
    (logits, labels), (vectors, _), (moved, _) = batch(0), batch(1), batch(2)
    logits, loss = logits.float(), LOSSES["rcl"]()
    loss.prepare(9, 4, 4)

    def at(progress):
        return loss(logits, labels, Step(vectors=vectors, progress=progress, adversarial=lambda *_: moved))

    assert at(0.0) == at(0.6) == F.cross_entropy(logits, labels)
    torch.testing.assert_close(loss.confusion[1], logits.softmax(1)[labels == 1].sum(0))
    both, twice, slow = F.normalize(torch.cat([vectors, moved])), labels.repeat(2), 0
    for i in range(18):
        odds = {j: (both[i] @ both[j] / 0.1).exp() for j in range(18) if j != i}
        slow -= torch.stack([(odds[j] / sum(odds.values())).log() for j in odds if twice[j] == twice[i]]).mean() / 18
    assert at(0.2) == at(0.5)
    assert_same(at(0.2), slow, vectors, moved)

    loss.confusion = torch.eye(4) * 9 + torch.eye(4).flip(1)
    every, rng = np.arange(80) % 4, np.random.default_rng(0)
    assert {frozenset(rows) for rows in every[loss.order(every, 8, 0.2, rng)].reshape(-1, 8)} == {
        frozenset({0, 3}),
        frozenset({1, 2}),
    }
    assert loss.order(every, 8, 0.4, rng) is None
