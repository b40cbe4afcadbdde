import openpyxl
import pytest
from openpyxl.styles import Font

from hf_selfood.data.examples import read_examples, read_training
from hf_selfood.data.labels import indices
from hf_selfood.data.options import DataOptions
from hf_selfood.data.reader import read_table
from tests.data.files import BAKERY, PAIRS, lines, read, save, texts


@pytest.mark.parametrize(
    ("name", "template", "text", "label"),
    [
        ("a.csv", "{text},{label}", "1", "2"),
        ("a.tsv", "{label}\t{text}", "2", "1"),
        ("a.csv", "{row};{text};{label}", "2", "3"),
        ("a.txt", "{text};{label}", "1", "2"),
        ("a.txt", "{text}\t{label}", "1", "2"),
        ("a.txt", "{text}, {label}", "1", "2"),
        ("a.jsonl", '["{text}", "{label}"]', "1", "2"),
    ],
)
def test_a_table_with_no_header_keeps_its_first_row(tmp_path, name, template, text, label):
    path = save(tmp_path, name, lines(template))
    assert read(path) == read(path, text_column=text, label_column=int(label)) == BAKERY
    columns = read_training(path, DataOptions()).columns
    assert columns == {"text_column": text, "label_column": label}
    assert texts(path) == texts(path, columns) == BAKERY[0]


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("id,via,words\n1,email,my card\n2,text,cook rice\n3,phone,a fee\n", {"text_column": "words"}, 3),
        ("via,words\nemail,my card\ntext,thanks\nphone,a fee\n", {"text_column": "words"}, 3),
        ("where is my card,question\nthis is bad,complaint\nnice,praise\n", {"text_column": "1"}, 3),
        ("hello,question\nthis is bad,complaint\nvery nice,praise\n", {"text_column": "1"}, 3),
        ("hi, where is my card\nhi, my pin is lost\nok, thanks a lot\nwell, not then\n", {"format": "txt"}, 4),
        (",Frage,\n1,my card,x\n2,a fee,x\n", {"text_column": "Frage"}, 2),
        ("hello\nwhere is my card\n", {"text_column": "1"}, 2),
        ("Betreff\nwhere is my card\n", {"text_column": "Betreff"}, 1),
    ],
)
def test_a_row_that_could_be_a_header_or_data_is_asked_about(tmp_path, content, options, expected):
    path = save(tmp_path, "a.csv", content)
    with pytest.raises(ValueError, match="--text-column"):
        texts(path)
    assert len(texts(path, **options)) == expected


def test_names_in_a_later_row_are_data_and_a_repeated_header_is_not(tmp_path):
    path = save(tmp_path, "a.csv", "message,via,kind\nmy card,email,fee\nwhen is yoga,text,class\na hotel,email,trip\n")
    assert texts(path) == ["my card", "when is yoga", "a hotel"]
    assert read(save(tmp_path, "b.csv", "\ufefftext,label\na,x\n\ufefftext,label\nb,y\n")) == (["a", "b"], ["x", "y"])


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("text,order", "{text},{label}"),
        ("text,2024", "{text},{row}"),
        ("Date of first contact,Description", "May {row},{text}"),
        (",Description,", "{row},{text},{label}"),
        ("Review,May\nNr,message,Kunde", "{row},{text},{label}"),
    ],
)
def test_an_odd_header_above_texts_is_still_the_header(tmp_path, header, template):
    assert texts(save(tmp_path, "a.csv", f"{header}\n{lines(template)}")) == BAKERY[0]


def test_column_numbers_skip_a_known_header_and_warn_of_an_unknown_one(tmp_path, caplog):
    for header in ("text,label\n", "0,1\n"):
        options = (
            {"text_column": "1", "label_column": "2"} if "text" in header else {"text_column": 0, "label_column": 1}
        )
        assert read(save(tmp_path, "a.csv", header + lines("{text},{label}")), **options) == BAKERY
    read(save(tmp_path, "b.csv", "Frage,Klasse\n" + lines("{text},{label}")), text_column="1", label_column="2")
    assert "no other has its label 'Klasse'" in caplog.text


