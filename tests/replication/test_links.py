"""Peer connections on real sockets."""

import asyncio
import socket
import struct
from pathlib import Path
from unittest.mock import Mock

import uvloop
from msgspec.structs import replace

from streamcluster_broker.config.file import dump_settings
from streamcluster_broker.net.channel import Channel
from streamcluster_broker.net.loop import LoopRuntime
from streamcluster_broker.replication.link import Link
from tests.harness.cluster import LocalCluster


def test_a_reset_that_comes_with_half_a_frame_is_found():
    async def reset_link():
        with socket.create_server(("127.0.0.1", 0)) as server:
            far = socket.create_connection(server.getsockname())
            near, _ = server.accept()
        far.sendall(b"\0\0\0")
        far.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        far.close()
        channel = Channel(LoopRuntime(), near)
        link = Link(Mock(), channel, 1, 1, 1)
        channel.attach(link)
        await asyncio.sleep(0.05)
        link.probe()
        await asyncio.wait_for(channel.wait_closed(), 30)
        return channel.is_open

    assert uvloop.run(reset_link()) is False


def test_a_lost_register_is_restored_by_brokers_that_have_all_moved(tmp_path):
    def move(broker, peer_host):
        settings = replace(cluster.settings[broker], peer_host=peer_host)
        cluster.folder.settings_file(broker).write_text(dump_settings(settings))

    with LocalCluster(tmp_path) as cluster:
        # They register an address at which nothing listens, as a pod's old one would be.
        for broker in range(3):
            move(broker, "127.0.0.2")
            cluster.start(broker)
        cluster.wait_ready(range(3))
        cluster_id = cluster.status(0).cluster_id
        for broker in range(3):
            cluster.kill(broker)
            move(broker, "127.0.0.1")
        Path(cluster.settings[0].store.path).unlink()
        cluster.start_all()
        assert cluster.status(0).cluster_id == cluster_id
