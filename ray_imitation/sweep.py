"""`python -m ray_imitation.sweep` is `ray-imitation sweep`."""

import sys

from ray_imitation.cli import main

if __name__ == "__main__":
    main(["sweep", *sys.argv[1:]])
