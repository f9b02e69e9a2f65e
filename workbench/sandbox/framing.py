"""The frames between the host and a worker: a kind, a length and a body.

Bodies are marshalled on the way to a worker, which loads several times faster than JSON. They are
JSON on the way back, because what a guest sends is not trusted and `marshal` is not safe.
"""

import struct
from enum import IntEnum

HEADER = struct.Struct("<BQ")


class FrameKind(IntEnum):
    GUEST = 1  # To or from the guest.
    PREPARE = 2  # Make a fresh instance.
    RUN = 3  # Run a job in the instance.
    WALL_CLOCK = 4  # Readings of the wall clock. To the worker: drop the recorded ones.
    ENDED = 5  # The job's result.
    TRAPPED = 6
    TOO_LARGE = 7
    UNLOADABLE = 8  # The compiled runtime is damaged, or for another processor.
    READY = 9
    GUEST_FILE = 10  # To the guest. The body is the path of a file that holds the message.
    COMPILE = 11  # To a spare guest, before its job.
