"""A simulated broker, and clients that come in by any kind of listener."""

import msgspec

from streamcluster_broker.api.arrival import Arrival, ClientCertificate
from streamcluster_broker.metadata.declared_users import DeclareUsers
from streamcluster_broker.status import DeclaredUser, UserChanges, scram_verifier
from streamcluster_wire.apis import API_BY_REQUEST
from streamcluster_wire.frames import read_response, request_bytes
from streamcluster_wire.messages.cluster import MetadataRequest
from streamcluster_wire.messages.sasl import SaslAuthenticateRequest, SaslHandshakeRequest
from streamcluster_wire.scram import SHA_256, SHA_512, ScramClient
from tests.simulation.cluster import SimulatedCluster
from tests.simulation.scheduler import Process

PLAIN = "PLAIN"
MECHANISMS = (SHA_256, SHA_512, PLAIN)
PASSWORD = "correct horse"
TOPIC = "t"


def declared(password=PASSWORD, mechanisms=(SHA_256, SHA_512), **fields):
    verifiers = {each: scram_verifier(each, password, b"seed") for each in mechanisms}
    return DeclaredUser(verifiers=verifiers, **fields)


def change_users(cluster, **changes):
    """On a real cluster."""
    body = msgspec.json.encode(UserChanges(**changes))
    assert cluster.admin(0, "PATCH", "/users", body) == (200, '{"refused":{}}')


def log_in(call, mechanism, name, password=PASSWORD, version=None):
    """The answer that ends the exchange. `call` sends a request and returns its response."""

    def send(token):
        return call(SaslAuthenticateRequest(auth_bytes=token), version)

    if (handshake := call(SaslHandshakeRequest(mechanism=mechanism))).error_code:
        return handshake
    if mechanism == PLAIN:
        return send(f"\0{name}\0{password}".encode())
    scram = ScramClient(mechanism, name, password)
    answer = send(scram.final(send(scram.first()).auth_bytes))
    if not answer.error_code:
        scram.verify(answer.auth_bytes)
    return answer


class Guest:
    """One connection."""

    def __init__(self, rig, arrival, shard, host, client_id):
        self._rig, self._client_id = rig, client_id
        self.frames, self._awaited = [], []
        server = rig.machines[0].processes[shard]
        self.end, far = rig.network.connect(Process(rig.scheduler), server)
        self.end.session = self
        self.served = far.session = server.shard.dispatcher.connect(far, host, None, arrival)

    def send(self, request, version=None, answered=True):
        api = API_BY_REQUEST[type(request)]
        version = api.max_version if version is None else version
        if answered:
            self._awaited.append((api, version))
        self.end.write(request_bytes(request, version, 0, self._client_id))

    def receive_frame(self):
        """None if the broker hangs up instead."""
        self._rig.run_until(lambda: self.frames or not self.end.is_open, "an answer")
        return self.frames.pop(0) if self.frames else None

    def receive(self):
        frame = self.receive_frame()
        return frame and read_response(*self._awaited.pop(0), memoryview(frame))[1]

    def call(self, request, version=None):
        self.send(request, version)
        return self.receive()

    def log_in(self, mechanism, name, password=PASSWORD, version=None):
        return log_in(self.call, mechanism, name, password, version)

    def is_served(self):
        return self.call(MetadataRequest()) is not None

    def is_closed(self):
        self._rig.run(0.01)
        return not self.end.is_open

    def received(self, buffer, start, end):
        while end - start >= 4:
            if (stop := start + 4 + int.from_bytes(buffer[start : start + 4])) > end:
                break
            self.frames.append(bytes(buffer[start + 4 : stop]))
            start = stop
        return start

    def closed(self):
        pass


class Rig(SimulatedCluster):
    def __init__(self, shards=1, config=None):
        super().__init__(brokers=1, shards=shards, config=config)
        self.scheduler.after_step = lambda _: None
        self.start()
        self.dispatcher = self.machines[0].processes[0].shard.dispatcher

    @property
    def now(self):
        return self.scheduler.now

    def guest(self, mechanism="none", shard=0, host="10.0.0.1", client_id="c"):
        return Guest(self, Arrival(authentication=mechanism.lower()), shard, host, client_id)

    def member(self, name, mechanism=SHA_512, **options):
        guest = self.guest(mechanism, **options)
        assert not guest.log_in(mechanism, name).error_code
        return guest

    def holder(self, fingerprint, subject="CN=orders", seconds=3600, declared_only=False):
        expires_ms = self.machines[0].processes[0].wall_ms() + 1000 * seconds
        certificate = ClientCertificate(subject, fingerprint, expires_ms)
        arrival = Arrival("plain", "tls", certificate, declared_only=declared_only)
        return Guest(self, arrival, 0, "10.0.0.1", "c")

    def declare(self, put=None, delete=()):
        """Why each user was refused."""
        outcome = self.commit(DeclareUsers(UserChanges(put=put or {}, delete=delete)))
        self.run(0.2)
        return outcome.refused

    def add_topic(self, partitions=1):
        """On the first shard. Returns its id."""
        self.create_topic(TOPIC, replication_factor=-1, assignments=((0,),) * partitions)
        self.run(0.5)
        return self.store.state.topics[TOPIC].id
