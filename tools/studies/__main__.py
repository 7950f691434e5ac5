"""`python -m tools.studies`. Needs Linux."""

import argparse
import signal
import sys
import tempfile
from pathlib import Path

from streamcluster_broker.process.lifetime import raise_open_file_limit
from tools.compare.errors import CompareError
from tools.scale.report import ScaleError
from tools.studies import cold, disk, growth, writeback
from tools.studies.errors import StudyError

STUDIES = {
    "writeback": writeback.study,
    "cold": cold.study,
    "partitions": growth.study_partitions,
    "connections": growth.study_connections,
    "disk": disk.study,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m tools.studies",
        description="Study one local broker, and print Markdown tables.",
    )
    add = parser.add_argument
    add("--parts", nargs="+", choices=STUDIES, default=STUDIES, help="by default all")
    add("--length", type=float, default=1, help="multiplies each run's time and data (default: 1)")
    add("--folder", type=Path, help="where the data goes, if not the temporary folder")
    options = parser.parse_args()
    if not 0.05 <= options.length <= 100:
        parser.error("--length must be from 0.05 to 100")
    if options.folder and not options.folder.is_dir():
        parser.error(f"--folder: {options.folder} is not a folder")
    return options


def main() -> int | str:
    options = parse_arguments()
    if sys.platform != "linux":
        return "error: the studies need Linux"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    raise_open_file_limit()
    try:
        with tempfile.TemporaryDirectory(prefix="streamcluster-", dir=options.folder) as folder:
            for part in options.parts:
                STUDIES[part](Path(folder).resolve(), options.length)
    except (StudyError, CompareError, ScaleError, OSError) as error:
        return f"error: {error}"
    except KeyboardInterrupt:
        return "error: interrupted"
    return 0


if __name__ == "__main__":
    sys.exit(main())
