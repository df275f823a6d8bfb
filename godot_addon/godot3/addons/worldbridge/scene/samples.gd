extends Reference
## Observations and actions, checked against their spaces and packed as the protocol lays them out.

const _Compat = preload("../engine.gd")
const _Spaces = preload("spaces.gd")

## Why the last call failed.
var problem := ""
var found_nan := false


## The value in the one form that its space has, or null if it does not fit.
func conform(space: Dictionary, value, place: String):
	match space["kind"]:
		"box":
			var elements = _conform_box(space, value, place)
			if elements == null or not space["dtype"].begins_with("float"):
				return elements
			if _Compat.has_nan(PoolRealArray(elements)):
				_refuse("%s is NaN at index %d" % [place, find_nan(elements)])
				found_nan = true
				return null
			return elements
		"dict":
			return _conform_dict(space["entries"], value, place)
		"tuple":
			return _conform_tuple(space["items"], value, place)
		"text":
			if _Compat.is_text(value) and str(value).length() <= _Spaces.MAX_TEXT_LENGTH:
				return str(value)
			return _refuse("%s must be text of at most %d characters" % [place, _Spaces.MAX_TEXT_LENGTH])
	var low: int = space.get("start", 0)
	var count: int = space.get("shape", [1])[0]
	var integers = _conform_numbers(value, count, place, low, low + space.get("n", 2) - 1)
	return integers[0] if integers != null and space["kind"] == "discrete" else integers


## An array as a PoolRealArray, or as it is if it holds anything but numbers and bools.
static func as_floats(values: Array):
	var floats := PoolRealArray(values)
	# What is no number becomes a zero, so counting zeros checks every item with no loop.
	var unexplained := floats.count(0.0) - values.count(0.0)
	if unexplained == 0 or unexplained == values.count(0) + values.count(false):
		return floats
	return values


## The index of the first NaN in a list of numbers, or -1.
static func find_nan(values) -> int:
	for index in values.size() if _Compat.is_list(values) else 0:
		if is_nan(values[index]):
			return index
	return -1


## Appends a value that [method conform] gave.
static func pack(space: Dictionary, value, out: StreamPeerBuffer) -> void:
	match space["kind"]:
		"box":
			_pack_elements(space["dtype"], value, out)
		"dict":
			for key in value:
				pack(space["entries"][key], value[key], out)
		"tuple":
			for index in value.size():
				pack(space["items"][index], value[index], out)
		"discrete":
			out.put_64(value)
		"multi_discrete":
			_pack_elements("int64", value, out)
		"multi_binary":
			out.put_data(PoolByteArray(value))
		"text":
			out.put_utf8_string(value)


static func action_bytes(space: Dictionary) -> int:
	if space["kind"] == "dict":
		var total := 0
		for entry in space["entries"].values():
			total += action_bytes(entry)
		return total
	return 8 if space["kind"] == "discrete" else 4 * space["shape"][0]


## The next action in [param source], or null if it is not in the space.
func unpack_action(space: Dictionary, source: StreamPeerBuffer):
	if space.has("n"):
		var choice := source.get_64()
		if choice >= 0 and choice < space["n"]:
			return choice
		return _refuse("%d is not in %s" % [choice, _Spaces.to_text(space)])
	if space.has("shape"):
		var floats := PoolRealArray()
		var low: float = space["low"]
		var high: float = space["high"]
		for _index in space["shape"][0] as int:
			var number := source.get_float()
			if is_nan(number):
				return _refuse("it holds NaN")
			floats.append(clamp(number, low, high))
		return floats
	var action := {}
	for key in space["entries"]:
		action[key] = unpack_action(space["entries"][key], source)
		if action[key] == null:
			return null
	return action


## Many agents' actions in one Box, all at once. If any is out of bounds, none is read.
static func unpack_boxes(space: Dictionary, count: int, source: StreamPeerBuffer) -> Array:
	var size: int = space["shape"][0]
	var low: float = space["low"]
	var high: float = space["high"]
	var start := source.get_position()
	var floats := _Compat.to_floats(_Compat.slice(source.data_array, start, start + 4 * size * count))
	for number in floats:
		if not (number >= low and number <= high):
			return []
	return _Compat.split(floats, size)


static func _pack_elements(dtype: String, elements, out: StreamPeerBuffer) -> void:
	match dtype:
		"float32":
			out.put_data(_Compat.float_bytes(PoolRealArray(elements)))
		"uint8":
			out.put_data(PoolByteArray(elements))
		"float64":
			for element in elements:
				out.put_double(element)
		"int32", "uint32":
			for element in elements:
				out.put_u32(element & 0xFFFFFFFF)
		_:
			for element in elements:
				out.put_64(element)


func _conform_box(space: Dictionary, value, place: String):
	var shape: Array = space["shape"]
	var dtype: String = space["dtype"]
	if shape.size() == 3:
		if not value is Image or [value.get_height(), value.get_width(), 3] != shape:
			return _refuse("%s must stay an Image of %d by %d pixels" % [place, shape[1], shape[0]])
		return _Spaces.pixels(value)
	if dtype == "float32":
		if value is Array:
			value = as_floats(value)
		if value is PoolRealArray and value.size() == shape[0]:
			return value
		var numbers = _conform_numbers(value, shape[0], place)
		return null if numbers == null else PoolRealArray(numbers)
	if dtype == "float64":
		return _conform_numbers(value, shape[0], place)
	if dtype == "uint8" and value is PoolByteArray and value.size() == shape[0]:
		return value
	return _conform_numbers(value, shape[0], place, space["low"], space["high"])


# With bounds, the numbers are integers within them.
func _conform_numbers(value, count: int, place: String, low = null, high = null):
	if value == null:
		return _refuse("%s is missing" % place)
	var list = _Spaces.as_list(value)
	for item in list:
		# Godot would turn anything else into a zero.
		if not (item is float or item is int or item is bool):
			return _refuse("%s has a %s where a number belongs" % [place, _Compat.type_name(item)])
	if list.size() != count:
		return _refuse(_length_differs(place, list.size(), count))
	if low == null:
		return list
	var integers := []
	for item in list:
		var integer := int(item)
		if integer < low or integer > high or (item is float and item != integer):
			return _refuse("%s has %s, not an integer from %d to %d" % [place, item, low, high])
		integers.append(integer)
	return integers


func _conform_dict(entries: Dictionary, value, place: String):
	if not value is Dictionary:
		return _refuse("%s is a %s, not a Dictionary" % [place, _Compat.type_name(value)])
	var conformed := {}
	for key in entries:
		conformed[key] = conform(entries[key], value.get(key), place + "." + key)
		if conformed[key] == null:
			return null
	if value.size() > entries.size():
		for key in value:
			if not entries.has(key) and not _Spaces.is_blank(value[key]):
				return _refuse("%s.%s was not filled at the first reset, but is now" % [place, key])
	return conformed


func _conform_tuple(items: Array, value, place: String):
	var list = [] if value == null else _Spaces.as_list(value)
	if list.size() != items.size():
		return _refuse(_length_differs(place, list.size(), items.size()))
	var conformed := []
	for index in items.size():
		conformed.append(conform(items[index], list[index], "%s[%d]" % [place, index]))
		if conformed[index] == null:
			return null
	return conformed


static func _length_differs(place: String, found: int, wanted: int) -> String:
	return "%s has %d values, but had %d at the first reset" % [place, found, wanted]


func _refuse(reason: String):
	problem = reason
	found_nan = false
	return null
