from dataclasses import dataclass

import numpy as np
import pytest
import torch
import xgboost
from scipy.spatial.distance import cdist
from scipy.special import expit, logsumexp, softmax
from scipy.stats import entropy
from sklearn.covariance import shrunk_covariance
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from hf_selfood import OODDetector, compare_scorers
from hf_selfood.modeling.encoder import Encoder
from hf_selfood.modeling.features import Features
from hf_selfood.modeling.head import Head
from hf_selfood.scorers import SCORERS, Scorer
from hf_selfood.stats.bank import Bank
from hf_selfood.stats.metrics import separation
from hf_selfood.stats.moments import explained_share
from hf_selfood.text.tokens import OOD
from tests import tiny

HEAD = Head(torch.randn(3, 6, generator=torch.Generator().manual_seed(0)), torch.tensor([0.1, 0.0, -0.2]))


def features(rows, seed):
    generator, labels = torch.Generator().manual_seed(seed), torch.arange(rows) % 3
    mean, first = torch.randn(2, rows, 3, 6, generator=generator) * torch.arange(1, 7) + 9 * torch.eye(6)[labels, None]
    made = Features.from_vectors(mean, HEAD(mean[:, -1]))
    made.first = first
    return made, labels


(TRAIN, LABELS), (TEST, _) = features(900, 0), features(20, 1)
Y, LOGITS = LABELS.numpy(), TEST.logits.numpy()


def scores(name, **settings):
    scorer = SCORERS[name](**settings)
    scorer.start()
    for part in (slice(400), slice(400, None)):
        scorer.update(TRAIN[part], LABELS[part])
    scorer.finish(HEAD)
    assert scorer.score(TEST).dtype == torch.float64
    return scorer.score(TEST).numpy(), scorer


def views(made, layers, pooling):
    array = getattr(made, pooling).double().numpy()
    return {"last": [array[:, -1]], "average": [array.mean(1)], "each": list(array.transpose(1, 0, 2))}[layers]


def unit_average(made):
    return normalize(sum(map(normalize, views(made, "each", "mean"))))


def mahalanobis(train, test, y, shrinkage):
    means = np.stack([train[y == c].mean(0) for c in np.unique(y)])
    covariance = shrunk_covariance(np.cov((train - means[y]).T, bias=True), shrinkage)
    return cdist(test, means, "mahalanobis", VI=np.linalg.inv(covariance)).min(1) ** 2


def test_the_scorers_of_logits():
    np.testing.assert_allclose(scores("msp")[0], 1 - softmax(LOGITS, 1).max(1), atol=1e-12)
    np.testing.assert_allclose(scores("msp", sigmoid=True)[0], 1 - normalize(expit(LOGITS), "l1").max(1), atol=1e-12)
    np.testing.assert_allclose(scores("energy", temperature=2.0)[0], -2 * logsumexp(LOGITS / 2, 1))
    np.testing.assert_allclose(scores("max_logit")[0], -LOGITS.max(1))
    np.testing.assert_allclose(scores("entropy")[0], entropy(softmax(LOGITS, 1), axis=1), atol=1e-12)


def test_msp_keeps_scores_apart_where_the_softmax_rounds_to_one():
    found = SCORERS["msp"]().score(Features.from_vectors(torch.ones(2, 1), torch.tensor([[50.0, 0], [60.0, 0]])))
    assert found[0] > found[1] > 0


def test_mc_dropout_averages_the_softmax_over_masks():
    found, scorer = scores("mc_dropout", dropout=0.6, draws=200)
    masks = scorer.state["masks"].numpy()
    assert set(masks.ravel()) == {0, 2.5} and masks.mean() == pytest.approx(1, abs=0.1)
    slow = [
        softmax((row * masks) @ HEAD.weight.numpy().T + HEAD.bias.numpy(), 1).mean(0).max()
        for row in TEST.sentence.numpy()
    ]
    np.testing.assert_allclose(found, 1 - np.array(slow), atol=1e-9)


@pytest.mark.parametrize("per_class", [True, False])
@pytest.mark.parametrize("pooling", ["mean", "first"])
@pytest.mark.parametrize("layers", ["last", "average", "each"])
def test_mahalanobis_and_cosine_on_every_view(layers, pooling, per_class):
    how, y = {"layers": layers, "pooling": pooling, "per_class": per_class, "normalize": False}, Y * per_class
    train, test = views(TRAIN, layers, pooling), views(TEST, layers, pooling)
    slow = sum(mahalanobis(*pair, y, 0.2) for pair in zip(train, test, strict=True))
    np.testing.assert_allclose(scores("mahalanobis", shrinkage=0.2, **how)[0], slow, rtol=1e-4)
    means = [np.hstack(train)[y == c].mean(0) for c in np.unique(y)]
    np.testing.assert_allclose(scores("cosine", **how)[0], cdist(np.hstack(test), means, "cosine").min(1), atol=1e-6)


