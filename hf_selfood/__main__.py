"""`python -m hf_selfood`, which is also how `torchrun` starts the command."""

from .cli.main import main

raise SystemExit(main())
