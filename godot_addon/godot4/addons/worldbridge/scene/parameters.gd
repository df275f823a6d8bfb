extends RefCounted
## A world's parameters: what they start as, and what a regime may set them to.

const _Advice = preload("advice.gd")
const _Compat = preload("../engine.gd")
const _Spaces = preload("spaces.gd")

const EXPORTED = PROPERTY_USAGE_SCRIPT_VARIABLE | PROPERTY_USAGE_EDITOR
const KINDS = {
	TYPE_BOOL: "true or false",
	TYPE_INT: "an integer",
	TYPE_FLOAT: "a number",
	TYPE_STRING: "text",
	TYPE_VECTOR2: "a list of 2 numbers",
	TYPE_VECTOR3: "a list of 3 numbers",
	TYPE_COLOR: "a list of 4 numbers",
	TYPE_ARRAY: "a list",
	TYPE_DICTIONARY: "a mapping",
	TYPE_PACKED_FLOAT32_ARRAY: "a list of numbers",
}

var starting := {}
## The world takes a regime through its `configure`, with no new instance.
var is_applied_in_place := false
## Why the last call failed.
var problem := ""

## What Godot knows of each exported variable.
var _properties := {}


func _init(world) -> void:
	if world == null:
		return
	is_applied_in_place = world.has_method("configure")
	if is_applied_in_place and world.has_method("get_parameters"):
		starting = world.get_parameters().duplicate(true)
		return
	for property in world.get_property_list():
		if property["usage"] & EXPORTED == EXPORTED:
			var value = world.get(property["name"])
			if KINDS.has(typeof(value)) and not _holds_objects(value):
				starting[property["name"]] = value
				_properties[property["name"]] = property
	starting = starting.duplicate(true)


## [param given] in the types of the starting values, which fill in the rest. Null if it is wrong.
func complete(given: Dictionary, simulator: String):
	var parameters := starting.duplicate(true)
	for name in given:
		if not starting.has(name):
			var way_out := _Advice.suggest(str(name), starting)
			problem = "%s has no parameter '%s'. %s" % [simulator, name, way_out]
			return null
		parameters[name] = _convert(given[name], starting[name])
		if parameters[name] == null:
			var kind: String = KINDS.get(typeof(starting[name]), _Compat.type_name(starting[name]))
			if starting[name] is Array and _Compat.element_of(starting[name]) != null:
				kind += " of " + _Compat.type_name(_Compat.element_of(starting[name]))
			problem = "%s's parameter '%s' takes %s, not %s." % [simulator, name, kind, given[name]]
			return null
		if _properties.has(name) and not _is_allowed(parameters[name], _properties[name]):
			var text := "%s's parameter '%s' is exported as (%s), which does not allow %s."
			problem = text % [simulator, name, _properties[name]["hint_string"], given[name]]
			return null
	return parameters


## A problem if the world, in getting ready, replaced a value that the regime had changed.
func check_kept(world, regime: Dictionary) -> String:
	for name in regime:
		var wanted := var_to_bytes(regime[name])
		if wanted != var_to_bytes(starting[name]) and wanted != var_to_bytes(world.get(name)):
			var text := "%s changed its parameter '%s' from %s to %s as it started, in _ready or a setter."
			return text % [world.name, name, regime[name], world.get(name)]
	return ""


## Sets a world's exported variables, as the editor would have.
static func assign(world, parameters: Dictionary) -> void:
	var own := parameters.duplicate(true)
	for name in own:
		if var_to_bytes(world.get(name)) != var_to_bytes(own[name]):
			world.set(name, own[name])


static func _is_allowed(value, property: Dictionary) -> bool:
	var hints: Array = Array(property["hint_string"].split(","))
	if property["hint"] == PROPERTY_HINT_RANGE and (value is int or value is float):
		var is_low: bool = value < float(hints[0]) and not ("or_less" in hints or "or_lesser" in hints)
		return not is_low and (value <= float(hints[1]) or "or_greater" in hints)
	if property["hint"] == PROPERTY_HINT_ENUM and value is int:
		var number := -1
		for hint in hints:
			number = int(hint.get_slice(":", 1)) if ":" in hint else number + 1
			if number == value:
				return true
		return false
	return value in hints if property["hint"] == PROPERTY_HINT_ENUM and value is String else true


static func _convert(value, like):
	if value is Array and like is Array and _Compat.element_of(like) != null:
		var elements := []
		for item in value:
			elements.append(_convert(item, _Compat.element_of(like)))
		return null if null in elements else _Compat.typed_like(elements, like)
	if typeof(value) == typeof(like):
		return _Compat.typed_like(value, like)
	if like is float and value is int:
		return float(value)
	if not value is Array:
		return null
	for item in value:
		if not (item is int or item is float):
			return null
	if like is PackedFloat32Array:
		return PackedFloat32Array(value)
	if value.size() != _Spaces.as_list(like).size():
		return null
	match typeof(like):
		TYPE_VECTOR2:
			return Vector2(value[0], value[1])
		TYPE_VECTOR3:
			return Vector3(value[0], value[1], value[2])
		TYPE_COLOR:
			return Color(value[0], value[1], value[2], value[3])
	return null


static func _holds_objects(value) -> bool:
	if value is Array or value is Dictionary:
		for item in value.values() if value is Dictionary else value:
			if _holds_objects(item):
				return true
	return value is Object or value is NodePath
