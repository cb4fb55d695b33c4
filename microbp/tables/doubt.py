"""A question that a table leaves open, and the setting that answers it."""


class Doubt(ValueError):
    """Raised where reading cannot go on, and kept among a table's notes where it can.

    `setting` names the argument that settles it, so that a caller can tell its user how to give it.
    """

    def __init__(self, message: str, setting: str = "") -> None:
        super().__init__(message)
        self.setting = setting
