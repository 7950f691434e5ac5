# The one image of the operator, the brokers and the benchmark.
# Both bases must hold the same Python at the same path; BUILD_IMAGE also needs a C compiler.
ARG BASE_IMAGE=python:3.12-slim-bookworm
ARG BUILD_IMAGE=python:3.12-bookworm

FROM ${BUILD_IMAGE} AS dependencies
ARG PIP_INDEX_URL
ARG PIP_NO_INDEX
ARG PIP_FIND_LINKS
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
COPY pyproject.toml requirements.lock /project/
WORKDIR /project
# pyproject.toml says what is needed and the lock says which version, so no dev tool gets in.
RUN python -c 'import tomllib; project = tomllib.load(open("pyproject.toml", "rb")); \
print(*project["project"]["dependencies"], sep="\n", file=open("/run.txt", "w")); \
print(*project["build-system"]["requires"], sep="\n", file=open("/build.txt", "w"))' \
    && python -m venv /opt/build \
    && /opt/build/bin/pip install -q -c requirements.lock -r /build.txt \
    && python -m venv --without-pip /opt/streamcluster \
    && /opt/build/bin/pip --python /opt/streamcluster/bin/python install -q \
        -c requirements.lock -r /run.txt

FROM ${BUILD_IMAGE} AS sources
COPY . /project
WORKDIR /project
RUN mkdir /kernels && cp --parents -t /kernels setup.py README.md LICENSE \
    $(grep -rl --include='*.py' '^# cython:' .) $(find . -name __init__.py -o -name '*.pxd') \
    && : >/kernels/README.md

# Sees only the kernels' sources, so that no other change compiles them again.
FROM dependencies AS kernels
COPY --from=sources /kernels /project
RUN /opt/build/bin/python setup.py -q build_ext

FROM kernels AS package
COPY . /project
# The kernels are current; newer timestamps tell setuptools so.
RUN find build -name '*.c' -exec touch {} + && find build -name '*.so' -exec touch {} + \
    && /opt/build/bin/pip wheel -q --no-deps --no-build-isolation --wheel-dir /wheel . \
    && python -m venv --clear --without-pip /opt/streamcluster \
    && /opt/build/bin/pip --python /opt/streamcluster/bin/python install -q --no-deps /wheel/*.whl

FROM ${BASE_IMAGE}
# Two layers, so that a new release is a small pull.
COPY --from=dependencies /opt/streamcluster /opt/streamcluster
COPY --from=package /opt/streamcluster /opt/streamcluster
ENV PATH=/opt/streamcluster/bin:$PATH PYTHONUNBUFFERED=1
USER 10001:10001
ENTRYPOINT ["streamcluster"]
