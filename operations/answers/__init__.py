"""What the answers of all nouns are made with. They are plain dicts, whose shapes are `TypedDict`s.

A shape takes that from `typing_extensions`, since pydantic reads typing's own only from Python 3.12.
A `seq` is that of the last event in a stream. An order about `ID@SEQ` is refused if that has changed since.
"""
