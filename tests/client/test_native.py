"""The client on the native protocol, against running brokers."""

from functools import partial

import pytest

from streamcluster_client import Consumer, Producer
from tests.client import scenarios
from tests.client.scenarios import Scenarios


class TestNative(Scenarios):
    """`create` still fills topics over Kafka's protocol, and the other clients speak only that."""

    @pytest.fixture(autouse=True)
    def natively(self, monkeypatch):
        monkeypatch.setattr(scenarios, "Producer", partial(Producer, protocol="native"))
        monkeypatch.setattr(scenarios, "Consumer", partial(Consumer, protocol="native"))
