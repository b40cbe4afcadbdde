"""The manual's code runs, on the real default encoder, and its reference and links are whole."""

import re
import runpy
import shlex

import pytest

from tests import tiny

DOCS = tiny.ROOT / "docs"
REFERENCE = runpy.run_path(str(DOCS / "reference.py"))


def test_the_tutorials_take_a_csv_to_the_hub_and_through_a_week_of_traffic(
    hub_with_minilm, tmp_path, monkeypatch, selfood
):
    (tmp_path / "examples").symlink_to(tiny.ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for page in ("tutorial.md", "updating.md"):
        for kind, code in re.findall(r"```(python|console)\n(.*?)```", (DOCS / page).read_text(), re.S):
            for line in code.splitlines() if kind == "console" else ():
                selfood(*shlex.split(line)[1:])
            if kind == "python":
                exec(code, names)
    assert names["figures"]["ood"]["unlabelled"]["auroc"] > 0.95
    assert b"gift" in hub_with_minilm["alice/desk"].files()["README.md"]


def test_the_reference_is_that_of_the_docstrings():
    assert (DOCS / "api.md").read_text(encoding="utf-8") == REFERENCE["page"]()


@pytest.mark.parametrize("name", REFERENCE["NAMES"].split())
def test_a_public_docstring_gives_every_argument(name):
    item = REFERENCE["find"](name)
    given = {key for keys, _ in REFERENCE["entries"](item) for key in keys.split(", ")}
    assert item.__doc__ and {found.name for found in REFERENCE["parameters"](item)} <= given


def test_every_link_between_pages_leads_to_a_file_and_a_heading():
    for page in [*tiny.ROOT.glob("*.md"), *DOCS.glob("*.md")]:
        prose = re.sub(r"`[^`\n]*`", "", page.read_text(encoding="utf-8"))
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], (
                    page.name,
                    anchor,
                )
