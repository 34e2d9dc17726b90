"""The errors that a user is meant to read."""


class HilumError(Exception):
    """The work cannot be done. The message is one sentence that names the cause and the mend."""


class Unreadable(HilumError):
    """One file cannot be read as a film. The message is the reason; the rest of a batch goes on."""


class OnlyCopies(HilumError):
    """No sample of a GAN passes the memorisation check."""
