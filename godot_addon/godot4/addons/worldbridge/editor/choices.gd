@tool
extends RefCounted
## The members of a scene's nodes that are worth offering to an agent.

const _Member = preload("../agent/member.gd")
const _Nodes = preload("../scene/nodes.gd")

const _NUMBERS = [TYPE_NIL, TYPE_BOOL, TYPE_INT, TYPE_FLOAT]
const _VECTORS = [TYPE_VECTOR2, TYPE_VECTOR2I, TYPE_VECTOR3, TYPE_VECTOR3I, TYPE_QUATERNION]
const _ENGINE_NUMBERS = ["value", "time_left", "progress_ratio"]
const _ENGINE_PROPERTIES = [
	"position", "global_position", "rotation", "velocity", "linear_velocity", "angular_velocity"
]
const _ENGINE_SIGNALS = [
	"body_entered", "body_exited", "area_entered", "area_exited", "timeout", "screen_exited"
]
const _ENGINE_METHODS = ["start"]


## Lists of NODE:MEMBER by a title for each node that has any: the scene's, and then the autoloads.
static func by_node(agent: Node, kinds: int) -> Dictionary:
	var scene := EditorInterface.get_edited_scene_root()
	var found := {}
	for node: Node in _Nodes.descendants(scene):
		var is_part_of_instance := node != scene and node.owner != scene
		var is_ours := _Nodes.is_agent(node) or _Nodes.is_sensor(node) or _Nodes.is_environment(node)
		if is_ours or (is_part_of_instance and node.get_script() == null):
			continue
		var names := _of_script(node.get_script(), kinds) + _of_engine(node, kinds)
		var title := str(scene.name if node == scene else scene.get_path_to(node))
		_add(found, title, str(agent.get_path_to(node)), names)
	for property: Dictionary in ProjectSettings.get_property_list():
		var name: String = property["name"].trim_prefix("autoload/")
		if property["name"].begins_with("autoload/") and name != "Worldbridge":
			var loaded := load(ProjectSettings.get_setting(property["name"]).trim_prefix("*"))
			_add(found, name, "/root/" + name, _of_script(loaded as Script, kinds))
	return found


static func _add(found: Dictionary, title: String, path: String, names: Array) -> void:
	if not names.is_empty():
		found[title] = names.map(func(name: String) -> String: return "%s:%s" % [path, name])


static func _of_script(script: Script, kinds: int) -> Array:
	if script == null:
		return []
	var members := []
	if kinds & _Member.Kind.SIGNAL:
		members += script.get_script_signal_list()
	for method: Dictionary in script.get_script_method_list() if kinds & _Member.Kind.METHOD else []:
		if method["args"].size() == method["default_args"].size():
			members.append(method)
	var types := _NUMBERS if kinds & _Member.Kind.SIGNAL else _NUMBERS + _VECTORS
	for property: Dictionary in script.get_script_property_list():
		var is_variable: bool = property["usage"] & PROPERTY_USAGE_SCRIPT_VARIABLE
		if kinds & _Member.Kind.PROPERTY and is_variable and property["type"] in types:
			members.append(property)
	var names := members.map(func(member: Dictionary) -> String: return member["name"])
	var is_offered := func(name: String) -> bool:
		return not name.begins_with("@") and not (name.begins_with("_") and kinds == _Member.Kind.METHOD)
	return names.filter(is_offered)


static func _of_engine(node: Node, kinds: int) -> Array:
	var names := []
	if kinds & _Member.Kind.SIGNAL:
		names += _ENGINE_SIGNALS.filter(node.has_signal)
	if kinds & _Member.Kind.METHOD and node is Timer:
		names += _ENGINE_METHODS
	if kinds & _Member.Kind.PROPERTY:
		var moves := kinds == _Member.Kind.PROPERTY and (node is Node2D or node is Node3D)
		var properties := _ENGINE_NUMBERS + (_ENGINE_PROPERTIES if moves else [])
		names += properties.filter(func(name: String) -> bool: return name in node)
	return names
