"""Runs many seeds, or replays one: python -m tests.simulation --help"""

import argparse
import os
import sys

from tests.simulation.planted import BUGS, COMPACTION_BUGS, TRANSACTION_BUGS, plant

parser = argparse.ArgumentParser(prog="python -m tests.simulation")
parser.add_argument("--seeds", type=int, default=10_000, help="how many to run")
parser.add_argument("--first", type=int, default=0, help="the seed to begin with")
parser.add_argument("--jobs", type=int, default=os.cpu_count())
parser.add_argument("--replay", type=int, metavar="SEED", help="run one, and show all that it does")
parser.add_argument("--plant", choices=BUGS, help="plant a bug, and stop at the seed that finds it")
options = parser.parse_args()
if options.plant:
    plant(options.plant)

from tests.simulation import campaign  # noqa: E402
from tests.simulation.random_run import has_compaction, has_transactions  # noqa: E402

seeds = range(options.first, options.first + options.seeds)
if options.replay is not None:
    campaign.replay(options.replay)
elif options.plant in TRANSACTION_BUGS:
    sys.exit(campaign.run_to_first_failure(filter(has_transactions, seeds)))
elif options.plant in COMPACTION_BUGS:
    sys.exit(campaign.run_to_first_failure(filter(has_compaction, seeds)))
elif options.plant:
    sys.exit(campaign.run_to_first_failure(seeds))
else:
    sys.exit(campaign.run_many(seeds, options.jobs))
