extends Reference
## The protocol's MessagePack as Godot's values. Arrays and tuples both become Arrays.

enum Kind { BINARY, EXTENSION, TEXT, ARRAY, MAP }

const _Wire = preload("wire.gd")

const MAX_DEPTH = 64
const MAX_ITEMS = 1000000

## The bytes of one element, by the protocol's DataType. Godot has no complex numbers.
const _ELEMENT_BYTES = {1: 4, 2: 8, 3: 2, 4: 1, 5: 2, 6: 4, 7: 8, 8: 1, 9: 2, 10: 4, 11: 8, 12: 1}
## The DataType of each of MessagePack's numbers.
const _NUMBERS = {
	0xCA: 1, 0xCB: 2, 0xCC: 8, 0xCD: 9, 0xCE: 10, 0xCF: 11, 0xD0: 4, 0xD1: 5, 0xD2: 6, 0xD3: 7,
}
## For each code that a length follows: what it starts, and the length's DataType.
const _SIZED = {
	0xC4: [Kind.BINARY, 8], 0xC5: [Kind.BINARY, 9], 0xC6: [Kind.BINARY, 10],
	0xC7: [Kind.EXTENSION, 8], 0xC8: [Kind.EXTENSION, 9], 0xC9: [Kind.EXTENSION, 10],
	0xD9: [Kind.TEXT, 8], 0xDA: [Kind.TEXT, 9], 0xDB: [Kind.TEXT, 10],
	0xDC: [Kind.ARRAY, 9], 0xDD: [Kind.ARRAY, 10], 0xDE: [Kind.MAP, 9], 0xDF: [Kind.MAP, 10],
}

## Why the last call failed, or "".
var problem := ""

var _in := StreamPeerBuffer.new()
var _items := 0


## The value, which means nothing unless [member problem] is empty.
func decode(bytes: PoolByteArray):
	problem = ""
	_items = 0
	_in.data_array = bytes
	_in.big_endian = true
	var value = _read(0)
	if _in.get_available_bytes() > 0:
		_fail("is malformed")
	return value


func _read(depth: int):
	if not _has(1):
		return null
	var code := _in.get_u8()
	if code < 0x80 or code >= 0xE0:
		return code if code < 0x80 else code - 256
	if code < 0xA0:
		return _read_sized(Kind.MAP if code < 0x90 else Kind.ARRAY, code & 0x0F, depth)
	if code < 0xC0:
		return _read_sized(Kind.TEXT, code & 0x1F, depth)
	if _NUMBERS.has(code):
		return _read_number(_NUMBERS[code])
	if _SIZED.has(code):
		var size = _read_number(_SIZED[code][1])
		return null if size == null else _read_sized(_SIZED[code][0], size, depth)
	if code >= 0xD4:
		return _read_sized(Kind.EXTENSION, 1 << (code - 0xD4), depth)
	if code == 0xC1:
		return _fail("is malformed")
	return null if code == 0xC0 else code == 0xC3


func _read_sized(kind: int, size: int, depth: int):
	if not _has(size):
		return null
	if kind == Kind.EXTENSION:
		return _read_extension(size, depth)
	if kind == Kind.ARRAY or kind == Kind.MAP:
		if not _can_take(size, depth):
			return null
		return _read_list(size, depth) if kind == Kind.ARRAY else _read_map(size, depth)
	var bytes: PoolByteArray = _in.get_data(size)[1] if size > 0 else PoolByteArray()
	var value = bytes if kind == Kind.BINARY else _Wire.to_text(bytes)
	return value if value != null else _fail("has text that Godot cannot hold")


func _read_list(size: int, depth: int):
	var list := []
	while list.size() < size and problem == "":
		list.append(_read(depth + 1))
	return list


func _read_map(size: int, depth: int):
	var map := {}
	for _index in size:
		var key = _read(depth + 1)
		if not (key is String or key is int):
			return _fail("has a key that is neither text nor an integer")
		map[key] = _read(depth + 1)
	return map


func _read_extension(size: int, depth: int):
	if size == 0 or not _has(size + 1):
		return _fail("is malformed")
	var type := _in.get_u8()
	var end := _in.get_position() + size
	var value = null
	if type == 3:
		value = _read(depth + 1) if _can_take(1, depth) else null
		if not value is Array:
			_fail("is malformed")
	elif type == 1 or type == 2:
		_in.big_endian = false
		var data_type := _in.get_u8()
		if not _ELEMENT_BYTES.has(data_type):
			_fail("has numbers of a type that Godot lacks")
		else:
			value = _read_number(data_type) if type == 2 else _read_array(data_type, depth)
		_in.big_endian = true
	else:
		_fail("has an integer past 64 bits" if type == 4 else "is malformed")
	return value if _in.get_position() == end else _fail("is malformed")


func _read_array(data_type: int, depth: int):
	var shape := []
	var rank = _read_number(8)
	while problem == "" and shape.size() < rank:
		shape.append(_read_number(10))
	return _read_axis(data_type, shape, 0, depth) if problem == "" else null


func _read_axis(data_type: int, shape: Array, axis: int, depth: int):
	if axis == shape.size():
		return _read_number(data_type)
	var list := []
	if _can_take(shape[axis], depth + axis):
		while list.size() < shape[axis] and problem == "":
			list.append(_read_axis(data_type, shape, axis + 1, depth))
	return list


func _read_number(data_type: int):
	if not _has(_ELEMENT_BYTES[data_type]):
		return null
	match data_type:
		1:
			return _in.get_float()
		2:
			return _in.get_double()
		3:
			return _from_half(_in.get_u16())
		4:
			return _in.get_8()
		5:
			return _in.get_16()
		6:
			return _in.get_32()
		7:
			return _in.get_64()
		8:
			return _in.get_u8()
		9:
			return _in.get_u16()
		10:
			return _in.get_u32()
		11:
			var number := _in.get_64()
			return number if number >= 0 else _fail("has an integer past 64 bits with a sign")
	return _in.get_u8() != 0


static func _from_half(bits: int) -> float:
	var exponent := (bits >> 10) & 0x1F
	var fraction := (bits & 0x3FF) / 1024.0
	var size := fraction * pow(2, -14) if exponent == 0 else (1 + fraction) * pow(2, exponent - 15)
	if exponent == 0x1F:
		size = INF if fraction == 0 else NAN
	return -size if bits & 0x8000 else size


func _has(count: int) -> bool:
	if _in.get_available_bytes() < count:
		_fail("is malformed")
	return problem == ""


# Counted before anything is read: a few bytes can describe an enormous empty array.
func _can_take(count: int, depth: int) -> bool:
	_items += count
	if _items > MAX_ITEMS:
		_fail("holds more than the limit of %d items" % MAX_ITEMS)
	elif depth >= MAX_DEPTH:
		_fail("is nested past the limit of %d levels" % MAX_DEPTH)
	return problem == ""


func _fail(reason: String):
	if problem == "":
		problem = reason
	return null
