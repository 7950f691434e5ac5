"""The entry point. A broker skips the command-line framework, to start fast and stay small."""

import sys


def main() -> None:
    match sys.argv[1:]:
        case ["broker", "--config", path]:
            pass
        case ["broker", option] if option.startswith("--config="):
            path = option.removeprefix("--config=")
        case _:
            from streamcluster_cli.commands import app

            app(prog_name="streamcluster")
            return
    from streamcluster_cli.broker import serve

    sys.exit(serve(path))
