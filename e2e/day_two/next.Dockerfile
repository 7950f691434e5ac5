# A made-up next release, with newer register and peer formats. Its context is e2e/.
ARG CURRENT
FROM ${CURRENT}
USER 0
COPY next_build.py /tmp/
RUN python /tmp/next_build.py /opt/streamcluster/lib/python3*/site-packages/streamcluster_broker \
    && python -m compileall -q /opt/streamcluster/lib/python3*/site-packages/streamcluster_broker
USER 10001:10001
