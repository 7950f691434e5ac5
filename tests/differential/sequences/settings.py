"""The settings of topics, brokers and groups are changed and described."""

TOPIC, BROKER, GROUP = 2, 4, 32
SET, DELETE, APPEND, SUBTRACT = range(4)

# Values that are good, and values that are not.
VALUES = {
    TOPIC: {
        "cleanup.policy": (["compact", "delete", "compact,delete", "delete, compact"], ["shred"]),
        "compression.type": (["producer"], ["brotli"]),
        "delete.retention.ms": (["0", "1000"], ["-1"]),
        "max.compaction.lag.ms": (["9000000"], ["0"]),
        "max.message.bytes": (["0", "2000000"], ["-1", "3000000000"]),
        "message.timestamp.after.max.ms": (["0", "5000"], ["-1"]),
        "message.timestamp.type": (["CreateTime", "LogAppendTime"], ["createtime"]),
        "min.cleanable.dirty.ratio": (["0.25", "1.0"], ["1.5", "half"]),
        "min.compaction.lag.ms": (["0", "60000"], ["-1"]),
        "min.insync.replicas": (["1", "2", "5"], ["0"]),
        "preallocate": (["true", "FALSE"], ["yes"]),
        "retention.bytes": (["-1", "1000000"], ["1e6"]),
        "retention.ms": (["-1", "86400000", " 7200000 "], ["-2", "soon", ""]),
        "segment.bytes": (["1048576"], ["1000"]),
        "segment.ms": (["600000"], ["0"]),
        "leader.replication.throttled.replicas": (["*", "0:0,1:0", ""], ["0", "a:b"]),
    },
    BROKER: {
        "leader.replication.throttled.rate": (["1000000000"], ["-1", "fast"]),
        "follower.replication.throttled.rate": (["2000000000"], ["-1"]),
    },
    GROUP: {
        "consumer.session.timeout.ms": (["45000", "50000"], ["1", "long"]),
        "consumer.heartbeat.interval.ms": (["5000", "6000"], ["1", "900000"]),
    },
}


class Settings:
    def __init__(self, run):
        self.run = run
        self.names = {
            TOPIC: run.create_topic("t", 1, {"segment.ms": "3600000"}).name,
            BROKER: "0",
            GROUP: f"{run.prefix}g",
        }

    def play(self):
        run = self.run
        for kind in (BROKER, GROUP):
            run.callback(self.reset, kind)
        run.play(150, {self.alter: 5, self.replace: 2, self.describe: 5, self.list_resources: 1})
        self.try_unsupported(TOPIC, "unclean.leader.election.enable")
        self.try_unsupported(BROKER, "no.such")

    def reset(self, kind):
        configs = [{"name": name, "config_operation": DELETE} for name in VALUES[kind]]
        resource = self.resource(kind) | {"configs": configs}
        self.run.side.ask("IncrementalAlterConfigs", resources=[resource])
        self.run.side.settle()

    def some_kind(self):
        return self.run.chance.choice([TOPIC, TOPIC, TOPIC, BROKER, GROUP])

    def resource(self, kind):
        return {"resource_type": kind, "resource_name": self.names[kind]}

    def wrong_resources(self):
        return {
            "unknown topic": {"resource_type": TOPIC, "resource_name": self.run.nowhere.name},
            "bad topic name": {"resource_type": TOPIC, "resource_name": "a b"},
            "unknown resource type": {"resource_type": 99},
            "bad broker id": {"resource_type": BROKER, "resource_name": "first"},
            "unknown broker": {"resource_type": BROKER, "resource_name": "77"},
            "no group name": {"resource_type": GROUP, "resource_name": ""},
        }

    def alter(self):
        """With no unknown operation, which makes Kafka's controller resign."""
        policy = {"name": "cleanup.policy", "value": self.run.chance.choice(["compact", "delete"])}
        self.change(
            "IncrementalAlterConfigs",
            {
                "delete": {"config_operation": DELETE, "value": None},
                "append": policy | {"config_operation": APPEND},
                "subtract": policy | {"config_operation": SUBTRACT},
                "append to a number": {"name": "retention.ms", "config_operation": APPEND},
                # Kafka never answers an AlterConfigs that does this.
                "resource twice": {},
            },
        )

    def replace(self):
        self.change("AlterConfigs", {})

    def change(self, api, own_twists):
        run, chance, wrong = self.run, self.run.chance, self.wrong_resources()
        common = ("bad value", "null value", "unknown name", "setting twice")
        twist = run.twist(*own_twists, *wrong, *common, "validate only")
        kind = TOPIC if twist in own_twists or twist in wrong else self.some_kind()
        if twist == "unknown name":
            kind = chance.choice([TOPIC, GROUP])
        name = chance.choice(list(VALUES[kind]))
        good, bad = map(chance.choice, VALUES[kind][name])
        twists = own_twists | {
            "bad value": {"value": bad},
            "null value": {"value": None},
            "unknown name": {"name": "no.such"},
        }
        entry = {"name": name, "value": good} | twists.get(twist, {})
        resource = self.resource(kind) | wrong.get(twist, {})
        resource["configs"] = [entry] * (2 if twist == "setting twice" else 1)
        resources = [resource] * (2 if twist == "resource twice" else 1)
        reply = run.ask(api, 0, resources=resources, validate_only=twist == "validate only")
        if not reply.responses[0].error_code:
            run.side.settle()

    def try_unsupported(self, kind, name):
        self.run.mark("not honoured here")
        resource = self.resource(kind) | {"configs": [{"name": name, "value": "true"}]}
        self.run.ask("IncrementalAlterConfigs", 0, resources=[resource], validate_only=True)

    def describe(self):
        run, chance, wrong = self.run, self.run.chance, self.wrong_resources()
        twist = run.twist(*wrong, "every setting", "unknown name", plain=3)
        kind = TOPIC if twist == "every setting" else self.some_kind()
        keys = {"every setting": None, "unknown name": ["never.set"]}.get(twist, list(VALUES[kind]))
        run.ask(
            "DescribeConfigs",
            0,
            resources=[self.resource(kind) | wrong.get(twist, {}) | {"configuration_keys": keys}],
            include_synonyms=chance.random() < 0.5,
            include_documentation=chance.random() < 0.5,
        )

    def list_resources(self):
        run = self.run
        kinds = run.chance.sample([TOPIC, BROKER, GROUP], run.chance.randint(1, 3))
        if run.twist("unknown resource type", plain=4):
            kinds.append(99)
        run.ask("ListConfigResources", run.any_node(), resource_types=kinds)
