import gzip
import io
import json
import lzma
import random
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy
import openpyxl
import pandas
import pytest
from datasets import ClassLabel, Dataset, DatasetDict

from hf_selfood.data import examples as examples_module
from hf_selfood.data.examples import read_training, read_validation, table_texts
from hf_selfood.data.labels import indices
from hf_selfood.data.options import DataOptions
from hf_selfood.data.reader import input_files, read_table
from hf_selfood.data.table import CHUNK_CHARACTERS, CHUNK_ROWS, in_text_chunks
from tests.data.files import read, save, texts, write_csv

TEXTS = ["NA", "null", "007", 'I paid £5, "twice"; it’s €6', "two\nlines", "très chère", "text"]
LABELS = ["NA", "b", "NA", "b", "question", "b", "question"]
ROWS = [{"text": text, "label": label} for text, label in zip(TEXTS, LABELS, strict=True)]


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_csv_as_people_save_it_reads_like_a_clean_one(tmp_path, delimiter, encoding):
    path, rng = tmp_path / "Data.CSV", random.Random(delimiter + encoding)
    for _ in range(12):
        end = rng.choice(["\n", "\r\n"])
        write_csv(path, ROWS, delimiter=delimiter, lineterminator=end)
        body = path.read_bytes().decode().split(end, 1)[1]
        title = rng.choice(
            ["", end, f"Tickets, March{end}{end}", f"Export{delimiter}{end}", f"Date{delimiter}May{end}"]
        )
        header = delimiter.join(rng.choice([("Text", " label "), ("UTTERANCE", "Intent"), ('"text"', '"label"')]))
        empty = rng.choice(["", end, f"{delimiter}{end}", f"  {end}"])
        path.write_bytes(f"{title}{header}{end}{empty}{body}{empty}".encode(encoding))
        assert read(path) == (TEXTS, LABELS)


def test_every_format_and_container_gives_the_same_rows(tmp_path):
    frame, lines = pandas.DataFrame(ROWS), "\n\n".join(map(json.dumps, ROWS))
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    frame.to_csv(tmp_path / "a.csv.bz2", index=False)
    with zipfile.ZipFile(tmp_path / "a.csv.zip", "w") as archive:
        archive.writestr("a.csv", frame.to_csv(index=False))
    DatasetDict(train=Dataset.from_list(ROWS)).save_to_disk(tmp_path / "disk")
    sources = [
        *(tmp_path / name for name in ("a.parquet", "a.xlsx", "a.csv.bz2", "a.csv.zip", "disk")),
        save(tmp_path, "a.jsonl.gz", gzip.compress(lines.encode())),
        save(tmp_path, "b.json.xz", lzma.compress(lines.encode())),
        save(tmp_path, "a.json", json.dumps(ROWS, indent=1)),
        save(tmp_path, "array.jsonl", json.dumps(ROWS)),
        write_csv(tmp_path / "spaced.csv", [row | {"text": f" {row['text']} ".replace(" ", "\xa0")} for row in ROWS]),
        save(tmp_path, "b.json", json.dumps({"version": 1, "data": ROWS})),
        save(tmp_path, "c.json", json.dumps({"text": TEXTS, "label": LABELS})),
        save(tmp_path, "excel.txt", frame.to_csv(sep="\t", index=False).encode("utf-16")),
        *(frame, ROWS, Dataset.from_list(ROWS), Dataset.from_list(ROWS).to_iterable_dataset()),
    ]
    for source in sources:
        assert read(source) == (TEXTS, LABELS), source


def test_an_accent_far_into_the_file_still_sets_the_encoding(tmp_path):
    path = save(tmp_path, "a.csv", ("text,label\n" + "plain words here,a\n" * 99_999 + "café,b\n").encode("cp1252"))
    assert read(path)[0][-1] == "café"


def test_plain_lines_one_column_and_unquoted_tsv_keep_their_punctuation(tmp_path, monkeypatch):
    assert texts(save(tmp_path, "a.txt", 'a, b\r\n\r\n"c"; d')) == ["a, b", "", '"c"; d']
    assert texts(save(tmp_path, "a.csv", 'text\na, b\n"c, ""d"""\n\ne; f\n')) == ["a, b", 'c, "d"', "e; f"]
    assert texts(save(tmp_path, "a.tsv", 'sentence\tlabel\n"a" b\t1\n"c\t0\n')) == ['"a" b', '"c']
    for piped in ["id;Text\n1;a b\n", '{"text": "a b"}\n', "a b\n"]:
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(piped.encode())))
        assert texts("-") == ["a b"]


