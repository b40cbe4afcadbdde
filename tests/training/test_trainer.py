import json
import math

import numpy as np
import pytest
import torch
from datasets import ClassLabel, Dataset
from peft import LoraConfig, get_peft_model
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    DataCollatorWithPadding,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

from hf_selfood import IDILConfig, IDILTrainer, OODDetector
from hf_selfood.losses import LOSSES, Step
from tests import tiny

TRAIN, VALIDATION, TEST = tiny.rows(144), tiny.rows(60, seed=1), tiny.rows(90, seed=2)


def make(
    folder, model=None, architecture="bert", kind=TrainingArguments, validation=VALIDATION, parts=None, **overrides
):
    return IDILTrainer(
        model=tiny.model(architecture) if model is None else model,
        args=tiny.arguments(folder, kind, **overrides),
        train_dataset=tiny.tokenised(TRAIN, architecture),
        eval_dataset=tiny.tokenised(validation, architecture),
        processing_class=tiny.tokenizer(architecture),
        **parts or {},
    )


def trained(*args, **kwargs):
    trainer = make(*args, **kwargs)
    trainer.train()
    return trainer


def weights(model):
    return torch.cat([weight.detach().flatten() for weight in model.parameters()])


def plain_labels(folder, texts):
    model, tokenizer = AutoModelForSequenceClassification.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    logits = model(**tokenizer(texts, padding=True, truncation=True, return_tensors="pt")).logits
    return [model.config.id2label[index] for index in logits.argmax(1).tolist()]


def check_saved(trainer, folder, accuracy=0.85):
    trainer.save_model(str(folder))
    texts = tiny.texts(TEST)
    predictions = OODDetector.from_pretrained(folder, device="cpu").predict(texts)
    closest = [prediction["closest_label"] for prediction in predictions]
    assert predictions == trainer.detector.predict(texts)
    assert closest == plain_labels(folder, texts)
    assert np.mean([name == trainer.detector.labels[row % 3] for row, name in enumerate(closest)]) >= accuracy


@pytest.mark.parametrize("loss", ["idil_ce", "idil"])
@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_every_architecture_saves_a_detector_that_is_also_a_plain_classifier(tmp_path, architecture, loss):
    kind = {"num_train_epochs": 6} if loss == "idil_ce" else {"kind": IDILConfig, "loss": loss, "learning_rate": 2e-4}
    trainer = trained(tmp_path, architecture=architecture, **kind)
    check_saved(trainer, tmp_path / "saved", accuracy=0.8)
    assert np.mean([prediction["is_ood"] for prediction in trainer.detector.predict(tiny.strange(40))]) > 0.7


@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss_trains_by_name_from_raw_text(tmp_path, encoder_folder, loss):
    settings = {"radius": 0.1} if loss == "rcl" else None  # the default would swamp such small embeddings
    args = tiny.arguments(
        tmp_path, IDILConfig, loss=loss, loss_settings=settings, num_train_epochs=10, learning_rate=3e-3
    )
    trainer = IDILTrainer(encoder_folder, args, train_dataset=TRAIN, eval_dataset=VALIDATION)
    trainer.train()
    assert trainer.detector.labels == tiny.LABELS
    assert trainer.detector.calibration.per_class == (loss == "rcl")
    check_saved(trainer, tmp_path / "saved")


def test_cross_entropy_takes_the_same_steps_as_the_stock_trainer(tmp_path):
    off = {"batch_by_length": False, "freeze_embeddings": False, "freeze_layers": 0, "dropout": None, "warmup_steps": 0}
    ours = trained(tmp_path, tiny.still(), kind=IDILConfig, loss="cross_entropy", label_smoothing_factor=0.1, **off)
    args = tiny.arguments(tmp_path, label_smoothing_factor=0.1)
    stock = Trainer(tiny.still(), args, train_dataset=tiny.tokenised(TRAIN), processing_class=tiny.tokenizer())
    stock.train()
    texts = tiny.tokenised(TEST)
    np.testing.assert_allclose(ours.predict(texts).predictions, stock.predict(texts).predictions, atol=1e-3)


