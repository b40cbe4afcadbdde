import json

import pandas
import pytest

from hf_selfood.data.examples import read_training, read_validation
from hf_selfood.data.options import DataOptions
from tests.data.files import BAKERY, INTENTS, PAIRS, read, save, texts

RECORDS = [{"text": text, "intent": label} for text, label in PAIRS]
WATSON = {
    "description": "a bakery",
    "intents": [{"intent": label, "examples": [{"text": text} for text in found]} for label, found in INTENTS.items()],
    "entities": [{"entity": "bread", "values": []}],
    "counterexamples": [{"text": "play some jazz"}],
}
RASA = """version: "3.1"
nlu:
- intent: hours
  examples: |
    - when do you open
    - are you open on [sunday]{"entity": "day"}
    - how late can i come
    - is the shop open [now][{"entity": "time"}, {"entity": "urgency"}]
- synonym: loaf
  examples: |
    - bread
- intent: order
  examples:
  - text: |
      can i order [two](count:2) loaves
    metadata: {mood: calm}
  - text: i want a [birthday](event) cake
  - text: a dozen muffins please
  - text: put a rye aside
responses:
  utter_hours:
  - text: from six
"""


def task(text, *choices, **annotation):
    results = [{"result": [{"value": {"choices": [choice]}}], **annotation} for choice in choices]
    return {"id": 1, "data": {"Anfrage": text}, "annotations": results}


@pytest.mark.parametrize(
    "document",
    [
        INTENTS,
        WATSON,
        {"intents": INTENTS},
        {"intents": [{"tag": label, "patterns": found, "responses": ["ok"]} for label, found in INTENTS.items()]},
        {"intents": [{"intent": label, "text": found} for label, found in INTENTS.items()]},
        [{"name": label, "utterances": found} for label, found in INTENTS.items()],
        {label: {"patterns": found, "responses": ["ok"]} for label, found in INTENTS.items()},
        {"rasa_nlu_data": {"common_examples": RECORDS, "entity_synonyms": [{"value": "loaf"}]}},
        {"intents": [{"name": label} for label in INTENTS], "utterances": RECORDS},
        {"description": "a bakery", "tickets": RECORDS},
        {"train": RECORDS},
        PAIRS,
        [task(text, label, label) for text, label in PAIRS],
        *(json.loads(pandas.DataFrame(RECORDS).to_json(orient=orient)) for orient in ("columns", "split", "table")),
    ],
    ids=lambda document: str(document)[:40],
)
def test_every_layout_of_json_gives_the_same_rows(tmp_path, document):
    path = save(tmp_path, "a.json", json.dumps(document, indent=1))
    split = "#train" if "train" in document else ""
    assert read(path) == BAKERY and texts(f"{path}{split}") == BAKERY[0]
    assert read_validation(path, DataOptions()) is None


def test_rasa_yaml_loses_its_markup_and_keeps_its_intents_names(tmp_path):
    path = save(tmp_path, "nlu.yml", RASA)
    assert read(path) == read(save(tmp_path, "nlu.txt", RASA), text_column="for another file") == BAKERY
    assert texts(path) == BAKERY[0] and read_training(path, DataOptions()).columns == {}
    content = "nlu:\n- intent: no\n  examples: [no]\n- intent: 007\n  examples: [1.0]\n"
    assert read(save(tmp_path, "a.yaml", content)) == (["no", "1.0"], ["no", "007"])


def test_splits_and_counterexamples_stay_apart(tmp_path):
    clinc = {"train": PAIRS, "val": PAIRS[:1], "test": PAIRS[-1:], "oos_train": [["play some jazz", "oos"]]}
    path = save(tmp_path, "clinc.json", json.dumps(clinc))
    assert read(path, "test") == (["put a rye aside"], ["order"]) and texts(f"{path}#oos_train") == ["play some jazz"]
    assert read_validation(path, DataOptions()).texts == ["when do you open"]
    for source in (path, save(tmp_path, "watson.json", json.dumps(WATSON))):
        examples = read_training(source, DataOptions())
        assert (examples.texts, examples.labels) == BAKERY and examples.counterexamples == ["play some jazz"]


def test_a_label_may_be_called_train(tmp_path):
    travel = {"train": ["by rail", "a sleeper"], "bus": ["by coach"]}
    for document in (travel, {label: {"patterns": found, "responses": ["ok"]} for label, found in travel.items()}):
        assert read(save(tmp_path, "a.json", json.dumps(document)))[1] == ["train", "train", "bus"]


def test_a_task_that_nobody_labelled_is_scored_but_is_not_ood(tmp_path):
    tasks = [task("a", "x"), task("b"), task("c", "y", was_cancelled=True)]
    path = save(tmp_path, "a.json", json.dumps(tasks))
    assert read(path) == (["a"], ["x"]) and texts(path) == ["a", "b", "c"]


def test_a_record_is_not_mistaken_for_the_list_that_it_holds(tmp_path):
    assert texts(save(tmp_path, "a.json", '{"text": "own", "replies": [{"text": "nested"}]}')) == ["own"]
    assert texts(save(tmp_path, "c.json", '[{"message": "own", "name": "x", "questions": ["nested"]}]')) == ["own"]
    path = save(tmp_path, "b.json", '{"body": "own", "replies": [{"body": "nested"}]}')
    with pytest.raises(ValueError, match="--text-column body.*#replies"):
        texts(path)
    assert texts(path, text_column="body") == ["own"] and texts(f"{path}#replies") == ["nested"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '{"a": ["x"], "b": ["y"], "a": ["z"]}', "the key 'a' twice"),
        ("a.json", '{"jan": [{"text": "a"}], "feb": [{"text": "b"}]}', "several lists.*#jan"),
        ("a.json", '{"text": ["a", "b"], "label": ["x"]}', "differ in length"),
        ("a.json", json.dumps([task("a", "x", "y")]), "task 1.*Multi-label"),
        ("a.yml", RASA + "nlu: []", "the key 'nlu' twice"),
        ("a.yml", "a: &a [x, x]\nb: [*a, *a]", "Aliases are not read"),
        ("a.yml", "[" * 100 + "]" * 100, "past the limit of 32 levels"),
        ("a.yml", "nlu:\n- intent: a\n  examples: |\n    - one\n    two\n", "intent a.*'two' does not start"),
        ("a.yml", "nlu:\n- intent: a\n examples: x", "not valid YAML.*line 3"),
        ("a.yml", "- !!python/object/apply:str [a]", "not valid YAML"),
        ("nlu.md", "## intent:greet\n- hi\n", "markup that is not read"),
    ],
    ids=lambda value: value[:25],
)
def test_a_document_that_would_be_misread_names_the_cause(tmp_path, name, content, message):
    with pytest.raises(ValueError, match=message):
        read(save(tmp_path, name, content))
