"""What a script that worked with Trainer may count on."""

import copy
import pickle

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from peft import LoraConfig
from transformers import Trainer, TrainerCallback, TrainingArguments

from hf_selfood import IDILConfig, IDILTrainer, OODDetector
from hf_selfood.losses import LOSSES
from tests import tiny
from tests.tiny import rejected

TRAIN, VALIDATION, TEXTS = tiny.rows(144), tiny.rows(60, 1), tiny.texts(tiny.rows(40, 2))
BROAD, BROAD_VALIDATION = tiny.shuffled(tiny.rows(640)), tiny.shuffled(tiny.rows(60, 1))


def make(folder, model=None, train=TRAIN, validation=VALIDATION, trainer=IDILTrainer, parts=None, **overrides):
    sets = (rows and tiny.tokenised(rows) for rows in (train, validation))
    return trainer(
        model or tiny.model(), tiny.arguments(folder, **overrides), None, *sets, tiny.tokenizer(), **parts or {}
    )


def trained(*args, **kwargs):
    trainer = make(*args, **kwargs)
    trainer.train()
    return trainer


@pytest.mark.parametrize("validation", [BROAD_VALIDATION, None], ids=["with eval_dataset", "without"])
def test_on_broad_labels_the_classifier_is_the_stock_one_and_detection_is_that_of_fit(tmp_path, validation):
    ours, stock = (trained(tmp_path, None, BROAD, validation, kind) for kind in (IDILTrainer, Trainer))
    torch.testing.assert_close(ours.model.state_dict(), stock.model.state_dict())
    ours.save_model()
    saved, untrained = (
        OODDetector.from_pretrained(tmp_path),
        OODDetector.fit(tiny.model().bert, BROAD, validation, tokenizer=tiny.tokenizer()),
    )
    assert saved.info["reads_untuned"] and saved.info["loss"] == "cross_entropy"
    assert ("accuracy" in saved.info["metrics"]["calibration"]) == bool(validation)
    np.testing.assert_allclose(saved.score(TEXTS), untrained.score(TEXTS), atol=1e-3)
    expected = stock.predict(tiny.tokenised(tiny.rows(40, 2))).predictions.argmax(1)
    assert [p["closest_label"] for p in saved.predict(TEXTS)] == [saved.labels[index] for index in expected]


def test_on_broad_labels_the_defaults_are_those_of_a_tuned_trainer(tmp_path):
    ours = trained(
        tmp_path,
        None,
        BROAD,
        None,
        kind=IDILConfig,
        num_train_epochs=None,
        learning_rate=None,
        per_device_train_batch_size=32,
    )
    tuned = {"num_train_epochs": 5, "learning_rate": 1e-4, "train_sampling_strategy": "group_by_length"}
    stock = trained(tmp_path, None, BROAD, None, Trainer, per_device_train_batch_size=32, **tuned)
    torch.testing.assert_close(ours.model.state_dict(), stock.model.state_dict())


def test_a_resumed_run_reads_the_untuned_encoder_and_not_the_checkpoint(tmp_path):
    class Stop(TrainerCallback):
        def on_save(self, *args, **kwargs):
            raise KeyboardInterrupt

    how = {"train": BROAD, "validation": BROAD_VALIDATION, "save_strategy": "epoch", "num_train_epochs": 2}
    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path, parts={"callbacks": [Stop()]}, **how)
    resumed = make(tmp_path, **how)
    resumed.train(resume_from_checkpoint=True)
    torch.testing.assert_close(resumed.detector.backend.encoder.untuned.state_dict(), tiny.model().bert.state_dict())


def test_small_data_is_learnt_whole_and_calibrated_by_runs_that_no_callback_sees(tmp_path):
    class Count(TrainerCallback):
        runs = 0

        def on_train_begin(self, *args, **kwargs):
            self.runs += 1

    trainer = trained(tmp_path, None, tiny.rows(450), None, parts={"callbacks": [count := Count()]}, kind=IDILConfig)
    assert (len(trainer.train_dataset), len(trainer.detector.calibration.scores), count.runs) == (450, 450, 1)
    assert 0.015 < rejected(trainer.detector, tiny.texts(tiny.rows(1500, 3))) < 0.08
    assert trainer.evaluate()["eval_accuracy"] > 0.95


