"""One fuzzer: `python -m tests.fuzz.one_target TARGET CORPUS [libFuzzer's flags]`."""

import importlib
import sys
from pathlib import Path

import atheris

from tests.fuzz.__main__ import SANITIZED
from tests.harness.uncompiled import pass_over_kernels


def main() -> None:
    name, corpus, *flags = sys.argv[1:]
    if name not in SANITIZED:
        pass_over_kernels()
    packages = ["streamcluster_wire", "streamcluster_broker", "streamcluster_client"]
    with atheris.instrument_imports(include=packages):
        target = importlib.import_module(f"tests.fuzz.{name}")
    from streamcluster_wire import batch, codec

    if name in SANITIZED:
        assert b"__asan_report" in Path(batch.__file__).read_bytes(), "the kernels are not checked"
    if name == "decoders":
        # These are generated, so no import brings them in.
        for request, version in target.REQUESTS:
            atheris.instrument_func(codec.decoder(request, version))
    for number, seed in enumerate(target.seeds()):
        Path(corpus, f"seed-{number}").write_bytes(seed)
    atheris.Setup([sys.argv[0], corpus, *flags], target.check)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
