"""Hands the accesses that failed a test to `mtl_move` of `support.ll`, which checks and moves them one by one.

Values travel through thread memory, and a table says the rest. So this rare path takes little code and few registers.
"""

import struct
from collections.abc import Mapping

from metalloid.backends.cuda.binary import Probe
from metalloid.backends.cuda.emit.clusters import Cluster
from metalloid.backends.cuda.emit.frame import Frame
from metalloid.backends.cuda.passes.batch_accesses import moved_bytes
from metalloid.backends.cuda.sums import Sums
from metalloid.backends.outcome import FaultKind
from metalloid.ir.builder import Builder
from metalloid.ir.model import Instruction, Value, to_signed
from metalloid.ir.types import DEVICE, I64, PTR, pointer

_ACCESS = struct.Struct("=q I H 2B")
"""A row of the table: the distance from the position, the probe, the place among the values, the size and flags."""
_WRITES, _IS_ADDRESS, _IS_LAST = 1, 2, 4
"""The position is an offset unless it is flagged as an address."""


def move_carefully(
    frame: Frame, builder: Builder, cluster: Cluster, exact: Sums, places: Mapping[Instruction, int]
) -> None:
    extent = cluster.extent
    base = builder.cast("addrspacecast", extent.base, PTR)
    for accesses in exact.related(single.members[0][1] for single in cluster.singles):
        (object_, offset), writes = accesses[0].operands[:2], accesses[0].op == "mtl.store"
        # The usual path makes a device address in one instruction, and so never has the offset.
        is_address = extent.base.type is pointer(DEVICE)
        position: Value = builder.cast("ptrtoint", builder.offset(extent.base, offset), I64) if is_address else offset
        rows = []
        for access in accesses:
            size = moved_bytes(access)
            distance = to_signed(exact[access.operands[1]].constant - exact[offset].constant, 64)
            probe = frame.unit.probe(Probe(access.site, FaultKind.WRITE if writes else FaultKind.READ, size))
            flags = _WRITES * writes | _IS_ADDRESS * is_address | _IS_LAST * (access is accesses[-1])
            rows.append(_ACCESS.pack(distance, probe.bits, places[access], size, flags))
        table, limit = frame.unit.table(b"".join(rows)), extent.writable if writes else extent.readable
        frame.ask(builder, "mtl_move", table=table, object=object_, base=base, limit=limit, position=position)
