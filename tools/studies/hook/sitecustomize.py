"""Python imports this as it starts, so it reaches every shard and worker of a command."""

from tools.studies.altered_writes import install

install()
