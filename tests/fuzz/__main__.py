"""`make fuzz`: builds a copy of the kernels with AddressSanitizer, and runs atheris on each target.

An input that fails is saved under tests/fuzz/found, where `make test` replays it from then on.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

TARGETS = ("decoders", "handlers", "logins", "native", "batches", "segments", "fetched", "pushed")
# The handlers use no pointers. They run from source, and far faster without the sanitizer.
SANITIZED = ("decoders", "batches", "segments", "fetched", "pushed")
ROOT = Path(__file__).parents[2]
WORK = ROOT / ".cache/fuzz"
TREE = WORK / "tree"
# Where `make fuzz` installs it.
ATHERIS = WORK / "atheris"
SANITIZE = "-fsanitize=address,fuzzer-no-link"


def build() -> None:
    for folder in ("wire", "broker", "client"):
        shutil.rmtree(TREE / folder, ignore_errors=True)
        skipped = shutil.ignore_patterns("*.so", "__pycache__")
        shutil.copytree(ROOT / folder, TREE / folder, ignore=skipped)
    shutil.copy2(ROOT / "setup.py", TREE)
    compiler = {"CC": "clang", "LDSHARED": "clang -shared", "CFLAGS": f"{SANITIZE} -O0 -g -w"}
    command = [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"]
    print("building the kernels with AddressSanitizer", flush=True)
    run = subprocess.run(command, cwd=TREE, env=os.environ | compiler, capture_output=True)
    if run.returncode:
        sys.exit(f"{run.stderr.decode(errors='replace')}error: the build failed")


def fuzz(target: str, seconds: int) -> bool:
    corpus, found = WORK / "corpus" / target, ROOT / "tests/fuzz/found" / target
    for folder in (corpus, found):
        folder.mkdir(parents=True, exist_ok=True)
    sanitized = {
        "PYTHONPATH": os.pathsep.join(
            map(str, (TREE / "wire", TREE / "broker", TREE / "client", ATHERIS))
        ),
        "LD_PRELOAD": str(ATHERIS / "asan_with_fuzzer.so"),
        # Python's own allocator would hide the ends of small objects, and it frees little at exit.
        "PYTHONMALLOC": "malloc",
        "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=2",
    }
    environment = os.environ | (sanitized if target in SANITIZED else {"PYTHONPATH": str(ATHERIS)})
    flags = [f"-max_total_time={seconds}", "-timeout=60", f"-artifact_prefix={found}/"]
    flags.append("-report_slow_units=60")
    command = [sys.executable, "-m", "tests.fuzz.one_target", target, str(corpus), *flags]
    log = WORK / f"{target}.log"
    with log.open("wb") as output:
        run = subprocess.run(command, cwd=ROOT, env=environment, stdout=output, stderr=output)
    text = log.read_text(errors="replace")
    if run.returncode == 0 and (done := re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", text)):
        print(f"{target}: {done[1]} inputs reached {done[2]} edges, and none failed")
        return True
    lines = [line for line in text.splitlines() if not re.match(r"INFO:|#\d+\t", line)]
    print(*lines[-80:], f"{target}: failed; the whole log is {log}", sep="\n")
    return False


def main() -> int | str:
    parser = argparse.ArgumentParser(prog="make fuzz ARGS=", description=__doc__)
    parser.add_argument("--seconds", type=int, default=60, help="for each target (default: 60)")
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=TARGETS)
    options = parser.parse_args()
    if options.seconds < 1:
        parser.error("--seconds must be at least 1")
    if not shutil.which("clang"):
        return "error: fuzzing needs clang"
    if not ATHERIS.exists():
        return "error: atheris is not installed; run make fuzz"
    if set(options.targets) & set(SANITIZED):
        build()
    failures = sum(not fuzz(target, options.seconds) for target in options.targets)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
