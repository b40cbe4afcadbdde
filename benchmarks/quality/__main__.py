"""Run the missing quality cells, then write the tables of docs/quality.md."""

from benchmarks.common import parser, run_cells

from .grid import cells
from .tables import write_tables

args = parser(__doc__).parse_args()
if args.data:
    run_cells(cells(args.data), args.only)
write_tables()
