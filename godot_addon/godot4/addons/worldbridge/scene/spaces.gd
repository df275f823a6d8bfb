extends RefCounted
## Gymnasium's spaces as Dictionaries, each with a "kind", and how they are found from data.

enum InputMode { BUTTONS, ONE_AT_A_TIME, ANALOG }

const _Compat = preload("../engine.gd")

const MAX_DEPTH = 16
const MAX_TEXT_LENGTH = 65536
const INTEGER_BOUNDS = {
	"uint8": [0, 255],
	"int32": [-2147483648, 2147483647],
	"uint32": [0, 4294967295],
	"int64": [-9223372036854775807 - 1, 9223372036854775807],
	"uint64": [0, 9223372036854775807],
}


static func discrete(n: int, start := 0) -> Dictionary:
	return {"kind": "discrete", "n": n, "start": start}


static func box(dtype: String, shape: Array, low = -INF, high = INF) -> Dictionary:
	var bounds: Array = INTEGER_BOUNDS.get(dtype, [low, high])
	return {"kind": "box", "dtype": dtype, "shape": shape, "low": bounds[0], "high": bounds[1]}


## The action space that an agent's inspector sets, or null.
static func of_agent(agent: Node) -> Variant:
	var parts := {}
	if agent.continuous_actions > 0:
		parts["continuous"] = box("float32", [agent.continuous_actions], -1.0, 1.0)
	if agent.discrete_actions > 0:
		parts["discrete"] = discrete(agent.discrete_actions)
	if not parts.is_empty():
		return parts if parts.size() == 2 else parts.values()[0]
	if agent.input_actions.size() == 0:
		return null
	if agent.input_mode == InputMode.ONE_AT_A_TIME:
		return discrete(agent.input_actions.size() + 1)
	for action: String in agent.input_actions:
		var is_analog: bool = agent.input_mode == InputMode.ANALOG
		parts[action] = box("float32", [1], 0.0, 1.0) if is_analog else discrete(2)
	return parts


## What an agent's `get_action_space` gave, as a space. Empty if it is not one.
static func of_actions(given, depth := 0) -> Dictionary:
	if not given is Dictionary or given.is_empty() or depth > MAX_DEPTH:
		return {}
	if given.get("kind") is String:
		if given["kind"] == "discrete":
			return given if given["n"] > 0 else {}
		var is_box: bool = given["kind"] == "box"
		return given if is_box and given["shape"][0] > 0 and given["low"] <= given["high"] else {}
	var entries := {}
	for key in given:
		entries[str(key)] = of_actions(given[key], depth + 1)
		if entries[str(key)].is_empty():
			return {}
	return {"kind": "dict", "entries": entries}


## The space of data that a script returned. Whether the data fits it is for Samples to say.
static func of_value(value, depth := 0) -> Dictionary:
	if value is Dictionary and depth < MAX_DEPTH:
		var entries := {}
		for key in value:
			entries[str(key)] = of_value(value[key], depth + 1)
		return {"kind": "dict", "entries": entries}
	if value is bool:
		return discrete(2)
	if _Compat.is_text(value):
		return {"kind": "text"}
	if value is PackedByteArray or value is Image:
		return _of_bytes(value)
	return box("float32", [as_list(value).size()])


## The space of the fields that a script filled in a message. [param types] is a schema's TYPES.
static func of_message(fields: Dictionary, message: String, types: Dictionary, depth := 0):
	var entries := {}
	for name in types[message]:
		if not fields.has(name) or depth > MAX_DEPTH or is_blank(fields[name]):
			continue
		var field: Dictionary = types[message][name]
		if not field.has("repeated"):
			entries[name] = _of_field(fields[name], field, types, depth)
		elif field["type"] in ["message", "string", "bytes"]:
			var items := []
			for item in as_list(fields[name]):
				items.append(_of_field(item, field, types, depth))
			entries[name] = {"kind": "tuple", "items": items}
		else:
			entries[name] = _of_numbers(as_list(fields[name]).size(), field)
	return {"kind": "dict", "entries": entries}


## Whether a value holds nothing, and so counts as not filled.
static func is_blank(value) -> bool:
	return (value is Dictionary or _Compat.is_list(value)) and value.size() == 0


## An array as it is, a vector as its components, and anything else as a list of one.
static func as_list(value):
	if _Compat.is_list(value):
		return value
	var components = _Compat.components(value)
	return [value] if components == null else components


## An image's rows, with three bytes a pixel.
static func pixels(image: Image) -> PackedByteArray:
	var plain: Image = image.duplicate()
	plain.clear_mipmaps()
	plain.convert(Image.FORMAT_RGB8)
	return plain.get_data()


static func to_text(space: Dictionary) -> String:
	var parts := PackedStringArray()
	match space["kind"]:
		"discrete":
			return "Discrete(%d)" % space["n"]
		"box":
			return "Box(%s, %s)" % [space["shape"], space["dtype"]]
		"dict":
			for key in space["entries"]:
				parts.append("%s: %s" % [key, to_text(space["entries"][key])])
		"tuple":
			for item in space["items"]:
				parts.append(to_text(item))
		"multi_binary", "multi_discrete":
			parts.append(str(space["shape"]))
	return "%s(%s)" % [space["kind"].capitalize().replace(" ", ""), ", ".join(parts)]


static func _of_field(value, field: Dictionary, types: Dictionary, depth: int) -> Dictionary:
	match field["type"]:
		"message":
			return of_message(value, field["message"], types, depth + 1)
		"string":
			return {"kind": "text"}
		"bytes":
			return _of_bytes(value)
		"bool":
			return discrete(2)
		"enum":
			return discrete(field["n"], field["start"])
	return box(field["type"], [1])


static func _of_numbers(count: int, field: Dictionary) -> Dictionary:
	if field["type"] == "bool":
		return {"kind": "multi_binary", "shape": [count]}
	if field["type"] == "enum":
		return {"kind": "multi_discrete", "shape": [count], "n": field["n"], "start": field["start"]}
	return box(field["type"], [count])


static func _of_bytes(value) -> Dictionary:
	if value is Image:
		return box("uint8", [value.get_height(), value.get_width(), 3])
	return box("uint8", [as_list(value).size()])