@pytest.mark.parametrize("loss", ["cross_entropy", "idil"])
def test_accumulating_four_equal_batches_gives_the_step_of_one(tmp_path, loss):
    def step(accumulation):
        plain = {"optim": "sgd", "max_grad_norm": 0, "warmup_steps": 0, "train_sampling_strategy": "sequential"}
        args = tiny.arguments(tmp_path, IDILConfig, loss=loss, max_steps=1, learning_rate=1.0, **plain)
        args.gradient_accumulation_steps = accumulation
        trainer = IDILTrainer(tiny.still(), args, None, TRAIN[:16] * 4, VALIDATION, tiny.tokenizer())
        trainer.train()
        return weights(trainer.model) - weights(tiny.still())

    assert step(1).norm() > 1e-3
    torch.testing.assert_close(step(4), step(1), atol=1e-6, rtol=1e-3)


def test_a_pure_idil_model_trained_in_bf16_is_scored_in_float32_with_its_own_head(tmp_path):
    trainer = trained(tmp_path, kind=IDILConfig, loss="idil_released", scorer="msp", bf16=True, precision="bfloat16")
    check_saved(trainer, tmp_path / "saved")
    model = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False).eval()
    logits = model(**tiny.tokenizer()(tiny.texts(TEST), padding=True, return_tensors="pt")).logits
    expected = 1 - logits.double().softmax(1).amax(1).detach().numpy()
    np.testing.assert_allclose(
        OODDetector.from_pretrained(tmp_path / "saved").score(tiny.texts(TEST)), expected, atol=1e-5
    )


@pytest.mark.parametrize("batch_size", [1, 2])
@pytest.mark.parametrize("loss", ["idil_ce", "idil", "idil_released"])
def test_batches_with_no_pairs_train_on(tmp_path, loss, batch_size):
    trainer = trained(tmp_path, kind=IDILConfig, loss=loss, per_device_train_batch_size=batch_size, max_steps=9)
    assert weights(trainer.model).isfinite().all()
    assert math.isfinite(trainer.state.log_history[-1]["train_loss"])


def test_the_scripts_own_collator_metrics_and_callbacks_work_beside_ood_rows(tmp_path):
    seen = {}

    class Watch(TrainerCallback):
        def on_evaluate(self, args, state, control, metrics, **kwargs):
            seen.update(metrics)

    def count(output):
        return {"rows": len(output.label_ids), "width": output.predictions.shape[1]}

    collator = DataCollatorWithPadding(tiny.tokenizer(), pad_to_multiple_of=8)
    parts = {"data_collator": collator, "compute_metrics": count, "callbacks": [Watch()]}
    trainer = trained(tmp_path, validation=tiny.with_ood(VALIDATION), parts=parts, eval_strategy="epoch")
    assert (seen["eval_rows"], seen["eval_width"]) == (60, 3)
    assert seen["eval_auroc"] > 0.9
    assert len(trainer.detector.calibration.scores) == 60


def test_a_collator_that_tokenises_and_a_torch_dataset_work(tmp_path):
    tokenizer = tiny.tokenizer()

    def collate(items):
        labels = torch.tensor([item["label"] for item in items])
        return {**tokenizer(tiny.texts(items), padding=True, return_tensors="pt"), "labels": labels}

    items = [{"text": row["text"], "label": tiny.LABELS.index(row["label"])} for row in tiny.rows(240)]
    args = tiny.arguments(tmp_path, remove_unused_columns=False)
    trainer = IDILTrainer(tiny.model(), args, collate, items, processing_class=tokenizer)
    trainer.train()
    assert (len(trainer.train_dataset), len(trainer.detector.calibration.scores)) == (240, 240)
    check_saved(trainer, tmp_path / "saved")


