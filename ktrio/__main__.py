import sys

from ktrio._cli import main

sys.exit(main())
