"""`python -m mvc_jax` is the `mvc` command."""

from mvc_jax.cli import main

raise SystemExit(main())