def test_the_detector_is_fitted_on_the_best_checkpoint_and_a_lower_fpr95_is_better(tmp_path):
    class Spoil(TrainerCallback):
        def on_epoch_end(self, args, state, control, model, **kwargs):
            if state.epoch == 2:
                model.get_input_embeddings().weight.data.zero_()

    each = {"eval_strategy": "epoch", "save_strategy": "epoch", "num_train_epochs": 2}
    best = {"load_best_model_at_end": True, "metric_for_best_model": "fpr95"}
    trainer = trained(tmp_path, validation=tiny.with_ood(VALIDATION), parts={"callbacks": [Spoil()]}, **each, **best)
    assert trainer.state.best_model_checkpoint.endswith("checkpoint-9")
    assert trainer.evaluate()["eval_fpr95"] == trainer.state.best_metric
    check_saved(trainer, tmp_path / "saved")


def test_named_evaluation_sets_may_hold_ood_rows_alone(tmp_path):
    sets = {"far": tiny.with_ood([]), "dev": VALIDATION}
    trainer = IDILTrainer(tiny.model(), tiny.arguments(tmp_path), None, TRAIN, sets, tiny.tokenizer())
    trainer.train()
    metrics = trainer.evaluate()
    assert metrics["eval_far_auroc"] > 0.9
    assert "eval_dev_loss" in metrics and "eval_dev_auroc" not in metrics


@pytest.mark.parametrize("loss", ["idil_ce", "crl", "rcl"])
def test_a_resumed_run_ends_like_an_unbroken_one_and_skips_a_cut_checkpoint(tmp_path, loss):
    class Stop(TrainerCallback):
        def on_save(self, args, state, control, **kwargs):
            if state.global_step == 21:
                raise KeyboardInterrupt

    how = {"kind": IDILConfig, "loss": loss, "num_train_epochs": 5, "save_strategy": "steps", "save_steps": 7}
    whole = trained(tmp_path / "whole", **how)
    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path / "cut", parts={"callbacks": [Stop()]}, **how)
    (tmp_path / "cut/checkpoint-28").mkdir()
    resumed = make(tmp_path / "cut", **how)
    resumed.train(resume_from_checkpoint=True)
    np.testing.assert_allclose(
        resumed.detector.score(tiny.texts(TEST)), whole.detector.score(tiny.texts(TEST)), atol=1e-5
    )


def test_sentence_pairs_keep_their_segments(tmp_path):
    def pairs(records):
        return [row | {"text": "money soup", "text_pair": row["text"]} for row in records]

    trainer = IDILTrainer(
        tiny.model(), tiny.arguments(tmp_path), None, pairs(TRAIN), pairs(VALIDATION), tiny.tokenizer()
    )
    trainer.train()
    predictions = trainer.detector.predict([("money soup", row["text"]) for row in TEST])
    logits = trainer.model.eval()(
        **tiny.tokenizer()(["money soup"] * 90, tiny.texts(TEST), padding=True, return_tensors="pt")
    ).logits
    np.testing.assert_allclose([p["score"] for p in predictions], logits.softmax(1).amax(1).detach(), atol=1e-5)
    assert predictions == trainer.detector.predict(Dataset.from_list(pairs(TEST)))
    with pytest.raises(ValueError, match="trained on pairs"):
        trainer.detector.predict(tiny.texts(TEST))


@pytest.mark.parametrize("kind", [TrainingArguments, IDILConfig])
def test_a_lora_adapter_is_merged_into_a_copy(tmp_path, kind):
    trainer = trained(tmp_path, get_peft_model(tiny.model(), LoraConfig(task_type="SEQ_CLS")), kind=kind)
    check_saved(trainer, tmp_path / "saved")
    assert any("lora" in name for name, _ in trainer.model.named_parameters())
    expected = torch.tensor(trainer.predict(tiny.tokenised(TEST)).predictions).softmax(1).amax(1)
    np.testing.assert_allclose([p["score"] for p in trainer.detector.predict(tiny.texts(TEST))], expected, atol=1e-4)


