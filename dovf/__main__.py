import sys

from dovf.cli import main

if __name__ == "__main__":
    sys.exit(main())
