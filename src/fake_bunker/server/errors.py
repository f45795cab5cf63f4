"""What ends an action with a fail modal."""


class Complaint(Exception):
    """Its text is shown escaped."""


class MarkedUp(Exception):
    """Its text is shown as it is."""


class MissingColdcard(Complaint):
    """It has no text, so the modal shows this name."""


def require(condition: object, text: str = "AssertionError") -> None:
    """CKBunker validates with `assert`, often without a message."""
    if not condition:
        raise Complaint(text)
