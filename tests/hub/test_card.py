import numpy as np
import pytest
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt

from hf_selfood.hub.card_edits import with_edits


def published(hub):
    return hub["alice/intents"].files()["README.md"].decode()


def edit(hub, content):
    hub["alice/intents"].commit(hub["alice/intents"].files() | {"README.md": content.encode()})


@pytest.mark.parametrize("keeps_the_comment", [True, False])
def test_later_pushes_bring_new_figures_and_keep_what_the_owner_gave_or_wrote(hub, detector, keeps_the_comment):
    detector.push_to_hub("intents", license="mit", dataset="Our tickets", language="en", tags="support")
    card = ModelCard(published(hub))
    card.data["widget"] = [{"text": "soup"}]
    card.text = card.text.replace("## Use", "Ask the help desk first.\n\n## Use") + "\n## Contact\n\nWrite to us.\n"
    card.text = card.text if keeps_the_comment else card.text.replace("<!-- hf_selfood keeps", "<!--")
    edit(hub, str(card))
    for rate in (0.2, 0.1):
        detector.false_reject_rate = rate
        detector.info["metrics"] = {"calibration": {"accuracy": rate}}
        detector.push_to_hub("intents")
    card = ModelCard(published(hub))
    assert (card.data.license, card.data.language, card.data.widget) == ("mit", "en", [{"text": "soup"}])
    assert "support" in card.data.tags and card.data.datasets is None
    assert [(result.dataset_name, result.metric_value) for result in card.data.eval_results] == [("Our tickets", 0.1)]
    for part in ("desk first.\n\n## Use", "## Contact\n\nWrite to us.", "## Use", "False-reject rate |", "| accuracy"):
        assert card.text.count(part) == 1
    assert "| False-reject rate | 10% |" in card.text and "| Data | Our tickets |" in card.text


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("advice\n", "", "title\nscore 2\nend"),
        ("advice", "my advice", "title\nscore 2\nmy advice\nend"),
        ("score 1\n", "", "title\nadvice\nend"),
        ("score 1\n", "score 1\nmy note\n", "title\nscore 2\nmy note\nadvice\nend"),
        ("\n", "\r\n", "title\nscore 2\nadvice\nend"),
    ],
)
def test_an_edit_outlasts_any_number_of_pushes(before, after, expected):
    card = with_edits("", "title\nscore 1\nadvice\nend").replace(before, after)
    for _ in range(2):
        card = with_edits(card, "title\nscore 2\nadvice\nend")
        assert card.split("<!--")[0].strip() == expected


def test_another_models_card_keeps_its_text_and_licence_but_is_no_adapter_any_more(hub, detector):
    card = b"---\nlicense: mit\nlibrary_name: peft\ntags: [lora, mine]\n---\n# Mine\n\nMy words.\n"
    hub.add("alice/intents", {"README.md": card}, private=True)
    for _ in range(2):
        detector.push_to_hub("intents")
    card = ModelCard(published(hub))
    assert (card.data.license, card.data.library_name) == ("mit", "transformers")
    assert {"lora", "mine"} & set(card.data.tags) == {"mine"} and card.text.count("# Mine\n\nMy words.") == 1


def test_any_metric_is_shown_as_it_is_with_what_the_detector_learnt_from(hub, detector):
    own = {"f1 | <b>": 0.875, "errors": 12345, "loss": 2.5, "undefined": float("nan"), "small": np.float64(0.25)}
    detector.info |= {"metrics": {"calibration": {}, "eval": own}, "traffic_rows": 700, "ood_rows": 9, "updates": 2}
    detector.push_to_hub("intents", datasets=["org/data", "tickets of May"])
    card = ModelCard(published(hub))
    page = MarkdownIt("commonmark").enable("table").render(card.text).replace("</td>\n<td>", ": ")
    for row in ("f1 | &lt;b&gt;: 0.875", "errors: 12345", "loss: 2.5", "traffic: 700", "OOD: 9", "made: 2"):
        assert f"{row}</td>" in page
    assert card.data.datasets == ["org/data"] and "Data: tickets of May" in page
    assert {result.metric_type for result in card.data.eval_results} == set(own) - {"undefined"}


def test_the_card_names_only_a_source_that_the_publisher_gave(hub, detector):
    detector.push_to_hub("intents")
    assert "pip install" not in published(hub)
    with pytest.raises(ValueError, match="must be a URL"):
        detector.push_to_hub("intents", library_source="hf_selfood")
    detector.push_to_hub("intents", library_source="git+https://example.org/selfood")
    detector.push_to_hub("intents")
    assert "pip install 'hf_selfood @ git+https://example.org/selfood'" in published(hub)
