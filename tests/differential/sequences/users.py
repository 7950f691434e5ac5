"""SCRAM credentials and quotas are changed and described, on a listener without SASL."""

SHA_256, SHA_512 = 1, 2
EXACT, DEFAULT, ANY = range(3)
RATES = ("producer_byte_rate", "consumer_byte_rate")


class Users:
    def __init__(self, run):
        self.run = run
        self.names = [run.prefix + label for label in "ab"]
        user, client = (self.part(kind, self.names[0]) for kind in ("user", "client-id"))
        self.entities = [[user], [client], [user, client], [self.part("user", self.names[1])]]

    def play(self):
        run = self.run
        run.callback(self.forget)
        credentials = {self.alter_credential: 4, self.describe_credentials: 3}
        run.play(120, credentials | {self.alter_quota: 4, self.describe_quotas: 3, self.sasl: 1})

    def forget(self):
        side, removals = self.run.side, [{"key": key, "remove": True} for key in RATES]
        side.ask(
            "AlterClientQuotas", entries=[{"entity": e, "ops": removals} for e in self.entities]
        )
        for mechanism in (SHA_256, SHA_512):
            deletions = [{"name": name, "mechanism": mechanism} for name in self.names]
            side.ask("AlterUserScramCredentials", deletions=deletions)
        side.settle()

    @staticmethod
    def part(kind, name):
        return {"entity_type": kind, "entity_name": name}

    def sasl(self):
        self.run.ask("SaslHandshake", self.run.any_node(), mechanism="SCRAM-SHA-512")
        self.run.ask("SaslAuthenticate", self.run.any_node(), auth_bytes=b"n,,n=a,r=b")

    def alter_credential(self):
        run, chance = self.run, self.run.chance
        which = {"name": chance.choice(self.names), "mechanism": chance.choice([SHA_256, SHA_512])}
        secret = {
            "iterations": chance.choice([4096, 8192]),
            "salt": chance.randbytes(16),
            "salted_password": chance.randbytes(32 * which["mechanism"]),
        }
        good = which | secret
        twists = {
            "delete": {"deletions": [which]},
            "delete, of an unknown mechanism": {"deletions": [which | {"mechanism": 9}]},
            "no name": {"upsertions": [good | {"name": ""}]},
            "unknown mechanism": {"upsertions": [good | {"mechanism": 0}]},
            "few iterations": {"upsertions": [good | {"iterations": 4095}]},
            "many iterations": {"upsertions": [good | {"iterations": 16_385}]},
            "twice": {"upsertions": [good, good]},
            "set and delete": {"upsertions": [good], "deletions": [which]},
        }
        twist = run.twist(*twists, plain=0.7)
        if twist == "set and delete":  # So that the deletion is not wrong by itself.
            run.side.ask("AlterUserScramCredentials", upsertions=[good])
            run.side.settle()
        body = twists.get(twist, {"upsertions": [good]})
        if not run.ask("AlterUserScramCredentials", run.any_node(), **body).results[0].error_code:
            run.side.settle()

    def describe_credentials(self):
        run = self.run
        twists = {"all": [], "unknown user": [run.nowhere.name], "twice": self.names[:1] * 2}
        users = [{"name": name} for name in twists.get(run.twist(*twists), self.names)]
        run.ask("DescribeUserScramCredentials", run.any_node(), users=users or None)

    def alter_quota(self):
        run, chance = self.run, self.run.chance
        change = {"key": chance.choice(RATES), "value": float(chance.randint(1, 9) << 20)}
        entry = {"entity": chance.choice(self.entities), "ops": [change]}
        twists = {
            "remove": {"ops": [change | {"remove": True}]},
            "zero": {"ops": [change | {"value": 0.0}]},
            "a fraction": {"ops": [change | {"value": 1000.5}]},
            "unknown key": {"ops": [change | {"key": "no_such"}]},
            "key twice": {"ops": [change, change]},
            "no entity": {"entity": []},
            "unknown entity type": {"entity": [self.part("planet", "mars")]},
            "empty name": {"entity": [self.part("user", "")]},
            "validate only": {"entity": [self.part("user", None)]},
        }
        twist = run.twist(*twists, plain=0.7)
        entries = [entry | twists.get(twist, {})]
        only = twist == "validate only"
        reply = run.ask("AlterClientQuotas", run.any_node(), entries=entries, validate_only=only)
        if not reply.entries[0].error_code:
            run.side.settle()

    def describe_quotas(self):
        run, chance = self.run, self.run.chance
        component = {"entity_type": chance.choice(["user", "client-id"]), "match": self.names[0]}
        twists = {
            "all": [],
            "any name": [component | {"match_type": ANY, "match": None}],
            "the default": [component | {"match_type": DEFAULT, "match": None}],
            "both types": [component | {"entity_type": kind} for kind in ("user", "client-id")],
            "exact, with no name": [component | {"match": None}],
            "any, with a name": [component | {"match_type": ANY}],
            "unknown match type": [component | {"match_type": 9}],
            "unknown entity type": [component | {"entity_type": "planet"}],
            "entity type twice": [component] * 2,
        }
        components = twists.get(run.twist(*twists, plain=0.5), [component])
        strict = chance.random() < 0.5
        run.ask("DescribeClientQuotas", run.any_node(), components=components, strict=strict)
