"""How thoroughly objects are read, which decides how they are structured. It affects only speed."""

import msgspec

#: The count that an object starts with if it is expected to be read thoroughly.
HEAD_START = 1000
_MAX_UNSAMPLED = 63


class Reads(msgspec.Struct, gc=False):
    """How many fields have been read in one object, at any depth."""

    count: int = 0
    #: They were so many that a part was structured whole.
    thorough: bool = False


class ReadSampler(msgspec.Struct, gc=False):
    """Whether the objects of one class get read thoroughly.

    Reads within a part that was structured whole are not seen, so now and then an object is left
    lazy as a sample. The more samples in a row were thorough, the rarer they get.
    """

    sample: Reads | None = None
    interval: int = 0
    until_sample: int = 0

    def next_reads(self) -> Reads:
        if (sample := self.sample) is not None:
            self.sample = None
            if sample.thorough:
                self.until_sample = self.interval
                self.interval = min(2 * self.interval + 1, _MAX_UNSAMPLED)
            else:
                self.interval = 0
        if self.until_sample > 0:
            self.until_sample -= 1
            return Reads(HEAD_START)
        self.sample = reads = Reads()
        return reads
