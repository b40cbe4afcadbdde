import gzip

import pytest

from hf_selfood.data import json_files, text_files
from tests.data.files import BAKERY, lines, read, save, texts

ENGLISH = "text,label\n" + lines("{text},{label}") * 20


@pytest.mark.parametrize(
    "text",
    [
        "it’s £5",
        "a film by Almodóvar",
        "£5 or €6",
        "naïve",
        "très chère",
        "Größe ändern",
        "¿dónde está?",
        "não",
        "perché più",
        "på Ærø",
        "5°C",
    ],
)
def test_a_windows_1252_export_needs_no_flag(tmp_path, text):
    for above in ("text,label\n", ENGLISH):
        assert texts(save(tmp_path, "a.csv", f"{above}{text},x\n".encode("cp1252")))[-1] == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Где моя карта", "cp1251"),
        ("我的卡在哪里", "gbk"),
        ("บัตรของฉันอยู่ที่ไหน", "cp874"),
        ("איפה הכרטיס שלי", "cp1255"),
        ("カードはどこ", "cp932"),
        ("Pilav nasıl pişirilir", "cp1254"),
        ("Proszę o pomoc bo zgubiłem kartę", "cp1250"),
        ("Děkuji a potřebuji změnit heslo", "cp1250"),
    ],
)
def test_one_row_of_another_code_page_is_never_garbled(tmp_path, text, encoding):
    path = save(tmp_path, "a.csv", f"{ENGLISH}{text},x\n".encode(encoding))
    with pytest.raises(ValueError, match="--encoding"):
        texts(path)
    assert texts(path, encoding=encoding)[-1] == text


def test_valid_utf_8_is_read_as_such_even_with_a_control_character(tmp_path):
    assert texts(save(tmp_path, "a.csv", "text\nthe workers\x92 fund\n")) == ["the workers\x92 fund"]


@pytest.mark.parametrize("bad", [b"caf\xe9", b"it\xe2\x80"])
def test_a_bad_byte_in_utf_8_is_reported_with_its_line(tmp_path, bad):
    good = "it’s £5".encode()
    for name, content, line in [
        ("a.csv", b"text\n%b\n%b\n" % (good, bad), 3),
        ("a.csv", b"text\n%b\n%b\n" % (bad, good), 2),
        ("a.json", b'[\n"%b",\n"%b"]' % (good, bad), 3),
    ]:
        with pytest.raises(ValueError, match=f"line {line} is not utf-8"):
            texts(save(tmp_path, name, content))


def test_fasttext_lines_lose_their_labels_wherever_those_stand(tmp_path):
    for name, template in [
        ("a.txt", "__label__{label} {text}"),
        ("a.csv", "__label__{label} , {text}"),
        ("a.train", "{text} __label__{label}"),
        ("a.tsv", "__label__{label}\t{text}"),
    ]:
        path = save(tmp_path, name, lines(template))
        assert read(path) == BAKERY and texts(path) == BAKERY[0]
    with pytest.raises(ValueError, match="line 1.*Multi-label"):
        read(save(tmp_path, "a.txt", "__label__a __label__b both\n"))


@pytest.mark.parametrize("name", ["a.csv.gz", "a.txt.gz", "a.jsonl.gz", "a.json.gz", "a.yml.gz"])
def test_a_line_or_a_whole_file_past_its_limit_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(text_files, "MAX_LINE_CHARACTERS", 1000)
    monkeypatch.setattr(json_files, "MAX_WHOLE_FILE_BYTES", 1000)
    monkeypatch.setattr(json_files, "MAX_YAML_BYTES", 1000)
    with pytest.raises(ValueError, match="past the limit of 1,000"):
        texts(save(tmp_path, name, gzip.compress(b"a" * 5000)))