@pytest.mark.parametrize("k", [1, 5])
def test_knn_is_the_cosine_distance_to_the_kth_neighbour(k):
    slow = NearestNeighbors(n_neighbors=k, metric="cosine").fit(unit_average(TRAIN)).kneighbors(unit_average(TEST))[0]
    np.testing.assert_allclose(scores("knn", k=k)[0], slow[:, -1], atol=1e-6)


def test_trusted_is_minus_the_depth_in_the_predicted_class():
    found, scorer = scores("trusted", directions=50)
    train, test = (views(made, "average", "first")[0] @ scorer.state["directions"].numpy().T for made in (TRAIN, TEST))
    below = np.stack([(train[label == Y] < row).mean(0) for row, label in zip(test, LOGITS.argmax(1), strict=True)])
    np.testing.assert_allclose(found, -np.minimum(below, 1 - below).mean(1), atol=1e-4)


def test_xgboost_gives_the_margin_of_the_librarys_own_classifier():
    found = SCORERS["xgboost"](rounds=5).fit(TRAIN, LABELS.masked_fill(LABELS == 2, OOD)).score(TEST)
    train, test = (made.first.mean(1).numpy() for made in (TRAIN, TEST))
    np.testing.assert_allclose(
        found, xgboost.XGBClassifier(n_estimators=5).fit(train, Y == 2).predict(test, output_margin=True), atol=1e-5
    )


