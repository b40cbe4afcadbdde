import json
import shutil
import zipfile

import pytest

from hf_selfood.data import folders
from hf_selfood.data.examples import read_validation
from hf_selfood.data.options import DataOptions
from tests.data.files import BAKERY, INTENTS, PAIRS, lines, read, save, texts

CSV = "text,label\n" + lines("{text},{label}")
CLUTTER = {"README.txt": "About\nthis", ".DS_Store": "\0", "__MACOSX/._a.csv": "\0"}
FOLDER_PER_LABEL = {f"{label}/{row + 7}.txt": f"{text}\n" for row, (text, label) in enumerate(PAIRS)}
LAYOUTS = {
    "a folder for each label": FOLDER_PER_LABEL,
    "those in a split": {
        f"{split}/{name}": text for name, text in FOLDER_PER_LABEL.items() for split in ("train", "test")
    },
    "a file for each label": {f"{label}.txt": "\r\n\r\n".join(found) for label, found in INTENTS.items()},
    "one table": {"export/tickets.csv": CSV},
    "shards": {
        f"data/train-0000{part}-of-00002.csv": "text,label\n" + "".join(f"{text},{label}\n" for text in found)
        for part, (label, found) in enumerate(INTENTS.items())
    },
    "a Rasa project": {"domain.yml": "intents: &all [hours]\nagain: *all", "actions/run.py": ""}
    | {
        f"data/{label}.yml": f"nlu:\n- intent: {label}\n  examples: |\n" + "".join(f"    - {text}\n" for text in found)
        for label, found in INTENTS.items()
    },
    "a Dialogflow agent": {"agent.json": "{}"}
    | {f"intents/{label}.json": json.dumps({"name": label}) for label in INTENTS}
    | {
        f"intents/{label}_usersays_en.json": json.dumps([{"data": [{"text": t[:4]}, {"text": t[4:]}]} for t in found])
        for label, found in INTENTS.items()
    },
}


def folder_and_zip(tmp_path, files):
    for name, content in files.items():
        save(tmp_path / "source", name, content)
    return tmp_path / "source", shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "source")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_of_a_folder_or_a_zip_gives_the_same_rows(tmp_path, layout):
    for source in folder_and_zip(tmp_path, LAYOUTS[layout] | CLUTTER):
        assert read(source) == BAKERY
        assert read_validation(source, DataOptions()) is None


def test_several_tables_are_listed_and_one_can_be_chosen(tmp_path):
    for source in folder_and_zip(tmp_path, {"jan.csv": CSV, "feb.csv": "text\nlater\n"}):
        with pytest.raises(ValueError, match="'feb', 'jan': choose one"):
            read(source)
        assert read(f"{source}#jan") == BAKERY and texts(f"{source}#feb") == ["later"]


def test_a_label_may_be_called_train(tmp_path):
    for source in folder_and_zip(tmp_path, {"bus.txt": "a", "taxi.txt": "b", "train.txt": "c"}):
        assert read(source)[1] == ["bus", "taxi", "train"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"mail1.txt": "a\nb", "mail2.txt": "c"}, "may be documents.*--format txt"),
        ({"a/all.txt": "a\nb", "b/all.txt": "c\nd"}, "counts as one text"),
        ({"a/1.txt": "a", "a/2.txt": "b", "b/rows.csv": CSV}, "holds .*rows.csv"),
        ({"jan.txt": CSV, "feb.txt": CSV}, "seems to have labels or columns"),
        ({"train-0-of-2.csv": CSV, "train-1-of-2.csv": "body,label\na,x\n"}, "other columns"),
        ({"train.csv": CSV, "train.tsv": CSV}, "several files of one name"),
    ],
)
def test_a_folder_that_would_be_misread_names_the_cause(tmp_path, files, message):
    for source in folder_and_zip(tmp_path, files):
        with pytest.raises(ValueError, match=message):
            read(source)


def test_a_zip_of_too_many_members_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "MAX_ZIP_MEMBERS", 2)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in "abc":
            archive.writestr(f"{name}.txt", name)
    with pytest.raises(ValueError, match="limit of 2 members"):
        read(tmp_path / "a.zip")
