extends RefCounted
## Makes a part of a running game again: a new instance of its scene file, in the old one's place.

const _Compat = preload("../engine.gd")
const _EnvWorld = preload("../rl_env_world.gd")
const _Nodes = preload("nodes.gd")

const _EXPORTED = PROPERTY_USAGE_SCRIPT_VARIABLE | PROPERTY_USAGE_STORAGE

## The instance that is in the game, or null if the environment has no scene file to itself.
var root: Variant = null

var _packed: PackedScene
var _environment_path := NodePath()
## What was set on the instance from outside its file: values by property, by node path.
var _settings := {}


## Call before the environment's _ready has changed anything.
func _init(environment: Node) -> void:
	root = _Nodes.scope(environment)
	if root.scene_file_path == "":
		root = root.owner
	if root == null or root.scene_file_path == "" or _Nodes.environments(root).size() != 1:
		root = null
		return
	_packed = load(root.scene_file_path)
	_environment_path = root.get_path_to(environment)
	for node: Node in _Nodes.descendants(root):
		if node == root or node == environment or node is _EnvWorld or _Nodes.is_agent(node):
			_settings[root.get_path_to(node)] = _exported(node)
	if root is Node2D or root is Node3D:
		_settings[NodePath(".")]["transform"] = root.transform


## A new instance, which is not yet in the tree.
func instantiate_scene() -> Node:
	var made := _packed.instantiate()
	made.name = root.name
	for path: NodePath in _settings:
		var node := made.get_node_or_null(path)
		var old: Node = root.get_node_or_null(path)
		if node == null:
			continue
		var settings: Dictionary = _settings[path].duplicate(true)
		if old != null:
			_Compat.copy_connections(old, node, root)
			if _Nodes.is_agent(old):
				settings["policy"] = old.policy
		for name: String in settings:
			if var_to_bytes(node.get(name)) != var_to_bytes(settings[name]):
				node.set(name, settings[name])
	return made


func environment_in(instance: Node) -> Node:
	return instance.get_node(_environment_path)


## Frees the old instance, and puts this one in its place.
func replace_with(made: Node) -> void:
	var parent: Node = root.get_parent()
	var tree: SceneTree = root.get_tree()
	var index: int = root.get_index()
	var holder: Node = root.owner
	var is_current: bool = tree.current_scene == root
	for group: Variant in root.get_groups():
		if not _Compat.is_engine_group(str(group)):
			made.add_to_group(group)
	root.free()
	root = made
	if is_current:
		_Compat.add_current_scene(tree, made)
	else:
		parent.add_child(made)
		made.owner = holder
	parent.move_child(made, index)


static func _exported(node: Node) -> Dictionary:
	var values := {}
	for property: Dictionary in node.get_property_list():
		if property["usage"] & _EXPORTED == _EXPORTED:
			var value: Variant = node.get(property["name"])
			if not _belongs_to_instance(value):
				values[property["name"]] = value
	return values.duplicate(true)


static func _belongs_to_instance(value: Variant) -> bool:
	if value is Array or value is Dictionary:
		for item: Variant in value.values() if value is Dictionary else value:
			if _belongs_to_instance(item):
				return true
	return value is Node or (value is Resource and value.resource_local_to_scene)