def test_commas_in_lines_of_prose_cut_no_text(tmp_path):
    prose = ["hi, where is my card", "hi, my pin is lost", "hi, close my account", "hi, thanks a lot", "no comma"]
    assert texts(save(tmp_path, "a.txt", "\n".join(prose))) == prose
    named = ["question, where is my card", "hello, my pin is lost"]
    assert texts(save(tmp_path, "b.txt", "\n".join(named))) == named
    with pytest.raises(ValueError, match="line 5.*--format txt"):
        texts(save(tmp_path, "a.csv", "\n".join(prose)), text_column="1")


def test_two_stray_quotes_join_no_rows_of_a_tsv(tmp_path):
    assert texts(save(tmp_path, "a.tsv", 'text\tlabel\n"a\tx\nb\ty\n12"\tx\n')) == ['"a', "b", '12"']


@pytest.mark.parametrize(
    ("remembered", "content", "expected"),
    [
        ("subject", "Subject,description,text\na,b,c\n", ["a"]),
        ("subject", "id,text\n1,c\n", ["c"]),
        ("subject", "description\nb\n", ["b"]),
        ("subject", "subject\nb\n", ["b"]),
        ("subject", "id,description\n1,b\n", "fitted on the column 'subject'.*--text-column"),
        ("text", "id,message\n1,b\n", ["b"]),
        ("2", "greet,hello\norder,cake\n", ["hello", "cake"]),
        ("2", "hello\ncake\n", ["hello", "cake"]),
        ("2", "text,label\nhello,greet\n", ["hello"]),
        ("1", "7,where is my card\n8,cook some rice\n", "fitted on column 1.*--text-column"),
    ],
)
def test_a_remembered_column_is_read_and_no_other_takes_its_place_in_silence(tmp_path, remembered, content, expected):
    path, columns = save(tmp_path, "a.csv", content), {"text_column": remembered}
    if isinstance(expected, str):
        with pytest.raises(ValueError, match=expected):
            texts(path, columns)
    else:
        assert texts(path, columns) == expected


def test_a_flag_wins_over_what_is_remembered(tmp_path):
    path = save(tmp_path, "a.csv", "Subject,body,team,label\na,b,x,y\n")
    columns = read_examples(path, DataOptions(text_column="subject", label_column="team"), "train").columns
    assert columns == {"text_column": "Subject", "label_column": "team"}
    examples = read_examples(path, DataOptions(text_column="body").remembering(columns), "test")
    assert (examples.texts, examples.labels) == (["b"], ["x"])
    assert texts(save(tmp_path, "a.txt", "one\ntwo\n"), columns) == ["one", "two"]


def test_a_legend_is_not_read_for_the_data_and_formatting_makes_no_columns(tmp_path):
    book = openpyxl.Workbook()
    for row in [("Frage", "Klasse"), *PAIRS]:
        book.active.append(row)
    book.active["XFD1"].font = Font(bold=True)
    legend = book.create_sheet("Legend")
    legend.append(["Category", "Description"])
    legend.append(["hours", "when we are open"])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match=r"\(Sheet, Legend\).*--sheet"):
        read(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx", DataOptions(sheet="Sheet")).columns == ["Frage", "Klasse"]
    assert read(tmp_path / "a.xlsx", text_column="Frage", label_column="Klasse", sheet="Sheet") == BAKERY


def test_numbers_as_labels_match_by_value_but_a_thousand_is_not_one(tmp_path):
    assert read(save(tmp_path, "a.csv", 'text,label\na,1\nb,"1,000"\nc,1.000\n'))[1] == ["1", "1,000", "1.000"]
    known = read_training(save(tmp_path, "b.csv", "text,label\na,1.0\nb,1.5\nc,2.0\nd,2\n"), DataOptions()).label_names
    labels = read(save(tmp_path, "c.csv", "text,label\na,2.0\nb,1.0\n"))[1]
    assert len(known) == 3 and indices(labels, known, "c.csv", DataOptions()) == [2, 0]
