# The one image of the operator, the brokers and the benchmark.
# Both bases must hold the same Python at the same path; BUILD_IMAGE also needs a C compiler.
ARG BASE_IMAGE=python:3.12-slim-bookworm
ARG BUILD_IMAGE=python:3.12-bookworm

# Picks out what the slow stages depend on, so that no other change makes them run again.
FROM ${BUILD_IMAGE} AS sources
COPY . /project
WORKDIR /project
RUN mkdir /needs /kernels && cp requirements.lock /needs \
    && python -c 'import tomllib; project = tomllib.load(open("pyproject.toml", "rb")); \
print(*project["project"]["dependencies"], sep="\n", file=open("/needs/run.txt", "w")); \
print(*project["build-system"]["requires"], sep="\n", file=open("/needs/build.txt", "w"))' \
    && cp --parents -t /kernels setup.py \
        $(grep -rl --include='*.py' '^# cython:' .) $(find . -name __init__.py -o -name '*.pxd')

FROM ${BUILD_IMAGE} AS dependencies
ARG PIP_INDEX_URL
ARG PIP_NO_INDEX
ARG PIP_FIND_LINKS
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
COPY --from=sources /needs /needs
# pyproject.toml says what is needed and the lock says which version, so no dev tool gets in.
RUN python -m venv /opt/build \
    && /opt/build/bin/pip install -q -c /needs/requirements.lock -r /needs/build.txt \
    && python -m venv --without-pip /opt/streamcluster \
    && /opt/build/bin/pip --python /opt/streamcluster/bin/python install -q \
        -c /needs/requirements.lock -r /needs/run.txt

FROM dependencies AS kernels
ARG KERNEL_OPTIMIZATION
COPY --from=sources /kernels /project
WORKDIR /project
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
