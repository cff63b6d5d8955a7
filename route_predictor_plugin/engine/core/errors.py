"""The errors that a user can mend. Each message is one sentence: the cause, then the remedy."""

from collections.abc import Mapping
from typing import Any

OUT_OF_MEMORY = "The job ran out of memory; close other programs, or use less data."


class InputError(ValueError):
    """A file, a setting or a click cannot be used."""


class StudyError(InputError):
    """A study is missing, damaged, too new, or being written by someone else."""


class NoRouteError(InputError):
    """No way leads from the origin to the destination."""


class QuestionError(InputError):
    """The data contradict a reading, or fit several. The user must choose.

    The message asks the question, and names the settings that answer it. `answers` gives the same
    choices as data, for the dock's buttons: each one's label, and the settings that it stands for.
    """

    def __init__(self, question: str, answers: Mapping[str, Mapping[str, Any]] = {}) -> None:
        super().__init__(question)
        self.answers = answers


class OutputExistsError(InputError):
    """Writing would replace something, and `overwrite` was not given."""

    def __init__(self, cause: str) -> None:
        """`cause` has no remedy and no full stop, since each interface words its own remedy."""
        super().__init__(cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.cause}; choose another name, or overwrite it."
