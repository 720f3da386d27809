"""The two ways in which work ends early on purpose."""


class CellcombError(Exception):
    """A problem that the user can mend. The message names the cause and the remedy."""


class Cancelled(Exception):
    """Raised by a progress callback to stop the work that called it."""
