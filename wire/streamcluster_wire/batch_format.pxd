# The layout of a record batch (magic 2), for any kernel to cimport.
# Only `read_varint`, `read_field` and `next_record` check bounds: check the header's size first.

from cpython.buffer cimport PyBUF_SIMPLE, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t

ctypedef uint8_t* Pointer
ctypedef Py_buffer Held
ctypedef Py_buffer* View

cdef enum:
    BASE_OFFSET_AT = 0
    LENGTH_AT = 8
    LEADER_EPOCH_AT = 12  # The length counts from here.
    MAGIC_AT = 16
    CRC_AT = 17
    ATTRIBUTES_AT = 21  # The checksum covers everything from here.
    LAST_DELTA_AT = 23
    BASE_TIMESTAMP_AT = 27
    MAX_TIMESTAMP_AT = 35
    PRODUCER_ID_AT = 43
    PRODUCER_EPOCH_AT = 51
    BASE_SEQUENCE_AT = 53
    COUNT_AT = 57
    RECORDS_AT = 61

cdef enum:
    MAGIC = 2

cdef enum:
    CODEC_BITS = 0x07
    APPEND_TIME_BIT = 0x08
    TRANSACTIONAL_BIT = 0x10
    CONTROL_BIT = 0x20

# Where one record lies. A null key or value has size -1.
ctypedef struct RecordSpan:
    Pointer start
    Pointer end
    Pointer key
    Pointer value
    int64_t key_size
    int64_t value_size
    int64_t timestamp_delta
    int64_t offset_delta


cdef inline Pointer hold(object buffer, Held* held, bint writable) except? NULL:
    PyObject_GetBuffer(buffer, held, PyBUF_WRITABLE if writable else PyBUF_SIMPLE)
    return <Pointer>held.buf


cdef inline void release(Held* held) noexcept:
    PyBuffer_Release(held)


cdef inline int16_t load16(Pointer at) noexcept nogil:
    return <int16_t>(at[0] << 8 | at[1])


cdef inline int32_t load32(Pointer at) noexcept nogil:
    return <int32_t>(<uint32_t>at[0] << 24 | <uint32_t>at[1] << 16 | <uint32_t>at[2] << 8 | at[3])


cdef inline int64_t load64(Pointer at) noexcept nogil:
    return <int64_t>(<uint64_t><uint32_t>load32(at) << 32 | <uint32_t>load32(at + 4))


cdef inline void store16(Pointer at, uint32_t value) noexcept nogil:
    at[0] = <uint8_t>(value >> 8)
    at[1] = <uint8_t>value


cdef inline void store32(Pointer at, uint32_t value) noexcept nogil:
    store16(at, value >> 16)
    store16(at + 2, value)


cdef inline void store64(Pointer at, uint64_t value) noexcept nogil:
    store32(at, <uint32_t>(value >> 32))
    store32(at + 4, <uint32_t>value)


# A peer chooses both terms, and signed overflow is undefined in C.
cdef inline int64_t wrapping_add(int64_t base, int64_t delta) noexcept nogil:
    return <int64_t>(<uint64_t>base + <uint64_t>delta)


# Reads a zigzag varint of at most `bits` (32 or 64). Returns the position after it, or NULL.
# Given NULL it returns NULL, so a chain of reads needs one check, at its end.
cdef inline Pointer read_varint(Pointer at, Pointer end, int bits, int64_t* value) noexcept nogil:
    cdef uint64_t zigzag = 0
    cdef int shift = 0
    cdef uint8_t byte
    value[0] = 0
    while at != NULL and at < end and shift < bits:
        byte = at[0]
        at += 1
        zigzag |= <uint64_t>(byte & 0x7F) << shift
        if byte < 0x80:
            if bits - shift < 7 and byte >> (bits - shift):
                return NULL
            value[0] = <int64_t>(zigzag >> 1) ^ -<int64_t>(zigzag & 1)
            return at
        shift += 7
    return NULL


cdef inline uint64_t to_zigzag(int64_t value) noexcept nogil:
    return ~(<uint64_t>value << 1) if value < 0 else <uint64_t>value << 1


cdef inline int varint_size(int64_t value) noexcept nogil:
    cdef uint64_t rest = to_zigzag(value)
    cdef int size = 1
    while rest >= 0x80:
        rest >>= 7
        size += 1
    return size


cdef inline Pointer write_varint(Pointer at, int64_t value) noexcept nogil:
    cdef uint64_t rest = to_zigzag(value)
    while rest >= 0x80:
        at[0] = <uint8_t>(rest | 0x80)
        at += 1
        rest >>= 7
    at[0] = <uint8_t>rest
    return at + 1


# Reads a size and steps over that many bytes. Returns the position after them, or NULL.
cdef inline Pointer read_field(Pointer at, Pointer end, Pointer* data, int64_t* size) noexcept nogil:
    at = read_varint(at, end, 32, size)
    if at == NULL or size[0] < -1 or size[0] > end - at:
        return NULL
    data[0] = at
    return at + size[0] if size[0] > 0 else at


# Parses the record at `record.end`. False unless it is whole and its parts fill it exactly.
cdef inline bint next_record(RecordSpan* record, Pointer limit) noexcept nogil:
    cdef Pointer at = NULL
    cdef Pointer skipped
    cdef int64_t size = 0
    cdef int64_t headers = 0
    cdef Pointer end = read_field(record.end, limit, &at, &size)
    if end == NULL or size < 1:
        return False
    record.start = record.end
    record.end = end
    at = read_varint(at + 1, end, 64, &record.timestamp_delta)  # After the unused attributes.
    at = read_varint(at, end, 32, &record.offset_delta)
    at = read_field(at, end, &record.key, &record.key_size)
    at = read_field(at, end, &record.value, &record.value_size)
    at = read_varint(at, end, 32, &headers)
    while at != NULL and headers > 0:
        at = read_field(at, end, &skipped, &size)
        if at == NULL or size < 0:  # A header's name is never null.
            return False
        at = read_field(at, end, &skipped, &size)
        headers -= 1
    return at == end and headers == 0
