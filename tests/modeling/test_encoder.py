import pickle

import pytest
import torch

from hf_selfood.modeling import encoder as encoder_module
from hf_selfood.modeling.checks import check_classifier
from hf_selfood.modeling.encoder import Encoder
from hf_selfood.modeling.features import hidden_states, mean_pool
from hf_selfood.modeling.loading import label_names, load_saved, plain_copy
from hf_selfood.text.tokens import Rows
from tests import tiny
from tests.modeling.families import FAMILIES, pair

TEXTS = [
    "money card fee",
    "hotel map road",
    "cake [SEP] rice",
    "fee loan [PAD]",
    *tiny.texts(tiny.rows(6, words=(3, 14))),
]


def features(encoder, texts=TEXTS):
    return encoder.features(Rows.from_texts(texts, encoder.tokenizer, encoder.max_length))


@pytest.fixture
def fast_bf16(monkeypatch):
    monkeypatch.setattr(encoder_module, "has_fast_bf16", lambda device: True)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_reloaded_model_gives_each_text_of_a_batch_what_it_gives_that_text_alone(family, tmp_path):
    model, tokenizer = pair(family)
    check_classifier(model, tokenizer)
    Encoder(plain_copy(model), tokenizer, 32).model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    encoder = Encoder(load_saved(tmp_path, "it", label_names(model.config))[0], tokenizer, 32)
    found = features(encoder)
    assert encoder.pads_safely == (family not in ("xlnet", "fnet", "convbert", "funnel"))
    for row, text in enumerate(TEXTS):
        with torch.no_grad():
            own = model(**tokenizer(text, return_tensors="pt"), output_hidden_states=True)
        last = (own.get("hidden_states") or own.encoder_hidden_states)[-1][0].mean(0)
        torch.testing.assert_close(found.logits[row], own.logits[0], atol=1e-5, rtol=1e-4)
        torch.testing.assert_close(found.mean[row, -1, : len(last)], last, atol=1e-5, rtol=1e-4)
        assert not found.mean[row, -1, len(last) :].any()
    shortest = ["", "soup", "soup rice"]
    alone = torch.cat([features(encoder, [text]).logits for text in shortest])
    torch.testing.assert_close(features(encoder, shortest + TEXTS).logits[1:3], alone[1:], atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("family", ["bert", "modernbert", "gpt2", "qwen3", "deberta"])
def test_bfloat16_is_used_only_where_it_works(family, fast_bf16):
    model, tokenizer = pair(family)
    encoder = Encoder(model, tokenizer, 32, "bfloat16")
    assert encoder.precision == ("float32" if family == "deberta" else "bfloat16")
    exact = features(Encoder(model, tokenizer, 32))
    torch.testing.assert_close(features(encoder).logits, exact.logits, atol=0.05, rtol=0)
    assert torch.equal(features(encoder).logits, exact.logits) == (family == "deberta")


def test_a_model_that_loses_its_signal_in_bfloat16_runs_in_float32(fast_bf16):
    model, tokenizer = pair("bert")
    model.bert.encoder.layer[0].output.dense.bias.data += 3000  # the layer norm after it takes this off again
    assert Encoder(model, tokenizer, 32, "bfloat16").precision == "float32"


def test_a_model_whose_rows_see_each_other_is_refused():
    model, tokenizer = pair("bert")
    model.bert.pooler.register_forward_hook(lambda _, __, output: output * len(output))
    with pytest.raises(ValueError, match="depend on the batch"):
        Encoder(model, tokenizer, 32)


def test_a_tokenizer_that_the_model_cannot_read_is_refused():
    with pytest.raises(ValueError, match="T5ForSequenceClassification cannot be used.*eos"):
        Encoder(pair("t5")[0], pair("qwen3")[1], 32)


@pytest.mark.parametrize("family", ["roberta", "t5"])
def test_token_means_come_from_the_untuned_body_also_after_pickling(family):
    before, tokenizer = pair(family)
    after = plain_copy(before)
    after.get_input_embeddings().weight.neg_()
    encoder = Encoder(after, tokenizer, 32, untuned=plain_copy(before).base_model)
    features(encoder)
    found = features(pickle.loads(pickle.dumps(encoder)))
    torch.testing.assert_close(found.mean, features(Encoder(before, tokenizer, 32)).mean)
    torch.testing.assert_close(found.logits, features(Encoder(after, tokenizer, 32)).logits)


@pytest.mark.parametrize("family", ["funnel", "opt"])
def test_the_vectors_of_a_padded_training_batch_have_the_hidden_size_and_a_gradient(family):
    model, tokenizer = pair(family)
    inputs = tokenizer(TEXTS, padding=True, return_tensors="pt")
    vectors = mean_pool(hidden_states(model(**inputs, output_hidden_states=True))[-1:], inputs["attention_mask"])
    assert vectors.shape == (len(TEXTS), 1, model.config.hidden_size)
    assert vectors.requires_grad and vectors.norm(dim=-1).min() > 0


@pytest.mark.parametrize(("mask", "mean"), [([1, 1, 1, 1, 0, 0], 2), ([0, 0, 1, 1, 1, 1], 5), ([0, 0, 0, 0, 0, 1], 7)])
def test_a_shortened_layer_is_averaged_without_its_padding(mask, mean):
    assert mean_pool([torch.tensor([[[1.0], [3.0], [7.0]]])], torch.tensor([mask])).item() == mean