def test_rows_whose_label_was_flipped_are_listed(tmp_path):
    flipped = [row | {"label": "food"} if at in (0, 30, 62) else row for at, row in enumerate(tiny.rows(300))]
    found = trained(tmp_path, None, flipped, kind=IDILConfig).suspect_rows
    assert sorted((row["row"], row["suggested_label"]) for row in found) == [
        (0, "LABEL_0"),
        (30, "LABEL_0"),
        (62, "LABEL_2"),
    ]


def test_rows_that_were_not_cut_are_served_at_the_models_limit(tmp_path):
    assert trained(tmp_path).detector.max_length == 130


@pytest.mark.parametrize("training_cut", [12, 100, None])
def test_text_is_served_at_the_length_that_calibration_was_cut_to(tmp_path, training_cut):
    train = tiny.tokenised(tiny.rows(150, words=(8, 60)), truncation=True, max_length=training_cut or 99)
    train = train if training_cut else tiny.rows(150, words=(8, 60))  # raw text
    validation = tiny.tokenised(tiny.rows(400, 1, words=(8, 60)), truncation=True, max_length=12, padding="max_length")
    trainer = IDILTrainer(tiny.model(), tiny.arguments(tmp_path), None, train, validation, tiny.tokenizer())
    trainer.train()
    assert trainer.detector.max_length == 12
    assert 0.02 < rejected(trainer.detector, tiny.texts(tiny.rows(1000, 2, words=(8, 60)))) < 0.09


def test_freezing_dropout_the_loss_and_the_arguments_are_as_the_user_left_them(tmp_path):
    model, loss = tiny.model(), LOSSES["idil_ce"]()
    args = tiny.arguments(tmp_path, IDILConfig, loss=loss, label_smoothing_factor=0.1, metric_for_best_model="fpr95")
    before, lower = copy.copy(vars(args)), copy.deepcopy(model.bert.encoder.layer[0].state_dict())
    IDILTrainer(model, args, None, TRAIN, VALIDATION, tiny.tokenizer()).train()
    torch.testing.assert_close(model.bert.encoder.layer[0].state_dict(), lower)
    assert all(weight.requires_grad for weight in model.parameters()) and model.dropout.p == 0.1
    assert vars(args) == before and loss.label_smoothing == 0 and not loss.state_dict()


@pytest.mark.parametrize(("choice", "weights"), [("balanced", [0.5, 2, 2]), ({"LABEL_1": 3, 2: 0.5}, [1, 3, 0.5])])
def test_class_weights_are_those_of_torchs_cross_entropy(tmp_path, choice, weights):
    rows = TRAIN + [row for row in tiny.rows(432, 5) if row["label"] == "bank"]
    trainer = make(tmp_path, tiny.still(), rows, kind=IDILConfig, loss="cross_entropy", class_weight=choice)
    batch = {**tiny.tokenizer()(TEXTS, padding=True, return_tensors="pt"), "labels": torch.arange(40) % 3}
    expected = F.cross_entropy(trainer.model(**batch).logits, batch["labels"], torch.tensor(weights))
    torch.testing.assert_close(trainer.compute_loss(trainer.model, batch), expected)
    with pytest.raises(ValueError, match="class_weight maps labels"):
        make(tmp_path, kind=IDILConfig, class_weight={"nope": 2})


def test_a_subclasss_own_loss_is_what_the_detector_records(tmp_path, caplog):
    class Weighted(IDILTrainer):
        def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
            return model(**inputs).loss

    assert trained(tmp_path, trainer=Weighted).detector.info["loss"] == "Weighted.compute_loss"
    assert "class_weight" in caplog.text


