"""`python -m fetchonce`."""

import sys

from fetchonce.cli.main import main

sys.exit(main())
