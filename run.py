"""Train and score: python run.py method=sug backbone=dgcnn source=modelnet"""

import sys

from pointdg.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
