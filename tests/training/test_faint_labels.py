"""Labels that the untrained vectors do not show: here they are random, over texts on three topics."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from transformers import TrainerCallback

from hf_selfood import IDILConfig, IDILTrainer
from hf_selfood.losses.anchors import Anchors
from hf_selfood.training.step import batch_keys
from tests import tiny

TRAIN, VALIDATION = tiny.shuffled(tiny.rows(400)), tiny.shuffled(tiny.rows(60, 1))


def make(folder, train=TRAIN, callbacks=None, **overrides):
    args = tiny.arguments(folder, IDILConfig, **{"num_train_epochs": 3} | overrides)
    validation = VALIDATION if isinstance(train, list) else tiny.tokenised(VALIDATION)
    return IDILTrainer(tiny.still(), args, None, train, validation, tiny.tokenizer(), callbacks=callbacks)


@torch.no_grad()
def vectors(model):
    each = (tiny.tokenizer()(text, return_tensors="pt") for text in tiny.texts(VALIDATION))
    return torch.cat([model.eval().bert(**inputs).last_hidden_state.mean(1) for inputs in each])


def test_anchors_give_the_mean_cosine_distance_of_the_rows_that_they_know():
    kept, moved = torch.randn(2, 4, 6, generator=torch.Generator().manual_seed(0))
    anchors = Anchors()
    anchors.keep(torch.tensor([7, -3, 5, 0]), kept)
    distances = [1 - F.normalize(moved)[row] @ F.normalize(kept)[place] for row, place in ((0, 2), (3, 1))]
    torch.testing.assert_close(anchors(torch.tensor([5, 9, -8, -3]), moved), sum(distances) / 2)
    assert anchors(torch.tensor([1, 2, 3, 4]), moved) == 0


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_text_has_one_key_however_it_is_padded(side):
    texts = ["money", "soup rice", "rice soup", "train hotel flight"]
    padded = batch_keys(tiny.tokenizer()(texts, padding=True, padding_side=side, return_tensors="pt"))
    alone = [batch_keys({"input_ids": tiny.tokenizer()(text, return_tensors="pt").input_ids}) for text in texts]
    assert padded.tolist() == torch.cat(alone).tolist() and len(padded.unique()) == 4


@pytest.mark.parametrize(
    "train",
    [TRAIN, tiny.tokenised(TRAIN), tiny.tokenised(TRAIN).to_iterable_dataset()],
    ids=["raw", "tokens", "stream"],
)
def test_anchored_training_keeps_the_vectors_of_unseen_text(tmp_path, train):
    drift = []
    for settings in ({}, {"anchor_weight": 0}):
        trainer = make(tmp_path, train, max_steps=60, loss_settings=settings)
        trainer.train()
        drift.append((1 - F.cosine_similarity(vectors(trainer.model), vectors(tiny.still()))).mean())
    assert drift[0] < drift[1] / 3


@pytest.mark.parametrize(
    ("train", "freeze_layers", "trains"),
    [(TRAIN, None, True), (TRAIN, 0.5, False), (tiny.rows(400), None, False)],
    ids=["faint", "faint, frozen by hand", "topics"],
)
def test_the_lower_layers_train_by_default_only_on_faint_labels(tmp_path, train, freeze_layers, trains):
    trainer = make(tmp_path, train, max_steps=3, freeze_layers=freeze_layers)
    trainer.train()
    new, old = (model.bert.encoder.layer[0].output.dense.weight for model in (trainer.model, tiny.still()))
    assert torch.equal(new, old) != trains


def test_a_resumed_run_keeps_its_anchors(tmp_path):
    class Stop(TrainerCallback):
        def on_save(self, *args, **kwargs):
            raise KeyboardInterrupt

    whole, resumed = (make(tmp_path / name, save_strategy="epoch") for name in ("whole", "cut"))
    whole.train()
    with pytest.raises(KeyboardInterrupt):
        make(tmp_path / "cut", callbacks=[Stop()], save_strategy="epoch").train()
    resumed.train(resume_from_checkpoint=True)
    np.testing.assert_allclose(vectors(resumed.model), vectors(whole.model), atol=1e-5)
