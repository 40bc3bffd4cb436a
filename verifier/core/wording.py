"""Phrases that messages and reports share."""


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {plural or noun + 's'}"


def place(file: str, line: int | None) -> str:
    return file if line is None else f"{file}:{line}"
