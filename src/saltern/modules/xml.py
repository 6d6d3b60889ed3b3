"""Values in XML files. `element` is a path in ElementTree's XPath, such as `.//user[@id='1']`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.dom import minidom
from xml.etree import ElementTree

from saltern.errors import ArgumentError, CommandError
from saltern.modules.file.textfile import TextFile
from saltern.registry import Context, execution


@execution("xml.get_value", effect="reads")
def get_value(ctx: Context, file: str, element: str) -> str | bool | None:
    """Give the text of the first element that matches, or False.

    Example: salt web01 xml.get_value /etc/app.xml .//port
    """
    found = _find(TextFile(file), element)[1]
    return False if found is None else found.text


@execution("xml.get_attribute", effect="reads")
def get_attribute(ctx: Context, file: str, element: str) -> dict[str, str] | bool:
    """Give the attributes of the first element that matches, or False.

    Example: salt web01 xml.get_attribute /etc/tomcat/server.xml .//Connector
    """
    found = _find(TextFile(file), element)[1]
    return False if found is None else found.attrib


@execution("xml.set_value", effect="writes")
def set_value(ctx: Context, file: str, element: str, value: Any) -> bool:
    """Set the text of the first element that matches. Comments and prefixes stay.

    Example: salt web01 xml.set_value /etc/app.xml .//port 8080
    """
    with _editing(ctx, file, element) as node:
        for child in list(node.childNodes):
            if child.nodeType == child.ELEMENT_NODE:
                break
            if isinstance(child, minidom.Text):
                node.removeChild(child)
        node.insertBefore(node.ownerDocument.createTextNode(str(value)), node.firstChild)
    return True


@execution("xml.set_attribute", effect="writes")
def set_attribute(ctx: Context, file: str, element: str, key: str, value: Any) -> bool:
    """Set an attribute of the first element that matches. Comments and prefixes stay.

    Example: salt web01 xml.set_attribute /etc/tomcat/server.xml .//Connector port 8080
    """
    with _editing(ctx, file, element) as node:
        node.setAttribute(key, str(value))
    return True


def _find(file: TextFile, path: str) -> tuple[ElementTree.Element, ElementTree.Element | None]:
    root = _parse(file, file.require_text().text)
    try:
        return root, root.find(path)
    except (SyntaxError, KeyError, TypeError):
        raise ArgumentError(f"'{path}' is not a path such as .//name[@key='value']") from None


def _parse(file: TextFile, text: str) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(file.encode(text))
    except ElementTree.ParseError as error:
        raise CommandError(f"Not well-formed XML for {file.path}: {error}") from None


@contextmanager
def _editing(ctx: Context, path: str, element: str) -> Iterator[Any]:
    """ElementTree finds the element. It would drop comments, so minidom writes the file."""
    with TextFile.locked(ctx, path) as file:
        root, found = _find(file, element)
        if found is None:
            raise CommandError(f"{path} has no element {element}")
        document = minidom.parseString(file.encode(file.text))
        yield document.getElementsByTagName("*")[list(root.iter()).index(found)]
        body = "".join(f"{node.toxml()}\n" for node in document.childNodes)
        declaration = file.text[: file.text.index("?>") + 2] + "\n" if document.version else ""
        if (document.encoding or "utf").lower()[:3] != "utf":
            body = body.encode("ascii", "xmlcharrefreplace").decode()
        _parse(file, declaration + body)  # a key or a value that XML cannot hold
        file.write(ctx, declaration + body)
