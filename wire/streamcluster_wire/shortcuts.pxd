# Quicker forms of batch_format's routines for the usual record, whose varints take one or two
# bytes and which has no headers. Each falls back on the general form.

from libc.stdint cimport int64_t, uint8_t, uint64_t

cimport streamcluster_wire.batch_format as fmt

cdef extern from *:
    void prefetch "__builtin_prefetch"(void* address) noexcept nogil


cdef inline int varint_size(int64_t value) noexcept nogil:
    if <uint64_t>value + 8192 < 16384:
        return 1 + (<uint64_t>value + 64 >= 128)
    return fmt.varint_size(value)


cdef inline uint8_t* write_varint(uint8_t* at, int64_t value) noexcept nogil:
    cdef uint64_t zigzag = <uint64_t>value << 1 ^ <uint64_t>(value >> 63)
    if zigzag < 0x80:
        at[0] = <uint8_t>zigzag
        return at + 1
    if zigzag < 0x4000:
        at[0] = <uint8_t>(zigzag | 0x80)
        at[1] = <uint8_t>(zigzag >> 7)
        return at + 2
    return fmt.write_varint(at, value)


# Reads up to two bytes unchecked. A longer varint sets the top bit of `overflow`.
cdef inline uint8_t* _read_short(uint8_t* at, int64_t* value, uint8_t* overflow) noexcept nogil:
    cdef int64_t zigzag = at[0]
    if zigzag >= 0x80:
        at += 1
        overflow[0] |= at[0]
        zigzag = (zigzag & 0x7F) | at[0] << 7
    value[0] = zigzag >> 1 ^ -(zigzag & 1)
    return at + 1


cdef inline bint _next_usual(fmt.RecordSpan* record, uint8_t* limit) noexcept nogil:
    cdef uint8_t* at = record.end
    cdef uint8_t* end
    cdef uint8_t overflow = 0
    cdef int64_t size
    # Up to the key come the attributes and four varints.
    if limit - at < 9:
        return False
    at = _read_short(at, &size, &overflow)
    if size < 1 or size > limit - at:
        return False
    end = at + size
    prefetch(end + 8 * (end - record.end))
    at = _read_short(at + 1, &record.timestamp_delta, &overflow)
    at = _read_short(at, &record.offset_delta, &overflow)
    record.key = _read_short(at, &record.key_size, &overflow)
    if record.key_size < -1 or max(record.key_size, 0) + 2 > end - record.key:
        return False
    record.value = _read_short(record.key + max(record.key_size, 0), &record.value_size, &overflow)
    if record.value_size < -1 or max(record.value_size, 0) + 1 != end - record.value:
        return False
    if overflow & 0x80 or end[-1]:
        return False
    record.end = end
    return True


# As batch_format's, but `record.start` is not kept.
cdef inline bint next_record(fmt.RecordSpan* record, uint8_t* limit) noexcept nogil:
    cdef fmt.RecordSpan general
    if _next_usual(record, limit):
        return True
    # A copy, so that the compiler can keep the caller's in registers.
    general = record[0]
    if not fmt.next_record(&general, limit):
        return False
    record[0] = general
    return True
