"""Parse URDF text as leniently as urdfdom does.

urdfdom reads XML with TinyXML-2, which ignores namespaces and the declared encoding, and accepts `--` in a comment and
a bare `&`. Such files load everywhere in ROS, although a conforming XML parser rejects them.
"""

import codecs
import re
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from flow_recognition.errors import InputError
from flow_recognition.teaching.robot.rig import Rig

# Comments, declarations, CDATA and document types. Without a document type, no entity can be defined or expanded.
_IGNORED_MARKUP = re.compile(r"<!--.*?(?:-->|\Z)|<\?.*?(?:\?>|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z)|<![^>]*>?", re.DOTALL)
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);)")
_NON_XML_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def read_urdf_text(rig: Rig) -> str:
    """Return the text of the rig's URDF file, which is UTF-8, UTF-16 with a byte order mark, or Latin-1.

    Raises:
        InputError: The rig names no URDF file, or the file cannot be read.
    """
    if rig.urdf_path is None:
        raise InputError(f"{rig.path}: arm.urdf names no file, and no other URDF was given")
    try:
        content = rig.urdf_path.read_bytes()
    except OSError as error:
        raise InputError(f"{rig.path}: the URDF {rig.urdf_path} cannot be read: {error.strerror}") from error
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("latin-1")


def parse_robot_element(text: str, source_name: str) -> Element:
    """Return the `<robot>` element of a URDF. A namespace prefix stays part of its tag.

    Args:
        text: The XML.
        source_name: What error messages call the URDF.

    Raises:
        InputError: The text is not XML, has no `<robot>` element, or is unexpanded xacro.
    """
    # Line breaks are kept, so that an error has the file's line number.
    text = _IGNORED_MARKUP.sub(lambda match: "\n" * match[0].count("\n"), text)
    text = _BARE_AMPERSAND.sub("&amp;", text)
    text = _NON_XML_CHARACTER.sub("", text)
    builder = TreeBuilder()
    parser = expat.ParserCreate()
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    try:
        parser.Parse(f"<document>{text}</document>", True)
    except expat.ExpatError as error:
        raise InputError(
            f"{source_name}: is not XML: {expat.ErrorString(error.code)} in line {error.lineno}"
        ) from error
    robot = builder.close().find("robot")
    if robot is None:
        raise InputError(f"{source_name}: is not a URDF: it has no <robot> element")
    if any(element.tag.startswith("xacro:") for element in robot.iter()):
        raise InputError(f"{source_name}: is a xacro file; expand it first: xacro FILE > arm.urdf")
    return robot