def test_model_init_a_stream_and_a_users_own_loss_work(tmp_path):
    calls = []

    def own(logits, labels):
        calls.append(len(labels))
        return torch.nn.functional.cross_entropy(logits, labels)

    args = tiny.arguments(tmp_path, IDILConfig, loss=own, max_steps=40, save_strategy="steps", save_steps=40)
    stream = tiny.tokenised(TRAIN).to_iterable_dataset()
    trainer = IDILTrainer(None, args, None, stream, tiny.tokenised(VALIDATION), tiny.tokenizer(), lambda: tiny.model())
    trainer.train()
    assert calls == [16] * 40
    check_saved(trainer, tmp_path / "saved")


def test_class_label_names_reach_the_detector_and_saving_the_parts_again_does_no_harm(tmp_path):
    data = tiny.tokenised(tiny.rows(240)).cast_column("label", ClassLabel(names=tiny.LABELS))
    trainer = IDILTrainer(tiny.model(), tiny.arguments(tmp_path), train_dataset=data, processing_class=tiny.tokenizer())
    trainer.train()
    trainer.save_model()
    trainer.processing_class.save_pretrained(tmp_path)
    trainer.model.save_pretrained(tmp_path)
    assert OODDetector.from_pretrained(tmp_path).labels == tiny.LABELS
    assert json.loads((tmp_path / "config.json").read_text())["id2label"]["1"] == "food"


def relabelled(label):
    return Dataset.from_list([row | {"label": label(index)} for index, row in enumerate(tiny.tokenised(TRAIN))])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda: {"model": tiny.model(labels=1)}, "regression"),
        (lambda: {"model": tiny.model(problem_type="multi_label_classification")}, "Multi-label"),
        (lambda: {"train_dataset": relabelled(lambda row: row / 7)}, "Regression"),
        (lambda: {"train_dataset": relabelled(lambda row: [0.0, 1.0, 1.0])}, "Multi-label"),
        (lambda: {"train_dataset": relabelled(lambda row: 1)}, "single label"),
        (lambda: {"eval_dataset": relabelled(lambda row: -1)}, "never saw the label -1"),
        (lambda: {"eval_dataset": tiny.tokenised(VALIDATION[:18])}, "at least 19 calibration rows"),
        (lambda: {"eval_dataset": tiny.tokenised(TRAIN)}, "copies of training texts"),
        (lambda: {"compute_loss_func": print}, "compute_loss_func"),
        (lambda: {"processing_class": None}, "tokenizer"),
        (lambda: {"args": IDILConfig(loss="idil", label_smoothing_factor=0.1)}, "label_smoothing_factor"),
        (lambda: {"args": IDILConfig(loss="hinge")}, "Unknown loss 'hinge'"),
        (lambda: {"args": IDILConfig(precision="half")}, "Unknown precision"),
        (lambda: {"args": IDILConfig(scorer="mc_dropout", scorer_settings={"dropout": 1})}, "below, 1"),
        (lambda: {"args": IDILConfig(scorer="xgboost")}, "needs OOD examples"),
    ],
)
def test_what_cannot_work_is_refused_before_training(tmp_path, change, message):
    parts = {"model": tiny.model(), "args": tiny.arguments(tmp_path), "processing_class": tiny.tokenizer()}
    with pytest.raises(ValueError, match=message):
        IDILTrainer(**parts | {"train_dataset": tiny.tokenised(TRAIN)} | change())


@pytest.mark.gpu
def test_cuda_trains_in_bf16_with_no_wait_for_the_host_in_the_loss(tmp_path):
    trainer = trained(tmp_path, kind=IDILConfig, use_cpu=False, bf16=True, precision="bfloat16")
    assert np.mean([prediction["is_ood"] for prediction in trainer.detector.predict(tiny.strange(40))]) > 0.7
    logits, labels = torch.randn(8, 3, device="cuda"), torch.arange(8, device="cuda") % 3
    step = Step(vectors=torch.randn(8, 32, device="cuda"))
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = [trainer.loss.train()(logits, labels, step), LOSSES["idil"]()(logits, labels)]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert torch.stack(losses).isfinite().all()
