import pickle

import pytest
import torch
from transformers import AutoModelForSequenceClassification, Trainer

from hf_selfood.modeling.checks import check_classifier
from hf_selfood.modeling.plain import plain_copy
from tests import tiny

peft = pytest.importorskip("peft")
INPUTS = tiny.tokenizer()(tiny.texts(tiny.rows(4)), padding=True, return_tensors="pt")


def lora(**settings):
    return peft.LoraConfig(r=3, target_modules=["query", "value"], init_lora_weights=False, **settings)


def wrapped(model):
    return peft.get_peft_model(model, lora(task_type="SEQ_CLS"))


def added(model):
    model.add_adapter(lora(modules_to_save=["classifier"]))
    return model


def checkpointed(model):
    model.activation_checkpointing_enable()
    return model


def used(model):
    model(**INPUTS, output_hidden_states=True)
    return model


@pytest.mark.parametrize("prepare", [wrapped, added, checkpointed, used, lambda model: added(checkpointed(model))])
def test_a_plain_copy_pickles_and_saves_what_was_trained_and_leaves_the_model_alone(prepare, tmp_path):
    model = prepare(tiny.still()).train()
    model(**INPUTS, labels=torch.tensor([0, 1, 2, 0])).loss.backward()
    torch.optim.SGD(model.parameters(), 1.0).step()
    expected, layout = model(**INPUTS).logits, repr(model)
    check_classifier(model, tiny.tokenizer())
    plain = plain_copy(model)
    plain.save_pretrained(tmp_path)
    for again in (pickle.loads(pickle.dumps(plain)), AutoModelForSequenceClassification.from_pretrained(tmp_path)):
        torch.testing.assert_close(again(**INPUTS).logits, expected, atol=1e-5, rtol=1e-4)
    assert not (tmp_path / "adapter_config.json").exists()
    assert not plain.is_activation_checkpointing and not plain(**INPUTS).logits.requires_grad
    for weight in plain.parameters():
        weight.zero_()
    assert torch.equal(model(**INPUTS).logits, expected) and repr(model) == layout and model.training


def test_a_plain_copy_is_free_of_the_mixed_precision_that_training_leaves_on_a_model(tmp_path):
    model = tiny.still()
    exact = model(**INPUTS).logits
    Trainer(model, tiny.arguments(tmp_path, bf16=True)).accelerator.prepare_model(model)
    check_classifier(model, tiny.tokenizer())
    assert torch.equal(plain_copy(model)(**INPUTS).logits, exact)
    assert not torch.equal(model(**INPUTS).logits, exact)


def test_a_plain_copy_is_float32_and_keeps_its_name_and_labels():
    model = tiny.model(id2label=dict(enumerate(tiny.LABELS))).bfloat16()
    model.config.name_or_path = "someone/encoder"
    plain = plain_copy(torch.nn.DataParallel(model))
    assert (plain.dtype, model.dtype) == (torch.float32, torch.bfloat16)
    assert (plain.config.name_or_path, list(plain.config.id2label.values())) == ("someone/encoder", tiny.LABELS)
