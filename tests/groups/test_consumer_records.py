"""A consumer group's records, against those that Apache Kafka 4.4 wrote."""

import pytest

from streamcluster_broker.groups.consumer import records
from streamcluster_broker.groups.consumer.member import Progress
from streamcluster_broker.groups.consumer.records import Kind, Replay
from streamcluster_broker.groups.fields import UnreadableError

TOPIC = "d89659622a364e21960d121ae483f6bc"
# In group "g", static member "m" is giving partition 1 of 2 up to classic member "c".
KAFKAS = {
    bytes.fromhex(key): bytes.fromhex(value)
    for key, value in {
        "0003000167": "0000000000030100082f73fd69bc6ae89f",
        "0006000167": "000000000003010008000001a2aeb97c4f",
        "000500016700016d": "00000269027205746573740b2f3132372e302e302e31020261010000ea60"
        "0672616e676501000100",
        "000700016700016d": f"000002{TOPIC}02000000000000",
        "000800016700016d": f"000000000002000000020102{TOPIC}0200000000010005020000000202{TOPIC}"
        "0200000001010005020000000200",
        "0005000167000163": "0000000005746573740b2f3132372e302e302e3102026101000075300001001c01"
        "00007530020672616e67650e000000000001000161ffffffff0000",
        "0007000167000163": f"000002{TOPIC}02000000010000",
        "0008000167000163": "0000000000030000000002010100",
    }.items()
}


def test_kafkas_records_are_read_and_written_back():
    replay = Replay()
    assert all(replay.take(key, value) for key, value in KAFKAS.items())
    ((group_id, image),) = replay.images()
    new, old = image.members
    first, second = ((bytes.fromhex(TOPIC), index) for index in range(2))
    assert (group_id, image.group.epoch, image.target.epoch) == ("g", 3, 3)
    assert (new.progress, new.assigned, new.revoking) == (
        Progress.REVOKING,
        {first: 2},
        {second: 2},
    )
    assert (new.profile.instance_id, new.profile.assignor, new.profile.classic) == (
        "i",
        "range",
        None,
    )
    assert (old.progress, old.target) == (Progress.WAITING, {second})
    assert old.profile.classic.session_timeout_ms == 30_000

    ours = {
        records.key(Kind.GROUP, "g"): records.encode(image.group),
        records.key(Kind.TARGET_EPOCH, "g"): records.encode(image.target),
    }
    for member in image.members:
        ours[records.key(Kind.PROFILE, "g", member.id)] = records.profile_value(member.profile)
        ours[records.key(Kind.TARGET, "g", member.id)] = records.target_value(member.target)
        ours[records.key(Kind.CURRENT, "g", member.id)] = records.current_value(member)
    # Kafka spells out a tagged null, which means the same as no tag.
    plain = records.key(Kind.PROFILE, "g", "m")
    assert ours == KAFKAS | {plain: KAFKAS[plain].removesuffix(b"\1\0\1\0") + b"\0"}


def test_a_record_that_is_cut_short_or_of_a_later_format_is_unreadable():
    for key, value in KAFKAS.items():
        for damaged in (b"\0\1" + value[2:], *(value[:length] for length in range(len(value)))):
            with pytest.raises(UnreadableError):
                Replay().take(key, damaged)
