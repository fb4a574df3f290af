import sys

from wt.cli import main

sys.exit(main())
