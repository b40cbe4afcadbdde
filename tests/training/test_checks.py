from types import MethodType

import pytest
import torch
from accelerate import ParallelismConfig
from torch import nn
from transformers import BertForSequenceClassification, BertPreTrainedModel, TrainingArguments

from hf_selfood.modeling import encoder
from hf_selfood.modeling.checks import check_classifier
from hf_selfood.training.checks import check_arguments, survives_bf16
from tests import tiny
from tests.modeling.families import pair


class OwnForward(BertForSequenceClassification):
    def forward(self, **inputs):
        return super().forward(**inputs)


class ExtraLayer(BertForSequenceClassification):
    def __init__(self, config):
        super().__init__(config)
        self.extra = nn.Linear(2, 2)


class OnlyRenamed(BertForSequenceClassification):
    pass


class Remote(BertPreTrainedModel):
    def forward(self, **inputs):
        return inputs


def changed(**attributes):
    model = tiny.model()
    for name, value in attributes.items():
        setattr(model, name, value)
    return model


def hooked():
    model = tiny.model()
    model.bert.pooler.register_forward_hook(lambda _, __, output: -output)
    return model


def patched():
    model = tiny.model()
    model.forward = MethodType(lambda self, **inputs: type(self).forward(self, inputs["input_ids"] + 1), model)
    return model


def partly_offloaded():
    model = tiny.model()
    model.bert.pooler.to("meta")
    return model


def prompt_tuned():
    peft = pytest.importorskip("peft")
    return peft.get_peft_model(tiny.model(), peft.PromptTuningConfig(task_type="SEQ_CLS", num_virtual_tokens=2))


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: changed(classifier=nn.Sequential(nn.Linear(32, 8), nn.Linear(8, 3))), r"load again.*classifier\.0"),
        (lambda: changed(classifier=nn.Linear(32, 5)), "3 outputs"),
        (lambda: changed(dropout=nn.ReLU()), "other logits"),
        (hooked, "other logits"),
        (patched, "other logits"),
        (lambda: OwnForward(tiny.model().config), "forward of its own"),
        (lambda: ExtraLayer(tiny.model().config), r"no place.*extra\.bias"),
        (lambda: Remote(tiny.model().config), "remote code"),
        (lambda: tiny.model().base_model, "AutoModelForSequenceClassification"),
        (lambda: tiny.model(labels=1), "at least two labels"),
        (lambda: tiny.model(problem_type="multi_label_classification"), "Multi-label"),
        (lambda: tiny.model(quantization_config={"load_in_4bit": True}), "quantised.*LoRA"),
        (lambda: changed(hf_device_map={"bert": 0, "classifier": 1}), "device_map"),
        (lambda: changed(hf_device_map={"": "disk"}), "device_map"),
        (partly_offloaded, "offloaded"),
        (prompt_tuned, "Prompt-learning"),
    ],
)
def test_a_model_that_could_not_become_a_detector_is_refused_with_the_reason(make, reason):
    with pytest.raises(ValueError, match=reason):
        check_classifier(make(), tiny.tokenizer())


def test_something_that_is_no_transformers_model_is_refused():
    with pytest.raises(TypeError, match="not Linear"):
        check_classifier(nn.Linear(2, 2), tiny.tokenizer())


@pytest.mark.parametrize(
    "make",
    [
        lambda: changed(classifier=nn.Linear(32, 3), dropout=nn.Identity()),
        lambda: changed(hf_device_map={"": "cpu"}),
        lambda: OnlyRenamed(tiny.model().config),
        lambda: tiny.model().bfloat16(),
        lambda: tiny.model(pad_token_id=None),
    ],
)
def test_a_harmless_change_passes_and_the_check_leaves_no_trace(make):
    model = make().train()
    config, random_state = model.config.to_dict(), torch.get_rng_state()
    check_classifier(model, tiny.tokenizer())
    assert model.training and all(weight.requires_grad for weight in model.parameters())
    assert model.config.to_dict() == config and torch.equal(torch.get_rng_state(), random_state)


def test_a_family_that_fails_in_bfloat16_is_known_before_training(monkeypatch):
    monkeypatch.setattr(encoder, "has_fast_bf16", lambda device: True)
    assert survives_bf16(*pair("bert")) and not survives_bf16(*pair("deberta"))


@pytest.mark.parametrize(
    ("settings", "environment", "reason"),
    [
        ({"fsdp": True}, {}, "FSDP"),
        ({"deepspeed": "zero3.json"}, {}, "DeepSpeed"),
        ({"parallelism_config": ParallelismConfig(tp_size=2)}, {}, "Tensor"),
        ({"parallelism_config": ParallelismConfig(cp_size=2)}, {}, "context"),
        ({}, {"ACCELERATE_USE_FSDP": "true"}, "FSDP"),
        ({}, {"ACCELERATE_USE_DEEPSPEED": "true"}, "DeepSpeed"),
        ({}, {"ACCELERATE_USE_PARALLELISM_CONFIG": "true", "PARALLELISM_CONFIG_TP_SIZE": "2"}, "Tensor"),
    ],
)
def test_training_that_splits_the_model_is_refused(settings, environment, reason, tmp_path, monkeypatch):
    args = tiny.arguments(tmp_path)
    check_arguments(args)
    vars(args).update(settings)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(ValueError, match=f"{reason}.*torchrun"):
        check_arguments(args)


def test_rebalanced_batches_are_refused_on_several_ranks_only(tmp_path, monkeypatch):
    args = tiny.arguments(tmp_path, train_sampling_strategy="batch_rebalance")
    check_arguments(args)
    monkeypatch.setattr(TrainingArguments, "world_size", 2)
    with pytest.raises(ValueError, match="batch_rebalance"):
        check_arguments(args)
