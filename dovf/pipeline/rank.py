"""The program of each rank of a job that `Job.launch` handed to a child."""

import logging
import pickle
import sys
from pathlib import Path

if __name__ == "__main__":
    logging.getLogger("dovf").addHandler(logging.StreamHandler())
    logging.getLogger("dovf").setLevel(logging.INFO)
    # The parent wrote this file a moment ago, in a folder that only its user can open.
    job = pickle.loads(Path(sys.argv[1]).read_bytes())
    job.run(job.module())
