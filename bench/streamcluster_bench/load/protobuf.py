"""Values that are protobuf messages, encoded and decoded one by one: that is part of the work."""

import random
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from streamcluster_bench.load.stamps import read_stamps, write_stamps
from streamcluster_bench.measure.schedule import Integers
from streamcluster_bench.spec import STAMP_SIZE
from streamcluster_client import Column

_Field = descriptor_pb2.FieldDescriptorProto
_FIELDS = {
    "stamp": _Field.TYPE_BYTES,
    "symbol": _Field.TYPE_STRING,
    "price": _Field.TYPE_DOUBLE,
    "quantity": _Field.TYPE_FIXED32,
    "account": _Field.TYPE_FIXED64,
    "note": _Field.TYPE_BYTES,
}
_POOL_BYTES = 1 << 20


def _order_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="order.proto", syntax="proto2")
    message = file.message_type.add(name="Order")
    for number, (name, kind) in enumerate(_FIELDS.items(), 1):
        message.field.add(name=name, number=number, type=kind, label=_Field.LABEL_OPTIONAL)
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Order"))


class ProtobufPayloads:
    def __init__(self, size: int, random_share: float) -> None:
        self._class = _order_class()
        self._orders = [self._order(size, random_share) for _ in range(_POOL_BYTES // size + 1)]
        self._read = self._class()

    def make(self, tag: int, numbers: Integers, due: Integers) -> Column:
        stamps = bytearray(STAMP_SIZE * len(numbers))
        write_stamps(stamps, 0, STAMP_SIZE, tag, numbers, due)
        listed, orders, values = bytes(stamps), self._orders, []
        for index, number in enumerate(numbers.tolist()):
            order = orders[number % len(orders)]
            order.stamp = listed[index * STAMP_SIZE : (index + 1) * STAMP_SIZE]
            values.append(order.SerializeToString())
        return Column.of(values)

    def read(self, tag: int, values: Column) -> tuple[Integers, Integers]:
        stamps = []
        for value in values.to_list():
            try:
                self._read.ParseFromString(value or b"")
            except DecodeError:
                self._read.Clear()
            stamps.append(self._read.stamp)
        return read_stamps(Column.of(stamps), STAMP_SIZE, tag)

    def _order(self, size: int, random_share: float) -> Any:
        order = self._class(
            stamp=bytes(STAMP_SIZE),
            symbol="".join(random.choices("ABCDEFGHIJKLMNOPQRSTUVWXYZ", k=4)),
            price=random.uniform(1, 1000),
            quantity=random.randrange(10_000),
            account=random.getrandbits(40),
            note=b"",
        )
        length = size - order.ByteSize()
        order.note = random.randbytes(round(length * random_share)).ljust(length, b"\0")
        # A long note's length takes more than one byte; the symbol makes up what is left over.
        order.note = order.note[: length - (order.ByteSize() - size)]
        order.symbol += "X" * (size - order.ByteSize())
        return order
