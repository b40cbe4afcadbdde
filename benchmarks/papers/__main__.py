"""Run the missing cells of the chosen presets, then write the tables and figures of docs/paper-tables.md."""

from benchmarks.common import parser, run_cells

from . import essay, protocol, toy
from .figures import draw_figures
from .tables import write_tables

arguments = parser(__doc__)
arguments.add_argument(
    "--preset", nargs="+", choices=[*protocol.PRESETS, "essay"], default=["bert", "roberta", "essay"]
)
args = arguments.parse_args()
if args.data:
    run_cells({"papers/toy": toy.run_cell}, args.only)
    for preset in args.preset:
        run_cells(essay.cells(args.data) if preset == "essay" else protocol.cells(args.data, preset), args.only)
write_tables(draw_figures())
