"""Writes the GDScript storage classes for a user's .proto file. Godot 4 and 3 both read them."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf.descriptor import FieldDescriptor

from worldbridge.protocol.errors import InvalidInput
from worldbridge_servers.godot.descriptors import Proto, read_proto
from worldbridge_servers.godot.project import ADDON, Project

FORMAT = 1


_HEADER = "# Written by `worldbridge godot schema`. Edit the .proto file and run that again."
_PARTS = ("agent_data", "world_data")
_TYPES = {
    FieldDescriptor.CPPTYPE_FLOAT: "float32",
    FieldDescriptor.CPPTYPE_DOUBLE: "float64",
    FieldDescriptor.CPPTYPE_INT32: "int32",
    FieldDescriptor.CPPTYPE_INT64: "int64",
    FieldDescriptor.CPPTYPE_UINT32: "uint32",
    FieldDescriptor.CPPTYPE_UINT64: "uint64",
    FieldDescriptor.CPPTYPE_BOOL: "bool",
    FieldDescriptor.CPPTYPE_STRING: "string",
}
_METHODS_OF_EVERY_OBJECT = {
    "add_user_signal",
    "set_block_signals",
    "set_deferred",
    "set_indexed",
    "set_message_translation",
    "set_meta",
    "set_script",
    "set_translation_domain",
}


def write_schema(proto_file: Path, project: Project, output: str) -> Path:
    """Write the script to `output`, a path within the project, and return where that is."""
    target = project.folder / output.removeprefix("res://")
    if target.suffix != ".gd":
        raise InvalidInput(f"--output names a script, such as data_schema.gd, not {output}.")
    if target.exists() and not target.read_text("utf-8-sig", "replace").startswith(_HEADER):
        raise InvalidInput(f"{target} is a script of your own. Choose another --output.")
    script = _script(read_proto(proto_file), project.folder)
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(script, "utf-8", newline="\n")
    return target


def _script(proto: Proto, folder: Path) -> str:
    parts = _parts(proto)
    messages = _reachable(list(parts.values()))
    classes = {message.full_name: _class_name(message) for message in messages}
    for name, count in Counter(classes.values()).items():
        if count > 1:
            raise InvalidInput(f"two messages would both become the class {name}. Rename one.")
    sources = {
        Path(os.path.relpath(path, folder)).as_posix(): digest
        for path, digest in proto.digests.items()
    }
    lines = [_HEADER, "", f"const FORMAT = {FORMAT}", f"const SOURCES = {_literal(sources)}"]
    lines.append(f"const PARTS = {_literal({part: of.full_name for part, of in parts.items()})}")
    lines.append("const TYPES = {")
    for message in messages:
        lines.append(f"\t{_literal(message.full_name)}: {{")
        lines += [f"\t\t{_literal(f.name)}: {_literal(_type(f))}," for f in message.fields]
        lines.append("\t},")
    lines += ["}", "", "", "static func new_storage(part):"]
    for part, message in parts.items():
        lines += [f'\tif part == "{part}":', f"\t\treturn {_class_name(message)}.new()"]
    lines.append("\treturn null")
    for message in messages:
        lines += ["", "", f'class {_class_name(message)} extends "res://{ADDON}/storage.gd":']
        lines += [f"\t{line}".rstrip() for line in _class_body(message)]
    return re.sub(r"\n{4,}", "\n\n\n", "\n".join(lines)).rstrip() + "\n"


def _parts(proto: Proto) -> dict[str, Any]:
    root = proto.descriptor.message_types_by_name.get("Message")
    fields = list(root.fields) if root else []
    if not fields or not all(
        field.name in _PARTS and field.message_type and not _is_repeated(field) for field in fields
    ):
        raise InvalidInput(
            f"{proto.descriptor.name} must define `message Message {{ AgentData agent_data = 1; "
            "WorldData world_data = 2; }`, with one or both of those fields and no others."
        )
    return {field.name: field.message_type for field in fields}


def _reachable(roots: list[Any]) -> list[Any]:
    found = dict.fromkeys(roots)
    waiting = list(found)
    while waiting:
        for field in waiting.pop().fields:
            if field.message_type and field.message_type not in found:
                if field.message_type.GetOptions().map_entry:
                    raise InvalidInput(
                        f"{field.full_name} is a map, whose keys a space cannot fix. Use a message "
                        "with a field for each key, or a repeated message."
                    )
                found[field.message_type] = None
                waiting.append(field.message_type)
    return list(found)


def _class_name(message: Any) -> str:
    """With a suffix, since a message may well be called Vector3 or Node."""
    name: str = message.full_name.removeprefix(f"{message.file.package}.")
    return name.replace(".", "_") + "Storage"


def _type(field: Any) -> dict[str, Any]:
    described: dict[str, Any]
    if field.message_type:
        described = {"type": "message", "message": field.message_type.full_name}
    elif field.enum_type:
        numbers = [value.number for value in field.enum_type.values]
        described = {"type": "enum", "n": max(numbers) - min(numbers) + 1, "start": min(numbers)}
    else:
        described = {"type": "bytes" if field.type == field.TYPE_BYTES else _TYPES[field.cpp_type]}
    return described | ({"repeated": True} if _is_repeated(field) else {})


def _class_body(message: Any) -> Iterator[str]:
    yield f"# {message.full_name}"
    yield "pass" if not message.fields else ""
    for field in message.fields:
        if field.enum_type:
            values = {value.name: value.number for value in field.enum_type.values}
            yield f"const {field.name.upper()} = {_literal(values)}"
            yield ""
        for method, (arguments, *body) in _methods(field).items():
            if method in _METHODS_OF_EVERY_OBJECT:
                raise InvalidInput(
                    f"{field.full_name} needs the method {method}, which every Godot object "
                    "already has. Rename the field."
                )
            yield from [f"func {method}({arguments}):", *(f"\t{line}" for line in body), ""]


def _methods(field: Any) -> dict[str, list[str]]:
    """Each method's arguments, then its lines."""
    name, key = field.name, _literal(field.name)
    if field.message_type:
        make = f"var storage = {_class_name(field.message_type)}.new()"
        if _is_repeated(field):
            return {f"add_{name}": ["", make, f"_add({key}, storage.fields)", "return storage"]}
        return {f"new_{name}": ["", make, f"fields[{key}] = storage.fields", "return storage"]}
    if _is_repeated(field):
        return {
            f"add_{name}": ["value", f"_add({key}, value)"],
            f"set_{name}": ["values", f"_set_all({key}, values)"],
        }
    return {f"set_{name}": ["value", f"fields[{key}] = value"]}


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _is_repeated(field: Any) -> bool:
    # Protobuf 5 has only `label`, and protobuf 7 only `is_repeated`.
    if hasattr(field, "is_repeated"):
        return bool(field.is_repeated)
    return bool(field.label == FieldDescriptor.LABEL_REPEATED)
