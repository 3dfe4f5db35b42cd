"""A mail, from its config to its bytes."""

import asyncio
import re
from dataclasses import dataclass
from datetime import datetime
from email import policy
from email.errors import NonASCIILocalPartDefect, ObsoleteHeaderDefect
from email.header import Header
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import make_msgid
from typing import Annotated, NamedTuple, TypeVar

import idna
from pydantic import AfterValidator, Field

from ....core.values import VALUE_LIMIT_BYTES
from ...interface import FilePath, NodeError, Url, too_large
from ...storage.access import Access
from ...storage.storage import read_file
from ..files.data import BYTES, DataFile, paths_only
from ..network import media_type_of

# Seven-bit bodies pass through any server.
_POLICY = policy.SMTP.clone(cte_type="7bit", refold_source="none")
# The library decodes what follows this in a header, and then writes out any line break that it held.
_ENCODED_WORD = "=?"
_CHARSET = re.compile(r';\s*charset="?([\w.:-]{1,40})', re.IGNORECASE)


def _one_line(text: str) -> str:
    text = text.strip()  # a YAML block ends in a line break
    if len(text.splitlines()) > 1 or "\0" in text:
        raise ValueError("a mail header cannot hold a line break")
    return text


_Line = Annotated[str, AfterValidator(_one_line)]
_Addresses = _Line | list[_Line]
_Each = TypeVar("_Each")


class EmailConfig(Access):
    smtp: Url
    """`smtp://user:password@host:587`, which uses STARTTLS where it is offered, or `smtps://`."""
    sender: _Line = Field(alias="from")
    """An address, or `Name <address>`."""
    to: _Addresses
    """A list of addresses, or a text with commas between them."""
    cc: _Addresses = Field(default_factory=list)
    """Like `to`."""
    bcc: _Addresses = Field(default_factory=list)
    """Recipients whom the mail does not name."""
    reply_to: _Addresses = Field(default_factory=list)
    """Where answers should go."""
    subject: _Line = ""
    """One line."""
    text: str | None = None
    """The body as plain text."""
    html: str | None = None
    """The body as HTML."""
    attachments: Annotated[FilePath | list[FilePath], paths_only("`attachData`")] = Field(
        default_factory=list
    )
    """Paths of files. All that is attached may have 64 MB."""
    attach_data: DataFile | list[DataFile | None] | None = None
    """A webhook's file, or a list of them, to attach. Null is left out."""
    skip_refused: bool = False
    """Send to the others when a recipient is refused for good. By default nobody then gets the mail."""


@dataclass(frozen=True, slots=True)
class Mail:
    id: str
    sender: str
    recipients: list[str]
    content: bytes
    international: bool  # an address needs the SMTPUTF8 extension


class _Attachment(NamedTuple):
    name: str
    media_type: str
    content: bytes


async def compose(config: EmailConfig, now: datetime) -> Mail:
    files: list[_Attachment] = []
    size = 0
    for path in _listed(config.attachments):
        async with read_file(path, config) as source:
            _refuse_size(size := size + source.size, source.name)
            content = b"".join([chunk async for chunk in source.chunks])
            files.append(_Attachment(source.name, media_type_of(source.name), content))
    for file in _listed(config.attach_data):
        # A browser sends a file field that was left empty as a file with no name.
        if file and (file.filename or file.base64):
            content = await asyncio.to_thread(file.content)
            _refuse_size(size := size + len(content), file.name)
            files.append(_Attachment(file.name, file.media_type, content))
    try:
        return await asyncio.to_thread(_composed, config, files, now)
    except ValueError as error:
        raise NodeError("data", "BAD_MAIL", f"the mail cannot be written: {error}", effect="none") from error


def _refuse_size(size_bytes: int, name: str) -> None:
    if size_bytes > VALUE_LIMIT_BYTES:
        raise too_large(f"the mail, with its attachment {name},")


def _composed(config: EmailConfig, files: list[_Attachment], now: datetime) -> Mail:
    senders, to = _addresses("from", config.sender), _addresses("to", config.to)
    cc, bcc = _addresses("cc", config.cc), _addresses("bcc", config.bcc)
    reply_to = _addresses("replyTo", config.reply_to)
    if len(senders) != 1:
        raise _bad_address("`from` must be one address")
    mailboxes = {(address.username, address.domain.lower()): address for address in to + cc + bcc}
    if not (recipients := [address.addr_spec for address in mailboxes.values()]):
        raise _bad_address("the mail has no recipient")
    international = not all(each.addr_spec.isascii() for each in senders + to + cc + bcc + reply_to)
    message = EmailMessage(_POLICY.clone(utf8=international))
    for name, addresses in (("From", senders), ("To", to), ("Cc", cc), ("Reply-To", reply_to)):
        if addresses:
            message[name] = addresses
    if _ENCODED_WORD in config.subject:
        message.set_raw("Subject", Header(config.subject, "utf-8", header_name="Subject").encode())
    else:
        message["Subject"] = config.subject
    message["Date"] = now
    message["Message-ID"] = identifier = make_msgid(domain=senders[0].domain)
    if config.html is not None and config.text is None:
        message.set_content(config.html, subtype="html")
    else:
        message.set_content(config.text or "")
        if config.html is not None:
            message.add_alternative(config.html, subtype="html")
    for file in files:
        _attach(message, file)
    return Mail(identifier, senders[0].addr_spec, recipients, message.as_bytes(), international)


def _attach(message: EmailMessage, file: _Attachment) -> None:
    kind = file.media_type.partition(";")[0].strip().lower()
    # Only base64 keeps every byte, and MIME allows it for no type that has parts of its own.
    main, _, sub = (BYTES if kind.startswith(("message/", "multipart/")) else kind).partition("/")
    charset = _CHARSET.search(file.media_type)
    options = {"charset": charset[1]} if charset else None
    filename = " ".join(file.name.splitlines()).replace(_ENCODED_WORD, "=_")
    message.add_attachment(file.content, maintype=main, subtype=sub, filename=filename, params=options)


def _addresses(key: str, stated: str | list[str]) -> list[Address]:
    found: list[Address] = []
    for text in filter(None, _listed(stated)):
        problem = f"`{key}` holds {text!r}; write name@example.com, with commas between addresses"
        try:
            header = _POLICY.header_factory("to", text)
            # The parser drops what it cannot read, and says so only here.
            harmless = NonASCIILocalPartDefect | ObsoleteHeaderDefect
            if not all(isinstance(defect, harmless) for defect in header.defects):
                raise _bad_address(problem)
            for address in header.addresses:
                if not address.username or not address.domain or _ENCODED_WORD in str(address):
                    raise _bad_address(problem)
                domain = address.domain
                if not domain.isascii():
                    domain = idna.encode(domain, uts46=True).decode()
                found.append(Address(address.display_name, address.username, domain))
        except (ValueError, IndexError, AttributeError) as error:  # all of which the parser raises
            raise _bad_address(problem) from error
    return found


def _listed(stated: _Each | list[_Each]) -> list[_Each]:
    return stated if isinstance(stated, list) else [stated]


def _bad_address(message: str) -> NodeError:
    return NodeError("data", "BAD_ADDRESS", message, effect="none")
