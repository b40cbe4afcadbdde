"""`selfood compare`."""

import sys
from argparse import Namespace

from .parser import DATA, DETECTOR, Parser, _add_device

WORSE = 3


def add_arguments(command: Parser) -> None:
    add = command.add_argument
    add("old", help=f"the version in use: {DETECTOR}")
    add("new", help="the version that may replace it")
    add("data", help=f"labelled rows that neither version learnt from: {DATA}")
    add("--ood", nargs="+", action="extend", default=[], metavar="[NAME=]DATA", help="OOD sets")
    for version in ("old", "new"):
        add(f"--{version}-revision", metavar="REVISION", help=f"a branch, tag or commit of a Hub detector as {version}")
    _add_device(command)


def run(args: Namespace) -> None:
    from ..data.examples import read_examples
    from ..data.options import DataOptions
    from ..detector import OODDetector
    from ..evaluation.versions import compare_versions, worse_parts
    from ..report.versions import comparison_text
    from .evaluate import named_sources

    sources = named_sources(args.ood)
    old = OODDetector.from_pretrained(args.old, revision=args.old_revision, device=args.device)
    new = OODDetector.from_pretrained(args.new, revision=args.new_revision, device=args.device)
    options = DataOptions.of(args).remembering(new.info.get("columns", {}))
    test = read_examples(args.data, options, "test")
    ood = {name: read_examples(source, options, "test", labelled=False) for name, source in sources.items()}
    parts = compare_versions(old, new, test, ood, options)
    worse = worse_parts(parts)
    encoding = sys.stdout.encoding or "utf-8"  # a console that cannot show an example must still get the verdict
    print(comparison_text(parts, worse).encode(encoding, "backslashreplace").decode(encoding), flush=True)
    if worse:
        raise SystemExit(WORSE)
