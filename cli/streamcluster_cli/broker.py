"""`streamcluster broker`."""

import sys
from pathlib import Path

from streamcluster_broker.config.file import load_settings
from streamcluster_broker.errors import StartupError

ERROR_PREFIX = "streamcluster broker: "


def serve(settings_file: str | Path) -> int:
    """Run a broker until it is stopped. Returns the exit code."""
    try:
        settings = load_settings(settings_file)
        from streamcluster_broker.server import run

        return run(settings)
    except StartupError as error:
        print(ERROR_PREFIX + " ".join(str(error).splitlines()), file=sys.stderr)
        return 1
