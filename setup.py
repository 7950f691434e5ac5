"""Finds the packages and compiles the kernels; everything else is in pyproject.toml."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

FOLDERS = ["wire", "broker", "client", "bench", "operator", "cli"]
# 0 builds several times faster, for checks that measure nothing.
OPTIMIZATION = os.environ.get("KERNEL_OPTIMIZATION") or "2"


def is_kernel(source: Path) -> bool:
    with source.open(encoding="utf-8") as text:
        return text.readline().startswith("# cython:")


def kernels() -> list[Extension]:
    """A module is compiled when its first line is a Cython directive."""
    return [
        Extension(
            ".".join(source.relative_to(folder).with_suffix("").parts),
            [str(source)],
            # Debugging information and -O3 would take much of the build's time.
            extra_compile_args=["-g0", f"-O{OPTIMIZATION}"],
        )
        for folder in FOLDERS
        for source in sorted(Path(folder).rglob("*.py"))
        if is_kernel(source)
    ]


# Cython's worker processes may import this file.
if __name__ == "__main__":
    setup(
        packages=[package for folder in FOLDERS for package in find_packages(folder)],
        package_dir={f"streamcluster_{name}": f"{name}/streamcluster_{name}" for name in FOLDERS},
        ext_modules=cythonize(
            kernels(), build_dir="build/cython", include_path=FOLDERS, nthreads=os.cpu_count()
        ),
        options={"build_ext": {"parallel": os.cpu_count()}},
    )
