import numpy as np
import pytest
import torch
from transformers import AutoModelForSequenceClassification

from hf_selfood.backends.torch import TorchBackend
from hf_selfood.modeling.encoder import Encoder
from hf_selfood.modeling.head import Head
from hf_selfood.scorers import Energy, MaxLogit
from tests import tiny


@pytest.mark.parametrize("architecture", ["bert", "roberta", "gpt2"])
def test_new_parts_make_a_new_classifier_and_leave_the_old_one(tmp_path, architecture):
    tokenizer = tiny.tokenizer(architecture)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    old = TorchBackend(Encoder(tiny.model(architecture, pad_token_id=tokenizer.pad_token_id), tokenizer, 64), Energy())
    rows = old.tokenise(tiny.texts(tiny.rows(9)))
    before = old.run(rows)
    head = Head(torch.randn(4, 32), torch.zeros(4) if architecture == "gpt2" else torch.randn(4))

    new = old.with_parts(MaxLogit(), head, list("abcd"))

    logits = before.sentence @ head.weight.numpy().T + head.bias.numpy()
    np.testing.assert_allclose(new.run(rows).scores, -logits.max(1), atol=1e-4)
    np.testing.assert_array_equal(old.run(rows).probabilities, before.probabilities)
    assert old.encoder.model.config.num_labels == 3
    new.save(tmp_path, {})
    assert AutoModelForSequenceClassification.from_pretrained(tmp_path).config.id2label == dict(enumerate("abcd"))
