extends RefCounted
## Protobuf's wire format: the little of it that the protocol needs.

const _Compat = preload("../engine.gd")

const MAX_FIELDS = 65536

const _VARINT = 0
const _FIXED_64 = 1
const _SIZED = 2
const _FIXED_32 = 5


static func varint(value: int) -> PackedByteArray:
	var bytes := PackedByteArray()
	while value & ~0x7F:
		bytes.append(value & 0x7F | 0x80)
		value = (value >> 7) & 0x01FFFFFFFFFFFFFF
	bytes.append(value)
	return bytes


static func integer(number: int, value: int) -> PackedByteArray:
	return varint(number << 3) + varint(value)


## What goes before a field's bytes.
static func head(number: int, size: int) -> PackedByteArray:
	var tag := number << 3 | _SIZED
	if tag < 128 and size < 128:
		return PackedByteArray([tag, size])
	return varint(tag) + varint(size)


static func sized(number: int, payload: PackedByteArray) -> PackedByteArray:
	return head(number, payload.size()) + payload


static func text(number: int, value: String) -> PackedByteArray:
	return sized(number, value.to_utf8_buffer())


static func integers(number: int, values: Array) -> PackedByteArray:
	if values.is_empty() or (values.max() < 128 and values.min() >= 0):
		return sized(number, PackedByteArray(values))
	var packed := PackedByteArray()
	for value in values:
		packed.append_array(varint(value))
	return sized(number, packed)


## A message's fields, as a list of values for each tag. Null if it is malformed.
static func read(bytes: PackedByteArray):
	var fields := {}
	var cursor := [0]
	for _count in MAX_FIELDS:
		if cursor[0] == bytes.size():
			return fields
		var tag = _read_varint(bytes, cursor)
		if tag == null or tag < 8:
			return null
		var value = _read_value(bytes, cursor, tag & 7)
		if value == null:
			return null
		if fields.has(tag):
			fields[tag].append(value)
		else:
			fields[tag] = [value]
	return null


static func get_all(fields: Dictionary, number: int) -> Array:
	return fields.get(number << 3 | _SIZED, [])


static func get_bytes(fields: Dictionary, number: int) -> PackedByteArray:
	var tag := number << 3 | _SIZED
	return fields[tag][-1] if fields.has(tag) else PackedByteArray()


static func get_integer(fields: Dictionary, number: int, absent = 0):
	return fields[number << 3][-1] if fields.has(number << 3) else absent


## A repeated integer field, packed or not. Null if it is malformed.
static func get_integers(fields: Dictionary, number: int):
	var values: Array = fields.get(number << 3, []).duplicate()
	for packed in get_all(fields, number):
		var cursor := [0]
		while cursor[0] < packed.size():
			values.append(_read_varint(packed, cursor))
			if values[-1] == null or values.size() > MAX_FIELDS:
				return null
	return values


## UTF-8 as a String, or null if Godot would alter it: it stops at a NUL and mends bad bytes.
static func to_text(bytes: PackedByteArray):
	var decoded := bytes.get_string_from_utf8()
	return decoded if decoded.to_utf8_buffer() == bytes else null


static func _read_value(bytes: PackedByteArray, cursor: Array, type: int):
	var size = null
	match type:
		_SIZED:
			size = _read_varint(bytes, cursor)
		_VARINT:
			return _read_varint(bytes, cursor)
		_FIXED_64:
			size = 8
		_FIXED_32:
			size = 4
	if size == null or size < 0 or size > bytes.size() - cursor[0]:
		return null
	cursor[0] += size
	return _Compat.slice(bytes, cursor[0] - size, cursor[0])


static func _read_varint(bytes: PackedByteArray, cursor: Array):
	var value := 0
	var shift := 0
	var at: int = cursor[0]
	while at < bytes.size() and shift < 70:
		var byte := bytes[at]
		at += 1
		value |= (byte & 0x7F) << shift
		if byte < 0x80:
			cursor[0] = at
			return value
		shift += 7
	return null
