import json
import subprocess
import sys

from streamcluster_broker.observe.logs import MAX_QUEUED_LINES

PRELUDE = """
import logging, sys
from streamcluster_broker.observe.logs import configure_logging
configure_logging("info", 2, 1)
log = logging.getLogger("streamcluster_broker.control")
"""


def test_each_entry_is_one_json_line_written_before_exit():
    script = r"""
log.debug("hidden")
log.info("made %s", "a\nb", extra={"topic_id": b"\x01\xff", "broker": 0, "isr": (0, 1)})
try:
    1 / 0
except ZeroDivisionError:
    log.exception("failed")
"""
    output = subprocess.run([sys.executable, "-c", PRELUDE + script], capture_output=True).stderr
    made, failed = map(json.loads, output.splitlines())
    assert made.pop("time").endswith("Z")
    assert made == {
        "level": "info",
        "broker": 2,
        "shard": 1,
        "logger": "control",
        "message": "made a\nb",
        "topic_id": "01ff",
        "broker_": 0,
        "isr": [0, 1],
    }
    assert "ZeroDivisionError" in failed["exception"]


def test_a_pipe_that_nobody_reads_blocks_nothing_and_the_loss_is_counted():
    total = 2 * MAX_QUEUED_LINES
    script = f"""
for _ in range({total}):
    log.info("x" * 500)
print("went on", flush=True)
sys.stdin.readline()
logging.getLogger().handlers[0].flush()
log.info("last")
"""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", PRELUDE + script], **pipes) as process:
        assert process.stdout.readline() == b"went on\n"
        lines = [json.loads(line) for line in process.communicate(b"\n")[1].splitlines()]
    dropped = sum(line.get("dropped_lines", 0) for line in lines)
    assert dropped > 0
    assert len(lines) + dropped == total + 1
