"""Moves this process into a network and a mount namespace of its own.

Every interface, firewall rule and mount is made in there. The machine never sees them, and the
kernel removes them with the last process, however that ends.
"""

import ctypes
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

_CLONE_NEWNS = 0x00020000
_CLONE_NEWNET = 0x40000000
_PACKAGES = {
    "ip": "iproute2",
    "nft": "nftables",
    "mkfs.ext4": "e2fsprogs",
    "mount": "mount",
    "fstrim": "util-linux",
    "nsenter": "util-linux",
    "setpriv": "util-linux",
    "unshare": "util-linux",
}


class UnsuitableMachineError(Exception):
    pass


class CommandError(Exception):
    pass


def run(*command: object, stdin: str = "") -> str:
    """Run a program in the sandbox, and return what it printed."""
    assert enter() == _namespaces(), "this thread began outside the sandbox"
    words = [str(word) for word in command]
    # In a session of its own, so that Ctrl-C does not break off a step of the clean-up.
    result = subprocess.run(
        words, input=stdin, capture_output=True, text=True, check=False, start_new_session=True
    )
    if result.returncode:
        raise CommandError(f"{' '.join(words)}: {result.stderr.strip()}")
    return result.stdout


@cache
def enter() -> tuple[str, ...]:
    """Takes this thread in, with all threads and processes that it starts from now on."""
    if lacking := _what_is_lacking():
        raise UnsuitableMachineError(f"real faults need {', '.join(lacking)}")
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNS | _CLONE_NEWNET):
        reason = os.strerror(ctypes.get_errno())
        raise UnsuitableMachineError(f"real faults need the right to make namespaces: {reason}")
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    return _namespaces()


def _namespaces() -> tuple[str, ...]:
    return tuple(str(Path("/proc/thread-self/ns", kind).readlink()) for kind in ("mnt", "net"))


def _what_is_lacking() -> list[str]:
    if not Path("/proc/thread-self/ns").exists():
        return ["Linux"]
    lacking = ["root"] if os.geteuid() else []
    if not Path("/dev/loop-control").exists():
        lacking.append("loop devices")
    packages = {package for program, package in _PACKAGES.items() if not shutil.which(program)}
    return lacking + sorted(packages)
