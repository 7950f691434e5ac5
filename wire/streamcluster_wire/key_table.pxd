# Compaction's table of each key's latest offset, and its loops over records. None needs the GIL.
#
# A key is known by 128 bits of SipHash-2-4 under a secret, so that a slot has one size whatever the
# key's, and no client can choose keys that collide: a collision would delete a live record.

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from streamcluster_wire.batch_format cimport Pointer, RecordSpan, next_record, wrapping_add

ctypedef struct Slot:
    uint64_t low
    uint64_t high
    # The offset after the key's latest record, so that 0 marks a free slot.
    int64_t after

ctypedef struct Table:
    # There is always a free one, which ends every search.
    Slot* slots
    int64_t size
    int64_t count
    int64_t capacity
    uint64_t secret[2]
    # The offsets after the last tombstone that was dropped for its age, and the last that was kept.
    int64_t purged_to
    int64_t tombstones_to

ctypedef Table* TablePointer

# The records of one batch that are still to be read.
ctypedef struct Walk:
    RecordSpan record
    Pointer limit
    int64_t remaining
    int64_t base_offset

# Where the surviving records of a batch go.
ctypedef struct Kept:
    Pointer end
    int count
    int64_t newest_delta

cdef enum:
    MALFORMED = -1
    FULL = -2


cdef inline uint64_t little_endian(Pointer at, int64_t size) noexcept nogil:
    cdef uint64_t word = 0
    while size > 0:
        size -= 1
        word = word << 8 | at[size]
    return word


cdef inline uint64_t _rotated(uint64_t word, int bits) noexcept nogil:
    return word << bits | word >> (64 - bits)


cdef inline void _stir(uint64_t* v, int rounds) noexcept nogil:
    while rounds > 0:
        rounds -= 1
        v[0] += v[1]
        v[2] += v[3]
        v[1] = _rotated(v[1], 13) ^ v[0]
        v[3] = _rotated(v[3], 16) ^ v[2]
        v[0] = _rotated(v[0], 32) + v[3]
        v[2] += v[1]
        v[1] = _rotated(v[1], 17) ^ v[2]
        v[3] = _rotated(v[3], 21) ^ v[0]
        v[2] = _rotated(v[2], 32)


cdef inline void _absorb(uint64_t* v, uint64_t word) noexcept nogil:
    v[3] ^= word
    _stir(v, 2)
    v[0] ^= word


cdef inline void digest(Table* table, Pointer key, int64_t size, Slot* into) noexcept nogil:
    cdef uint64_t v[4]
    cdef int64_t at = 0
    v[0] = table.secret[0] ^ 0x736F6D6570736575ULL
    v[1] = table.secret[1] ^ 0x646F72616E646F6DULL ^ 0xEE
    v[2] = table.secret[0] ^ 0x6C7967656E657261ULL
    v[3] = table.secret[1] ^ 0x7465646279746573ULL
    while at + 8 <= size:
        _absorb(v, little_endian(key + at, 8))
        at += 8
    _absorb(v, little_endian(key + at, size - at) | <uint64_t>size << 56)
    v[2] ^= 0xEE
    _stir(v, 4)
    into.low = v[0] ^ v[1] ^ v[2] ^ v[3]
    v[1] ^= 0xDD
    _stir(v, 4)
    into.high = v[0] ^ v[1] ^ v[2] ^ v[3]


# The key's slot, or the free one that it would take. Leaves its digest in `wanted`.
cdef inline Slot* _find(Table* table, RecordSpan* record, Slot* wanted) noexcept nogil:
    digest(table, record.key, record.key_size, wanted)
    cdef Slot* slot = table.slots + wanted.low % <uint64_t>table.size
    while slot.after and (slot.low != wanted.low or slot.high != wanted.high):
        slot += 1
        if slot == table.slots + table.size:
            slot = table.slots
    return slot


# Notes the keys from `first` on. If FULL, `walk` is at the record that did not fit.
cdef inline int note_records(Table* table, Walk* walk, int64_t first) noexcept nogil:
    cdef Slot wanted
    cdef Slot* slot
    cdef int64_t offset
    while walk.remaining:
        if walk.remaining < 0 or not next_record(&walk.record, walk.limit):
            return MALFORMED
        walk.remaining -= 1
        offset = wrapping_add(walk.base_offset, walk.record.offset_delta)
        if walk.record.key_size < 0 or offset < first:
            continue
        slot = _find(table, &walk.record, &wanted)
        wanted.after = wrapping_add(offset, 1)
        if wanted.after > slot.after:
            if not slot.after:
                if table.count == table.capacity:
                    return FULL
                table.count += 1
            slot[0] = wanted
    return 0


# Copies all but what is superseded, and tombstones below `horizon`.
cdef inline int keep_records(Table* table, Walk* walk, int64_t horizon, Kept* kept) noexcept nogil:
    cdef Slot wanted
    cdef RecordSpan* record = &walk.record
    cdef int64_t after
    while walk.remaining:
        if walk.remaining < 0 or not next_record(record, walk.limit):
            return MALFORMED
        walk.remaining -= 1
        after = wrapping_add(walk.base_offset, record.offset_delta + 1)
        if record.key_size >= 0:
            if _find(table, record, &wanted).after > after:
                continue
            if record.value_size < 0:
                if after <= horizon:
                    table.purged_to = max(table.purged_to, after)
                    continue
                table.tombstones_to = max(table.tombstones_to, after)
        # The deltas count from the header's bases, which stay, so a record is copied as it is.
        memcpy(kept.end, record.start, record.end - record.start)
        kept.end += record.end - record.start
        if not kept.count or record.timestamp_delta > kept.newest_delta:
            kept.newest_delta = record.timestamp_delta
        kept.count += 1
    return 0
