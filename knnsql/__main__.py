"""Run the command line as ``python -m knnsql``."""

import sys

from knnsql.cli import main

sys.exit(main())