def test_labels_may_be_numbers_or_class_labels(tmp_path):
    assert read(pandas.DataFrame({"text": list("abc"), "label": [10, None, -1]}))[1] == ["10", None, "-1"]
    examples = read_training(save(tmp_path, "a.csv", "text,label\na,10.0\nb,2.0\nc,2\n"), DataOptions())
    assert examples.label_names == ["2", "10"]
    data = Dataset.from_dict({"text": list("abc"), "label": [1, 0, -1]}).cast_column(
        "label", ClassLabel(names=["z", "y"])
    )
    data.to_parquet(tmp_path / "a.parquet")
    assert read(data)[1] == read(tmp_path / "a.parquet")[1] == ["y", "z", "-1"]


def test_a_folder_and_a_hub_data_set_have_splits(tmp_path, hub):
    files = {"train.csv": "text,label\na,x\nb,y\n", "dev.csv": "text,label\nc,x\n", "test.csv": "text,label\nd,y\n"}
    for name, content in files.items():
        save(tmp_path, name, content)
    hub.add("alice/tickets", {name: content.encode() for name, content in files.items()}, kind="dataset")
    for source in (tmp_path, "alice/tickets"):
        assert read(source)[0] == ["a", "b"] and read(source, "test")[0] == read(f"{source}#test")[0] == ["d"]
        assert read_validation(source, DataOptions()).texts == ["c"]
    assert read_validation(tmp_path / "train.csv", DataOptions()) is None


def test_unusable_training_rows_are_skipped_and_counted(tmp_path, caplog):
    path = save(tmp_path, "a.csv", "text,label\na,x\n  ,x\nb,\nc\nd,y\n")
    assert read_training(path, DataOptions()).texts == ["a", "d"]
    assert "Skipped 3 of 5 training rows: 1 with blank text, 2 with no label" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message", "options", "settled"),
    [
        ("a.csv", "foo,label\na,x\n", "no obvious text column.*--text-column", {"text_column": "FOO"}, (["a"], ["x"])),
        (
            "a.csv",
            "body,query,label\na,b,x\n",
            "could each be.*--text-column",
            {"text_column": "query"},
            (["b"], ["x"]),
        ),
        (
            "a.csv",
            "text,team\na,x\n",
            "no obvious label column.*--label-column",
            {"label_column": "team"},
            (["a"], ["x"]),
        ),
        (
            "a.csv",
            "text,label\na,Fee\nb,fee \nc,Fee\n",
            "--similar-labels",
            {"similar_labels": "merge"},
            (list("abc"), ["Fee"] * 3),
        ),
        (
            "a.csv",
            "text,label\nГде моя карта,x".encode("cp1251"),
            "--encoding",
            {"encoding": "cp1251"},
            (["Где моя карта"], ["x"]),
        ),
    ],
)
def test_an_ambiguous_file_names_the_flag_that_settles_it(tmp_path, name, content, message, options, settled):
    with pytest.raises(ValueError, match=message):
        read(save(tmp_path, name, content))
    assert read(tmp_path / name, **options) == settled


