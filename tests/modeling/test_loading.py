import pytest
import safetensors.torch
import torch
from transformers import BertModel, T5EncoderModel

from hf_selfood.modeling.loading import label_names, load_classifier, load_saved, load_tokenizer
from tests import tiny
from tests.modeling.families import pair


def saved(model, folder, rename=str):
    model.save_pretrained(folder)
    tiny.tokenizer().save_pretrained(folder)
    tensors = {rename(key): value for key, value in model.state_dict().items()}
    safetensors.torch.save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    return folder


@pytest.mark.parametrize("by_name", [True, False])
def test_an_encoder_with_no_pooler_keeps_its_weights_and_gets_a_seeded_head(by_name, tmp_path):
    encoder = BertModel(tiny.model().config, add_pooling_layer=False)
    source = saved(encoder, tmp_path) if by_name else encoder
    first, again, other = (load_classifier(source, ["a", "b"], seed) for seed in (0, 0, 1))
    assert all(torch.equal(first.bert.get_parameter(key), value) for key, value in encoder.named_parameters())
    assert torch.equal(first.classifier.weight, again.classifier.weight)
    assert not torch.equal(first.classifier.weight, other.classifier.weight)
    assert first.get_input_embeddings().weight.data_ptr() != encoder.get_input_embeddings().weight.data_ptr()
    assert encoder.config.num_labels == 3


def test_a_checkpoint_with_other_key_names_is_refused(tmp_path):
    saved(tiny.model().base_model, tmp_path, lambda key: f"backbone.{key}")
    with pytest.raises(ValueError, match=r"no weights.*bert\.embeddings.*backbone\.embeddings"):
        load_classifier(tmp_path, tiny.LABELS)


def test_an_encoder_object_that_lacks_layers_is_refused():
    encoder = tiny.model().base_model
    del encoder.encoder.layer[1]
    with pytest.raises(ValueError, match=r"no weights.*layer\.1"):
        load_classifier(encoder, tiny.LABELS)
    with pytest.raises(ValueError, match="no weights.*decoder"):
        load_classifier(T5EncoderModel(pair("t5")[0].config), tiny.LABELS)


def test_weights_of_another_shape_are_refused(tmp_path):
    encoder = tiny.model().base_model
    encoder.config.vocab_size += 1
    with pytest.raises(ValueError, match="word_embeddings"):
        load_classifier(saved(encoder, tmp_path), tiny.LABELS)


def test_a_head_may_be_missing_only_if_it_is_about_to_be_fitted(tmp_path):
    model = tiny.model()
    saved(model, tmp_path, lambda key: key.replace("classifier.", "classifier.1."))
    with pytest.raises(ValueError, match=r"no weights.*classifier\.weight"):
        load_classifier(tmp_path, None)
    with pytest.raises(ValueError, match=r"my detector.*no weights.*classifier\.weight"):
        load_saved(tmp_path, "my detector", label_names(model.config))
    assert load_classifier(tmp_path, ["a", "b"]).classifier.out_features == 2


@pytest.mark.parametrize("in_place", [True, False])
def test_a_tokenizer_gets_a_padding_token_itself_only_where_trainer_needs_it(in_place):
    given = tiny.tokenizer("gpt2")
    assert load_tokenizer(tiny.model("gpt2"), given, in_place).pad_token == "[SEP]"
    assert given.pad_token == ("[SEP]" if in_place else None)


def test_a_tokenizer_with_nothing_to_pad_with_is_refused():
    given = tiny.tokenizer("gpt2")
    given.eos_token = None
    with pytest.raises(ValueError, match="pad_token"):
        load_tokenizer(tiny.model("gpt2"), given)