def test_auto_joins_a_kernel_ridge_a_neighbour_and_a_mahalanobis_distance():
    def topic(train, y, test):
        ridge = KernelRidge(alpha=0.3, kernel="rbf", gamma=2 / variance).fit(train, np.eye(3)[y])
        return 2 * cdist(test, train, "cosine").min(1) / variance - ridge.predict(test).max(1)

    train, test = (normalize(unit_average(made) + normalize(made.mean[:, -1].double())) for made in (TRAIN, TEST))
    variance, (found, scorer) = train.var(0).sum(), scores("auto")
    (topic_centre, topic_spread), (style_centre, style_spread) = (
        scorer.state[f"{part}_scale"].numpy() for part in ("topic", "style")
    )
    near = (topic(train, Y, test) - topic_centre) / topic_spread
    far = np.log1p(SCORERS["mahalanobis"]().fit(TRAIN, LABELS).score(TEST).numpy())
    far, weight = (far - style_centre) / style_spread, float(scorer.state["style_weight"])
    np.testing.assert_allclose(found, np.maximum((1 - weight) * near + weight * far, far - 1.2), atol=1e-3)

    few = SCORERS["auto"]().fit(TRAIN[:41], LABELS[:41])
    variance = train[:41].var(0).sum()
    left_out = [topic(np.delete(train[:41], row, 0), np.delete(Y[:41], row), train[[row]])[0] for row in range(41)]
    assert float(few.state["topic_scale"][0]) == pytest.approx(np.median(left_out), abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_the_explained_share_is_the_adjusted_r_squared(seed):
    rng = np.random.default_rng(seed)
    labels = 2 * rng.integers(4, size=60)
    vectors, design = rng.normal(size=(60, 5)) + seed * labels[:, None] / 4, np.eye(7)[labels]
    plain = r2_score(vectors, LinearRegression().fit(design, vectors).predict(design), multioutput="variance_weighted")
    found = explained_share(torch.from_numpy(vectors), torch.from_numpy(labels))
    assert found == pytest.approx(1 - (1 - plain) * 59 / 56)
    assert explained_share(torch.from_numpy(vectors[:3]), torch.arange(3)) == 1


@pytest.mark.parametrize(("classes", "signal", "weight"), [(2, 0.2, 0.5), (16, 0.2, 0.5), (2, 1, 0), (16, 1, 0)])
def test_style_is_blended_in_only_for_broad_labels(classes, signal, weight):
    generator, labels = torch.Generator().manual_seed(0), torch.arange(320) % classes
    noise, centres = (torch.randn(rows, 2, 64, generator=generator) for rows in (320, classes))
    made = Features.from_vectors(noise + signal * centres[labels], torch.zeros(320, classes))
    assert SCORERS["auto"]().fit(made, labels).state["style_weight"] == weight


def test_ood_rows_are_one_more_output_of_the_same_kernel_ridge():
    state, outside = (plain := scores("auto")[1]).state, torch.from_numpy(normalize(np.eye(6)[3:] + 0.1)).float()
    taught = plain.refitted(state["bank"], state["labels"], state["rows"], outside)
    points, variance = torch.cat([state["bank"], outside]).double(), float(state["variance"])
    ridge = KernelRidge(alpha=0.3, kernel="rbf", gamma=2 / variance).fit(points, np.eye(4)[[*state["labels"], 3, 3, 3]])
    test = normalize(TEST.views.sum(1).double())
    outputs, (centre, spread) = ridge.predict(test), taught.state["topic_scale"].numpy()
    topic = 2 * cdist(test, state["bank"], "cosine").min(1) / variance - outputs[:, :3].max(1) + 4 * outputs[:, 3]
    taught.state["style_scale"], taught.state["style_weight"] = torch.tensor([1e6, 1.0]), torch.tensor(0.0)
    np.testing.assert_allclose(taught.score(TEST), (topic - centre) / spread, atol=1e-3)
    assert "outside" not in plain.state


def test_the_bank_is_bounded_keeps_rare_labels_and_ignores_chunking():
    vectors, labels = torch.arange(1000.0)[:, None], (torch.arange(1000) % 200 == 0).long()
    whole, chunked = Bank(50), Bank(50)
    whole.add(vectors, labels)
    for start in range(0, 1000, 64):
        chunked.add(vectors[start : start + 64], labels[start : start + 64])
    assert torch.equal(whole.vectors, chunked.vectors)
    assert whole.labels.bincount().tolist() == [45, 5]


@pytest.mark.parametrize("name", SCORERS)
def test_each_scorer_is_higher_on_ood_text_and_survives_saving(tmp_path, encoder_folder, name):
    examples = tiny.strange(40, seed=5) if name == "xgboost" else None
    detector = OODDetector.fit(encoder_folder, tiny.rows(150), tiny.rows(60, 1), scorer=name, ood_examples=examples)
    detector.save_pretrained(tmp_path)
    texts = [*tiny.texts(tiny.rows(60, 2)), *tiny.strange(60)]
    found = OODDetector.from_pretrained(tmp_path).score(texts)
    np.testing.assert_array_equal(found, detector.score(texts))
    np.testing.assert_allclose(np.concatenate([detector.score([text]) for text in texts[::9]]), found[::9], atol=2e-3)
    assert separation(found[:60], found[60:])["auroc"] > 0.6


@pytest.mark.parametrize("name", sorted(set(SCORERS) - {"xgboost"}))
@pytest.mark.parametrize(
    "train",
    [
        tiny.rows(30),
        tiny.rows(3) * 20,
        [{"text": "money", "label": label} for label in tiny.LABELS * 5],
        [row for index, row in enumerate(tiny.rows(30)) if index == 2 or index % 3 < 2],
    ],
    ids=["ten a class", "copies", "one text", "a class of one"],
)
def test_scarce_or_identical_rows_give_finite_scores(encoder_folder, name, train):
    detector = OODDetector.fit(encoder_folder, train, tiny.rows(30, 1), scorer=name)
    predictions = detector.predict([*tiny.texts(train), *tiny.strange(5), ""])
    assert np.isfinite([[p["score"], p["ood_score"]] for p in predictions]).all()


def test_comparing_scorers_takes_one_pass_over_each_text(detector, monkeypatch):
    seen, original = [], Encoder.features
    monkeypatch.setattr(
        Encoder, "features", lambda self, rows, sharded=False: seen.append(len(rows)) or original(self, rows)
    )
    test, ood = tiny.texts(tiny.rows(30, 2)), tiny.strange(20)
    found = compare_scorers(detector, tiny.rows(150), test, {"strange": ood}, ["auto", "knn", "msp", "mahalanobis"])
    assert seen == [150, 30, 20]
    bare = (detector.backend.run(detector.backend.tokenise(texts)).scores for texts in (test, ood))
    assert found["auto"]["strange"] == separation(*bare)


def test_a_users_own_scorer_loads_once_it_is_listed(tmp_path, encoder_folder, monkeypatch):
    @dataclass
    class Norm(Scorer):
        power: int = 2

        def score(self, features):
            return features.mean[:, 0].double().norm(self.power, dim=1)

    detector = OODDetector.fit(encoder_folder, tiny.rows(90), scorer=Norm(power=1))
    detector.save_pretrained(tmp_path)
    with pytest.raises(ValueError, match=r"SCORERS\['Norm'\]"):
        OODDetector.from_pretrained(tmp_path)
    monkeypatch.setitem(SCORERS, "Norm", Norm)
    assert OODDetector.from_pretrained(tmp_path).predict(["soup"]) == detector.predict(["soup"])
    with pytest.raises(ValueError, match="layers must be one of"):
        SCORERS["knn"](layers="first")
