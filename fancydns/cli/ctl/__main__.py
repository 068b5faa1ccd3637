import sys

from fancydns.cli.ctl import main

sys.exit(main())
