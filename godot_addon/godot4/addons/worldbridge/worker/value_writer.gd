extends RefCounted
## Godot's values as the protocol's MessagePack.

const _Compat = preload("../engine.gd")
const _Spaces = preload("../scene/spaces.gd")

const MAX_DEPTH = 64

const _FLOAT32 = 1
const _UINT8 = 8

## Why the last call failed.
var problem := ""

var _out := StreamPeerBuffer.new()


func _init() -> void:
	_out.big_endian = true


## The value's bytes, or null if part of it cannot be sent.
func encode(value):
	_out.clear()
	return _out.data_array if _write(value, 0) else null


func _write(value, depth: int) -> bool:
	match typeof(value):
		TYPE_FLOAT:
			_out.put_u8(0xCB)
			_out.put_double(value)
		TYPE_INT:
			_out.put_u8(0xD3)
			_out.put_64(value)
		TYPE_BOOL:
			_out.put_u8(0xC3 if value else 0xC2)
		TYPE_NIL:
			_out.put_u8(0xC0)
		TYPE_PACKED_BYTE_ARRAY:
			_write_head(0xC6, value.size())
			_out.put_data(value)
		TYPE_PACKED_FLOAT32_ARRAY:
			_write_array(_FLOAT32, [value.size()], _Compat.float_bytes(value))
		_:
			return _write_compound(value, depth)
	return true


func _write_compound(value, depth: int) -> bool:
	if _Compat.is_text(value):
		_out.put_u8(0xDB)
		_out.put_utf8_string(value)
	elif depth >= MAX_DEPTH:
		problem = "it contains itself, or is nested past the limit of %d levels" % MAX_DEPTH
		return false
	elif value is Dictionary:
		_write_head(0xDF, value.size())
		for key in value:
			if not (_Compat.is_text(key) or key is int):
				problem = "it has a %s as a key. Use text or integers" % _Compat.type_name(key)
				return false
			if not (_write(key, depth + 1) and _write(value[key], depth + 1)):
				return false
	elif _Compat.is_list(value) or value is Vector2 or value is Vector3 or value is Color:
		var items = _Spaces.as_list(value)
		_write_head(0xDD, items.size())
		for item in items:
			if not _write(item, depth + 1):
				return false
	elif typeof(value) == TYPE_OBJECT and is_instance_valid(value) and value is Image:
		_write_array(_UINT8, [value.get_height(), value.get_width(), 3], _Spaces.pixels(value))
	else:
		var text := "it holds a %s. Use numbers, text, vectors, arrays, dictionaries and images"
		problem = text % _Compat.type_name(value)
		return false
	return true


func _write_head(code: int, count: int) -> void:
	_out.put_u8(code)
	_out.put_u32(count)


func _write_array(data_type: int, shape: Array, elements: PackedByteArray) -> void:
	_write_head(0xC9, 2 + 4 * shape.size() + elements.size())
	_out.put_data(PackedByteArray([1, data_type, shape.size()]))
	_out.big_endian = false
	for dimension in shape:
		_out.put_u32(dimension)
	_out.big_endian = true
	_out.put_data(elements)
