cimport streamcluster_wire.batch_format as fmt

cdef long long checksum_of(fmt.Pointer batch, Py_ssize_t size) except -1
