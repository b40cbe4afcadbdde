"""Rendering a report. Every value is escaped, apart from our own charts."""

from pathlib import Path
from typing import Any

import jinja2

from ..data.examples import Text, as_string
from ..hub.charts import COLOURS
from ..outputs import replacing

EXCERPT_CHARACTERS = 400


def excerpt(text: Text) -> str:
    whole = as_string(text).strip()
    return whole[:EXCERPT_CHARACTERS] + "…" * (len(whole) > EXCERPT_CHARACTERS) or "(blank)"


def write_page(path: Path, template: str, **values: Any) -> None:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"excerpt": excerpt, "percent": "{:.1%}".format}
    with replacing(path) as partial:
        page = environment.get_template(template).render(colours=COLOURS, **values)
        partial.write_text(page, encoding="utf-8", errors="replace")
