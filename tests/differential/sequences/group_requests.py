"""The requests for offsets and administration, which apply to a group of either kind."""

from typing import NamedTuple

WRONG_IDENTITIES = ("unknown member", "old generation", "future generation", "unknown instance")
UNKNOWN_PARTITIONS = ("unknown topic", "unknown partition")


class Identity(NamedTuple):
    member_id: str = ""
    # Or the member's epoch.
    generation: int = -1
    instance_id: str | None = None


class GroupRequests:
    """A subclass keeps the `members`, and can `remove` one and `probe` the group."""

    def __init__(self, run, topics):
        self.run = run
        self.topics = topics
        self.group = f"{run.prefix}Aa"
        # Java hashes the two alike, so they have one coordinator.
        self.neighbour = f"{run.prefix}BB"
        self.node = run.side.coordinator(self.group)

    def identities(self):
        """Of the present members."""
        raise NotImplementedError

    def actions(self):
        return {
            self.commit: 4,
            self.fetch_offsets: 4,
            self.delete_offsets: 1,
            self.describe: 2,
            self.describe_consumers: 1,
            self.list_groups: 1,
        }

    def aim(self, twist):
        """The node to ask, and the group to name."""
        run = self.run
        if twist == "not the coordinator":
            return run.other_than(self.node), self.group
        group = {"unknown group": f"{run.prefix}absent", "no group id": ""}.get(twist, self.group)
        return run.side.coordinator(group), group

    def twist(self, *twists, **options):
        """Every request to a group can miss it in the same ways."""
        misses = ("not the coordinator", "unknown group", "no group id")
        return self.run.twist(*misses, *twists, **options)

    def identity(self, twist):
        identity = self.run.chance.choice(self.identities() or [Identity()])
        return {
            "unknown member": identity._replace(member_id="stranger"),
            "old generation": identity._replace(generation=max(0, identity.generation - 1)),
            "future generation": identity._replace(generation=identity.generation + 5),
            "unknown instance": identity._replace(instance_id="stranger"),
            "as no member": Identity(),
        }.get(twist, identity)

    def some_partitions(self, twist):
        run = self.run
        topic = run.nowhere if twist == "unknown topic" else run.chance.choice(self.topics)
        indexes = run.chance.sample(range(2), run.chance.randint(1, 2))
        return topic, [*indexes, 99] if twist == "unknown partition" else indexes

    def commit(self):
        run, chance = self.run, self.run.chance
        twists = {
            "null metadata": {"committed_metadata": None},
            "negative offset": {"committed_offset": -5},
        }
        if self.identities():  # Otherwise Kafka would create the group, though it refuses.
            twists["long metadata"] = {"committed_metadata": "x" * 5000}
        twist = run.twist(
            *WRONG_IDENTITIES, "as no member", "not the coordinator", *UNKNOWN_PARTITIONS, *twists
        )
        (node, group), identity = self.aim(twist), self.identity(twist)
        topic, indexes = self.some_partitions(twist)
        partitions = [
            {
                "partition_index": index,
                "committed_offset": chance.randrange(100),
                "committed_leader_epoch": chance.choice([-1, 0, 3]),
                "committed_metadata": chance.choice(["", "note"]),
            }
            | twists.get(twist, {})
            for index in indexes
        ]
        run.ask(
            "OffsetCommit",
            node,
            group_id=group,
            member_id=identity.member_id,
            generation_id_or_member_epoch=identity.generation,
            group_instance_id=identity.instance_id,
            topics=[topic.named() | {"partitions": partitions}],
        )

    def fetch_offsets(self):
        run = self.run
        twist = self.twist(*WRONG_IDENTITIES[:3], *UNKNOWN_PARTITIONS, "all", "two groups")
        (node, group), identity = self.aim(twist), self.identity(twist)
        topic, indexes = self.some_partitions(twist)
        asked = {"group_id": group, "topics": None}
        entry = dict(asked)
        if twist != "all":
            asked["topics"] = [{"name": topic.name, "partition_indexes": indexes}]
            entry["topics"] = [topic.named() | {"partition_indexes": indexes}]
        if twist in WRONG_IDENTITIES or (identity.member_id and run.chance.random() < 0.5):
            entry |= {"member_id": identity.member_id, "member_epoch": identity.generation}
        second = [entry | {"group_id": self.neighbour}] if twist == "two groups" else []
        run.ask(
            "OffsetFetch",
            node,
            run.version("OffsetFetch", 2 if twist == "all" else 0),
            groups=[entry, *second],
            require_stable=run.chance.random() < 0.5,
            **asked,
        )

    def delete_offsets(self):
        twist = self.twist(*UNKNOWN_PARTITIONS)
        (node, group), (topic, indexes) = self.aim(twist), self.some_partitions(twist)
        topics = [{"name": topic.name, "partitions": [{"partition_index": n} for n in indexes]}]
        self.run.ask("OffsetDelete", node, group_id=group, topics=topics)

    def describe(self, api="DescribeGroups", field="groups"):
        run = self.run
        node, group = self.aim(self.twist(plain=3))
        operations = run.chance.random() < 0.5
        run.ask(api, node, include_authorized_operations=operations, **{field: [group]})

    def describe_consumers(self):
        self.describe("ConsumerGroupDescribe", "group_ids")

    def list_groups(self):
        choice = self.run.chance.choice
        self.run.ask(
            "ListGroups",
            self.node,
            states_filter=choice([[], [], ["Stable"], ["empty", "RECONCILING"], ["Odd"]]),
            types_filter=choice([[], [], ["classic"], ["Consumer"], ["odd"]]),
        )

    def empty_and_delete(self):
        self.delete_group()
        while self.members:
            self.remove()
        for _ in range(3):
            self.delete_group()
            self.probe(3)

    def delete_group(self):
        twist = self.twist("named twice", plain=2)
        node, group = self.aim(twist)
        self.run.ask("DeleteGroups", node, groups_names=[group] * (1 + (twist == "named twice")))
