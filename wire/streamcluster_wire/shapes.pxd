# Reads records that are laid out like the one before them, as in most batches of a stream.
# Where such a record ends is known before any of it is loaded, so the CPU overlaps many of them.

from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint32_t, uint64_t

cimport streamcluster_wire.batch_format as fmt
cimport streamcluster_wire.shortcuts as quick

cdef enum:
    # All that comes before the key is compared as one word.
    WORD = 8
    WIDEST_DELTA = 3

# Only a record's two deltas and the bytes of its key and value may differ from its shape.
ctypedef struct Shape:
    int64_t size
    # The bytes that must remain for the words to be loaded. Out of reach until one is learnt.
    int64_t needs
    uint64_t head, head_mask
    uint64_t value_head, value_mask
    int64_t key_at, value_size_at, value_at
    int timestamp_shift, offset_shift
    uint32_t timestamp_mask, offset_mask


cdef inline void begin(Shape* shape, fmt.RecordSpan* record, uint8_t* first) noexcept nogil:
    # With memset the compiler would not keep the fields in registers.
    shape[0] = Shape(0, INT64_MAX, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)
    record[0] = fmt.RecordSpan(first, first, first, first, 0, 0, 0, 0)


# The first byte is the lowest.
cdef inline uint64_t _word(uint8_t* at) noexcept nogil:
    return (
        <uint64_t>at[0] | <uint64_t>at[1] << 8 | <uint64_t>at[2] << 16 | <uint64_t>at[3] << 24
        | <uint64_t>at[4] << 32 | <uint64_t>at[5] << 40 | <uint64_t>at[6] << 48
        | <uint64_t>at[7] << 56
    )


cdef inline uint64_t _low_bytes(int64_t count) noexcept nogil:
    return ~<uint64_t>0 >> 8 * (WORD - count)


cdef inline int _width(uint8_t* varint) noexcept nogil:
    cdef int width = 1
    while varint[width - 1] & 0x80:
        width += 1
    return width


cdef inline int64_t _delta(uint64_t word, uint32_t mask) noexcept nogil:
    cdef int64_t zigzag = (word & 0x7F | word >> 1 & 0x3F80 | word >> 2 & 0x1FC000) & mask
    return zigzag >> 1 ^ -(zigzag & 1)


# `record` began at `start` and is sound, and at least a word follows it.
cdef inline void _learn(Shape* shape, uint8_t* start, fmt.RecordSpan* record) noexcept nogil:
    cdef int timestamp_at = _width(start) + 1
    cdef int timestamp_width = _width(start + timestamp_at)
    cdef int offset_at = timestamp_at + timestamp_width
    cdef int offset_width = _width(start + offset_at)
    cdef uint64_t deltas
    if record.key - start > WORD or max(timestamp_width, offset_width) > WIDEST_DELTA:
        return
    if record.value + max(record.value_size, 0) + 1 != record.end:  # It has headers.
        return
    shape.needs = shape.size + WORD
    shape.key_at = record.key - start
    shape.value_size_at = shape.key_at + max(record.key_size, 0)
    shape.value_at = record.value - start
    shape.timestamp_shift, shape.offset_shift = 8 * timestamp_at, 8 * offset_at
    shape.timestamp_mask = (1 << 7 * timestamp_width) - 1
    shape.offset_mask = (1 << 7 * offset_width) - 1
    # The deltas' top bits give their widths, and so must stay as they are.
    deltas = (_low_bytes(timestamp_width + offset_width) & 0x7F7F7F7F7F7FULL) << 8 * timestamp_at
    shape.head_mask = _low_bytes(shape.key_at) & ~deltas
    shape.head = _word(start) & shape.head_mask
    shape.value_mask = _low_bytes(shape.value_at - shape.value_size_at)
    shape.value_head = _word(start + shape.value_size_at) & shape.value_mask


cdef inline bint _next_alike(Shape* shape, fmt.RecordSpan* record, uint8_t* limit) noexcept nogil:
    cdef uint8_t* at = record.end
    if limit - at < shape.needs:
        return False
    cdef uint64_t head = _word(at)
    if (
        head & shape.head_mask != shape.head
        or _word(at + shape.value_size_at) & shape.value_mask != shape.value_head
        or at[shape.size - 1]
    ):
        return False
    quick.prefetch(at + 16 * shape.size)
    record.timestamp_delta = _delta(head >> shape.timestamp_shift, shape.timestamp_mask)
    record.offset_delta = _delta(head >> shape.offset_shift, shape.offset_mask)
    record.key, record.value, record.end = at + shape.key_at, at + shape.value_at, at + shape.size
    return True


# As batch_format's, but `record.start` is not kept. Call `begin` before a batch's first record.
cdef inline bint next_record(Shape* shape, fmt.RecordSpan* record, uint8_t* limit) noexcept nogil:
    cdef uint8_t* start = record.end
    if _next_alike(shape, record, limit):
        return True
    if not quick.next_record(record, limit):
        return False
    cdef bint is_repeated = record.end - start == shape.size
    shape.size, shape.needs = record.end - start, INT64_MAX
    if is_repeated and limit - record.end >= shape.size + WORD:
        _learn(shape, start, record)
    return True
