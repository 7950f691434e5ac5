"""`kafka-configs` on brokers and their loggers."""

import re
from functools import partial

from tests.harness.cluster import wait_until

# No other test depends on it.
NAME = "log.roll.jitter.ms"


def settings_in(output):
    return dict(re.findall(r"^  ([\w.]+)=(\S*) sensitive", output, re.MULTILINE))


def test_one_brokers_setting_wins_over_the_default(programs):
    configs = partial(programs.tool, "kafka-configs")
    one, default = partial(configs, "--broker", "1"), partial(configs, "--broker-defaults")

    def await_value(broker, value):
        described = partial(configs, "--broker", broker, "--describe", "--all")
        wait_until(lambda: settings_in(described())[NAME] == value, f"{value} on {broker}")

    default("--alter", "--add-config", f"{NAME}=5")
    one("--alter", "--add-config", f"{NAME}=7")
    await_value("1", "7")
    await_value("0", "5")
    assert settings_in(one("--describe"))[NAME] == "7"
    wait_until(lambda: settings_in(default("--describe")).get(NAME) == "5", "the default")
    one("--alter", "--delete-config", NAME)
    await_value("1", "5")
    default("--alter", "--delete-config", NAME)
    assert "num.partitions" in one("--alter", "--add-config", "num.partitions=2", succeeds=False)


def test_a_log_level_is_set_and_read(programs):
    loggers = partial(programs.tool, "kafka-configs", "--broker-logger", "1")
    before = settings_in(loggers("--describe"))["root"]
    loggers("--alter", "--add-config", "root=ERROR")
    assert settings_in(loggers("--describe"))["root"] == "ERROR" != before
    loggers("--alter", "--add-config", f"root={before}")
