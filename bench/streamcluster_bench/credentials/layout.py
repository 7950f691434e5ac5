"""The files of a credentials folder, which are the keys of a StreamUser's Secret."""

from streamcluster_bench.credentials import properties as names

BOOTSTRAP = "bootstrap.servers"
CA_FILE = "ca.crt"
JAVA_FILE = "client.properties"
# Each holds the value of one property.
FILES = {
    BOOTSTRAP: BOOTSTRAP,
    names.PROTOCOL: names.PROTOCOL,
    names.MECHANISM: names.MECHANISM,
    "username": names.USERNAME,
    "password": names.PASSWORD,
    CA_FILE: names.CA,
    "user.crt": names.CERTIFICATE,
    "user.key": names.KEY,
}
