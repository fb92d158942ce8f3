// The C library.
@_exported import Glibc
@_exported import MetalloidSupport