def test_a_search_tries_losses_and_scorers_and_minimises_fpr95(tmp_path):
    seen, choices = [], [("cross_entropy", "knn"), ("idil_ce", "msp")]

    class Watch(TrainerCallback):
        def on_evaluate(self, *args, metrics, **kwargs):
            seen.append((trainer.detector.info["loss"], trainer.detector.manifest.scorer, metrics["eval_fpr95"]))

    args = tiny.arguments(tmp_path, IDILConfig)
    trainer = IDILTrainer(
        None, args, None, TRAIN, tiny.with_ood(VALIDATION), tiny.tokenizer(), lambda: tiny.model(), callbacks=[Watch()]
    )
    best = trainer.hyperparameter_search(
        lambda trial: dict(zip(("loss", "scorer"), choices[trial.number], strict=True)), n_trials=2
    )
    assert [found[:2] for found in seen] == choices and best.objective == min(found[2] for found in seen)


def test_predict_takes_raw_text_with_or_without_labels(tmp_path):
    trainer = IDILTrainer(tiny.model(), tiny.arguments(tmp_path), None, TRAIN, VALIDATION, tiny.tokenizer())
    with_labels = trainer.predict(VALIDATION)
    for source in (tiny.texts(VALIDATION), [{"text": row["text"]} for row in VALIDATION]):
        np.testing.assert_array_equal(trainer.predict(source).predictions, with_labels.predictions)
    assert with_labels.label_ids.tolist() == [0, 1, 2] * 20


@pytest.mark.parametrize(("loss", "reentrant"), [("idil_ce", False), ("idil_ce", True), ("rcl", False)])
def test_gradient_checkpointing_takes_the_same_steps_and_the_detector_pickles(tmp_path, loss, reentrant):
    how = {"kind": IDILConfig, "loss": loss, "num_train_epochs": 2, "optim": "sgd"}
    saving = {"activation_checkpointing": True, "activation_checkpointing_kwargs": {"use_reentrant": reentrant}}
    plain, checked = trained(tmp_path, **how), trained(tmp_path, **how, **saving)
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(checked.detector)).score(TEXTS), plain.detector.score(TEXTS), atol=1e-3
    )


def test_an_adapter_that_the_model_added_itself_is_merged(tmp_path):
    (model := tiny.model()).add_adapter(LoraConfig(task_type="SEQ_CLS"))
    trainer = trained(tmp_path, model, validation=None)
    trainer.save_model()
    expected = torch.tensor(trainer.predict(tiny.tokenised(tiny.rows(40, 2))).predictions).softmax(1).amax(1)
    np.testing.assert_allclose(
        [p["score"] for p in OODDetector.from_pretrained(tmp_path).predict(TEXTS)], expected, atol=1e-4
    )


def test_an_earlier_detector_is_not_calibrated_on_rows_that_it_has_learnt(tmp_path, detector_folder):
    args = tiny.arguments(tmp_path, IDILConfig)
    with pytest.raises(ValueError, match="may have learnt these rows"):
        IDILTrainer(str(detector_folder), args, train_dataset=tiny.rows(150))
    trainer = IDILTrainer(str(detector_folder), args, None, tiny.rows(60, 5), tiny.rows(150) + tiny.rows(30, 6))
    trainer.train()
    assert len(trainer.detector.calibration.scores) == 30


def test_the_card_gets_the_figures_of_the_trainers_own_data_with_the_users_metrics(tmp_path):
    parts = {"compute_metrics": lambda output: {"rows": len(output.label_ids)}}
    trainer = trained(tmp_path, validation=tiny.with_ood(VALIDATION), parts=parts, kind=TrainingArguments)
    own = trainer.evaluate()
    trainer.evaluate(tiny.tokenised(tiny.with_ood(tiny.rows(9, 4))))
    published = trainer.detector.info["metrics"]["eval"]
    assert (published["rows"], published["auroc"]) == (60, own["eval_auroc"]) and "runtime" not in published


def test_a_folder_that_cannot_take_the_detector_is_refused_before_training(tmp_path):
    (tmp_path / "config.json").write_text('{"mine": 1}')
    with pytest.raises(FileExistsError, match="config.json"):
        trained(tmp_path, save_strategy="epoch")
