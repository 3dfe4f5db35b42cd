"""Why a file cannot be read as rows, and the limits that all formats share."""

ROW_LIMIT_CHARACTERS = 16 * 1024 * 1024


class TableError(Exception):
    """`line` is a line of text or, if there is a `sheet`, a row of that."""

    def __init__(self, code: str, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.line = line
        self.sheet: str | None = None

    @property
    def place(self) -> dict[str, str | int | None]:
        return {"line": self.line} if self.sheet is None else {"sheet": self.sheet, "row": self.line}