def test_several_sheets_and_unseen_labels_name_their_flags(tmp_path):
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("May")):
        sheet.append(["text", "label"])
        sheet.append([sheet.title, 7])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match="--sheet"):
        read(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx", sheet="May") == (["May"], ["7"])
    for labels, flag, option, found in [
        (["a", "c"], "--unseen-labels ood", "ood", None),
        (["a", "B"], "--similar-labels", "error", 1),
    ]:
        with pytest.raises(ValueError, match=flag):
            indices(labels, ["a", "b"], "data", DataOptions())
        assert indices(labels, ["a", "b"], "data", DataOptions(unseen_labels=option, similar_labels="merge")) == [
            0,
            found,
        ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "text,label\n", "no rows"),
        ("a.csv", "text,label\na,x\nb, and c,y\n", "line 3: 3 cells"),
        ("a.csv", 'text,label\na,x\n"b,y\nc,x\n', "line 3: a double quote"),
        ("a.jsonl", '{"text": "a", "label": 1}\n{"text"\n', "line 2 is not valid JSON"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.jsonl", '{"text": ["a"], "label": 1}', "line 1: the text is not a string"),
        ("a.jsonl", '{"text": "a", "label": [1, 2]}', "Multi-label"),
        ("a.csv", "text,label\n" + "".join(f"a,{row}.5\n" for row in range(30)), "Regression"),
        ("a.csv", "text,label\n" + "".join(f"a,{row}\n" for row in range(10_001)), "limit is 10,000"),
        ("a.csv.gz", gzip.compress(b"text,label\na,x\n" * 99)[:-12], "cannot be read"),
        ("a.xlsx", "text,label", "cannot be read"),
        ("a.xls", "text,label", "Save it as"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_names_its_cause(tmp_path, name, content, message):
    with pytest.raises((ValueError, TypeError), match=message):
        read(save(tmp_path, name, content))


def test_a_text_past_the_limit_and_a_missing_file_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(examples_module, "MAX_TEXT_CHARACTERS", 5)
    with pytest.raises(ValueError, match="row 1: the text is past the limit"):
        read([{"text": "short", "label": 1}, {"text": "too long", "label": 1}])
    with pytest.raises(FileNotFoundError, match="no such file"):
        read("tickets.csv")


def test_texts_and_pairs_in_python_need_no_labels():
    plain, pairs = ["a b", "c"], [("a", "b"), ("c", "d")]
    for source in (plain, iter(plain), tuple(plain), pandas.Series(plain, index=[7, 3]), numpy.array(plain)):
        assert texts(source, text_column="meant for another file") == plain
    assert texts(pandas.Series(["a", None])) == ["a", ""]
    assert texts(pairs) == texts(pair for pair in pairs) == pairs
    assert read(pairs) == (["a", "c"], ["b", "d"])


def test_input_files_are_all_that_a_source_could_read(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    train, test, extra = (save(tmp_path, f"splits/{name}.csv", "text\na\n") for name in ("train", "test", "extra"))
    nested = [save(tmp_path, f"labels/{label}/1.txt", "a") for label in "ab"]
    assert input_files("~/splits/train.csv") == input_files(f"{train}#dev") == [train]
    assert set(input_files(tmp_path / "splits")) == {train, test}
    assert set(input_files("~/splits#extra")) == {train, test, extra}
    assert input_files(tmp_path / "labels") == nested
    assert input_files("-") == input_files("alice/tickets") == []


def test_the_log_tells_the_columns_and_the_count_once_the_rows_are_read(tmp_path, caplog):
    caplog.set_level("INFO", "hf_selfood.data")
    path = save(tmp_path, "a.csv", "id,Message\n1,a\n2,b\n")
    rows = table_texts(read_table(path, DataOptions()), DataOptions())
    assert next(rows)[2] == "a" and not caplog.messages
    assert len(list(rows)) == 1 and texts(["in Python"])
    assert caplog.messages == [f"Read 2 rows of {path}: text from column 'Message'."]


def test_chunks_are_bounded_by_rows_and_by_characters():
    assert [len(chunk) for chunk in in_text_chunks(["a"] * (CHUNK_ROWS + 1), len)] == [CHUNK_ROWS, 1]
    assert [len(chunk) for chunk in in_text_chunks(["a" * (CHUNK_CHARACTERS // 2)] * 5, len)] == [2, 2, 1]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl", "a.parquet"])
def test_long_documents_are_held_a_few_at_a_time(tmp_path, name):
    frame = pandas.DataFrame({"id": range(300), "text": [f"{row} " + "long words " * 10_000 for row in range(300)]})
    if name == "a.parquet":
        frame.to_parquet(tmp_path / name)
    elif name == "a.jsonl":
        frame.to_json(tmp_path / name, orient="records", lines=True)
    else:
        frame.to_csv(tmp_path / name, index=False, sep="," if name == "a.csv" else "\t")
    tracemalloc.start()
    count = sum(1 for _ in table_texts(read_table(tmp_path / name, DataOptions()), DataOptions()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 300 and peak < 16_000_000  # half of the texts' size


def test_reading_imports_neither_torch_nor_a_parser_that_is_not_needed():
    heavy = {"torch", "transformers", "datasets", "pyarrow", "openpyxl", "yaml"}
    code = f"import sys, hf_selfood.data.examples; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[2])
