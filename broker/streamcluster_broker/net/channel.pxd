cimport cython

# `ClientChannel` is not compiled, so what it uses is public.
cdef class Channel:
    cdef readonly Py_ssize_t backlog, _start, _end
    cdef readonly object _runtime, _input, _parts
    cdef readonly bytearray _tail
    cdef readonly bint _writing
    cdef public bint _flush_due
    cdef public Py_ssize_t _file_bytes_per_turn
    cdef object _loop, _socket, _fd, _tls, _io, _sendfile, _session, _closed
    cdef Py_ssize_t _sent
    cdef bint _open, _reading, _had_input, _offer_due

    @cython.locals(end=Py_ssize_t, count=Py_ssize_t)
    cpdef _readable(self)

    @cython.locals(start=Py_ssize_t, end=Py_ssize_t)
    cdef _offer(self)

    @cython.locals(sent=Py_ssize_t, room=Py_ssize_t, count=Py_ssize_t)
    cdef _send(self)
